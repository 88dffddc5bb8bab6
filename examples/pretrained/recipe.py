"""What the examples share: a private nnt daemon, LoRA for PyTorch, and the table of results."""

import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

THREADS = 2
SEED = 1


@dataclass
class Outcome:
    losses: list[float]  # These two are by epoch.
    seconds: list[float]
    test_loss: float
    test_accuracy: float
    peak_bytes: int


def nntctl(*arguments: object) -> Any:
    words = [str(argument) for argument in arguments]
    print("nntctl", *words, flush=True)
    done = subprocess.run(["nntctl", *words, "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@contextmanager
def workplace() -> Iterator[None]:
    """Works in a new folder, with a daemon of its own. Not in /tmp, which may be in memory."""
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        os.chdir(folder)
        os.environ["NNT_SOCKET"] = socket = f"{folder}/socket"
        command = ["nntd", "--socket", socket, "--state-dir", "state", "--threads", str(THREADS)]
        with open("log", "w") as log, subprocess.Popen(command, stderr=log) as daemon:
            try:
                while not Path(socket).exists() and daemon.poll() is None:
                    time.sleep(0.01)
                yield
            finally:
                daemon.terminate()


def train_with_nnt(memory: str) -> Outcome:
    """Trains the model `m` on train.npz, and scores it on test.npz."""
    run = nntctl("train", "m", "--data", "train.npz", "--memory", memory, "--seed", SEED)
    score = nntctl("eval", "m", "--data", "test.npz", "--memory", memory)
    return Outcome(
        [epoch["train"]["loss"] for epoch in run["epochs"]],
        [epoch["seconds"] for epoch in run["epochs"]],
        score["loss"],
        score["accuracy"],
        run["peak_rss_bytes"],
    )


class Adapted(torch.nn.Module):
    """A product with a frozen weight, plus B A."""

    def __init__(self, base: torch.nn.Module, a: torch.Tensor, b: torch.Tensor) -> None:
        super().__init__()
        self.base = base
        self.a = torch.nn.Parameter(a)
        self.b = torch.nn.Parameter(b)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + x @ self.a.T @ self.b.T


def peak_resident_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def score_of(
    model: torch.nn.Module, inputs: list[torch.Tensor], labels: torch.Tensor
) -> tuple[torch.Tensor, float]:
    logits, labels = model(*inputs).flatten(end_dim=-2), labels.flatten()
    accuracy = (logits.argmax(-1) == labels).float().mean().item()
    return torch.nn.functional.cross_entropy(logits, labels), accuracy


def train_with_pytorch(
    model: torch.nn.Module,
    load: Callable[[str], list[torch.Tensor]],
    epochs: int,
    batch_size: int,
    learning_rate: float,
) -> Outcome:
    """`load` gives a file's inputs and then its labels. As in an export, there is no dropout."""
    torch.set_num_threads(THREADS)
    torch.manual_seed(SEED)
    model.eval()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, learning_rate, weight_decay=0)
    *inputs, labels = load("train.npz")
    losses, seconds = [], []
    for _ in range(epochs):
        started, total = time.perf_counter(), 0.0
        for batch in torch.randperm(len(labels)).split(batch_size):
            loss, _ = score_of(model, [x[batch] for x in inputs], labels[batch])
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total += loss.item() * len(batch)
        losses.append(total / len(labels))
        seconds.append(time.perf_counter() - started)
    peak_bytes = peak_resident_bytes()

    *inputs, labels = load("test.npz")
    with torch.no_grad():
        loss, accuracy = score_of(model, inputs, labels)
    return Outcome(losses, seconds, loss.item(), accuracy, peak_bytes)


def in_new_process(train: Callable[[], Outcome]) -> Outcome:
    """So that its peak of memory is that of training, and not of preparing the files."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(train).result()


def compare(ours: Outcome, theirs: Outcome) -> None:
    rows: dict[str, Callable[[Outcome], str]] = {
        "Loss by epoch": lambda side: " ".join(f"{loss:.4f}" for loss in side.losses),
        "Test loss": lambda side: f"{side.test_loss:.4f}",
        "Test accuracy": lambda side: f"{side.test_accuracy:.1%}",
        "First epoch, s": lambda side: f"{side.seconds[0]:.2f}",
        "Last epoch, s": lambda side: f"{side.seconds[-1]:.2f}",
        "All epochs, s": lambda side: f"{sum(side.seconds):.1f}",
        "Peak memory, MiB": lambda side: f"{side.peak_bytes / 2**20:.0f}",
    }
    print("\n| | nnt | PyTorch |\n|---|---|---|")
    for title, cell in rows.items():
        print(f"| {title} | {cell(ours)} | {cell(theirs)} |")
