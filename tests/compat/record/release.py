"""The build that is being recorded, which may be of another checkout."""

import re
import subprocess
from pathlib import Path


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Release:
    def __init__(self, build):
        cache = (build / "CMakeCache.txt").read_text()
        self.source = Path(re.search(r"CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", cache)[1])
        self.nntd = build / "bin/nntd"
        self.nntctl = build / "bin/nntctl"
        self.library = build / "lib/libnnt.so"
        self.include_folders = [self.source / "client/include", self.source / "base/include"]
        self.include_flags = [f"-I{folder}" for folder in self.include_folders]
        self.name = re.search(r"\d+\.\d+", output_of(self.nntd, "--version"))[0]
        self.version = tuple(int(part) for part in self.name.split("."))
