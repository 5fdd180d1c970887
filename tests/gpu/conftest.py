import jax
import pytest
from gpu import emulator

from jaxbandit.engines import devices
from jaxbandit.engines.fused.gpu import engine


@pytest.fixture
def card(monkeypatch):
    """The GPU if there is one. Else JAX's devices pass for H100s, and the emulator launches."""
    if jax.default_backend() != "gpu":
        emulator.stand_in_for_a_card(monkeypatch.setattr)


@pytest.fixture
def fresh_kernels():
    """For a test that changes how kernels are made."""
    caches = engine.kernel_for, devices._compile
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()
