#!/usr/bin/env python3
"""Records what a release stores, answers and exports, in tests/compat/VERSION.

docs/compatibility.md describes the files.
"""

import argparse
import gzip
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import interface
import scenario
from release import Release
from session import Daemon, Session, request_kinds

COMPAT = Path(__file__).resolve().parent.parent
ATTEMPTS_TO_PAUSE = 10


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def pack(archive, folder, names):
    with (
        gzip.GzipFile(archive, "wb", mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as tar,
    ):
        for name in sorted(names):
            tar.add(folder / name, name, filter=anonymous)


def make_state(release, work):
    """A run may end before it can be paused, so this may take several tries."""
    for _ in range(ATTEMPTS_TO_PAUSE):
        shutil.rmtree(work / "state", ignore_errors=True)
        with Daemon(release, work) as daemon:
            if scenario.fill_state(Session(release, work, daemon.socket)):
                break
    else:
        raise SystemExit("could not pause a run half way")
    # It holds only zeros, and the daemon makes it again.
    (work / "state/reserve").unlink()


def build_library_calls(release, work):
    program = work / "library_calls"
    source = Path(__file__).with_name("library_calls.c")
    library = release.library.parent
    command = ["cc", *release.include_flags, source, "-o", program]
    subprocess.run([*command, f"-L{library}", f"-Wl,-rpath,{library}", "-lnnt"], check=True)
    return program


def check_every_kind_is_recorded(release, exchanges):
    schema = (release.source / "proto/nnt.proto").read_text()
    body = re.search(r"message Request \{.*?oneof body \{(.*?)\}", schema, re.DOTALL)[1]
    seen = request_kinds(exchanges)
    kinds = re.findall(r"(\w+) = (\d+);", body)
    missing = [name for name, number in kinds if int(number) not in seen]
    if missing:
        raise SystemExit(f"scenario.py never sends: {', '.join(missing)}")


def write_list(path, items):
    path.write_text("[\n" + ",\n".join(json.dumps(item) for item in items) + "\n]\n")


def record_session(release, work):
    library_calls = build_library_calls(release, work)
    with Daemon(release, work) as daemon, daemon.tap() as tap:
        session = Session(release, work, tap.socket, tap)
        scenario.use_state(session, library_calls)
    check_every_kind_is_recorded(release, tap.exchanges)
    write_list(work / "commands.json", session.commands)
    write_list(work / "conversation.json", tap.exchanges)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with nntd, nntctl and libnnt")
    release = Release(parser.parse_args().build.resolve())

    # The daemon's status names its folder, so that name is short and says nothing of this machine.
    with tempfile.TemporaryDirectory(prefix="nnt-", dir="/tmp") as scratch:
        work = Path(scratch)
        folder = work / "recording"
        folder.mkdir()
        scenario.write_files(work / "files")
        make_state(release, work)
        pack(folder / "state.tar.gz", work, ["state"])
        record_session(release, work)
        pack(folder / "session.tar.gz", work, ["files", "commands.json", "conversation.json"])
        (folder / "symbols.txt").write_text(interface.symbols(release))
        (folder / "options.txt").write_text(interface.options(release))
        (folder / "declarations.inc").write_text(interface.declarations(release, work))
        shutil.copytree(folder, COMPAT / release.name, dirs_exist_ok=True)
    print(f"recorded tests/compat/{release.name}")


if __name__ == "__main__":
    main()
