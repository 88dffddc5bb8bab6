"""The two sides of the speed benchmark: a private nnt daemon, and PyTorch."""

import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import machine

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "data" / "workloads"
MODEL = "workload"
SAMPLES = 1_000_000
# A run's first step also pays for its memory's first use; among three, the median ignores it.
LEAST_STEPS = 3
LEAST_PEER_STEPS = 2
PEAK_ATTEMPTS = 6


class BenchError(Exception):
    pass


@dataclass
class Timing:
    ms: float  # The median.
    peak_bytes: int


def json_of(*command, env=None):
    words = [str(word) for word in command]
    done = subprocess.run(words, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def measure_peak(threads):
    """The kernels' name, and the GFLOP/s of their multiply-adds, which is None for plain C."""
    # A virtual machine may lose a core for a second or more, so one attempt is not enough.
    peaks = [json_of("bench_peak", threads) for _ in range(PEAK_ATTEMPTS)]
    best = max(peaks, key=lambda peak: peak["gflop_per_second"] or 0)
    return best["kernels"], best["gflop_per_second"]


class Nnt:
    """A daemon with one workload as its model."""

    def __init__(self, pid, socket, threads):
        self.pid = pid
        self.env = {**os.environ, "NNT_SOCKET": str(socket)}
        self.threads = threads

    def ctl(self, *arguments):
        return json_of("nntctl", *arguments, "--json", env=self.env)

    def batch_size(self):
        return self.ctl("model", "show", MODEL)["batch_size"]

    def run(self, steps, *options, threads=None):
        common = f"--data=random:{SAMPLES}", "--seed=1", f"--threads={threads or self.threads}"
        return self.ctl("train", MODEL, f"--steps={steps}", *common, *options)

    def profile(self, *options):
        return self.run(2, "--profile", *options)["profile"]

    def train(self, steps, *options, threads=None):
        run = self.run(steps, *options, threads=threads)
        return Timing(run["step_ms"], run["peak_rss_bytes"])

    def infer(self, seconds):
        ms = json_of("bench_infer", MODEL, seconds, env=self.env)["ms"]
        runners = machine.children_of(self.pid)
        return Timing(ms, max(map(machine.peak_resident_bytes, runners), default=0))


def steps_for(seconds, profile):
    """How many steps like those of the profile take about that long."""
    return max(LEAST_STEPS, math.ceil(1000 * seconds / profile["mean_step_ms"]))


@contextlib.contextmanager
def started(command, **how):
    with subprocess.Popen([str(word) for word in command], **how) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def nnt(workload, threads):
    # Not in /tmp, which may be in memory.
    parent = os.environ.get("TMPDIR", "/var/tmp")
    with tempfile.TemporaryDirectory(prefix="nnt-bench.", dir=parent) as folder:
        socket, state, log = (Path(folder, name) for name in ("socket", "state", "log"))
        command = ["nntd", "--socket", socket, "--state-dir", state, "--threads", threads]
        with log.open("w") as stream, started(command, stderr=stream) as daemon:
            while not socket.exists():
                if daemon.poll() is not None:
                    raise BenchError(f"nntd did not start: {log.read_text().strip()}")
                time.sleep(0.01)
            side = Nnt(daemon.pid, socket, threads)
            side.ctl("model", "add", MODEL, WORKLOADS / f"{workload}.ini", "--seed=1")
            yield side


class Peer:
    """A running twin.py."""

    def __init__(self, mode, process):
        self.mode = mode
        self.process = process
        self.version = None

    def answer(self):
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"the PyTorch twin ended; does {sys.executable} have torch?")
        return json.loads(line)

    def measure(self, seconds):
        print(LEAST_PEER_STEPS, seconds, file=self.process.stdin, flush=True)
        return Timing(**self.answer())


@contextlib.contextmanager
def peers(workload, threads, *options):
    """A twin for each mode. Channels-last means something only for images."""
    ini = WORKLOADS / f"{workload}.ini"
    modes = ["eager", "channels-last"] if "conv2d" in ini.read_text() else ["eager"]
    command = [sys.executable, HERE / "twin.py", ini, f"--threads={threads}", *options]
    env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    how = {"env": env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        twins = [
            Peer(mode, stack.enter_context(started([*command, f"--mode={mode}"], **how)))
            for mode in modes
        ]
        for twin in twins:
            twin.version = twin.answer()["version"]
        yield twins
