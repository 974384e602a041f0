"""Writes the layouts as a wheel and as a tar archive."""

from __future__ import annotations

import base64
import gzip
import hashlib
import io
import stat
import tarfile
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

import elf
import layout
from layout import File, Link
from project import ROOT, Project

# 1980, before which a zip file has no dates.
FIRST_ZIP_DATE = 315_532_800


def metadata(project: Project) -> File:
    fields = [
        "Metadata-Version: 2.1",
        "Name: rur",
        f"Version: {project.version}",
        f"Summary: {project.summary}",
        f"License: {project.licence}",
        "Requires-Python: >=3.9",
        "Description-Content-Type: text/markdown",
    ]
    return File("\n".join(fields).encode() + b"\n\n" + (ROOT / "README.md").read_bytes())


def write_wheel(project: Project, built: Path, folder: Path) -> Path:
    stem = f"rur-{project.version}"
    tag = "py3-none-" + elf.platform_tag([built / name for name in ("rur", *project.libraries)])
    files = layout.python_package()
    for path, file in layout.in_environment(project, built).items():
        is_script = path.startswith("bin/")
        place = path.replace("bin/", "scripts/", 1) if is_script else f"data/{path}"
        files[f"{stem}.data/{place}"] = file
    about = f"Wheel-Version: 1.0\nGenerator: rur\nRoot-Is-Purelib: false\nTag: {tag}\n"
    info = {
        **{f"licenses/{name}": file for name, file in layout.licences(project).items()},
        "METADATA": metadata(project),
        "WHEEL": File(about.encode()),
    }
    files.update({f"{stem}.dist-info/{name}": file for name, file in info.items()})
    files = dict(sorted(files.items()))
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={digest(it.data)},{len(it.data)}\n" for name, it in files.items()]
    files[record] = File("".join([*lines, f"{record},,\n"]).encode())

    wheel, date = folder / f"{stem}-{tag}.whl", max(layout.date(), FIRST_ZIP_DATE)
    with zipfile.ZipFile(wheel, "w") as writer:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name, time.gmtime(date)[:6])
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            writer.writestr(entry, file.data, zipfile.ZIP_DEFLATED)
    return wheel


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def write_tar(stem: str, files: Mapping[str, File | Link], folder: Path) -> Path:
    """An archive whose one top folder is `stem`."""
    archive, date = folder / f"{stem}.tar.gz", layout.date()
    with (
        gzip.GzipFile(archive, "wb", compresslevel=6, mtime=date) as stream,
        tarfile.open(fileobj=stream, mode="w") as writer,
    ):
        for name, file in sorted(files.items()):
            entry = tarfile.TarInfo(f"{stem}/{name}")
            entry.mtime = date
            if isinstance(file, Link):
                entry.type, entry.linkname, entry.mode = tarfile.SYMTYPE, file.target, 0o777
                writer.addfile(entry)
            else:
                entry.size, entry.mode = len(file.data), file.mode
                writer.addfile(entry, io.BytesIO(file.data))
    return archive
