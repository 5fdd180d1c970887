"""NVIDIA's assembler, and what its machine code costs."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

_LINE = re.compile(r"^(\.L_\w+):|/\*[0-9a-f]{4,}\*/\s+(.*)", re.MULTILINE)


class Cost(NamedTuple):
    registers: int
    spilled: int  # bytes
    instructions: int  # on the shortest way through the loop over rounds
    with_rare_branches: int  # in all of that loop


def toolkit():
    import nvidia

    return Path(nvidia.__path__[0], "cu13")


def assemble(ptx, capability):
    """The assembler's report, and the machine code."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        report = _run(folder, "ptxas", "-v", f"-arch=sm_{capability}", "kernel.ptx", "-o", "kernel")
        return report, Path(folder, "kernel").read_bytes()


def cost(ptx, capability):
    report, binary = assemble(ptx, capability)
    spilled, registers = re.findall(r"(\d+) bytes spill stores.*Used (\d+)", report, re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel").write_bytes(binary)
        return Cost(int(registers), int(spilled), *_round(_run(folder, "nvdisasm", "kernel")))


def _run(folder, tool, *arguments):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run([toolkit() / "bin" / tool, *arguments], cwd=folder, **output)
    assert done.returncode == 0, done.stdout
    return done.stdout


def _round(listing):
    """The loop over rounds is the longest."""
    labels, code = {}, []
    for label, instruction in _LINE.findall(listing):
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    branches = {k: re.search(r"BRA\S* .*?(\.L_\w+)", line) for k, line in enumerate(code)}
    jumps = {k: labels[branch[1]] for k, branch in branches.items() if branch}
    last, first = max(jumps.items(), key=lambda jump: jump[0] - jump[1])
    remaining = {last: 1}
    for k in reversed(range(first, last)):
        ways = [jumps.get(k)] if code[k].startswith("BRA `") else [jumps.get(k), k + 1]
        remaining[k] = 1 + min(remaining.get(way, len(code)) for way in ways)
    return remaining[first], last + 1 - first
