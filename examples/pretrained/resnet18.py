"""Trains a new head on a frozen ResNet-18 in 64 MiB: resnet18.py [FOLDER]

FOLDER has a folder of images for each class. By default it is made from Fashion-MNIST.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import nn

import recipe

FASHION = Path("/usr/share/datasets/fashion-mnist")
IMAGES, SIDE, FEATURES = 400, 224, 512
EPOCHS, BATCH_SIZE, LEARNING_RATE = 4, 16, 0.01

MODEL = """
[model]
loss = cross
epochs = {epochs}
batch_size = {batch_size}

[optimizer]
type = adamw
learning_rate = {learning_rate}

[resnet]
backbone = resnet18.onnx
outputs = features
trainable = false

[head]
type = fully_connected
unit = {classes}
weight_initializer = zeros
"""


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """Up to its pooled features, for pixels from 0 to 1. Its parts have timm's names."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        self.load_state_dict({k: v for k, v in weights.items() if not k.startswith("fc.")})
        self.mean = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
        self.deviation = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.bn1(self.conv1((x - self.mean) / self.deviation)).relu()
        x = nn.functional.max_pool2d(x, 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3))


def make_folder() -> Path:
    def read(name: str, header_bytes: int) -> np.ndarray:
        content = gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    images = read("images-idx3", 16).reshape(-1, 28, 28)
    for number, label in enumerate(read("labels-idx1", 8)[:IMAGES]):
        path = Path("images", str(label), f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).save(path)
    return Path("images")


def write_arrays(folder: Path) -> int:
    """Holds every fourth image out for the test, and returns the number of classes."""
    paths = sorted(p for p in folder.glob("*/*") if p.suffix.lower() in (".png", ".jpg", ".jpeg"))
    classes = sorted({path.parent for path in paths})
    images = [Image.open(path).convert("RGB").resize((SIDE, SIDE)) for path in paths]
    x = np.stack([np.asarray(image) for image in images]).transpose(0, 3, 1, 2)
    y = np.array([classes.index(path.parent) for path in paths])
    held_out = np.arange(len(y)) % 4 == 0
    np.savez("train.npz", x=x[~held_out], y=y[~held_out])
    np.savez("test.npz", x=x[held_out], y=y[held_out])
    return len(classes)


class FromBytes(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x / 255).contiguous(memory_format=torch.channels_last)


def load(name: str) -> list[torch.Tensor]:
    arrays = np.load(name)
    return [torch.from_numpy(arrays["x"]), torch.from_numpy(arrays["y"])]


def with_pytorch() -> recipe.Outcome:
    head = nn.Linear(FEATURES, int(np.load("train.npz")["y"].max()) + 1)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    model = nn.Sequential(FromBytes(), ResNet18().requires_grad_(False), head)
    return recipe.train_with_pytorch(model, load, EPOCHS, BATCH_SIZE, LEARNING_RATE)


def main() -> None:
    given = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else None
    with recipe.workplace():
        classes = write_arrays(given or make_folder())
        sample = (torch.zeros(1, 3, SIDE, SIDE),)
        torch.onnx.export(
            ResNet18().eval(), sample, "resnet18.onnx", output_names=["features"], dynamo=False
        )
        Path("model.ini").write_text(
            MODEL.format(
                epochs=EPOCHS, batch_size=BATCH_SIZE, learning_rate=LEARNING_RATE, classes=classes
            )
        )
        recipe.nntctl("model", "add", "m", "model.ini")
        recipe.compare(recipe.train_with_nnt("64M"), recipe.in_new_process(with_pytorch))


if __name__ == "__main__":
    main()
