"""What Linux says of the CPU and of processes."""

import platform
from pathlib import Path


def field(path, key):
    """The value of the first line "key: value" in a file of /proc, or None."""
    try:
        lines = Path(path).read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return None
    for line in lines:
        name, _, value = line.partition(":")
        if name.strip() == key:
            return value.strip()
    return None


def cpu_name():
    return field("/proc/cpuinfo", "model name") or platform.machine()


def peak_resident_bytes(pid):
    kibibytes = field(f"/proc/{pid}/status", "VmHWM") or "0"
    return int(kibibytes.split()[0]) * 1024


def children_of(pid):
    statuses = Path("/proc").glob("[0-9]*/status")
    return [status.parent.name for status in statuses if field(status, "PPid") == str(pid)]
