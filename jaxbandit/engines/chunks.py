"""Computing something for each run before the rounds begin."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxbandit.engines.hardware import default_platform

_CPU_WORDS, _ACCELERATOR_WORDS = 2**14, 2**20  # numbers in a chunk


def in_chunks(function: Callable[[np.ndarray], Any], count: int, words: int) -> Any:
    """`function` of rows 0 to count - 1, which gives `words` numbers for each.

    Chunks of one size compile once, and round alike in any block.
    """
    on_cpu = default_platform() == "cpu"
    size = max((_CPU_WORDS if on_cpu else _ACCELERATOR_WORDS) // words, 1)
    rows = np.arange(count + -count % size).clip(max=count - 1)
    parts = map(function, rows.reshape(-1, size))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)
