"""The GPU kernel: on a GPU if there is one, and otherwise in Mosaic's interpreter."""

import types

import jax
import numpy as np
import pytest
from support import BUILT_IN, Noisy, Sorting, assert_same_runs, python

import jaxbandit as jb
from jaxbandit.engines import choice, hardware, self_check
from jaxbandit.engines.fused.gpu import engine as gpu
from jaxbandit.engines.fused.gpu.instructions import IN_JAX, IN_PTX
from jaxbandit.simulation import block, stepping
from jaxbandit.simulation.job import Cell, Job
from jaxbandit.simulation.settings import make_settings

ON_GPU = jax.default_backend() == "gpu"
HAS_MOSAIC = jax.__version_info__ >= gpu.OLDEST_JAX
needs_mosaic = pytest.mark.skipif(not HAS_MOSAIC, reason="this jax is too old for the kernel")
SETTINGS = (
    {"horizon": 1000, "runs": 2000} if ON_GPU else {"horizon": 60, "runs": 128, "checkpoints": [9]}
)

BERNOULLI, GAUSSIAN = jb.Bernoulli([0.3, 0.7, 0.5, 0.2]), jb.Gaussian([0.1, 0.3, 0.0, 0.3])
REWARDS = np.random.default_rng(0).random((SETTINGS["runs"], 3, SETTINGS["horizon"]))
LAWS = {
    "gaussian": jb.Gaussian([0.1, 0.3, 0.0], [1, 2, 0.5], model="skipping"),
    "beta": jb.Beta([0.3, 1, 2], 3),
    "student-t": jb.StudentT([0.1, 0, 0.4], 3),
    "empirical": jb.Empirical([np.arange(1000) / 700, [0.7], [0, 1, 1]]),
    "tape": jb.Tape(REWARDS, [0.5, 0.4, 0.3]),
    "random-bernoulli": jb.RandomBernoulli(3),
    "random-gaussian": jb.RandomGaussian(3),
    "changing": jb.Changing([GAUSSIAN, jb.Gaussian([1, 0, 0, 0])], after=[30]),
}


def pretend(monkeypatch, platform="gpu", capability="9.0"):
    monkeypatch.setattr(choice, "_PROVEN", {"9.0": (jax.__version__,)})
    device = types.SimpleNamespace(platform=platform, compute_capability=capability)
    monkeypatch.setattr(choice, "default_device", lambda: device)
    monkeypatch.setattr(stepping, "_CALL_SECONDS", 100)  # the interpreter is slow to start


@pytest.fixture
def assert_agrees(monkeypatch):
    """With scan, and with the CPU's kernel: on a GPU in every run, as both round alike."""

    def check(policy, bandit, **settings):
        settings = SETTINGS | settings
        with jax.default_device(jax.devices("cpu")[0]):
            on_cpu = jb.simulate(policy, bandit, engine="fused", **settings)
        scan = jb.simulate(policy, bandit, engine="scan", **settings)
        if not ON_GPU:
            pretend(monkeypatch)
        launches = gpu.kernel_for.cache_info()
        fused = jb.simulate(policy, bandit, engine="fused", **settings)
        assert gpu.kernel_for.cache_info() != launches
        assert (
            (fused.regret == scan.regret).all(1) & (fused.pulls == scan.pulls).all(1)
        ).mean() >= 0.99
        if ON_GPU:
            assert_same_runs(fused, on_cpu)

    return check


@needs_mosaic
@pytest.mark.slow
@pytest.mark.parametrize("policy", [*BUILT_IN.values(), Noisy()], ids=[*BUILT_IN, "jax.random"])
def test_every_policy(policy, assert_agrees):
    assert_agrees(policy, BERNOULLI)


@needs_mosaic
@pytest.mark.slow
@pytest.mark.parametrize("bandit", LAWS.values(), ids=LAWS)
def test_every_reward_law(bandit, assert_agrees):
    assert_agrees(jb.UCB(0.5), bandit)


@needs_mosaic
@pytest.mark.slow
def test_late_feedback(assert_agrees):
    assert_agrees(jb.Exp3(), BERNOULLI, delay=5, batch=3)


