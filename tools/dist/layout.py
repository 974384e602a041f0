"""Where each file goes, in the wheel and in the archive. Paths are relative to the prefix.

Each library of a package in `loader/shims/` is shipped. `SOURCE_DATE_EPOCH` sets the files' dates,
and pip's build obeys `CARGO` and `CARGO_TARGET_DIR`.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from project import ROOT, Project

# The version of UR's ABI, which names the libraries' files as it names Intel's.
ABI_VERSION = "0.12.0"
TEMPLATES = Path(__file__).parent / "files"


@dataclass
class File:
    data: bytes
    mode: int = 0o644


@dataclass
class Link:
    target: str


def in_environment(project: Project, built: Path) -> dict[str, File]:
    """A Python environment's `lib` has Intel's libraries of the same names, so ours go below."""
    libraries = {f"lib/rur/{name}": library(built / name) for name in project.libraries}
    return {"bin/rur": program(built / "rur"), **libraries}


def python_package() -> dict[str, File]:
    """Paths are relative to `site-packages`."""
    folder = ROOT / "tools/python/rur"
    return {f"rur/{path.name}": copy(path) for path in folder.iterdir() if path.is_file()}


def in_archive(project: Project, built: Path, header: Path) -> dict[str, File | Link]:
    files: dict[str, File | Link] = {"bin/rur": program(built / "rur"), **manual(built)}
    for name in project.libraries:
        soname, real = f"{name}.{ABI_VERSION.partition('.')[0]}", f"{name}.{ABI_VERSION}"
        files[f"lib/{real}"] = library(built / name)
        files[f"lib/{soname}"] = Link(real)
        files[f"lib/{name}"] = Link(soname)
    for path in (
        "pkgconfig/rur.pc",
        "cmake/rur/rurConfig.cmake",
        "cmake/rur/rurConfigVersion.cmake",
    ):
        template = (TEMPLATES / Path(path).name).read_bytes()
        files[f"lib/{path}"] = File(template.replace(b"@VERSION@", project.version.encode()))

    files["include/ur_api.h"] = copy(header)
    # Its place from oneAPI 2026.0 on.
    files["include/unified-runtime/ur_api.h"] = Link("../ur_api.h")
    files["include/rur_subscribe.h"] = copy(ROOT / "layers/tracing/include/rur_subscribe.h")

    documents = {
        **{name: copy(ROOT / name) for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")},
        **tree(ROOT / "docs", "docs"),
        **tree(Path(__file__).parent / "example", "example"),
        **licences(project),
    }
    return {**files, **{f"share/doc/rur/{name}": file for name, file in documents.items()}}


def manual(built: Path) -> dict[str, File]:
    """Shell completions and manual pages. The wheel has none: pip would leave their folders."""
    with tempfile.TemporaryDirectory() as share:
        subprocess.run([built / "rur", "write-manual", share], check=True)
        return tree(Path(share), "share")


def licences(project: Project) -> dict[str, File]:
    own = {name: copy(ROOT / name) for name in ("LICENSE-APACHE", "LICENSE-MIT")}
    return {**own, "LICENSE-THIRD-PARTY": File(project.others_licences().encode())}


def date() -> int:
    return int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())


def copy(path: Path) -> File:
    return File(path.read_bytes())


def program(path: Path) -> File:
    return File(path.read_bytes(), 0o755)


def library(path: Path) -> File:
    """Without the names of its inner functions, which are a fifth of its size."""
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, path.name)
        subprocess.run(["strip", "-o", stripped, path], check=True)
        return program(stripped)


def tree(folder: Path, place: str) -> dict[str, File]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"{place}/{path.relative_to(folder)}": copy(path) for path in files}
