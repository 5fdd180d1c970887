"""Values that all runs share, such as log t, computed for 32 rounds at once by a warp's threads."""

from jaxbandit.engines.fused.llvm.writer import Writer
from jaxbandit.engines.fused.program import ROUND, Program
from jaxbandit.engines.fused.scalars import FLOAT, Node, in_order, read

_LAST_LANE = 31
_FEWEST_STEPS = 8  # cheaper values are computed in place
_MOST_VALUES = 8  # each takes a register


def reserve_values_ahead(out: Writer, program: Program) -> dict[Node, str]:
    """The costly functions of t alone, each with a register."""
    shared, used = set(), {}
    for step in in_order(program.outputs):
        if not step.per_run and step.op != "any" and shared.issuperset(step.args):
            shared.add(step)
        else:
            used |= {arg: None for arg in step.args if arg in shared and arg.dtype == FLOAT}
    costly = [x for x in used if sum(step.per_round for step in in_order([x])) >= _FEWEST_STEPS]
    return {value: f"ptr {out.let('alloca float')}" for value in costly[:_MOST_VALUES]}


def fetch_values_ahead(out: Writer, registers: dict[Node, str]) -> None:
    """Every 32 rounds, lane k computes the values for k rounds later. Each round asks its lane."""
    known, t = out.values, out.values[read(ROUND, 0)]
    played = out.let(f"sub i32 {out.let(f'sub i32 {t}, 1')}, %t0")
    turn = out.let(f"and i32 {played}, {_LAST_LANE}")
    with out.only_if(out.let(f"icmp eq i32 {turn}, 0")):
        lane = out.call("i32", "@llvm.nvvm.read.ptx.sreg.laneid")
        out.values = known | {read(ROUND, 0): out.let(f"add i32 {t}, {lane}")}
        for value, register in registers.items():
            out.store(out.operand(value), register)
    out.values = known
    for value, register in registers.items():
        own = out.load("float", register)
        operands = "i32 -1", f"float {own}", f"i32 {turn}", f"i32 {_LAST_LANE}"
        known[value] = out.call("float", "@llvm.nvvm.shfl.sync.idx.f32", *operands)
