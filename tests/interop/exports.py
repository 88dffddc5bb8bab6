"""Checks that other runtimes load our exports and agree with `nntctl infer`.

usage: exports.py [--format onnx|tflite] [CASE_FOLDER...]

It starts a daemon of its own, with the nntd and nntctl on PATH. The folders are by default those
in tests/data/cases. Each model is exported after training, and one from ONNX again with LoRA.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

CASES = Path(__file__).resolve().parents[1] / "data" / "cases"
TOLERANCE = 1e-4


def ctl(*words: object) -> str:
    done = subprocess.run(["nntctl", *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


@contextlib.contextmanager
def private_daemon() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        socket = scratch / "socket"
        os.environ["NNT_SOCKET"] = str(socket)
        command = ["nntd", "--socket", socket, "--state-dir", scratch / "state"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
            try:
                while not socket.exists():
                    if daemon.poll() is not None:
                        sys.exit("nntd did not start")
                    time.sleep(0.02)
                yield scratch
            finally:
                daemon.terminate()


def in_batches(samples: np.ndarray, batch: int) -> np.ndarray:
    """The samples as whole batches, the last filled up with the first ones."""
    return np.resize(samples, (-(-len(samples) // batch), batch, *samples.shape[1:]))


def run_onnx(path: Path, samples: np.ndarray) -> tuple[np.ndarray, str]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    (port,) = session.get_inputs()
    dtype = np.int64 if port.type == "tensor(int64)" else np.float32
    batch = len(samples) if port.shape[0] == "batch" else port.shape[0]
    batches = in_batches(samples.reshape(-1, *port.shape[1:]).astype(dtype), batch)
    outputs = [session.run(None, {port.name: x})[0] for x in batches]
    return np.concatenate(outputs), str(port.shape)


def run_tflite(path: Path, samples: np.ndarray) -> tuple[np.ndarray, str]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(path), num_threads=1)
    interpreter.allocate_tensors()
    (port,) = interpreter.get_input_details()
    shape = port["shape"].tolist()
    outputs = []
    for x in in_batches(samples.reshape(-1, *shape[1:]).astype(port["dtype"]), shape[0]):
        interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.concatenate(outputs), str(shape)


RUNTIMES = {"onnx": run_onnx, "tflite": run_tflite}


def train(name: str, case: Path, *settings: str) -> None:
    options = [word for setting in settings for word in ("--set", setting)]
    if (case / "model.ini").exists():
        ctl("model", "add", name, case / "model.ini", "--weights", case / "init.bin", *options)
        if (case / "train.dat").exists():
            ctl("train", name, "--data", case / "train.dat")
    else:
        ctl("model", "add", name, case / "model.onnx", "--set", "loss=cross", *options)
        ctl("train", name, "--data", case / "train.npz", "--batch-size", 4, "--epochs", 3)


def check(name: str, case: Path, extension: str, scratch: Path) -> str:
    """Returns what was seen, or raises."""
    exported = scratch / f"{name}.{extension}"
    ctl("infer", name, case / "input.npy", "-o", scratch / "ours.npy")
    ctl("export", name, exported)
    ours = np.load(scratch / "ours.npy")
    theirs, shape = RUNTIMES[extension](exported, np.load(case / "input.npy"))
    difference = np.abs(theirs[: len(ours)].reshape(ours.shape) - ours).max()
    if not difference <= TOLERANCE:
        raise RuntimeError(f"the outputs differ by {difference:.2g}")
    return f"input {shape}, within {difference:.1g}"


def failures_of(name: str, case: Path, extensions: list[str], scratch: Path, *settings: str) -> int:
    try:
        train(name, case, *settings)
    except RuntimeError as error:
        print(f"FAILED  {name}: {error}")
        return 1
    failures = 0
    for extension in extensions:
        try:
            print(f"ok      {name}.{extension}: {check(name, case, extension, scratch)}")
        except Exception as error:  # noqa: BLE001 (each runtime has its own kinds)
            print(f"FAILED  {name}.{extension}: {error}")
            failures += 1
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks exports in other runtimes.")
    parser.add_argument("--format", choices=RUNTIMES)
    parser.add_argument("cases", nargs="*", type=Path, default=sorted(CASES.glob("*/*/")))
    arguments = parser.parse_args()
    extensions = [arguments.format] if arguments.format else list(RUNTIMES)
    failures = 0
    with private_daemon() as scratch:
        for case in arguments.cases:
            failures += failures_of(case.name, case, extensions, scratch)
            if (case / "model.onnx").exists():
                failures += failures_of(f"{case.name}_lora", case, extensions, scratch, "lora=*")
    print(f"{failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
