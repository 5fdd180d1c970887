"""What a thread does that Pallas has no words for: on a GPU, and in Mosaic's interpreter."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.extend.mlir import ir
from jaxlib.mlir.dialects import llvm, math, nvvm, vector

from jaxbandit.engines.fused.gpu.instructions import IN_JAX, IN_MLIR, IN_PTX

WARP = 32  # threads that move in step
THREADS = 128  # in a warpgroup, which is what a Pallas kernel's arrays are spread over
_ONE_EACH, _SHARED = plgpu.Layout.WG_STRIDED((THREADS,), vec_size=1), plgpu.Layout.WG_SPLAT(())


def for_each(value: jax.Array) -> jax.Array:
    """With an entry for each thread."""
    return value if value.ndim else plgpu.layout_cast(lax.broadcast(value, (THREADS,)), _ONE_EACH)


def thread_numbers() -> jax.Array:
    return plgpu.layout_cast(lax.iota(np.int32, THREADS), _ONE_EACH)


class Interpreted:
    """The meaning of each of `Compiled`'s operations, in plain JAX."""

    def on_floats(self, op: str, *args: jax.Array) -> jax.Array:
        return IN_JAX[op](*args)

    def any(self, flags: jax.Array) -> jax.Array:
        """True for each thread whose flag is, and for the threads that must branch with it."""
        return flags.any()

    def of_lane(self, values: jax.Array, lane: jax.Array) -> jax.Array:
        """The value of one thread in the warp. It must be the same in every warp."""
        return values[lane]

    def gather(self, ref: Any, indices: jax.Array) -> jax.Array:
        return ref[...].at[indices].get(mode="fill")

    def scatter(self, ref: Any, indices: jax.Array, values: jax.Array, where: jax.Array) -> None:
        ref[...] = ref[...].at[jnp.where(where, indices, ref.size)].set(values, mode="drop")


class Compiled(Interpreted):
    def on_floats(self, op: str, *args: jax.Array) -> jax.Array:
        if op in IN_PTX:
            return _in_each_thread(functools.partial(_ptx, IN_PTX[op], "f"), args[0], *args)
        if op in IN_MLIR:
            return _in_each_thread(getattr(math, IN_MLIR[op]), args[0], *args)
        return IN_JAX[op](*args)

    def any(self, flags: jax.Array) -> jax.Array:
        """A vote in each warp. Warps may then part ways, as there is no barrier inside a round."""

        def vote(flag: ir.Value) -> ir.Value:
            return nvvm.vote_sync(_whole_warp(), flag, nvvm.VoteSyncKind.any)

        return _in_each_thread(vote, jax.ShapeDtypeStruct((), bool), flags)

    def of_lane(self, values: jax.Array, lane: jax.Array) -> jax.Array:
        def shuffle(value: ir.Value, lane: ir.Value) -> ir.Value:
            last = mgpu.c(WARP - 1, lane.type)
            return nvvm.shfl_sync(_whole_warp(), value, lane, last, nvvm.ShflKind.idx)

        return _in_each_thread(shuffle, jax.ShapeDtypeStruct((), values.dtype), values, lane)

    def gather(self, ref: Any, indices: jax.Array) -> jax.Array:
        def load(ref: Any, k: ir.Value) -> ir.Value:
            return llvm.load(ref.type.element_type, _address(ref, k))

        return _in_each_thread(load, jax.ShapeDtypeStruct(indices.shape, ref.dtype), ref, indices)

    def scatter(self, ref: Any, indices: jax.Array, values: jax.Array, where: jax.Array) -> None:
        def store(ref: ir.Value, k: ir.Value, value: ir.Value, wanted: ir.Value) -> None:
            with mgpu.when(wanted):
                llvm.store(value, _address(ref, k))

        _in_each_thread(store, None, ref, indices, values, where)


def _in_each_thread(function: Callable[..., Any], like: Any, *args: Any) -> Any:
    """Write MLIR on each thread's own scalars. The result has the shape and dtype of `like`."""

    def layout(value: Any) -> Any:
        return _ONE_EACH if value.shape else _SHARED

    def own(value: Any) -> ir.Value:
        if not isinstance(value, mgpu.FragmentedArray):
            return value
        register = value.registers.item()
        return vector.extract(register, [], [0]) if value.shape else register

    def write(_: Any, *values: Any) -> Any:
        result = function(*map(own, values))
        if returned is None:
            return None
        signed = mgpu.utils.is_signed(returned.dtype)
        spread = returned.shape, returned.layout.to_mgpu()
        return mgpu.FragmentedArray.splat(result, *spread, is_signed=signed)

    types = [layout(x) if isinstance(x, jax.Array) else plgpu.RefType() for x in args]
    returned = (
        None if like is None else plgpu.ShapeDtypeStruct(like.shape, like.dtype, layout(like))
    )
    return plgpu.inline_mgpu(arg_types=types, return_type=returned)(write)(*args)


def _ptx(code: str, register: str, *values: ir.Value) -> Any:
    """The result and the operands are all in this kind of register."""
    kinds = ",".join(register * (1 + len(values)))
    return llvm.inline_asm(values[0].type, values, code, f"={kinds}")


def _whole_warp() -> ir.Value:
    return mgpu.c(2**WARP - 1, ir.IntegerType.get_signless(32))


def _address(ref: Any, k: ir.Value) -> ir.Value:
    """Mosaic declares shared memory with size 0. If LLVM can see that a pointer is into it, it
    takes a store for unrelated to a later load, and a round reads what an earlier one replaced.
    """
    base = mgpu.utils.memref_ptr(ref)
    if mgpu.utils.is_smem_ref(ref):
        base = _ptx("mov.b64 $0, $1;", "l", base)
    return mgpu.utils.getelementptr(base, [k], ref.type.element_type)
