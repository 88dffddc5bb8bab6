"""Checks that TensorBoard itself reads the curves, histograms and graphs that we export.

usage: tensorboard_check.py [CASE_FOLDER...]

It starts a daemon of its own, with the nntd and nntctl on PATH. The folders are by default those
in tests/data/cases. Each model is trained, and its run is exported twice to one folder.
"""

import json
import math
import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from exports import CASES, ctl, private_daemon

EPOCHS = 3


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: found {found}, expected {wanted}")


def figures_of(epoch: dict) -> dict:
    figures = {
        "learning_rate": epoch["learning_rate"],
        "memory/peak_rss_bytes": epoch["peak_rss_bytes"],
        "epoch_seconds": epoch["seconds"],
    }
    for part in ("train", "valid", "test"):
        for figure in ("loss", "accuracy"):
            figures[f"{figure}/{part}"] = epoch.get(part, {}).get(figure)
    return {tag: value for tag, value in figures.items() if value is not None}


def check_curves(events: EventAccumulator, run: dict) -> None:
    expect("epochs", len(run["epochs"]), EPOCHS)
    wanted = sorted(
        (tag, epoch["epoch"], value)
        for epoch in run["epochs"]
        for tag, value in figures_of(epoch).items()
    )
    tags = events.Tags()["scalars"]
    found = sorted((tag, point.step, point.value) for tag in tags for point in events.Scalars(tag))
    expect("points", [point[:2] for point in found], [point[:2] for point in wanted])
    for ours, theirs in zip(wanted, found):
        if not math.isclose(ours[2], theirs[2], rel_tol=1e-6):
            raise RuntimeError(f"found the point {theirs}, expected {ours}")


def check_histograms(events: EventAccumulator, run: dict, model: dict) -> None:
    counted = 0
    for tag in events.Tags()["histograms"]:
        (point,) = events.Histograms(tag)
        histogram = point.histogram_value
        edges = [histogram.min, *histogram.bucket_limit]
        expect(f"step of {tag}", point.step, run["steps"])
        expect(f"buckets of {tag}", sum(histogram.bucket), histogram.num)
        expect(f"edges of {tag}", edges, sorted(edges[:-1]) + [histogram.max])
        counted += histogram.num
    expect("values in histograms", counted, model["parameters"])


def check_graph(events: EventAccumulator, model: dict) -> None:
    nodes = events.Graph().node
    shapes = {node.name: node.attr["_output_shapes"].list.shape for node in nodes}
    expect("distinct names", len(shapes), len(nodes))
    for node in nodes:
        for edge in node.input:
            source, _, output = edge.partition(":")
            expect(f"output {edge} exists", int(output or 0) < len(shapes.get(source, [])), True)
    for layer in model["layers"]:
        (node,) = (n for n in nodes if n.name == layer["name"])
        expect(f"type of {node.name}", node.op, layer["type"])
        expect(f"batch of {node.name}", shapes[node.name][0].dim[0].size, -1)
    weights = (shapes[node.name][0] for node in nodes if node.op.endswith("Variable"))
    counted = sum(math.prod(axis.size for axis in shape.dim) for shape in weights)
    expect("values in the graph's weights", counted, model["parameters"])


def train(case: Path) -> int:
    if (case / "model.onnx").exists():
        settings = ("loss=mse", "optimizer.type=sgd", "optimizer.learning_rate=0.001")
        ctl("model", "add", case.name, case / "model.onnx", *(f"--set={s}" for s in settings))
    else:
        ctl("model", "add", case.name, case / "model.ini")
    data = (f"--{part}=random:8" for part in ("data", "valid", "test"))
    trained = ctl("train", case.name, *data, "--epochs", EPOCHS, "--seed=1", "--json")
    return json.loads(trained)["run"]


def check(case: Path, scratch: Path) -> None:
    number = train(case)
    folder = scratch / case.name
    for _ in range(2):
        ctl("run", "export", number, "--tensorboard", folder)
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0, "histograms": 0}).Reload()
    run = json.loads(ctl("run", "show", number, "--json"))
    model = json.loads(ctl("model", "show", case.name, "--json"))
    check_curves(events, run)
    check_histograms(events, run, model)
    check_graph(events, model)


def main() -> int:
    failures = 0
    with private_daemon() as scratch:
        for case in map(Path, sys.argv[1:] or sorted(CASES.glob("*/*/"))):
            try:
                check(case, scratch)
                print(f"ok    {case.name}")
            except RuntimeError as error:
                print(f"FAIL  {case.name}: {error}")
                failures += 1
    print(f"{failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
