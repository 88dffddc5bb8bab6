"""Times the workloads beside their PyTorch twins, and sets each figure beside its target.

The exit status is 1 if a target is missed. The figures mean something only on a quiet machine.
"""

import argparse
import json
import statistics
import sys
import time

import machine
import sides
from report import Report, mebibytes, milliseconds

TARGETS = json.loads((sides.WORKLOADS / "targets.json").read_text())["speed"]
WORKLOADS = [name for name in TARGETS if name != "geomean"]
LARGE_WORKLOADS = ["resnet18", "transformer"]  # Only these have the three targets below.
LEAST_INFERENCE_RATIO = 1
LEAST_GAIN_OF_TWO_THREADS = 1.7
MOST_COST_OF_TEN_TIMES_THE_BATCH = 11

# PyTorch's threads spin for up to 0.2 s after their last work, which must not slow the next turn.
SETTLING_SECONDS = 0.2

COMPARISON_COLUMNS = {
    "Workload": 14,
    "nnt, ms": 0,
    "PyTorch, ms": 0,
    "Its mode": 13,
    "Ratio": 0,
    "Target": 12,
    "nnt, of peak": 0,
    "PyTorch, of peak": 0,
    "nnt, MiB": 0,
    "PyTorch, MiB": 0,
}
SCALING_COLUMNS = {"Workload": 14, "From, to": 16, "ms": 14, "Ratio": 0, "Target": 12}


def alternate(rounds, turns):
    """Has the sides take turns, since a machine's speed drifts. Returns each side's timings."""
    by_round = [[turn() for turn in turns] for _ in range(rounds)]
    return list(zip(*by_round))


