"""Write scalar nodes as LLVM instructions, on vectors for the values that differ by run."""

import itertools
import struct
from collections.abc import Iterable
from typing import NamedTuple

from jaxbandit.engines.fused.cpu.instructions import CONVERSIONS, TYPES, instruction
from jaxbandit.engines.fused.scalars import (
    BOOL,
    FLOAT,
    INT,
    UINT,
    Input,
    Loop,
    Node,
    apply,
    choose,
    const,
    eager_arguments,
    in_order,
    is_branch,
    node,
    read_all,
)

_LONGEST_BLOCK = 600


class Layout(NamedTuple):
    lanes: int  # runs that advance together
    longest_select: int  # longer arrays are gathered from and scattered to, lane by lane


class Writer:
    """The body of one LLVM function. A per-run input lies in memory as [entries, lanes]."""

    def __init__(self, layout: Layout) -> None:
        self.lanes, self.longest_select = layout
        self.lines: list[str] = []
        self.pointers: dict[Input, str] = {}
        self.values: dict[Node, str] = {}
        self.kept: set[Node] = set()  # never computed twice
        self.block, self._block_start = "entry", 0
        self._numbers = itertools.count()

    def let(self, text: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def begin(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block, self._block_start = block, len(self.lines)

    def type(self, dtype: str, wide: bool = True) -> str:
        return f"<{self.lanes} x {TYPES[dtype]}>" if wide else TYPES[dtype]

    def compute(self, outputs: Iterable[Node]) -> None:
        for current in in_order(outputs, self.values, arguments=eager_arguments):
            if current not in self.values:
                self.values[current] = self._write(current)
                self._end_long_block()

    def operand(self, value: Node, wide: bool = True) -> str:
        """A node's value with its type in front, copied to every lane if need be."""
        self.compute([value])
        scalar = f"{self.type(value.dtype, value.per_run)} {self.values[value]}"
        if value.per_run or not wide:
            return scalar
        vector = self.type(value.dtype)
        if value.op == "const":
            return f"{vector} splat ({scalar})"
        first = self.let(f"insertelement {vector} poison, {scalar}, i32 0")
        everywhere = f"{self.type(INT)} zeroinitializer"
        return (
            f"{vector} {self.let(f'shufflevector {vector} {first}, {vector} poison, {everywhere}')}"
        )

    def store(self, target: Input, entry: int, value: Node, where: Node | None = None) -> None:
        operands = self.operand(value), self._row(target, entry)
        if where is None:
            self.lines.append(f"store {', '.join(operands)}, align 4")
        else:
            self._call("void", "@llvm.masked.store", *operands, self.operand(where))

    def poke(self, targets: dict[Input, Node], at: Node) -> None:
        """Store a value in each of these arrays, which have one size, unless `at` is outside."""
        size = next(iter(targets)).size
        if size > self.longest_select:
            inside = self.operand(apply("lt", node("bitcast", UINT, at), const(size, UINT)))
            for target, value in targets.items():
                addresses = self._addresses(target, at)
                self._call("void", "@llvm.masked.scatter", self.operand(value), addresses, inside)
            return
        for entry in range(size):
            for target, value in targets.items():
                self.store(target, entry, value, where=apply("eq", at, const(entry, INT)))

    def _end_long_block(self) -> None:
        """LLVM takes more than linear time on a block, and rejoins blocks split by a plain jump."""
        if len(self.lines) - self._block_start > _LONGEST_BLOCK:
            block, never = f"more{next(self._numbers)}", self.let("icmp slt i32 %t1, 0")
            self.lines.append(f"br i1 {never}, label %end, label %{block}")
            self.begin(block)

    def _write(self, current: Node) -> str:
        op, args, wide = current.op, current.args, current.per_run
        result = self.type(current.dtype, wide)
        if op == "const":
            return _literal(current)
        if op == "read":
            return self._read(current.detail, args[0])
        if op == "any":
            return self._call("i1", "@llvm.vector.reduce.or", self.operand(args[0]))
        if op == "loop":
            return self._loop(current.detail, args)
        if op == "outcome":
            return f"{self.values[args[0]]}.{current.detail}"
        if is_branch(current):
            return self._branch(*args)
        operands = [self.operand(arg, wide) for arg in args]
        if op == "select":
            return self.let(f"select {', '.join(operands)}")
        if op in ("convert", "bitcast"):
            cast = CONVERSIONS[args[0].dtype, current.dtype] if op == "convert" else op
            return self.let(f"{cast} {operands[0]} to {result}")
        name = instruction(op, args[0].dtype)
        if name.startswith("@"):
            return self._call(result, name, *operands)
        return self.let(f"{name} {', '.join([operands[0], *map(_untyped, operands[1:])])}")

    def _read(self, source: Input, index: Node) -> str:
        if index.op == "const":
            row = self._row(source, int(index.value))
            return self.let(f"load {self.type(source.dtype, source.per_run)}, {row}, align 4")
        wide = source.per_run or index.per_run
        if source.size <= self.longest_select:
            chosen = choose(index, read_all(source))
            return _untyped(self.operand(chosen, wide))
        vector, everywhere = self.type(source.dtype), self.operand(const(True, BOOL))
        addresses = self._addresses(source, index)
        gathered = self._call(
            vector, "@llvm.masked.gather", addresses, everywhere, f"{vector} poison"
        )
        return gathered if wide else self.let(f"extractelement {vector} {gathered}, i32 0")

    def _row(self, source: Input, entry: int) -> str:
        offset = entry * (self.lanes if source.per_run else 1)
        return "ptr " + self.let(f"getelementptr i32, ptr {self.pointers[source]}, i64 {offset}")

    def _addresses(self, source: Input, index: Node) -> str:
        """Each lane's address for an entry, which is inside the array whatever the index."""
        entry = apply("min", node("bitcast", UINT, index), const(source.size - 1, UINT))
        offsets = self.operand(entry)
        if source.per_run:
            lane = ", ".join(f"i32 {k}" for k in range(self.lanes))
            rows = self.let(f"mul {offsets}, splat (i32 {self.lanes})")
            offsets = f"{self.type(INT)} {self.let(f'add {self.type(INT)} {rows}, <{lane}>')}"
        pointers = self.let(f"getelementptr i32, ptr {self.pointers[source]}, {offsets}")
        return f"<{self.lanes} x ptr> {pointers}"

    def _branch(self, wanted: Node, if_true: Node, if_false: Node) -> str:
        """A select whose first case is computed only when some lane asks for it."""
        wide = wanted.per_run or if_true.per_run or if_false.per_run
        usual, usual_block = _untyped(self.operand(if_false, wide)), self.block
        number = next(self._numbers)
        self.lines.append(f"br i1 {self.values[wanted]}, label %rare{number}, label %join{number}")
        self.begin(f"rare{number}")
        outer = {n: value for n, value in self.values.items() if n in self.kept or not _is_cheap(n)}
        self.values = dict(outer)
        rare, rare_block = _untyped(self.operand(if_true, wide)), self.block
        self.values = outer
        self.lines.append(f"br label %join{number}")
        self.begin(f"join{number}")
        cases = f"[{usual}, %{usual_block}], [{rare}, %{rare_block}]"
        return self.let(f"phi {self.type(if_true.dtype, wide)} {cases}")

    def _loop(self, loop: Loop, args: tuple[Node, ...]) -> str:
        """Returns a name, to which each variable's adds its number."""
        name, count = f"loop{next(self._numbers)}", len(loop.variables)
        first = [_untyped(self.operand(value)) for value in args[:count]]
        self.compute(args[count:])
        outer, before = self.values, self.block
        self.values = {
            old: outer[new] for old, new in zip(loop.captured, args[count:], strict=True)
        }
        self.values |= {variable: f"%{name}.{k}" for k, variable in enumerate(loop.variables)}
        self.lines.append(f"br label %{name}")
        self.begin(name)
        phis = len(self.lines)
        self.lines += [""] * count  # written last, once the next values have names
        running = self._call("i1", "@llvm.vector.reduce.or", self.operand(loop.running))
        self.lines.append(f"br i1 {running}, label %{name}.body, label %{name}.done")
        self.begin(f"{name}.body")
        steps = [_untyped(self.operand(step)) for step in loop.steps]
        for k, variable in enumerate(loop.variables):
            cases = f"[{first[k]}, %{before}], [{steps[k]}, %{self.block}]"
            self.lines[phis + k] = f"%{name}.{k} = phi {self.type(variable.dtype)} {cases}"
        self.lines.append(f"br label %{name}")
        self.begin(f"{name}.done")
        self.values = outer
        return f"%{name}"

    def _call(self, result: str, function: str, *operands: str) -> str:
        call = f"call {result} {function}({', '.join(operands)})"
        if result != "void":
            return self.let(call)
        self.lines.append(call)
        return ""


def _is_cheap(current: Node) -> bool:
    """Whether it costs less to compute this again after a branch than to keep it."""
    is_row = current.op == "read" and current.args[0].op == "const"
    is_flag = current.dtype == BOOL and current.op not in ("loop", "variable")
    return current.per_run and current.per_round and (is_row or is_flag)


def _untyped(operand: str) -> str:
    return operand.split("> " if operand.startswith("<") else " ", 1)[1]


def _literal(constant: Node) -> str:
    if constant.dtype == FLOAT:  # LLVM spells a float as the bits of the equal double
        return f"0x{struct.pack('>d', constant.value).hex()}"
    return str(int(constant.value))
