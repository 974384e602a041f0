"""Does within the process what `rur run` does before it: sets the variables, and loads rur."""

from __future__ import annotations

import ctypes
import functools
import importlib.metadata
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

PRINT_VARIABLES = "import sys; sys.stdout.buffer.write(open('/proc/self/environ', 'rb').read())"


class TooLateWarning(RuntimeWarning):
    """SYCL was loaded before `import rur`."""


@functools.cache
def installed(place: str) -> Path:
    """One of the wheel's files, by its place in an environment."""
    # `pip install --target` puts the package into that folder, and records paths that are wrong.
    beside = Path(__file__).parents[1] / place
    recorded = (file for file in importlib.metadata.files("rur") or [] if file.name == beside.name)
    for path in [beside, *(Path(file.locate()) for file in recorded)]:
        if path.is_file():
            return path.resolve()
    raise ImportError(f"rur's installation has no {place}: install its wheel again")


def _mapped(name: str) -> set[Path]:
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    return {Path(path) for path in re.findall(rf" (/.*/{name}[^/\n]*)$", maps, re.MULTILINE)}


def _loaders() -> dict[Path, bool]:
    """Each UR loader of the process, and whether it is rur's."""
    paths = _mapped(r"libur_loader[.-]")
    return {path: path.with_name("libur_adapter_others.so").exists() for path in paths}


@functools.cache
def library() -> ctypes.CDLL | None:
    """rur's loader in this process, unless SYCL has come first or is left alone."""
    preloaded = [path for path, is_own in _loaders().items() if is_own]
    if preloaded:
        return ctypes.CDLL(str(preloaded[0]))
    earlier = _mapped(r"libsycl(?:-preview|-[0-9a-f]{8})?\.so") | _loaders().keys()
    if earlier:
        message = (
            f"{min(earlier)} was loaded before `import rur`, so this process is not on rur. "
            "Import rur before dpctl, dpnp and torch; in a notebook, restart the kernel first."
        )
        warnings.warn(message, TooLateWarning, stacklevel=4)
        return None
    _set_variables()
    # `rur run` sets nothing for a release that it must leave alone, and has said so.
    if "libur_loader.so" not in os.environ.get("LD_PRELOAD", ""):
        return None
    return ctypes.CDLL(str(installed("lib/rur/libur_loader.so")), ctypes.RTLD_GLOBAL)


def _set_variables() -> None:
    """Child processes get them too, and so run on rur."""
    rur = str(installed("bin/rur"))
    command = [rur, "run", "--", sys.executable, "-I", "-S", "-c", PRINT_VARIABLES]
    # With this variable, `rur run` would name a file of its own for the findings.
    given = {name: value for name, value in os.environb.items() if name != b"RUR_VALIDATION"}
    done = subprocess.run(command, env=given, stdin=subprocess.DEVNULL, capture_output=True)
    notes = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise ImportError(notes.strip() or f"`rur run` has ended with status {done.returncode}")
    sys.stderr.write(notes)
    wanted = dict(entry.partition(b"=")[::2] for entry in done.stdout.split(b"\0") if entry)
    for name in given.keys() - wanted.keys():
        del os.environb[name]
    os.environb.update(wanted.items() - given.items())


def start() -> None:
    loader = library()
    if loader is not None:
        loader.rurTraceStandBy()


def is_active() -> bool:
    """Whether SYCL runs on rur in this process.

    It does not if `import rur` came too late, or once rur has stepped aside for the program.
    """
    return library() is not None and all(_loaders().values())
