"""What a recording holds. Guard what is new with the version that brought it."""

import random
import shutil
import struct
from pathlib import Path

from session import ask, connect, encode_field, outer_fields

ONNX_CASE = Path(__file__).resolve().parents[2] / "data/cases/onnx/residual_cnn"
SAMPLES = 24
CLASSES = ["left", "right", "up"]
PAUSED_STEPS = 60
ENDLESS = "--data random:1000000000 --epochs 1000 --detach"
# A checkpoint made by the clock, on a slow machine, would shift the ids of all later ones.
UNTIMED = "--checkpoint-every 1000"

# tanh has no kink at which two CPUs' rounding could send training different ways.
MODEL = """\
[model]
loss = cross
batch_size = 8

[optimizer]
type = adam
learning_rate = 0.01

[point]
type = input
input_shape = 1:1:2

[hidden]
type = fully_connected
unit = 4
activation = tanh

[side]
type = fully_connected
unit = 3
activation = softmax
"""


def write_npy(path, shape, values):
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()
    path.write_bytes(start + struct.pack(f"<{len(values)}f", *values))


def write_files(folder):
    folder.mkdir()
    (folder / "net.ini").write_text(MODEL)
    for name in ["model.onnx", "train.npz", "input.npy"]:
        shutil.copy(ONNX_CASE / name, folder)

    rng = random.Random(1)
    points = [(round(rng.uniform(-1, 1), 2), round(rng.uniform(-1, 1), 2)) for _ in range(SAMPLES)]
    labels = [2 if y > 0.4 else int(x > 0) for x, y in points]
    write_npy(folder / "x.npy", (SAMPLES, 2), [value for point in points for value in point])
    one_hot = [label == each for label in labels for each in range(len(CLASSES))]
    write_npy(folder / "y.npy", (SAMPLES, len(CLASSES)), one_hot)
    rows = [f"{x},{y},{CLASSES[label]}\n" for (x, y), label in zip(points, labels)]
    (folder / "table.csv").write_text("x,y,side\n" + "".join(rows))


def fill_state(session):
    """Makes the state folder. Fails if the last run could not be paused half way."""
    ctl = session.ctl
    ctl("dataset add points files/x.npy --labels files/y.npy")
    ctl("dataset add capped files/x.npy --labels files/y.npy --max-samples 32 --max-bytes 1M")
    ctl("dataset append capped files/x.npy --labels files/y.npy")
    ctl("dataset forget capped 20 21 40")

    ctl("model add net files/net.ini --seed 1")
    ctl("train net --data points --valid capped --epochs 3 --seed 2")
    ctl("train net --data capped --epochs 2 --seed 3")
    ctl("model publish net shared")

    lora = "--set lora=* --set lora_rank=2"
    ctl(f"model add adapted files/model.onnx --seed 4 --set loss=cross {lora}")
    ctl("train adapted --data files/train.npz --batch-size 2 --steps 2 --seed 5")

    ctl("model add tuned files/net.ini --seed 6")
    ctl("tune add order --model tuned --data points --valid capped --min-samples 99 --epochs 9")
    ctl("tune run order --force --wait")

    ctl("model add stopped files/net.ini --seed 7")
    run = ctl(f"train stopped {ENDLESS}")["run"]
    ctl(f"checkpoint save {run}")
    ctl(f"run cancel {run}")

    if session.version >= (0, 3):
        ctl("dataset add table files/table.csv --label side --standardise")
        ctl("model add named files/net.ini --seed 8")
        ctl("train named --data table --valid-split 0.25 --epochs 2 --seed 9")

    ctl("model add paused files/net.ini --seed 10")
    options = f"--steps {PAUSED_STEPS} --checkpoint-every 1 --seed 11 --detach"
    run = ctl(f"train paused --data capped {options}")["run"]
    session.run(session.release.nntctl, "run", "pause", str(run))
    shown = ctl(f"run show {run}")
    return shown["state"] == "paused" and 0 < shown["steps"] < PAUSED_STEPS


def read_everything(session, library_calls):
    ctl = session.ctl
    for kind, key in [("model", "name"), ("dataset", "name"), ("run", "run"), ("tune", "name")]:
        for item in ctl(f"{kind} list"):
            ctl(f"{kind} show {item[key]}")
    ctl("model list --published")
    ctl("checkpoint list net")
    session.program(library_calls, "read")
    ctl("export net net.bin --moments", same_file="net.bin")
    ctl("infer net files/x.npy --limit 4")
    ctl("infer adapted files/input.npy -o out.npy")
    ctl("eval net --data capped")
    ctl("status")
    if session.version >= (0, 3):
        ctl("check")
        ctl("backup copy", live=True)
        ctl("infer named files/table.csv --limit 4")
        ctl("eval named --data table")
        ctl("model show adapted --detail tensor")
        ctl("trace net --data points --backward --filter side --values 2")


def resume_paused_run(session):
    run = session.ctl("run list paused")[0]["run"]
    session.ctl(f"run resume {run}", live=True)
    session.ctl(f"run wait {run}")
    session.ctl("infer paused files/x.npy --limit 4")


def change_things(session, library_calls):
    ctl = session.ctl
    first, second = sorted(each["id"] for each in ctl("checkpoint list net"))[:2]
    ctl(f"checkpoint restore net {second}")
    ctl(f"checkpoint rm {first}")
    ctl("tune rollback order")
    ctl("tune add second --model net --data points --guard capped --min-samples 99 --memory 256M")
    ctl("tune run")
    ctl("tune rm second")

    ctl("dataset append capped files/x.npy --labels files/y.npy")
    ctl("dataset limit capped --max-samples 16")
    ctl("dataset forget capped 70")
    ctl("dataset add more files/train.npz")
    ctl("dataset rm more")

    ctl("model copy shared copy --published")
    ctl("model unpublish shared")
    ctl("model publish copy")
    ctl("model add new files/net.ini --weights net.bin --seed 12")
    ctl("model add network files/model.onnx --set loss=cross --seed 13")
    data = "--data files/x.npy --labels files/y.npy --test points"
    ctl(f"train new {data} --epochs 2 --seed 14 {UNTIMED}")
    ctl(f"train copy --data capped --steps 4 --seed 15 --profile {UNTIMED}")
    ctl("plan new --memory 256M")
    ctl("layers fully_connected")
    ctl("model rm network")
    ctl("model show network", status=1)
    session.program(library_calls, "write", "new")
    send_what_libnnt_does_not(session)


def send_what_libnnt_does_not(session):
    """libnnt ends uploads and trainers by closing the connection, so these are spelled out."""
    hello, upload_open, upload_abort, trainer_open, trainer_close = 2, 10, 12, 80, 82
    upload_in_reply = 6
    with connect(session.socket) as daemon:
        ask(daemon, 1, hello, encode_field(1, 2))
        reply = ask(daemon, 2, upload_open, b"")
        ask(daemon, 3, upload_abort, reply[-outer_fields(reply)[upload_in_reply] :])
        ask(daemon, 4, trainer_open, encode_field(1, b"new"))
        ask(daemon, 5, trainer_close, encode_field(1, 4))


def steer_a_run(session):
    """It comes last, since the ids of later checkpoints would depend on timing."""
    run = session.ctl(f"train stopped {ENDLESS} --seed 16", live=True)["run"]
    for line in ["checkpoint save {}", "run budget {} 256M", "run pause {}", "run cancel {}"]:
        session.ctl(line.format(run), live=True)


def use_state(session, library_calls):
    read_everything(session, library_calls)
    resume_paused_run(session)
    change_things(session, library_calls)
    steer_a_run(session)