@needs_mosaic
@pytest.mark.slow
@pytest.mark.parametrize(("registers", "shared"), [(0, 0), (0, 128), (8, 8)])
def test_arrays_may_live_anywhere(registers, shared, assert_agrees, monkeypatch):
    from jaxbandit.engines.fused.gpu import storage

    monkeypatch.setattr(storage, "_REGISTERS", registers)
    monkeypatch.setattr(storage, "_SHARED_WORDS", shared)
    assert_agrees(type("Fresh", (jb.UCB,), {})(), GAUSSIAN)  # a class with no kernel yet


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("policy", "arms", "settings"),
    [(jb.UCB(), 100, {}), (jb.UCB(), 300, {}), (jb.SlidingWindowUCB(700), 5, {"delay": 300})],
    ids=["100 arms", "300 arms", "long rings"],
)
def test_more_state_than_registers(policy, arms, settings, assert_agrees):
    assert_agrees(policy, jb.Gaussian(np.linspace(0.9, 0, arms)), **settings)


@needs_mosaic
@pytest.mark.slow
def test_a_sweep_is_one_launch_with_the_runs_of_its_cells(monkeypatch):
    settings = SETTINGS | {"runs": 50, "engine": "fused"}
    cells = [
        jb.simulate(jb.UCB(s), jb.Gaussian([g, 0, 0]), **settings) for s in (1, 2) for g in (1, 3)
    ]
    if not ON_GPU:
        pretend(monkeypatch)
    sizes, start = [], block.Block.__init__
    monkeypatch.setattr(block.Block, "__init__", lambda *a: sizes.append(len(a[2])) or start(*a))
    data = jb.sweep(jb.UCB(jb.vary([1, 2])), jb.Gaussian([jb.vary([1, 3]), 0, 0]), **settings)
    assert sizes == [4]
    finals = data.final_regret.isel(policy=0).transpose("sigma", ...).values.reshape(4, 50)
    np.testing.assert_array_equal(finals, [cell.final_regret for cell in cells])


@needs_mosaic
@pytest.mark.slow
def test_a_block_is_taken_up_from_a_snapshot(monkeypatch):
    if not ON_GPU:
        pretend(monkeypatch)
        monkeypatch.setattr(block, "_records_on_device", lambda engine: True)
    settings = make_settings(horizon=60, runs=100, checkpoints=[9, 40, 50])
    job = Job([Cell(jb.UCB(0.5), LAWS["changing"], settings)], "fused", 100)
    whole, resumed = (job.block([block.Segment(0, range(100))]) for _ in range(2))
    for _ in whole.play():
        if whole.t == 40:
            resumed.restore([array.copy() for array in whole.snapshot()])
    assert sum(resumed.play()) == 20
    (ours,), (theirs,) = resumed.pieces(), whole.pieces()
    np.testing.assert_equal((ours.tally.table, *ours[1:]), (theirs.tally.table, *theirs[1:]))


@needs_mosaic
@pytest.mark.slow
def test_a_kernel_that_differs_from_scan_is_refused_on_an_untried_card(monkeypatch):
    pretend(monkeypatch, capability="12.0")
    settings = {"horizon": 10, "runs": 8, "checkpoints": []}
    assert jb.simulate(jb.UCB1(), GAUSSIAN, engine="fused", **settings).engine == "fused"
    assert self_check._passed

    monkeypatch.setitem(IN_JAX, "sqrt", lambda x: x)
    monkeypatch.setitem(IN_PTX, "sqrt", "mov.f32 $0, $1;")
    broken = type("Broken", (jb.UCB1,), {})()
    with pytest.raises(jb.InputError, match=r"failed a check against scan.* of 128 runs differed"):
        jb.simulate(broken, GAUSSIAN, engine="fused", **settings)
    pretend(monkeypatch)
    monkeypatch.setattr(choice, "_PROVEN", {"9.0": ()})  # as with a later jax
    result = jb.simulate(broken, GAUSSIAN, **settings)
    assert (result.engine, "failed a check" in str(result)) == ("scan", True)


@pytest.mark.parametrize(
    ("platform", "capability", "reason"),
    [("tpu", "", ""), ("gpu", "gfx90a", ""), ("gpu", "8.0", "untried on this kind of card")],
)
def test_auto_is_scan_where_no_kernel_is_proven(platform, capability, reason, monkeypatch):
    pretend(monkeypatch, platform, capability)
    result = jb.simulate(jb.UCB(), GAUSSIAN, horizon=10, runs=8)
    assert (result.engine, bool(result.fallback)) == ("scan", bool(reason))
    assert reason in result.fallback


