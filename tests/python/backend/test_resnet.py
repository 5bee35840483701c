"""ResNet-18 sees and learns the same with the back end as without."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import tilework.torch as backend

NAME = "timm/resnet18.a1_in1k"
CONVOLUTIONS = 20
#: ImageNet's class for the photograph, which shows Grace Hopper in uniform.
MILITARY_UNIFORM = 652


class Block(nn.Module):
    """The attributes have the names that the published weights use."""

    def __init__(self, channels, filters):
        super().__init__()
        stride = filters // channels
        self.conv1, self.bn1 = nn.Conv2d(channels, filters, 3, stride, 1, bias=False), nn.BatchNorm2d(filters)
        self.conv2, self.bn2 = nn.Conv2d(filters, filters, 3, 1, 1, bias=False), nn.BatchNorm2d(filters)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(channels, filters, 1, stride, bias=False), nn.BatchNorm2d(filters)]
            )

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(filters // 2, 64), filters), Block(filters, filters))
            for filters in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


@pytest.fixture(autouse=True)
def _without_tf32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture(scope="module")
def published():
    hub, weights = pytest.importorskip("huggingface_hub"), pytest.importorskip("safetensors.torch")
    try:
        path = hub.hf_hub_download(NAME, "model.safetensors")
    except OSError:
        pytest.skip(f"{NAME} cannot be downloaded")
    model = ResNet18().eval()
    model.load_state_dict(weights.load_file(path))
    return model


@pytest.fixture(scope="module")
def photograph():
    samples, images = pytest.importorskip("matplotlib.cbook"), pytest.importorskip("PIL.Image")
    with images.open(samples.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        pixels = np.asarray(image.resize((224, 224), box=(0, 44, 512, 556)), np.float32) / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return ((torch.from_numpy(pixels) - mean) / deviation).permute(2, 0, 1)[None]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_published_weights_give_the_same_logits(published, photograph, device, layout):
    model = copy.deepcopy(published).to(device, memory_format=layout)
    x = photograph.to(device).clone(memory_format=layout)
    with torch.no_grad():
        expected = model(x)
        with backend.enable(always=True, strict=True):
            logits = model(x)
    assert MILITARY_UNIFORM in expected.topk(5).indices
    torch.testing.assert_close(logits, expected, rtol=0, atol=1e-3)
    assert backend.stats().taken == {"convolution": CONVOLUTIONS, "addmm": 1}


def logits_and_gradients(model, x):
    logits = model(x)
    loss = nn.functional.cross_entropy(logits, torch.arange(len(x), device=x.device))
    return logits, *torch.autograd.grad(loss, [x, *model.parameters()])


def test_random_weights_get_the_same_gradients(device):
    # In f64, because a rounding that flips one ReLU or maximum changes a gradient by far more than itself.
    model = ResNet18().to(device, torch.float64)
    x = torch.randn(2, 3, 64, 64, device=device, dtype=torch.float64, requires_grad=True)
    expected = logits_and_gradients(model, x)
    with backend.enable(always=True, strict=True):
        torch.testing.assert_close(logits_and_gradients(model, x), expected, rtol=1e-9, atol=1e-9)
    assert (
        backend.stats().taken["convolution"] == backend.stats().taken["convolution_backward"] == CONVOLUTIONS
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_every_call_of_a_training_step_on_a_gpu_agrees_with_cudnn(cuda, dtype):
    model = ResNet18().to(cuda, dtype, memory_format=torch.channels_last)
    x = torch.randn(8, 3, 128, 128).to(cuda, dtype, memory_format=torch.channels_last).requires_grad_()
    with backend.enable(always=True, strict=True, verify=True):
        assert all(result.isfinite().all() for result in logits_and_gradients(model, x))
    assert (
        backend.stats().taken["convolution"] == backend.stats().taken["convolution_backward"] == CONVOLUTIONS
    )
