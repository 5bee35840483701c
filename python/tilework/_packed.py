"""4-bit weights in arrays of bytes, for libraries that have no such type."""

import operator
import sys
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

BytesT = TypeVar("BytesT")

_E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
#: What each type's codes 0 to 15 stand for.
_VALUES = {
    "i4": (*range(8), *range(-8, 0)),
    "e2m1": (*_E2M1_MAGNITUDES, *(-magnitude for magnitude in _E2M1_MAGNITUDES)),
}
_SPELLINGS = {"int4": "i4", "float4_e2m1fn": "e2m1", "float4_e2m1fn_x2": "e2m1"}


def _type_name(caller: str, dtype: object) -> str:
    spelling = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).removeprefix("torch.")
    name = _SPELLINGS.get(spelling, spelling)
    if name not in _VALUES:
        raise ValueError(f"{caller}: dtype is {spelling!r}; it must be 'i4' or 'e2m1'")
    return name


def _axis_from_start(caller: str, axis: int, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"{caller}: axis is {axis}, and the array has {rank} axes")
    return operator.index(axis) % rank


@dataclass(frozen=True, init=False, eq=False)
class Packed(Generic[BytesT]):
    """A view of a uint8 array as 4-bit elements, which operators take as an input.

    Args:
        bytes: Any library's array on any device. Each byte holds two neighbours, the first in its low half.
        dtype: "i4" (two's complement) or "e2m1".
        axis: The axis that the neighbours lie along. It must be contiguous.
        length: The number of elements along it; by default, two for each byte.
    """

    bytes: BytesT
    dtype: str
    axis: int
    length: int

    def __init__(self, bytes: BytesT, dtype: object, axis: int = -1, length: int | None = None) -> None:
        shape = getattr(bytes, "shape", None)
        if shape is None:
            raise TypeError(f"Packed: bytes has type {type(bytes).__name__}; it must be an array of uint8")
        axis = _axis_from_start("Packed", axis, len(shape))
        length = 2 * shape[axis] if length is None else operator.index(length)
        if length < 0 or (length + 1) // 2 != shape[axis]:
            raise ValueError(
                f"Packed: length is {length}, which does not fill the axis's {shape[axis]} bytes"
            )
        vars(self).update(bytes=bytes, dtype=_type_name("Packed", dtype), axis=axis, length=length)

    @property
    def shape(self) -> tuple[int, ...]:
        """In elements."""
        array: Any = self.bytes
        return (*array.shape[: self.axis], self.length, *array.shape[self.axis + 1 :])

    @property
    def mT(self) -> "Packed[BytesT]":  # noqa: N802
        """The same memory with the last two axes exchanged."""
        array: Any = self.bytes
        last = len(array.shape) - 1
        axis = {last: last - 1, last - 1: last}.get(self.axis, self.axis)
        return Packed(array.swapaxes(-1, -2), self.dtype, axis, self.length)

    @property
    def T(self) -> "Packed[BytesT]":  # noqa: N802
        """The transpose of a matrix."""
        if len(self.shape) != 2:
            raise ValueError(f"Packed: .T is for a matrix, and this has {len(self.shape)} axes; use .mT")
        return self.mT


def _as_f32(values: Any) -> tuple[Any, Any, dict[str, object]]:
    """Returns the values, their library, and the keywords that put a new array beside them."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch is not None and isinstance(values, torch.Tensor):
        return values.detach().float(), torch, {"device": values.device}
    if numpy is not None and isinstance(values, numpy.ndarray):
        return values.astype(numpy.float32), numpy, {}
    raise TypeError(
        f"pack: values has type {type(values).__name__}; it must be a NumPy array or a PyTorch tensor"
    )


def pack(values: Any, dtype: object, axis: int = -1) -> Packed[Any]:
    """Copies a NumPy array or a PyTorch tensor into 4-bit elements, in its library and on its device.

    It does not quantise: the type must hold every value. Checking that waits for the device.

    Args:
        values: Integers from −8 to 7 for "i4". For "e2m1", 0, 0.5, 1, 1.5, 2, 3, 4, 6 and their negatives.
        dtype: "i4" or "e2m1".
        axis: The axis that becomes contiguous. For a product's weights, take K.
    """
    name = _type_name("pack", dtype)
    numbers, library, placement = _as_f32(values)
    axis = _axis_from_start("pack", axis, numbers.ndim)
    numbers = library.moveaxis(numbers, axis, -1)
    *outer, length = numbers.shape

    padded = library.zeros((*outer, length + length % 2), dtype=library.uint8, **placement)
    codes, no_code = padded[..., :length], len(_VALUES[name])
    codes[...] = no_code
    # Downwards, so that zero gets code 0 and not that of −0.
    for code in reversed(range(no_code)):
        codes[numbers == _VALUES[name][code]] = code
    if len(strays := numbers[codes == no_code]):
        raise ValueError(f"pack: {name} has no value {float(strays[0]):g}; round and clamp the values first")
    pairs = padded[..., 0::2] | padded[..., 1::2] << 4
    return Packed(library.moveaxis(pairs, -1, axis), name, axis, length)
