"""Tunes MiniLM's published ONNX file with LoRA in 96 MiB, to tell the topics of short texts.

The texts are from Debian's `fortunes`, and a text's topic is the file that it is in.
"""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torch import nn
from transformers import AutoModel, AutoTokenizer

import recipe

FORTUNES = Path("/usr/share/games/fortunes")
TOPICS = ["computers", "food", "law", "sports"]
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
TEXTS_OF_A_TOPIC, TOKENS, WIDTH, RANK = 100, 48, 384, 8
EPOCHS, BATCH_SIZE, LEARNING_RATE = 3, 8, 0.002
ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"

MODEL = f"""
[model]
loss = cross
epochs = {EPOCHS}
batch_size = {BATCH_SIZE}
lora = */query/*, */value/*
lora_rank = {RANK}

[optimizer]
type = adamw
learning_rate = {LEARNING_RATE}

[encoder]
backbone = minilm.onnx
axes = sequence_length:{TOKENS}

[mean]
type = reduce_mean
axis = 2

[head]
type = fully_connected
unit = {len(TOPICS)}
weight_initializer = zeros
"""


def write_arrays() -> None:
    """Holds every fourth text out for the test."""
    texts = []
    for topic in TOPICS:
        entries = (FORTUNES / topic).read_text(errors="replace").split("\n%\n")
        texts += entries[:: len(entries) // TEXTS_OF_A_TOPIC][:TEXTS_OF_A_TOPIC]
    tokens = AutoTokenizer.from_pretrained(ORIGINAL)(
        texts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np"
    )
    y = np.arange(len(texts)) // TEXTS_OF_A_TOPIC
    held_out = np.arange(len(y)) % 4 == 0
    for name, chosen in (("train.npz", ~held_out), ("test.npz", held_out)):
        np.savez(name, y=y[chosen], **{key: tokens[key][chosen] for key in INPUTS})


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(ORIGINAL).requires_grad_(False)
        for layer in self.encoder.encoder.layer:
            for name in ("query", "value"):
                a = nn.Linear(WIDTH, RANK).weight.detach()
                base = getattr(layer.attention.self, name)
                setattr(layer.attention.self, name, recipe.Adapted(base, a, torch.zeros_like(a.T)))
        self.head = nn.Linear(WIDTH, len(TOPICS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(**dict(zip(INPUTS, inputs))).last_hidden_state.mean(1))


def load(name: str) -> list[torch.Tensor]:
    arrays = np.load(name)
    return [torch.from_numpy(arrays[key]) for key in (*INPUTS, "y")]


def with_pytorch() -> recipe.Outcome:
    torch.manual_seed(recipe.SEED)
    return recipe.train_with_pytorch(Classifier(), load, EPOCHS, BATCH_SIZE, LEARNING_RATE)


def main() -> None:
    with recipe.workplace():
        write_arrays()
        published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        Path("minilm.onnx").symlink_to(published)
        Path("model.ini").write_text(MODEL)
        recipe.nntctl("model", "add", "m", "model.ini", "--seed", recipe.SEED)
        recipe.compare(recipe.train_with_nnt("96M"), recipe.in_new_process(with_pytorch))


if __name__ == "__main__":
    main()
