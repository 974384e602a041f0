"""Builds the CUDA side for this machine's card."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import TextIO

from workers import Failure

HERE = Path(__file__).resolve().parent
# Both sides fuse products with sums, keep denormals, reorder nothing, and round divisions and roots
# correctly.
FLAGS = ["-O3", "-std=c++17", "-arch=native"]


def find(tool: str) -> str:
    if found := shutil.which(tool) or shutil.which(f"/usr/local/cuda/bin/{tool}"):
        return found
    raise Failure(f"{tool} is not on the PATH")


def build(folder: Path, log: TextIO) -> Path:
    """`folder` keeps the program until a source changes."""
    sources = sorted([*HERE.glob("cuda/*"), *HERE.glob("problems/*")])
    recipe = repr(FLAGS).encode() + b"".join(it.read_bytes() for it in sources)
    program = folder / f"cuda-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if program.exists():
        return program
    unfinished = program.with_suffix(".part")
    command = [find("nvcc"), *FLAGS, str(HERE / "cuda/main.cu"), "-o", str(unfinished)]
    if subprocess.run(command, stdout=log, stderr=log).returncode:
        raise Failure("nvcc failed")
    return unfinished.rename(program)
