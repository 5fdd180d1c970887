"""A program as an LLVM module: a loop over groups of runs, around a loop over rounds."""

import collections

from jaxbandit.engines.fused.cpu.writer import Layout, Writer
from jaxbandit.engines.fused.program import ROUND, RUN, Poke, Program
from jaxbandit.engines.fused.scalars import Input, Node, read

_MODULE = """
define internal void @copy_rows(ptr %to, i64 %to_step, ptr %from, i64 %from_step, i64 %rows) {{
entry:
  br label %copy
copy:
  %row = phi i64 [0, %entry], [%next, %copy]
  %to_offset = mul i64 %row, %to_step
  %from_offset = mul i64 %row, %from_step
  %to_row = getelementptr i32, ptr %to, i64 %to_offset
  %from_row = getelementptr i32, ptr %from, i64 %from_offset
  %words = load <{lanes} x i32>, ptr %from_row, align 4
  store <{lanes} x i32> %words, ptr %to_row, align 4
  %next = add i64 %row, 1
  %more = icmp ult i64 %next, %rows
  br i1 %more, label %copy, label %done
done:
  ret void
}}

; Unless the stack is aligned, every spilled vector straddles two cache lines.
define void @advance(ptr %arrays, ptr noalias %scratch, i64 %runs, i32 %t0, i32 %t1)
    "stackrealign" alignstack(64) {{
entry:
{body}
}}
"""


def scratch_rows(program: Program) -> int:
    return sum(source.size for source in _in_scratch(program))


def _in_scratch(program: Program) -> list[Input]:
    return [RUN, *program.swept, *program.carry, *program.caches]


def assemble(program: Program, layout: Layout) -> str:
    """The text of `advance`, which plays rounds t0 + 1 to t1, at least one, in place.

    `arrays` points to the params, then the run numbers, then the carry. Whatever differs by
    run is [entries, runs]. Each group of runs is copied to `scratch`, and stays in the cache.
    """
    out, lanes = Writer(layout), layout.lanes
    homes = {}
    for position, source in enumerate([*program.params, RUN, *program.carry]):
        slot = out.let(f"getelementptr ptr, ptr %arrays, i64 {position}")
        homes[source] = out.pointers[source] = out.let(f"load ptr, ptr {slot}")
    row = 0
    for source in _in_scratch(program):
        out.pointers[source] = out.let(f"getelementptr i32, ptr %scratch, i64 {row * lanes}")
        row += source.size

    def copy(source: Input, inward: bool) -> None:
        home = out.let(f"getelementptr i32, ptr {homes[source]}, i64 %first")
        ends = [f"ptr {home}, i64 %runs", f"ptr {out.pointers[source]}, i64 {lanes}"]
        to, origin = ends[::-1] if inward else ends
        out.lines.append(f"call void @copy_rows({to}, {origin}, i64 {source.size})")

    out.lines.append("br label %group")
    out.begin("group")
    out.lines.append("%first = phi i64 [0, %entry], [%next_first, %leave]")
    for source in (RUN, *program.swept, *program.carry):
        copy(source, inward=True)
    _fill_caches(out, program)
    out.compute(program.unchanging)

    before = out.block
    out.lines.append("br label %round")
    out.begin("round")
    out.lines.append(f"%done = phi i32 [%t0, %{before}], [%t, %repeat]")
    out.lines.append("%t = add i32 %done, 1")
    out.values[read(ROUND, 0)] = "%t"
    _play_round(out, program)
    out.lines.append("br label %repeat")
    out.begin("repeat")
    out.lines.append(f"br i1 {out.let('icmp slt i32 %t, %t1')}, label %round, label %leave")

    out.begin("leave")
    for source in program.carry:
        copy(source, inward=False)
    out.lines.append(f"%next_first = add i64 %first, {lanes}")
    out.lines.append(
        f"br i1 {out.let('icmp ult i64 %next_first, %runs')}, label %group, label %end"
    )
    out.begin("end")
    out.lines.append("ret void")
    return _MODULE.format(lanes=lanes, body="\n".join(out.lines))


def _fill_caches(out: Writer, program: Program) -> None:
    caches = program.caches
    for entry in range(max((cache.size for cache in caches), default=0)):
        for cache, values in caches.items():
            if entry < cache.size:
                out.store(cache, entry, values[entry])
    out.values.clear()  # what was read here is stale after a round


def _play_round(out: Writer, program: Program) -> None:
    out.kept = set(program.outputs)
    out.compute(program.outputs)  # every read comes before any write
    pokes: dict[tuple[Node, int], dict[Input, Node]] = collections.defaultdict(dict)
    for target, update in program.updates.items():
        if isinstance(update, Poke):
            pokes[update.at, target.size][target] = update.value
            continue
        for entry, value in enumerate(update):
            out.store(target, entry, value)
    for (at, _), targets in pokes.items():
        out.poke(targets, at)
