"""Compile a program for this processor, and call it on NumPy arrays."""

import ctypes
import os
from collections.abc import Sequence

import llvmlite.binding as llvm
import numpy as np

from jaxbandit.engines.fused.cpu.assembly import assemble, scratch_rows
from jaxbandit.engines.fused.cpu.writer import Layout
from jaxbandit.engines.fused.program import Program
from jaxbandit.engines.fused.scalars import Input, in_order

_ADVANCE = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int32, ctypes.c_int32
)
_CACHE_LINE = 64


def processor_features() -> str:
    """What this processor can do, as changed by JAXBANDIT_CPU_FEATURES, such as "-avx512f"."""
    changes = os.environ.get("JAXBANDIT_CPU_FEATURES")
    return ",".join(filter(None, [llvm.get_host_cpu_features().flatten(), changes]))


def choose_layout(program: Program, features: str) -> Layout:
    """Several registers of runs at once hide each other's latency, while all of it fits."""
    flags = {flag[1:]: flag[0] == "+" for flag in features.split(",") if flag}
    register = 16 if flags.get("avx512f") else 8 if flags.get("avx2") else 4
    rows, operations = scratch_rows(program), sum(1 for _ in in_order(program.outputs))
    registers = 1 if rows > 800 else 2 if rows > 200 or operations > 4000 else 4
    return Layout(register * registers, longest_select=16)


class Kernel:
    def __init__(self, program: Program, features: str) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.program, self.layout = program, choose_layout(program, features)
        self._scratch_bytes = 4 * scratch_rows(program) * self.layout.lanes
        self._machine = llvm.Target.from_default_triple().create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=features, opt=2, jit=True
        )
        module = llvm.parse_assembly(assemble(program, self.layout))
        module.verify()
        self._code = llvm.create_mcjit_compiler(module, self._machine)
        self._code.finalize_object()
        self._advance = _ADVANCE(self._code.get_function_address("advance"))

    def machine_code(self) -> str:
        """The kernel in the processor's assembly language, for tuning."""
        return self._machine.emit_assembly(llvm.parse_assembly(assemble(self.program, self.layout)))

    def __call__(
        self,
        params: Sequence[np.ndarray],
        carry: Sequence[np.ndarray],
        runs: np.ndarray,
        t0: int,
        t1: int,
    ) -> list[np.ndarray]:
        """The carry after round t1. Other threads run meanwhile, as ctypes releases the GIL."""
        if t0 >= t1 or not len(runs) or len(runs) % self.layout.lanes:
            raise ValueError(
                f"A kernel plays 1 or more rounds of {self.layout.lanes} runs at once."
            )

        def laid_out(array: np.ndarray, source: Input) -> np.ndarray:
            rows = array.reshape(source.size, len(runs) if source.per_run else 1)
            return np.require(rows, source.dtype, ["C", "W"] if source.per_round else ["C"])

        inputs = [laid_out(*pair) for pair in zip(params, self.program.params, strict=True)]
        columns = [laid_out(*pair) for pair in zip(carry, self.program.carry, strict=True)]
        arrays = [*inputs, np.ascontiguousarray(runs, np.uint32), *columns]
        pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        scratch = np.empty(self._scratch_bytes + _CACHE_LINE, np.uint8)
        aligned = -(-scratch.ctypes.data // _CACHE_LINE) * _CACHE_LINE
        self._advance(pointers, aligned, len(runs), t0, t1)
        return [new.reshape(old.shape) for new, old in zip(columns, carry, strict=True)]