def typical_pair(first, second):
    """The two timings of the round whose ratio is the median."""
    pairs = sorted(zip(first, second), key=lambda pair: pair[1].ms / pair[0].ms)
    return pairs[(len(pairs) - 1) // 2]


def flops_of(profile, phase=None):
    return sum(line["flops"] for line in profile["phases"] if phase in (None, line["phase"]))


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.report = Report(options.markdown)
        self.peer_version = None
        kernels, self.peak = sides.measure_peak(options.threads)
        peak = f", which peak at {self.peak:.0f} GFLOP/s" if self.peak else ""
        self.report.say(
            f"{machine.cpu_name()}, {kernels} kernels, {options.threads} threads{peak}."
        )

    def share_of_peak(self, flops, timing):
        return f"{flops / timing.ms / 1e6 / self.peak:.0%}" if self.peak else ""

    def compare(self, name, our_turn, twins, seconds, flops, least_ratio):
        """Prints a workload's row, and returns its ratio."""

        def turn_of(twin):
            timing = twin.measure(seconds)
            time.sleep(SETTLING_SECONDS)
            return timing

        turns = [our_turn, *(lambda twin=twin: turn_of(twin) for twin in twins)]
        our_rounds, *their_rounds = alternate(self.options.rounds, turns)
        twin, best_rounds = min(
            zip(twins, their_rounds),
            key=lambda mode: statistics.median(timing.ms for timing in mode[1]),
        )
        self.peer_version = twin.version
        pair = ours, theirs = typical_pair(our_rounds, best_rounds)
        ratio = theirs.ms / ours.ms
        self.report.row(
            name,
            *(milliseconds(side.ms) for side in pair),
            twin.mode,
            *self.report.judge(ratio, least=least_ratio),
            *(self.share_of_peak(flops, side) for side in pair),
            *(mebibytes(side.peak_bytes) for side in pair),
        )
        return ratio

    def compare_training(self, name):
        threads, seconds = self.options.threads, self.options.seconds
        with sides.nnt(name, threads) as nnt, sides.peers(name, threads) as twins:
            profile = nnt.profile()
            steps = sides.steps_for(seconds, profile)
            return self.compare(
                name, lambda: nnt.train(steps), twins, seconds, flops_of(profile), TARGETS[name]
            )

    def compare_inference(self, name):
        threads, seconds = self.options.threads, self.options.seconds / 3
        least = LEAST_INFERENCE_RATIO if name in LARGE_WORKLOADS else None
        with sides.nnt(name, threads) as nnt, sides.peers(name, threads, "--infer") as twins:
            flops = flops_of(nnt.profile("--batch-size=1"), "forward")
            return self.compare(name, lambda: nnt.infer(seconds), twins, seconds, flops, least)

    def say_mean(self, ratios, least=None):
        judged = self.report.judge(statistics.geometric_mean(ratios), least=least)
        self.report.row("Geometric mean", "", "", "", *judged, "", "", "", "")

    def train(self, names):
        self.report.start_table("Training steps:", COMPARISON_COLUMNS)
        ratios = [self.compare_training(name) for name in names or WORKLOADS]
        self.say_mean(ratios, TARGETS["geomean"] if len(ratios) == len(WORKLOADS) else None)

    def infer(self, names):
        self.report.start_table("Inference of one sample:", COMPARISON_COLUMNS)
        self.say_mean([self.compare_inference(name) for name in names or WORKLOADS])

    def scale(self, name, nnt):
        # A quarter of the workload's batch, so that ten times that is still quick.
        batch = max(1, nnt.batch_size() // 4)
        steps = sides.steps_for(self.options.seconds, nnt.profile())
        turns = [
            lambda: nnt.train(steps, threads=2),
            lambda: nnt.train(steps, threads=1),
            lambda: nnt.train(steps, f"--batch-size={batch}"),
            lambda: nnt.train(steps, f"--batch-size={10 * batch}"),
        ]
        timings = alternate(self.options.rounds, turns)
        is_judged = name in LARGE_WORKLOADS
        least = LEAST_GAIN_OF_TWO_THREADS if is_judged else None
        most = MOST_COST_OF_TEN_TIMES_THE_BATCH if is_judged else None
        self.say_growth(name, "threads 2, 1", timings[:2], least=least)
        self.say_growth(name, f"batch {batch}, {10 * batch}", timings[2:], most=most)

    def say_growth(self, name, what, timings, **target):
        before, after = typical_pair(*timings)
        times = f"{milliseconds(before.ms)} to {milliseconds(after.ms)}"
        self.report.row(name, what, times, *self.report.judge(after.ms / before.ms, **target))

    def scaling(self, names):
        self.report.start_table("Scaling of a training step:", SCALING_COLUMNS)
        for name in names or LARGE_WORKLOADS:
            with sides.nnt(name, max(2, self.options.threads)) as nnt:
                self.scale(name, nnt)


PARTS = {"train": Benchmark.train, "infer": Benchmark.infer, "scaling": Benchmark.scaling}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench speed", description=__doc__)
    choices = f"parts ({', '.join(PARTS)}) and workloads ({', '.join(WORKLOADS)})"
    parser.add_argument("chosen", nargs="*", metavar="NAME", help=f"only these {choices}")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    parser.add_argument("--threads", type=int, default=2, help="of each side (2)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (3)")
    parser.add_argument("--seconds", type=float, default=0.6, help="of a turn at training (0.6)")
    options = parser.parse_intermixed_args()
    for name in options.chosen:
        if name not in PARTS and name not in WORKLOADS:
            parser.error(f'"{name}" is none of the {choices}')
    if options.threads < 1 or options.rounds < 1 or not 0 < options.seconds <= 60:
        parser.error("threads and rounds must be above 0, and seconds from above 0 to 60")
    return options


def main():
    options = parse_arguments()
    parts = [name for name in PARTS if name in options.chosen] or PARTS
    workloads = [name for name in WORKLOADS if name in options.chosen]
    try:
        benchmark = Benchmark(options)
        for part in parts:
            PARTS[part](benchmark, workloads)
    except (sides.BenchError, OSError) as error:
        sys.exit(f"bench speed: {error}")
    if benchmark.peer_version:
        benchmark.report.say(f"\nPyTorch is version {benchmark.peer_version}.")
    sys.exit(1 if benchmark.report.missed else 0)


if __name__ == "__main__":
    main()
