"""Arrays of scalar nodes: what the unroller has in place of JAX's arrays."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxbandit.engines.engine import Unsupported
from jaxbandit.engines.fused.scalars import DTYPES, Input, Node, const, put, read_all

MAX_OPERATIONS = 200_000


@dataclasses.dataclass(frozen=True)
class Poked:
    """A flat input with one entry replaced, or none if `at` lies outside it."""

    source: Input
    at: Node
    value: Node

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def size(self) -> int:
        return self.source.size


# The last two stand for all their entries, so that indexing a long tape or ring does not unroll it.
Array = np.ndarray | Input | Poked


def each(function: Callable[..., Any], *arrays: Any) -> np.ndarray:
    """`function` of each entry, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def constants(values: Any) -> np.ndarray:
    values = np.asarray(values)
    check_array(values)
    check_size(values.size)
    return each(lambda value: const(value, values.dtype.name), values)


def entries(array: Array) -> np.ndarray:
    if isinstance(array, Poked):
        return np.array(put(array.at, array.value, entries(array.source)), object)
    if not isinstance(array, Input):
        return array
    check_size(array.size)
    return np.array(read_all(array), object).reshape(array.shape)


def only(array: Array) -> Node:
    """The node in an array of shape ()."""
    return entries(array).item()


def check_array(array: Any) -> None:
    if str(array.dtype) not in DTYPES:
        raise Unsupported(f"it computes in {array.dtype}, and kernels have {', '.join(DTYPES)}")
    if array.size == 0:
        raise Unsupported("it computes with an empty array")


def check_size(operations: int) -> None:
    if operations > MAX_OPERATIONS:
        raise Unsupported(f"its round unrolls to more than {MAX_OPERATIONS:,} operations")