class Scheduled(jb.IndexPolicy):
    def index(self, stats):
        flags = jax.numpy.asarray(np.random.default_rng(0).random(3000) < 0.5)
        return jax.numpy.where(flags[stats.count.astype(np.int32)], stats.mean, 0)


@needs_mosaic
def test_what_no_kernel_can_do_runs_on_scan(monkeypatch):
    pretend(monkeypatch)
    assert "'sort'" in jb.simulate(Sorting(), GAUSSIAN, horizon=10, runs=8).fallback
    assert "20,000 steps" in jb.simulate(Scheduled(), GAUSSIAN, horizon=10, runs=8).fallback
    monkeypatch.setattr(gpu, "MAX_OPERATIONS", 100)
    assert "100 steps" in jb.simulate(jb.MOSS(), jb.Gaussian([0] * 7), horizon=10, runs=8).fallback


def test_an_old_jax_runs_on_scan_and_says_what_the_kernel_needs(monkeypatch):
    pretend(monkeypatch)
    monkeypatch.setattr(gpu, "OLDEST_JAX", max(gpu.OLDEST_JAX, (*jax.__version_info__, 1)))
    assert jb.simulate(jb.UCB(), GAUSSIAN, horizon=10, runs=8).engine == "scan"
    with pytest.raises(
        jb.InputError, match=f"needs jax .* or later.*this is jax {jax.__version__}"
    ):
        jb.simulate(jb.UCB(), GAUSSIAN, horizon=10, runs=8, engine="fused")


def test_a_card_that_jax_cannot_use_is_mentioned(monkeypatch, tmp_path):
    def mention(platforms="", driver=tmp_path, plugin=None):
        monkeypatch.setattr(hardware, "_NVIDIA_DRIVER", driver)
        monkeypatch.setattr(hardware, "find_spec", lambda name: plugin)
        monkeypatch.setattr(hardware, "jax", types.SimpleNamespace(config=config(platforms)))
        hardware.mention_idle_card.__wrapped__()

    def config(platforms):
        return types.SimpleNamespace(values={"jax_platforms": platforms})

    with pytest.warns(UserWarning, match=r'NVIDIA card.*pip install "\.\[cuda\]"'):
        mention()
    for quiet in ({"platforms": "cpu"}, {"driver": tmp_path / "none"}, {"plugin": "there"}):
        mention(**quiet)  # a warning would be an error


@pytest.mark.gpu
def test_auto_is_the_kernel_on_a_proven_card():
    result, card = jb.simulate(jb.UCB(), GAUSSIAN, horizon=10, runs=8), jax.devices()[0]
    expected = "fused" if card.compute_capability in choice._PROVEN else "scan"
    assert (result.engine, result.device) == (expected, card.device_kind)


@pytest.mark.gpu
@pytest.mark.parametrize("bandit", LAWS.values(), ids=LAWS)
def test_bits_and_rewards_are_the_cpus(bandit):
    def draws():
        words = np.arange(4000, dtype=np.uint32).reshape(4, -1) * np.uint32(2654435761)
        tape = jb.sample_tape(getattr(bandit, "periods", [bandit])[0], pulls=500, run=np.arange(99))
        return jax.device_get([*jb.random.threefry(tuple(words[:2]), tuple(words[2:])), tape])

    with jax.default_device(jax.devices("cpu")[0]):
        expected = draws()
    for ours, theirs in zip(draws(), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
def test_xla_rounds_as_the_kernels_do_without_a_fused_multiply_add_of_its_own():
    """A CPU without that instruction stands in for a GPU."""
    printed = python(
        """
        import os, platform
        os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX" if platform.machine() == "x86_64" else ""
        import jax, numpy as np, jaxbandit as jb
        from jaxbandit.engines import rounding
        jax.config.update("jax_platforms", "cpu")
        rounding.default_platform = lambda: "gpu"
        problem = jb.Exp3(), jb.Beta([0.3, 0.5, 0.2], 3)
        scan = jb.simulate(*problem, horizon=2000, runs=64, engine="scan")
        fused = jb.simulate(*problem, horizon=2000, runs=64, engine="fused")
        arms = jb.rollout(*problem, horizon=2000, run=5).arms
        print((scan.pulls == fused.pulls).all(), (np.bincount(arms) == fused.pulls[5]).all())
        """
    )
    assert printed.split() == ["True", "True"]
