"""The 10 nearest of Fashion-MNIST's 60000 training images, for each of its 10000 test images."""

import os

import pytest
import torch

import tilework as tw
from bench.operators import fashion_mnist

K = 10


@pytest.fixture(scope="module")
def images():
    try:
        data, queries = map(torch.from_numpy, fashion_mnist.load())
    except FileNotFoundError as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))
    assert (queries.shape, data.shape) == ((10_000, 784), (60_000, 784))
    return queries, data


@pytest.fixture(scope="module")
def exact(images):
    """The squared distances and the indices, by PyTorch."""
    # About 128, every sum of 784 products is below 2²⁴, so f32 holds it exactly.
    queries, data = (pixels.float() - 128 for pixels in images)
    query_norms, norms = ((rows * rows).sum(1).int() for rows in (queries, data))
    parts = [
        (part @ data.T).int().mul_(-2).add_(norms).topk(2 * K, largest=False) for part in queries.split(250)
    ]
    squares, indices = (torch.cat(columns) for columns in zip(*parts, strict=True))
    # topk breaks ties as it likes, so it must have kept every row that ties with the last one wanted.
    assert (squares[:, K - 1] < squares[:, -1]).all()
    ranked = ((squares.long() + query_norms[:, None]) * len(data) + indices).sort().values[:, :K]
    return ranked // len(data), ranked % len(data)


@pytest.mark.full
def test_u8_equals_exact_search(images, exact, device):
    distances, indices = tw.knn(*(pixels.to(device) for pixels in images), K, "sqeuclidean")
    assert torch.equal(indices.cpu(), exact[1])
    assert torch.equal(distances.cpu(), exact[0].float())


@pytest.mark.full
def test_f32_differs_only_by_the_rounding_of_its_pixels(images, exact, device):
    distances, indices = (
        result.cpu() for result in tw.knn(*(pixels.to(device) / 255 for pixels in images), K)
    )
    assert (indices.sort().values.diff() > 0).all()
    queries, data = images
    of_found = torch.stack([(data[column].double() - queries).norm(dim=1) for column in indices.T], dim=1)
    # Two roundings move an image by at most 2⁻²³ √784, and a distance by twice that. It is far inside the
    # promised 1e-3 of a distance. A row may so take the place of one that is nearer by twice as much.
    moved = 2 * 2**-23 * 28
    expected = exact[0].double().sqrt() / 255
    torch.testing.assert_close(distances.double(), expected, rtol=2**-23, atol=moved)
    torch.testing.assert_close(of_found / 255, expected, rtol=0, atol=2 * moved)
