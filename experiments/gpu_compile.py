"""Compile the GPU kernel for an H100 with no GPU present, and count what a round costs.

`make gpu-compile` installs the compiler. It fails if ten-armed UCB passes its limits, or if the
compiler takes one of two liberties that the interpreter cannot show.
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
import nvidia
from bench import WORKLOADS
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbandit.batching import ENGINE_AXIS
from jaxbandit.engines import rounding
from jaxbandit.engines.devices import trace_on_mesh
from jaxbandit.engines.feedback import make_feedback
from jaxbandit.engines.fused.gpu.engine import kernel_for
from jaxbandit.engines.round import make_params
from jaxbandit.engines.traced import traced_round

MOST_INSTRUCTIONS = 400  # for ucb-10
_LINE = re.compile(r"^(\.L_\w+):|/\*[0-9a-f]{4,}\*/\s+(.*)", re.MULTILINE)


class Cost(NamedTuple):
    registers: int
    spilled: int  # bytes
    shortest: int  # instructions on the shortest way through the time loop
    loop: list[str]  # all of it, with the branches for ties, rejected draws and tiny divisors


def time_loop(sass: str) -> tuple[int, list[str]]:
    labels, code = {}, []
    for label, instruction in _LINE.findall(sass):
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    branches = {k: re.search(r"BRA .*?(\.L_\w+)", line) for k, line in enumerate(code)}
    jumps = {k: labels[branch[1]] for k, branch in branches.items() if branch}
    # The longest loop is over batches of rounds, and the next longest is over a batch's rounds.
    last, first = sorted(jumps.items(), key=lambda jump: jump[0] - jump[1])[-2]
    remaining = {last: 1}
    for k in reversed(range(first, last)):
        ways = [jumps.get(k)] + [k + 1] * (not code[k].startswith("BRA `"))
        remaining[k] = 1 + min(remaining.get(way, len(code)) for way in ways)
    return remaining[first], code[first : last + 1]


def compile_for(mesh: Mesh, workload: str) -> Cost:
    policy, bandit, *_ = WORKLOADS[workload]
    traced = traced_round(make_params(policy, bandit, 0, 10_000, make_feedback()))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MOSAIC_GPU_DUMP_TO"] = folder
        trace_on_mesh(kernel_for(traced), traced, 2**17 * mesh.size, mesh).lower().compile()
        report, sass = (next(Path(folder).glob(x)).read_text() for x in ("*.ptxas", "*.sass*"))
    spills, registers = re.findall(r"(\d+) bytes spill stores.*Used (\d+)", report, re.DOTALL)[0]
    return Cost(int(registers), int(spills), *time_loop(sass))


def roundings_kept(mesh: Mesh) -> int:
    """Of the three in an expression that scan would take through float64."""
    x = jax.ShapeDtypeStruct((1024,), np.float32, sharding=NamedSharding(mesh, PartitionSpec()))
    with mock.patch.object(rounding, "default_platform", lambda: "gpu"):
        lowered = jax.jit(
            lambda x: rounding.correctly_rounded(lambda x: ((x * x + 1) * x + 2) / x, x)
        ).lower(x)
    return len(re.findall(r"= f32\S* convert\(", lowered.compile().as_text()))


if __name__ == "__main__":
    toolkit = Path(nvidia.__path__[0], "cu13")
    os.environ |= {"CUDA_ROOT": str(toolkit), "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={toolkit}"}
    jax.config.update("jax_platforms", "cpu")
    card = Path(__file__).with_name("h100.txtpb").read_text()
    two = topologies.get_topology_desc("h100", "cuda", target_config=card, topology="1x1x2").devices

    print(f"For two H100s, with jax {jax.__version__}")
    print("workload     registers  bytes spilled  instructions a round  with rare branches")
    mesh = Mesh(np.array(two), (ENGINE_AXIS,))
    costs = {name: compile_for(mesh, name) for name in WORKLOADS}
    for name, (registers, spilled, shortest, loop) in costs.items():
        print(f"{name:12} {registers:9} {spilled:14,} {shortest:21,} {len(loop):19,}")
    if costs["ucb-10"].spilled or costs["ucb-10"].shortest > MOST_INSTRUCTIONS:
        sys.exit(f"ucb-10 must have no spills, and at most {MOST_INSTRUCTIONS} instructions.")
    if sum("LDS" in line for line in costs["ucb-100"].loop) < 100:
        sys.exit("ucb-100 keeps each arm's mean in shared memory, but a round does not load them.")
    if roundings_kept(mesh) != 3:
        sys.exit("XLA has dropped a rounding to float32, so scan would not round as kernels do.")
