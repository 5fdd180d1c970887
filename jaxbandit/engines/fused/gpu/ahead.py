"""Values that all runs share, such as log t, computed for 32 rounds at once by a warp's threads."""

from jaxbandit.engines.fused.program import ROUND, Program
from jaxbandit.engines.fused.scalars import FLOAT, INT, Input, Node, in_order, read, substitute

OWN_ROUND = read(Input((), INT, per_run=True, per_round=True), 0)  # t, for each thread its own
_FEWEST_STEPS = 8  # cheaper values are computed in place
_MOST_VALUES = 8  # each takes a register


def values_ahead(program: Program) -> dict[Node, Node]:
    """The costly functions of t alone, and each as a function of `OWN_ROUND`."""
    shared, used = set(), {}
    for step in in_order(program.outputs):
        if not step.per_run and step.op != "any" and shared.issuperset(step.args):
            shared.add(step)
        else:
            used |= {arg: None for arg in step.args if arg in shared and arg.dtype == FLOAT}
    costly = [x for x in used if sum(step.per_round for step in in_order([x])) >= _FEWEST_STEPS]
    costly = costly[:_MOST_VALUES]
    return dict(zip(costly, substitute(costly, {read(ROUND, 0): OWN_ROUND}), strict=True))
