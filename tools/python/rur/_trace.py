"""Traces a block of code, and shows its report."""

from __future__ import annotations

import contextlib
import ctypes
import html
import os
import subprocess
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from rur._start import installed, is_active, library


class Trace:
    """A trace file. `print` gives its report as text, and a notebook shows it with a timeline."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def text(self) -> str:
        return self._report()

    def html(self) -> str:
        """A whole page, which fetches nothing."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            self._report("--html", page)
            return page.read_text(encoding="utf-8")

    def _report(self, *options: str | Path) -> str:
        command = [installed("bin/rur"), "report", self.path, *options]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return done.stdout

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"rur.Trace({str(self.path)!r})"

    def _repr_html_(self) -> str:
        # In a frame, so that its style and its script stay out of the notebook.
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 48em; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


@contextlib.contextmanager
def trace(path: str | os.PathLike[str] | None = None) -> Iterator[Trace]:
    """Traces all threads during the block, and then waits for the work that they have queued.

    With no `path`, the file is temporary, and lasts as long as the `Trace`.
    """
    loader = library()
    if loader is None or not is_active():
        raise RuntimeError("this process is not on rur, so there is nothing to trace")
    if path is None:
        descriptor, name = tempfile.mkstemp(prefix="rur-", suffix=".json")
        os.close(descriptor)
        traced = Trace(name)
        weakref.finalize(traced, _remove, traced.path, os.getpid())
    else:
        traced = Trace(path)
    refusal = ctypes.create_string_buffer(4096)
    if not loader.rurTraceBegin(os.fsencode(traced.path), refusal, ctypes.c_size_t(len(refusal))):
        raise RuntimeError(refusal.value.decode(errors="replace"))
    try:
        yield traced
        if not is_active():
            raise RuntimeError("rur has stepped aside for this program, so nothing was traced")
        # Here and not in the library, so that an interrupt ends the wait.
        while loader.rurTraceStopAndCount():
            time.sleep(0.001)
    finally:
        loader.rurTraceEnd()


def _remove(path: Path, owner: int) -> None:
    """A forked child leaves its parent's file alone."""
    if os.getpid() == owner:
        path.unlink(missing_ok=True)
