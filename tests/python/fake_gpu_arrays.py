"""Host matrices that claim to be on a GPU, and as much of CuPy as tilework uses."""

import ctypes
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

#: DLPack's types of device.
CUDA, ROCM = 2, 10
#: In a versioned capsule, a version, two pointers, the flags and the data pointer come before the device.
_DEVICE_OFFSET = 40
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
#: Those of the devices that have been entered.
_streams = []


class OnGpu:
    """An array of no known library. `exports` has the stream that each `__dlpack__` was given."""

    def __init__(self, kind, index, rows=8):
        self._place, self._array, self.exports = (kind, index), np.ones((rows, 8), np.float16), []

    def __dlpack_device__(self):
        return self._place

    def __dlpack__(self, stream, max_version):
        self.exports.append(stream)
        capsule = self._array.__dlpack__(max_version=max_version)
        address = _get_pointer(capsule, b"dltensor_versioned") + _DEVICE_OFFSET
        (ctypes.c_int32 * 2).from_address(address)[:] = self._place
        return capsule


class _CupyArray(OnGpu):
    """`stream` is the current one of its device."""

    def __init__(self, kind, index, stream, rows=8):
        super().__init__(kind, index, rows)
        self._stream = SimpleNamespace(ptr=stream)

    @property
    @contextmanager
    def device(self):
        _streams.append(self._stream)
        yield
        _streams.pop()


CUPY = SimpleNamespace(ndarray=_CupyArray, cuda=SimpleNamespace(get_current_stream=lambda: _streams[-1]))
