"""Running an experiment file into a result folder."""

import re
from pathlib import Path
from typing import Any

import jax

from jaxbandit.errors import InputError, located
from jaxbandit.experiment.kinds import users_code
from jaxbandit.experiment.schema import read_experiment
from jaxbandit.results.work import Shard
from jaxbandit.simulation.study import Study

MAX_SHARDS = 500  # a merge holds them all open
_WAIT_SECONDS = 30 * 24 * 3600


def prepare_study(path: Path, engine: str | None, shard: Shard) -> Study:
    """Everything checked and compiled, and nothing run."""
    plan = read_experiment(path, engine)
    with located(str(path)), users_code("Compiling the policies"):
        return Study(plan.grid, shard, plan.is_sweep, plan.source)


def parse_shard(text: str) -> Shard:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not int(found[1]) < int(found[2]) <= MAX_SHARDS:
        raise InputError(
            f"--shard must be I/N, with I from 0 to N - 1 and N up to {MAX_SHARDS}, not {text!r}."
        )
    return Shard(int(found[1]), int(found[2]))


def join_hosts(coordinator: str | None, shard: Shard | None) -> Shard:
    """Start jax.distributed, and take this process's share of the runs."""
    if (coordinator is None) != (shard is None):
        raise InputError("With --distributed, give both --coordinator and --shard, or neither.")
    if coordinator is not None and not re.fullmatch(r".+:\d{1,5}", coordinator):
        raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}.")
    given: dict[str, Any] = {}
    if shard is not None:
        given = {"num_processes": shard.count, "process_id": shard.number}
        given |= {"coordinator_bind_address": coordinator, "cluster_detection_method": "deactivate"}
    try:
        jax.distributed.initialize(coordinator, shutdown_timeout_seconds=_WAIT_SECONDS, **given)
    except ValueError as error:
        raise InputError(
            f"JAX found no cluster ({error}). Give --coordinator and --shard."
        ) from None
    return Shard(jax.process_index(), jax.process_count())


def wait_for_hosts() -> None:
    jax.distributed.shutdown()
