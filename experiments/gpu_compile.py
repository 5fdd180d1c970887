"""Compile the GPU kernel for an H100 with no GPU present, and count what a round costs.

`make gpu-compile` installs the compiler. It fails if ten-armed UCB passes its limits.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import nvidia
from bench import WORKLOADS
from jax.experimental import topologies
from jax.sharding import Mesh

from jaxbandit.batching import ENGINE_AXIS
from jaxbandit.engines.devices import trace_on_mesh
from jaxbandit.engines.feedback import make_feedback
from jaxbandit.engines.fused.gpu.engine import kernel_for
from jaxbandit.engines.round import make_params
from jaxbandit.engines.traced import traced_round

MOST_INSTRUCTIONS = 400  # for ucb-10
_LINE = re.compile(r"^(\.L_\w+):|/\*[0-9a-f]{4,}\*/\s+(.*)", re.MULTILINE)


def instructions_a_round(sass: str) -> tuple[int, int]:
    """On the shortest way through the time loop, and in all of it.

    The rest are for rare events: ties, rejected draws and tiny divisors.
    """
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
    return remaining[first], last - first + 1


def compile_for(mesh: Mesh, workload: str) -> tuple[int, int, int, int]:
    """Registers, bytes spilled, and the two counts of instructions."""
    policy, bandit, *_ = WORKLOADS[workload]
    traced = traced_round(make_params(policy, bandit, 0, 10_000, make_feedback()))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MOSAIC_GPU_DUMP_TO"] = folder
        trace_on_mesh(kernel_for(traced), traced, 2**17 * mesh.size, mesh).lower().compile()
        report, sass = (next(Path(folder).glob(x)).read_text() for x in ("*.ptxas", "*.sass*"))
    spills, registers = re.findall(r"(\d+) bytes spill stores.*Used (\d+)", report, re.DOTALL)[0]
    return int(registers), int(spills), *instructions_a_round(sass)


if __name__ == "__main__":
    toolkit = Path(nvidia.__path__[0], "cu13")
    os.environ |= {"CUDA_ROOT": str(toolkit), "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={toolkit}"}
    jax.config.update("jax_platforms", "cpu")
    card = Path(__file__).with_name("h100.txtpb").read_text()
    two = topologies.get_topology_desc("h100", "cuda", target_config=card, topology="1x1x2").devices

    print(f"For two H100s, with jax {jax.__version__}")
    print("workload     registers  bytes spilled  instructions a round  with rare branches")
    costs = {name: compile_for(Mesh(np.array(two), (ENGINE_AXIS,)), name) for name in WORKLOADS}
    for name, (registers, spills, usual, most) in costs.items():
        print(f"{name:12} {registers:9} {spills:14,} {usual:21,} {most:19,}")
    if costs["ucb-10"][1] or costs["ucb-10"][2] > MOST_INSTRUCTIONS:
        sys.exit(f"ucb-10 must have no spills, and at most {MOST_INSTRUCTIONS} instructions.")
