"""Seeded random graphs give the same results fused and unfused."""

import random

import pytest
import torch
from torch.nn import functional

from .traced import EMULATED, rewritten

EXACT_STEPS = [
    "operand",
    "operand",
    "pair",
    "relu",
    "clamp",
    "where",
    "view",
    "scale",
    "slice",
    "gate",
    "outside",
    "product",
]
SMOOTH = [
    functional.gelu,
    functional.silu,
    torch.tanh,
    torch.sigmoid,
    lambda x: functional.gelu(x, approximate="tanh"),
]


class Program:
    """The same seed gives the same operations, whatever the type. A first run makes the inputs."""

    def __init__(self, seed, exact, fp8):
        self.seed, self.exact, self.fp8 = seed, exact, fp8
        self.inputs = None

    def make_inputs(self):
        self.inputs, self.given = [], None
        self.run()
        return self.inputs

    def __call__(self, *given):
        self.given = iter(given)
        return self.run()

    def tensor(self, *shape):
        if self.given is not None:
            return next(self.given)
        self.inputs.append(
            torch.randint(-1, 2, shape).double() if self.exact else torch.randn(shape).double()
        )
        return self.inputs[-1]

    def operand(self, shape):
        kept = [extent if self.dice.random() < 0.7 else 1 for extent in shape][self.dice.randrange(2) :]
        order = (
            self.dice.sample(range(len(kept)), len(kept)) if self.dice.random() < 0.3 else range(len(kept))
        )
        x = self.tensor(*(kept[axis] for axis in order)).permute(
            sorted(range(len(kept)), key=order.__getitem__)
        )
        return self.dice.choice([torch.positive, torch.positive, torch.abs, torch.sign])(x)

    def product(self, x):
        n, k = self.dice.choice([1, 6, 8, 16, 24]), x.shape[-1]
        w = self.tensor(n, k).T if self.dice.random() < 0.5 else self.tensor(k, n)
        return x @ w * (1 if self.exact else k**-0.5)

    def first(self):
        batch, m, k = self.dice.choice([(), (2,), (3,), (2, 2)]), self.dice.choice([2, 5, 32]), 8
        if self.fp8:
            a, b = self.tensor(*batch, m, k), self.tensor(16, k)
            if self.given is None:
                self.inputs[-2:] = [x.to(self.fp8) for x in (a, b)]
            scale = self.tensor(16, 1)
            return (a.to(scale.dtype) * 2) @ (b.to(scale.dtype) * scale).T
        if batch and self.dice.random() < 0.3:
            return self.tensor(*batch, m, k) @ self.tensor(*batch, 6, k).mT
        return self.product(self.tensor(*batch, m, k))

    def view(self, x):
        if self.dice.random() < 0.5:
            return x.permute(self.dice.sample(range(x.ndim), x.ndim))
        if x.ndim > 2 and self.dice.random() < 0.5:
            return x.flatten(axis := self.dice.randrange(x.ndim - 1), axis + 1)
        axis = self.dice.randrange(x.ndim)
        return x.unflatten(axis, (2, -1)) if x.shape[axis] % 2 == 0 and x.ndim < 5 else x

    def step(self, values):
        x, dice = dice_choice(self.dice, values), self.dice
        y = dice.choice([value for value in values if value.shape == x.shape])
        match dice.choice(EXACT_STEPS + ["smooth"] * (0 if self.exact else 3)):
            case "operand":
                join = dice.choice([torch.add, torch.sub, torch.mul, torch.maximum])
                return join(*dice.sample([x, self.operand(x.shape)], 2))
            case "pair":
                return dice.choice([torch.add, torch.sub, torch.minimum])(x, y)
            case "relu":
                return x.relu()
            case "clamp":
                return x.clamp(-3, 2)
            case "where":
                return torch.where(
                    (x if self.exact else self.operand(x.shape)) <= 0, y, self.operand(x.shape) + x
                )
            case "view":
                return self.view(x)
            case "slice":
                return x.narrow(axis := dice.randrange(x.ndim), x.shape[axis] // 3, (x.shape[axis] + 1) // 2)
            case "scale":
                return x * dice.choice([-1, 2])
            case "gate" if x.shape[-1] % 2 == 0:
                first, second = dice.sample(x.chunk(2, -1), 2)
                return first.clamp(0, 1) * second
            case "outside":
                return x.flip(dice.randrange(x.ndim)) if dice.random() < 0.5 else x - x.amax(-1, keepdim=True)
            case "product" if x.shape[-1] <= 32:
                return self.product(x.clamp(-2, 2))
            case "smooth":
                return dice.choice(SMOOTH)(x)
        return -x

    def run(self):
        self.dice = random.Random(self.seed)
        values = [self.first()]
        for _ in range(self.dice.randint(1, 10)):
            values.append(self.step(values))
        results = [values[-1], *self.dice.sample(values, self.dice.choice([0, 0, 1, 2]))]
        if self.dice.random() < 0.3:
            results.append(self.dice.choice(values).abs().max())
        if self.dice.random() < 0.3:
            x = self.dice.choice(values)
            results.append(x.sum(tuple(range(x.ndim - 1))) if self.exact else x.amax())
        return results


def dice_choice(dice, values):
    return values[-1] if dice.random() < 0.75 else dice.choice(values)


def check(seed, exact, dtype, fp8=None, device=None, memory="cpu"):
    """Returns how many operations the epilogues took in."""
    torch.manual_seed(seed)
    program = Program(seed, exact, fp8)
    inputs = [(x if x.dtype == fp8 else x.to(dtype)).to(memory) for x in program.make_inputs()]
    wanted = program(*(x if x.dtype == fp8 else x.double() for x in inputs))
    unfused = program(*inputs)
    module, report = rewritten(program.__call__, *inputs, device=device)
    assert all(product.call for product in report.products), f"seed {seed}\n{report}"
    copies = [x.clone() for x in inputs]
    for ours, theirs, truth in zip(module(*inputs), unfused, wanted, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        error, largest = (ours.double() - truth).abs().max(), max(truth.abs().max(), 1)
        # Each of up to ten steps may round. Small integers need it only where the type cannot hold a sum.
        is_exact = exact and torch.equal(theirs.double(), truth)
        assert error <= (0 if is_exact else 16 * torch.finfo(dtype).eps * largest), f"seed {seed}\n{report}"
    assert all(torch.equal(x.double(), copy.double()) for x, copy in zip(inputs, copies, strict=True))
    return sum(len(product.after) for product in report.products)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "dtype",
    [
        torch.bfloat16,
        *(
            pytest.param(dtype, marks=pytest.mark.full)
            for dtype in (torch.float64, torch.float32, torch.float16)
        ),
    ],
)
def test_on_the_cpu(dtype, exact):
    seeds = range(start := dtype.itemsize * 1000 + 500 * exact + 100 * (dtype == torch.float16), start + 30)
    fp8 = [torch.float8_e4m3fn if seed % 4 == 0 and dtype != torch.float64 else None for seed in seeds]
    assert sum(check(seed, exact, dtype, narrow) for seed, narrow in zip(seeds, fp8, strict=True)) > len(
        seeds
    )


def on_a_gpu(first_seed, count, fp8, **place):
    kinds = [(True, torch.bfloat16, None), (False, torch.float16, None), (True, torch.bfloat16, fp8)]
    assert sum(check(first_seed + index, *kinds[index % 3], **place) for index in range(count)) > count


@pytest.mark.parametrize("place", EMULATED)
@pytest.mark.full
def test_on_emulated_gpus(place):
    fp8 = torch.float8_e4m3fnuz if place == "emu:gfx942" else torch.float8_e4m3fn
    on_a_gpu(100 * EMULATED.index(place), 6, fp8, device=place)


@pytest.mark.parametrize("part", range(8))
def test_on_a_gpu(cuda, part):
    on_a_gpu(10000 + 100 * part, 12, torch.float8_e4m3fn, memory=cuda)
