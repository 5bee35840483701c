"""Arrays that tilework knows only through `__dlpack__`."""

import ctypes
import sys

import numpy as np
import pytest
import torch
from distance_formulas import assert_same_search, exact_search
from exact import numpy_integers

import tilework as tw


class Producer:
    """An array of no known library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def factors():
    """Two f16 matrices and their product."""
    a, b = numpy_integers(72, 40, dtype=np.float16), numpy_integers(40, 56, dtype=np.float16)
    return a, b, a.astype(float) @ b


@pytest.mark.parametrize("producer", [Producer, LegacyProducer])
def test_an_unknown_librarys_result_is_a_producer_too(producer, factors):
    a, b, expected = factors
    references = sys.getrefcount(a)
    result = tw.gemm(producer(a), producer(np.asfortranarray(b)))
    np.testing.assert_array_equal(np.from_dlpack(result), expected)
    assert sys.getrefcount(a) == references


@pytest.mark.parametrize("keep", [np.arange(56) % 2 == 0, np.full(2, 0x55555555, np.uint32)])
def test_a_search_takes_producers_and_gives_two(factors, keep):
    a, b, _ = factors
    found = map(np.from_dlpack, tw.knn(Producer(a), Producer(b.T), 3, filter=Producer(keep)))
    assert_same_search(found, exact_search(a, b.T, 3, keep=np.arange(56) % 2 == 0))


def test_jax_gets_its_usual_integers_for_indices(factors):
    jax = pytest.importorskip("jax")
    a, b, _ = factors
    _, indices = tw.knn(*jax.device_put((a, b.T), jax.devices("cpu")[0]), 3)
    assert isinstance(indices, jax.Array)
    np.testing.assert_array_equal(indices, exact_search(a, b.T, 3)[1].astype(np.int32), strict=True)


def test_a_writable_producer_can_be_the_output(factors):
    a, b, expected = factors
    out = Producer(np.full(expected.shape, np.nan, np.float16))
    assert tw.gemm(a, b, out=out) is out
    np.testing.assert_array_equal(out.array, expected)


@pytest.mark.parametrize(("producer", "writeable"), [(Producer, False), (LegacyProducer, True)])
def test_an_output_must_say_that_it_is_writable(producer, writeable):
    out = np.zeros((2, 2))
    out.flags.writeable = writeable
    with pytest.raises(ValueError, match="out is read-only"):
        tw.gemm(np.ones((2, 2)), np.ones((2, 2)), out=producer(out))


def test_memory_of_another_kind_of_device_is_refused():
    class OnOpenCl(Producer):
        def __dlpack_device__(self):
            return 4, 0

    with pytest.raises(tw.Unsupported, match="a is on DLPack device type 4"):
        tw.gemm(OnOpenCl(np.ones((2, 2))), np.ones((2, 2)))


def test_rocm_memory_is_on_a_hip_device_whose_default_stream_is_zero():
    class OnRocm(Producer):
        def __dlpack_device__(self):
            return 10, 99

        def __dlpack__(self, stream, **keywords):
            assert stream == 0
            capsule = self.array.__dlpack__()
            get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            # A DLTensor's device follows its data pointer.
            device = (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
            device[:] = self.__dlpack_device__()
            return capsule

    square = OnRocm(np.ones((2, 2), np.float16))
    with pytest.raises(tw.Unsupported, match="hip:99 is not available"):
        tw.gemm(square, square)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_jax_arrays_give_a_jax_array_and_stay_immutable(device, factors, dtype):
    jax = pytest.importorskip("jax")
    try:
        place = jax.devices(device.partition(":")[0])[0]
    except RuntimeError:
        pytest.skip("needs a JAX that sees the GPU")
    a, b, expected = (jax.device_put(matrix.astype(dtype), place) for matrix in factors)
    result = tw.gemm(a, b)
    assert isinstance(result, jax.Array)
    assert result.devices() == {place}
    np.testing.assert_array_equal(np.asarray(result), np.asarray(expected), strict=True)
    with pytest.raises(ValueError, match="out is read-only"):
        tw.gemm(a, b, out=expected)


def test_cupy_arrays_give_a_cupy_array_on_cupys_stream(cuda, factors):
    cupy = pytest.importorskip("cupy")
    a, b, expected = factors
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, b = cupy.asarray(a), cupy.asarray(b)
        result = tw.gemm(a, b)
        assert isinstance(result, cupy.ndarray)
        np.testing.assert_array_equal(result.get(), expected)

        # A capture holds only what goes on the stream.
        result.set(np.zeros_like(expected, np.float16))
        stream.begin_capture()
        tw.gemm(a, b, out=result)
        graph = stream.end_capture()
        assert not result.get().any()
        graph.launch(stream)
        np.testing.assert_array_equal(result.get(), expected)


def test_libraries_on_different_streams_are_ordered(cuda, factors):
    class Settled(Producer):
        """Orders nothing itself, which leaves that to the other input."""

        def __dlpack__(self, **keywords):
            return self.array.__dlpack__(stream=-1)

    a, b, expected = (torch.from_numpy(matrix).to(cuda) for matrix in factors)
    late = torch.zeros_like(b)
    tw.gemm(a, late)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        late.copy_(b)
        result = torch.from_dlpack(tw.gemm(Settled(a), late))
        assert torch.equal(result.double(), expected)
