"""A sweep's file, held open for as long as its Dataset is used. Importing this loads xarray."""

import contextlib
import io
import weakref
from typing import Any, BinaryIO, Self

import h5netcdf
import h5py
from xarray.backends import H5NetCDFStore


class PinnedStore(H5NetCDFStore):
    """A later run may replace the file, so it is never opened again by name."""

    def __init__(self, stream: BinaryIO) -> None:
        with contextlib.ExitStack() as opened:
            self._stream = opened.enter_context(stream)
            file = h5netcdf.File(opened.enter_context(h5py.File(stream)), decode_vlen_strings=True)
            weakref.finalize(file, opened.pop_all().close)  # at the latest before h5py is unloaded
        super().__init__(file, mode="r")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file's contents, so it needs no folder."""
        with self.lock:
            self._stream.seek(0)
            return type(self), (io.BytesIO(self._stream.read()),)

    def __deepcopy__(self, _: Any) -> Self:
        return self
