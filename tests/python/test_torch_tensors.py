"""PyTorch's tensors carry more than memory: autograd state, lazy negation and layouts without strides."""

import numpy as np
import pytest
import torch
from exact import assert_rounded_once, integers, product

import tilework as tw


def negated_view(values):
    view = torch.complex(values, -values).conj().imag
    assert view.is_neg()
    return view


def test_a_negated_view_has_its_visible_values():
    a, b = integers(5, 7, dtype=torch.float32), integers(7, 3, dtype=torch.float32)
    assert_rounded_once(tw.gemm(negated_view(a), b), product(a, b))


def test_a_negated_output_is_refused():
    with pytest.raises(ValueError, match="out is a negated view"):
        tw.gemm(torch.ones(2, 2), torch.ones(2, 2), out=negated_view(torch.ones(2, 2)))


def test_an_output_that_requires_grad_is_written_only_without_grad_mode():
    arguments = {key: torch.ones(2, 2) for key in ("a", "b", "bias")}
    arguments["out"] = torch.nn.Parameter(torch.ones(2, 2))
    with pytest.raises(ValueError, match="gemm: out requires grad"):
        tw.gemm(**arguments)
    with torch.no_grad():
        assert tw.gemm(**arguments).tolist() == [[3, 3], [3, 3]]


def test_autograd_notices_that_a_saved_tensor_was_overwritten(device):
    a, b, saved = (integers(64, 64, device=device) for _ in range(3))
    loss = (torch.ones_like(saved, requires_grad=True) * saved).sum()
    tw.gemm(a, b, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode_tensors_can_be_written():
    with torch.inference_mode():
        a, b, out = (integers(8, 8) for _ in range(3))
        assert_rounded_once(tw.gemm(a, b, out=out), product(a, b))


def test_the_result_ignores_the_default_device():
    a, b = integers(8, 8), integers(8, 8)
    with torch.device("meta"):
        result = tw.gemm(a, b)
    assert_rounded_once(result, product(a, b))


def test_the_first_input_decides_the_kind_of_the_result():
    assert type(tw.gemm(torch.ones(2, 2), np.ones((2, 2), np.float32))) is torch.Tensor
    assert type(tw.gemm(np.ones((2, 2), np.float32), torch.ones(2, 2))) is np.ndarray


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (torch.Tensor.to_sparse, "dense tensor"),
        (torch.Tensor.to_mkldnn, "dense tensor"),
        (lambda x: x.to("meta"), "dense tensor"),
        (lambda x: x.to(torch.complex64).conj(), "complex64"),
        (torch.Tensor.long, "int64"),
    ],
)
def test_a_tensor_without_plain_real_memory_is_refused(convert, message):
    with pytest.raises(TypeError, match=message):
        tw.gemm(convert(torch.ones(2, 2)), torch.ones(2, 2))


def test_tensors_on_two_devices_are_refused(cuda):
    with pytest.raises(ValueError, match="a is on cuda:0 and b is on cpu"):
        tw.gemm(integers(8, 8, device=cuda), integers(8, 8))
