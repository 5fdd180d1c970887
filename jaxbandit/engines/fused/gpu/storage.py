"""Where each of a program's arrays lives while the kernel runs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.engines.fused.gpu.threads import Interpreted, for_each, thread_numbers
from jaxbandit.engines.fused.program import Poke, Program
from jaxbandit.engines.fused.scalars import Input, in_order

_REGISTERS = 200  # of a thread's 255; the rest are for the round's own values
_SHARED_WORDS = 128  # for each thread, which lets three warpgroups share a multiprocessor
_LONGEST_SELECT = 2  # reading or writing a register at a run-time index costs a select per entry


@dataclasses.dataclass
class Plan:
    """Arrays that change, by where they live. Those in neither list stay in global memory."""

    registers: list[Input]
    shared: list[Input]


def make_plan(program: Program) -> Plan:
    """Registers for what is read whole in each round, then shared memory, while there is room."""
    read_whole = {
        step.detail
        for step in in_order(program.outputs)
        if step.op == "read" and step.args[0].op == "const"
    }
    plan, registers, shared = Plan([], []), _REGISTERS, _SHARED_WORDS
    for source in sorted([*program.caches, *program.carry], key=lambda source: source.size):
        poked = isinstance(program.updates.get(source), Poke)
        indexed = poked and source not in read_whole and source.size > _LONGEST_SELECT
        if source.size <= registers and not indexed:
            plan.registers.append(source)
            registers -= source.size
        elif source.size <= shared:
            plan.shared.append(source)
            shared -= source.size
    return plan


@dataclasses.dataclass
class Memory:
    """A flat ref that holds [entries, columns]. A thread touches only its own column."""

    threads: Interpreted
    ref: Any
    size: int
    first_column: Any = None  # the warpgroup's, or None if all runs share the array

    def read(self, entry: Any) -> jax.Array:
        """The entry may be one for all threads, or one each. Outside the array it is some entry."""
        entries = self._inside(for_each(jnp.asarray(entry, np.int32)))
        return self.threads.gather(self.ref, self._indices(entries))

    def write(self, entry: Any, value: jax.Array) -> None:
        self.poke(jnp.asarray(entry, np.int32), value)

    def poke(self, at: jax.Array, value: jax.Array) -> None:
        """Nothing, if `at` lies outside the array."""
        at = for_each(at)
        inside = at.astype(np.uint32) < np.uint32(self.size)
        self.threads.scatter(self.ref, self._indices(at), for_each(value), inside)

    def copy_from(self, other: "Memory") -> None:
        lax.fori_loop(0, self.size, lambda entry, _: self.write(entry, other.read(entry)), None)

    def _inside(self, entry: jax.Array) -> jax.Array:
        return lax.min(entry.astype(np.uint32), np.uint32(self.size - 1)).astype(np.int32)

    def _indices(self, entries: jax.Array) -> jax.Array:
        if self.first_column is None:
            return entries
        return entries * (self.ref.size // self.size) + (thread_numbers() + self.first_column)
