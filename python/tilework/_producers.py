"""What DLPack leaves to each library: its current stream, its allocator and its way to take an array in."""

import sys
from typing import Any


def _cupy(array: Any) -> Any:
    """The cupy module, if the array is one of its own."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else None


def export(array: Any, stream: int | None, max_version: tuple[int, int]) -> object:
    """Returns a capsule of the array, whose contents are ready for work on `stream`."""
    keywords = {} if stream is None else {"stream": stream}
    try:
        return array.__dlpack__(max_version=max_version, **keywords)
    except TypeError:
        # Producers from before DLPack 1.0 do not know the keyword.
        return array.__dlpack__(**keywords)


def current_stream(array: Any) -> int | None:
    """The stream on which the library of a GPU array works, or None if it does not tell."""
    if cupy := _cupy(array):
        with array.device:
            return int(cupy.cuda.get_current_stream().ptr)
    return None


def empty(like: Any, shape: tuple[int, ...], dtype: str) -> object:
    """An uninitialised array beside `like`, or None if its library has none that may be written."""
    if cupy := _cupy(like):
        with like.device:
            return cupy.empty(shape, dtype)
    return None


def has_strides(like: Any) -> bool:
    """Whether what `empty` gives has NumPy's method `transpose`."""
    return _cupy(like) is not None


def adopt(like: Any, result: Any) -> object:
    """Returns `result` as an array of `like`'s library, if that library can take it in."""
    if _cupy(like):
        return result
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
    else:
        library = sys.modules.get(type(like).__module__.partition(".")[0])
    if hasattr(library, "from_dlpack"):
        return library.from_dlpack(result)
    return result
