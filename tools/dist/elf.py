"""What programs and libraries need of the system, as `readelf` tells it."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

# The parts of the C library, and libgcc.
SYSTEM_LIBRARY = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|util|gcc_s))\.so\.\d")
# Packed relocations have a version name of their own.
RELR, RELR_SINCE = "GLIBC_ABI_DT_RELR", "GLIBC_2.36"


def readelf(option: str, files: list[Path]) -> str:
    command: list[str | Path] = ["readelf", "--wide", option, *files]
    return subprocess.check_output(command, env={**os.environ, "LC_ALL": "C"}, errors="replace")


def foreign_needs(files: list[Path]) -> set[str]:
    """The libraries that `files` need beyond the C library, libgcc and each other."""
    dynamic = readelf("--dynamic", files)
    needed, own = (set(re.findall(rf"\({tag}\).*\[(.*)]", dynamic)) for tag in ("NEEDED", "SONAME"))
    return {name for name in needed - own if not SYSTEM_LIBRARY.fullmatch(name)}


def platform_tag(files: list[Path]) -> str:
    """The wheel's promise: the oldest glibc that has every symbol version of `files`."""
    versions = readelf("--version-info", files).replace(RELR, RELR_SINCE)
    minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", versions)]
    if foreign_needs(files) or not minors:
        return "linux_x86_64"
    return f"manylinux_2_{max(minors)}_x86_64"
