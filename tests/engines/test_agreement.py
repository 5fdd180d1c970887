"""Scan, fused and rollout read the same tape and make the same choices."""

import platform

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh
from support import Noisy, Sorting, Totals, WithVariance, assert_engines_agree, rolled_out_pulls

import jaxbandit as jb
from jaxbandit.batching import ENGINE_AXIS
from jaxbandit.engines import rounding, scan
from jaxbandit.engines.devices import trace_on_mesh
from jaxbandit.engines.fused.unrolled import unrolled
from jaxbandit.simulation.job import Cell, Job
from jaxbandit.simulation.settings import make_settings

POLICIES = {"with variance": WithVariance(), "jax.random": Noisy()}
BANDITS = [jb.Gaussian([0.1, 0.3, 0.0, 0.3]), jb.Bernoulli([0.3, 0.7, 0.5, 0.2])]


@pytest.mark.parametrize("bandit", BANDITS, ids=["gaussian", "bernoulli"])
@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_fused_agrees_with_scan(policy, bandit, features):
    assert_engines_agree(policy, bandit)


def test_fused_agrees_with_scan_where_it_gathers_and_scatters(features):
    assert_engines_agree(jb.UCB(0.3), jb.Gaussian(np.linspace(0, 1, 20), np.linspace(0.1, 0.4, 20)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 features")
def test_fused_agrees_with_scan_without_avx_or_fused_multiply_add(monkeypatch):
    monkeypatch.setenv("JAXBANDIT_CPU_FEATURES", "-avx512f,-avx2,-avx,-fma")
    assert_engines_agree(jb.UCB(), BANDITS[1])


@pytest.mark.parametrize("bandit", BANDITS, ids=["gaussian", "bernoulli"])
@pytest.mark.slow
def test_rollout_agrees_with_scan(bandit):
    pulls = rolled_out_pulls(jb.UCB(), bandit, 1000, horizon=1000)
    assert (pulls == assert_engines_agree(jb.UCB(), bandit).pulls).all(1).mean() >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize("policy", [jb.Exp3(), jb.TsallisINF()], ids=repr)
def test_policies_that_amplify_rounding_agree_in_every_run(policy):
    bandit, settings = jb.Beta(np.linspace(1, 0.1, 7), 3), {"horizon": 1000, "runs": 32}
    pulls = assert_engines_agree(policy, bandit, **settings).pulls
    np.testing.assert_array_equal(rolled_out_pulls(policy, bandit, **settings), pulls)


def job(policy, engine="fused", bandit=BANDITS[0]):
    return Job([Cell(policy, bandit, make_settings(horizon=1000, runs=1000))], engine, 1000)


@pytest.mark.parametrize(
    "bandit",
    [
        BANDITS[0],
        jb.Beta([0.3, 1, 2, 3], 40),
        jb.StudentT([0.1, 0, 0, 0], 3),
        jb.Empirical([np.arange(1000) / 70, [1], [2], [3]]),
    ],
    ids=lambda bandit: type(bandit).__name__,
)
def test_both_engines_read_the_tape_to_the_last_bit(bandit, engine):
    class Last(Noisy):
        def select(self, key, state, mask=None):
            return (state.total[0] > 100).astype(np.int32)  # always 0, but keeps the state alive

        def update(self, state, arm, reward, prob=None):
            return Totals(state.pulls, jnp.full(4, reward))

    ready = job(Last(), engine, bandit)
    runs = np.arange(ready.engine.block_size, dtype=np.uint32)
    tape = jb.sample_tape(bandit, pulls=20, run=runs)
    carry = ready.first(runs, runs)
    for t in range(20):
        carry = ready.engine.advance(ready.params(0, runs), carry, runs, t, t + 1)
        np.testing.assert_array_equal(carry.state[0][0], tape[:, 0, t])


def test_switching_avx512_off_really_does(monkeypatch, on_the_cpu):
    monkeypatch.setenv("JAXBANDIT_CPU_FEATURES", "-avx512f")
    code = job(jb.UCB()).engine.kernel.machine_code()
    assert "advance" in code
    assert "zmm" not in code


def test_a_kernel_keeps_only_what_the_formula_reads():
    ucb, with_variance = (unrolled(job(policy).traced) for policy in (jb.UCB(), WithVariance()))
    per_arm = [[x for x in program.carry if x.shape == (4,)] for program in (ucb, with_variance)]
    assert list(map(len, per_arm)) == [3, 5]  # pulls and a compensated sum; and a second sum
    assert len(ucb.caches) == 2  # each arm's mean and 1 / sqrt(N)


class HalfPrecision(jb.IndexPolicy):
    def index(self, stats):
        return stats.mean.astype(jnp.bfloat16)


class Huge(jb.IndexPolicy):
    def index(self, stats):
        return stats.mean + (stats.t * jnp.ones(300_000)).max()


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (Sorting(), "'sort'"),
        (HalfPrecision(), "bfloat16"),
        (Huge(), "unrolls"),
    ],
    ids=repr,
)
def test_what_cannot_be_fused_runs_on_scan_and_says_why(policy, reason, on_the_cpu):
    result = jb.simulate(policy, BANDITS[0], horizon=20, runs=8)
    assert result.engine == "scan"
    assert reason in str(result)
    with pytest.raises(jb.InputError, match=reason):
        jb.simulate(policy, BANDITS[0], horizon=20, runs=8, engine="fused")


@pytest.mark.parametrize("accelerator", ["cuda", "tpu"])
@pytest.mark.parametrize("policy", [jb.UCB(), jb.BetaThompson()], ids=repr)
def test_scan_lowers_for_accelerators(policy, accelerator, on_the_cpu, monkeypatch):
    for module in (scan, rounding):
        monkeypatch.setattr(module, "default_platform", lambda: accelerator.replace("cuda", "gpu"))
    mesh = Mesh(np.array(jax.devices("cpu")), (ENGINE_AXIS,))
    traced = trace_on_mesh(scan.advance_block, job(policy, bandit=BANDITS[1]).traced, 128, mesh)
    assert "stablehlo.while" in traced.lower(lowering_platforms=(accelerator,)).as_text()
