"""Tunes DistilGPT2, which has 313 MiB of weights, with LoRA at 128 tokens in 128 MiB.

The text is the GPL. Both sides start from the same adapters, and each epoch is one batch, so their
losses can be compared step by step.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

import recipe

NAME = "distilbert/distilgpt2"
TEXT = Path("/usr/share/common-licenses/GPL-3")
TOKENS = 128
EPOCHS, BATCH_SIZE, LEARNING_RATE = 6, 2, 0.002

SETTINGS = [
    "loss=cross",
    f"axes=sequence:{TOKENS}",
    "lora=*c_attn.weight",
    f"epochs={EPOCHS}",
    f"batch_size={BATCH_SIZE}",
    "optimizer.type=adamw",
    f"optimizer.learning_rate={LEARNING_RATE}",
]


class Logits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gpt = AutoModelForCausalLM.from_pretrained(NAME)

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.gpt(input_ids, use_cache=False).logits


def export() -> None:
    """An ordinary export for inference."""
    sample = (torch.ones(2, TOKENS, dtype=torch.long),)
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("sequence", max=1024)}
    torch.onnx.export(Logits().eval(), sample, "gpt.onnx", dynamic_shapes=(axes,), verbose=False)


def write_arrays() -> None:
    """A token's label is the token after it."""
    tokens = AutoTokenizer.from_pretrained(NAME)(" ".join(TEXT.read_text().split()[:700]))
    rows = np.array(tokens["input_ids"][: 2 * BATCH_SIZE * (TOKENS + 1)]).reshape(-1, TOKENS + 1)
    for name, chosen in (("train.npz", rows[::2]), ("test.npz", rows[1::2])):
        np.savez(name, input_ids=chosen[:, :-1], y=chosen[:, 1:])


def load(name: str) -> list[torch.Tensor]:
    arrays = np.load(name)
    return [torch.from_numpy(arrays["input_ids"]), torch.from_numpy(arrays["y"])]


def with_pytorch() -> recipe.Outcome:
    model = Logits().requires_grad_(False)
    adapters = load_file("first.safetensors")
    for number, block in enumerate(model.gpt.transformer.h):
        name = f"gpt.transformer.h.{number}.attn.c_attn"
        a, b = (adapters[f"{name}.lora_{factor}.weight"] for factor in "AB")
        block.attn.c_attn = recipe.Adapted(block.attn.c_attn, a, b)
    return recipe.train_with_pytorch(model, load, EPOCHS, BATCH_SIZE, LEARNING_RATE)


def main() -> None:
    with recipe.workplace():
        export()
        write_arrays()
        settings = [f"--set={setting}" for setting in SETTINGS]
        recipe.nntctl("model", "add", "m", "gpt.onnx", "--seed", recipe.SEED, *settings)
        recipe.nntctl("export", "m", "first.safetensors", "--adapters")
        recipe.compare(recipe.train_with_nnt("128M"), recipe.in_new_process(with_pytorch))


if __name__ == "__main__":
    main()
