"""distilgpt2, with its published weights, writes and learns the same with the back end as without."""

import copy

import pytest
import torch

import tilework.torch as backend

NAME = "distilbert/distilgpt2"
LAYERS = 6
TEXT = (
    "The ferry left before dawn, with a cargo of apples and two passengers who did not speak. "
    "By noon the wind had turned, and the captain decided to wait behind the island until it eased."
)


@pytest.fixture(scope="module")
def published():
    transformers = pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
        model = transformers.AutoModelForCausalLM.from_pretrained(NAME, attn_implementation="eager")
    except OSError:
        pytest.skip("distilgpt2 cannot be downloaded")
    return model, tokenizer(TEXT, return_tensors="pt").input_ids


@pytest.mark.full
def test_greedy_text_is_the_same(published, device):
    model, tokens = copy.deepcopy(published[0]).to(device), published[1][:, :10].to(device)
    steps = 24

    def write():
        lengths = {"min_new_tokens": steps, "max_new_tokens": steps}
        return model.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, **lengths)

    expected = write()
    with backend.enable(always=True, strict=True):
        assert torch.equal(write(), expected)
    assert backend.stats().taken == {"addmm": 4 * LAYERS * steps, "bmm": 2 * LAYERS * steps, "mm": steps}


@pytest.mark.full
def test_twenty_training_steps_follow_the_same_loss(published, device):
    steps = 20

    def train():
        torch.manual_seed(0)
        model, tokens = copy.deepcopy(published[0]).to(device).train(), published[1].to(device)
        optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)
        losses = []
        for _ in range(steps):
            optimiser.zero_grad()
            loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    expected = train()
    assert expected[-1] < 0.7 * expected[0]
    with backend.enable(always=True, strict=True):
        assert train() == pytest.approx(expected, rel=1e-3)
    per_step = {"addmm": 4 * LAYERS, "bmm": 6 * LAYERS, "mm": 8 * LAYERS + 3}
    assert backend.stats().taken == {name: steps * count for name, count in per_step.items()}


def test_greedy_text_is_the_same_with_its_attention_taken(published):
    model, tokens = copy.deepcopy(published[0]), published[1][:, :10]
    model.set_attn_implementation("sdpa")
    options = {"min_new_tokens": 24, "max_new_tokens": 24, "do_sample": False}
    expected = model.generate(tokens, attention_mask=torch.ones_like(tokens), **options)
    with backend.enable(strict=True):
        assert torch.equal(
            model.generate(tokens, attention_mask=torch.ones_like(tokens), **options), expected
        )
    assert backend.stats().taken["_scaled_dot_product_flash_attention_for_cpu"] == LAYERS * 24
    assert "bmm" not in backend.stats().taken
