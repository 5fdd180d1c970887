"""A program as a Pallas kernel: each thread loads a run, plays its rounds, and stores it."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxbandit.engines.fused.gpu.ahead import OWN_ROUND, values_ahead
from jaxbandit.engines.fused.gpu.storage import Memory, Plan, make_plan
from jaxbandit.engines.fused.gpu.threads import (
    THREADS,
    WARP,
    Compiled,
    Interpreted,
    thread_numbers,
)
from jaxbandit.engines.fused.gpu.writer import Writer
from jaxbandit.engines.fused.program import ROUND, RUN, Poke, Program
from jaxbandit.engines.fused.scalars import Input, Node, put, read, read_all


def launch(
    program: Program,
    params: Sequence[jax.Array],
    carry: Sequence[jax.Array],
    numbers: jax.Array,
    span: jax.Array,
    interpret: bool,
) -> list[jax.Array]:
    """The carry after rounds span[0] + 1 to span[1]. Runs are last, and fill whole warpgroups."""
    plan, sources = make_plan(program), [*program.params, RUN, *program.carry]
    arrays = zip(sources, [*params, numbers, *carry], strict=True)
    inputs = [array.ravel().astype(source.dtype) for source, array in arrays]
    # A cache that fits nowhere else is one more output, which is thrown away.
    near = plan.registers + plan.shared
    targets = [*program.carry, *(cache for cache in program.caches if cache not in near)]

    def advance(span: Any, *refs: Any) -> None:
        threads, refs_left = Interpreted() if interpret else Compiled(), iter(refs)

        def memory(arrays: Sequence[Input], first_column: Any) -> dict[Input, Memory]:
            return {
                x: Memory(threads, next(refs_left), x.size, first_column if x.per_run else None)
                for x in arrays
            }

        first_run = lax.axis_index("warpgroup") * THREADS
        before, after = memory(sources, first_run), memory(targets, first_run)
        _play(program, plan, Writer(threads, before, {}), after, memory(plan.shared, 0), span)

    outputs = plgpu.kernel(
        advance,
        out_type=[jax.ShapeDtypeStruct((x.size * len(numbers),), x.dtype) for x in targets],
        scratch_types=[plgpu.SMEM((x.size * THREADS,), x.dtype) for x in plan.shared],
        grid=(len(numbers) // THREADS,),
        grid_names=("warpgroup",),
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane,
            unsafe_no_auto_barriers=True,  # no thread reads what another has written
        ),
        interpret=plgpu.InterpretGPUParams() if interpret else None,  # ty: ignore
    )(span, *inputs)
    pairs = zip(outputs, carry, strict=False)
    return [new.reshape(old.shape).astype(old.dtype) for new, old in pairs]


def _play(
    program: Program,
    plan: Plan,
    start: Writer,
    after: dict[Input, Memory],
    shared: dict[Input, Memory],
    span: Any,
) -> None:
    working = {x: place for x, place in (after | shared).items() if x not in plan.registers}
    for source, place in working.items():
        if source in program.caches:
            for entry, value in enumerate(program.caches[source]):
                place.write(entry, start.value(value))
        else:
            place.copy_from(start.memory[source])
    first = [
        start.value(value)
        for source in plan.registers
        for value in program.caches.get(source) or read_all(source)
    ]

    fixed = {x: place for x, place in start.memory.items() if not x.per_round}
    outside = Writer(start.threads, fixed | working, {})
    for step in program.unchanging:
        outside.compute(step)
    last = iter(_rounds(program, plan, outside, first, span[0], span[1]))

    for source in plan.registers:
        for entry in range(source.size):
            value = next(last)
            if source in after:
                after[source].write(entry, value)
    for source in plan.shared:
        if source in after:
            after[source].copy_from(shared[source])


def _rounds(
    program: Program, plan: Plan, outside: Writer, held: list[jax.Array], t0: Any, t1: Any
) -> list[jax.Array]:
    """What the registers hold after rounds t0 + 1 to t1, which are played 32 at a time."""
    in_registers = [entry for source in plan.registers for entry in read_all(source)]
    ahead, lanes = values_ahead(program), thread_numbers() & (WARP - 1)

    def batch(number: jax.Array, held: list[jax.Array]) -> list[jax.Array]:
        done = t0 + number * WARP
        each = outside.inner([(OWN_ROUND, lanes + (done + 1))])
        by_lane = {shared: each.value(own) for shared, own in ahead.items()}

        def one(lane: jax.Array, held: list[jax.Array]) -> list[jax.Array]:
            known = {x: outside.threads.of_lane(values, lane) for x, values in by_lane.items()}
            known[read(ROUND, 0)] = done + 1 + lane
            known.update(zip(in_registers, held, strict=True))
            return _round(program, plan, outside.inner(known.items()))

        return lax.fori_loop(0, lax.min(t1 - done, WARP), one, held)

    return lax.fori_loop(0, lax.div(t1 - t0 - 1, WARP) + 1, batch, held)


def _round(program: Program, plan: Plan, out: Writer) -> list[jax.Array]:
    for output in program.outputs:  # every read comes before any write
        out.value(output)
    for target, update in program.updates.items():
        if target in plan.registers:
            continue
        if isinstance(update, Poke):
            out.memory[target].poke(*map(out.value, update))
        else:
            for entry, value in enumerate(update):
                out.memory[target].write(entry, out.value(value))
    return [out.value(x) for source in plan.registers for x in _next(program, source)]


def _next(program: Program, source: Input) -> list[Node]:
    update = program.updates.get(source, read_all(source))
    return put(*update, read_all(source)) if isinstance(update, Poke) else update
