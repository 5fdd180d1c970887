"""What there is to run on."""

import functools
import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np

_NVIDIA_DRIVER = Path("/dev/nvidiactl")


def usable_cores() -> int:
    """The cores that this process may use, which under a batch system is not all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_device() -> Any:
    return jax.device_put(np.int32(0)).device


def local_devices() -> list[Any]:
    """All of this process's, unless JAX has been told to use one."""
    return [default_device()] if jax.default_device.value else jax.local_devices()


def default_platform() -> str:
    """Unlike `default_device`, this works in traced code too."""
    chosen = jax.default_device.value or jax.default_backend()
    return getattr(chosen, "platform", chosen)


def is_nvidia(device: Any) -> bool:
    """AMD's cards are GPUs too, with a capability such as "gfx90a"."""
    return device.platform == "gpu" and getattr(device, "compute_capability", "")[:1].isdigit()


@functools.cache
def mention_idle_card() -> None:
    """Once, unless the user has chosen the CPU."""
    if jax.config.values["jax_platforms"] or not _NVIDIA_DRIVER.exists():
        return
    if not any(find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)):
        warnings.warn(
            "This machine has an NVIDIA card, but JAX is installed for the CPU only. To use the "
            'card, run pip install ".[cuda]" in jaxbandit\'s folder. To stay on the CPU without '
            "this message, set JAX_PLATFORMS=cpu.",
            stacklevel=2,
        )
