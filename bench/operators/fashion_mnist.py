"""Reads the images of Fashion-MNIST (Zalando Research), as Debian's `dataset-fashion-mnist` installs them."""

import gzip
import os
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
#: An idx file opens with its type and rank, here unsigned bytes in three axes, and then its extents.
_HEADER = struct.Struct(">4I")
_IMAGES_OF_BYTES = 0x0803


def _read_images(path: Path) -> NDArray[np.uint8]:
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing; install Debian's dataset-fashion-mnist, "
            "or set TILEWORK_FASHION_MNIST to the folder that has it"
        )
    content = gzip.decompress(path.read_bytes())
    kind, count, height, width = _HEADER.unpack_from(content)
    if kind != _IMAGES_OF_BYTES or len(content) != _HEADER.size + count * height * width:
        raise ValueError(f"{path} is not a whole idx file of images")
    return np.frombuffer(content, np.uint8, offset=_HEADER.size).reshape(count, height * width).copy()


def load() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The 60000 training images and the 10000 test images, in rows of 784. Raises FileNotFoundError."""
    folder = Path(os.environ.get("TILEWORK_FASHION_MNIST") or _DEBIAN_FOLDER)
    train, test = (_read_images(folder / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    return train, test
