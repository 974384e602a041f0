"""Builds rur's packages. pip calls the hooks, and `cargo xtask dist` runs this file.

Usage: backend.py BUILD_FOLDER C_HEADER OUTPUT_FOLDER
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

import containers
import layout
from project import ROOT, Project


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    project = Project()
    return containers.write_wheel(project, project.build(), Path(wheel_directory)).name


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets pip resolve the other requirements before the long build."""
    project = Project()
    folder = Path(metadata_directory, f"rur-{project.version}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_bytes(containers.metadata(project).data)
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    project = Project()
    tracked = os.fsdecode(subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT))
    files = {"PKG-INFO": containers.metadata(project)}
    for name in filter(None, tracked.split("\0")):
        files[name] = (layout.program if os.access(ROOT / name, os.X_OK) else layout.copy)(
            ROOT / name
        )
    return containers.write_tar(f"rur-{project.version}", files, Path(sdist_directory)).name


def main(built: Path, header: Path, output: Path) -> None:
    project = Project()
    print(containers.write_wheel(project, built, output))
    files = layout.in_archive(project, built, header)
    print(containers.write_tar(f"rur-{project.version}-linux-x86_64", files, output))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
