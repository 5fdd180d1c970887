"""Write scalar nodes as JAX operations on one value for each thread."""

from collections.abc import Iterable
from typing import Any

import jax
from jax import lax

from jaxbandit.engines.fused.gpu.instructions import IN_JAX
from jaxbandit.engines.fused.gpu.storage import Memory
from jaxbandit.engines.fused.gpu.threads import Interpreted, for_each
from jaxbandit.engines.fused.scalars import (
    FLOAT,
    Input,
    Loop,
    Node,
    choose,
    eager_arguments,
    in_order,
    is_branch,
    read_all,
)


class Writer:
    """One scope of a kernel. An array in registers is known by the values of its `read` nodes."""

    def __init__(
        self, threads: Interpreted, memory: dict[Input, Memory], values: dict[Node, Any]
    ) -> None:
        self.threads, self.memory, self.values = threads, memory, values

    def inner(self, values: Iterable[tuple[Node, Any]] = ()) -> "Writer":
        return Writer(self.threads, self.memory, self.values | dict(values))

    def value(self, wanted: Node) -> jax.Array:
        return for_each(self.compute(wanted))

    def compute(self, wanted: Node) -> Any:
        """As it is held: a constant or a vote is a scalar, and a loop is a list."""
        for current in in_order([wanted], self.values, arguments=eager_arguments):
            if current not in self.values:
                self.values[current] = self._write(current)
        return self.values[wanted]

    def _write(self, current: Node) -> Any:
        op, args = current.op, current.args
        if op == "const":
            return lax.full((), current.value, current.dtype)
        if op == "read":
            return self._read(current.detail, args[0])
        if op == "any":
            return self.threads.any(self.value(args[0]))
        if op == "loop":
            return self._loop(current.detail, args)
        if op == "outcome":
            return self.values[args[0]][current.detail]
        if is_branch(current):  # whose first case is computed only when some thread asks for it
            rare, usual = (lambda x=x: self.inner().value(x) for x in args[1:])
            return lax.cond(self.compute(args[0]), rare, usual)
        operands = [self.value(arg) for arg in args]
        # Mosaic's bitcast between integers would keep the old one's sign for later operations.
        if op == "convert" or (op == "bitcast" and FLOAT not in (current.dtype, args[0].dtype)):
            return lax.convert_element_type(*operands, current.dtype)
        if op == "bitcast":
            return lax.bitcast_convert_type(*operands, current.dtype)
        if current.dtype == FLOAT:
            return self.threads.on_floats(op, *operands)
        return IN_JAX[op](*operands)

    def _read(self, source: Input, index: Node) -> jax.Array:
        if source not in self.memory:
            return self.value(choose(index, read_all(source)))
        return self.memory[source].read(self.value(index))

    def _loop(self, loop: Loop, args: tuple[Node, ...]) -> list[jax.Array]:
        count = len(loop.variables)
        captured = list(zip(loop.captured, map(self.compute, args[count:]), strict=True))

        def scope(variables: list[jax.Array]) -> Writer:
            return self.inner([*captured, *zip(loop.variables, variables, strict=True)])

        def tested(variables: list[jax.Array]) -> tuple[jax.Array, jax.Array, list[jax.Array]]:
            running = scope(variables).value(loop.running)
            return self.threads.any(running), running, variables

        def step(carried: tuple[jax.Array, jax.Array, list[jax.Array]]) -> Any:
            inside = scope(carried[2])
            inside.values[loop.running] = carried[1]
            return tested([inside.value(each) for each in loop.steps])

        first = [self.value(each) for each in args[:count]]
        return lax.while_loop(lambda carried: carried[0], step, tested(first))[2]
