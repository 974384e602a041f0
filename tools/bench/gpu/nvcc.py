"""Builds the CUDA side for this machine's card."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import TextIO

from workers import Failure

HERE = Path(__file__).resolve().parent
# Both sides fuse products with sums, keep denormals and reorder nothing. Like SYCL's rules, these
# allow an inexact float32 division and root, though rur has NVIDIA's driver round both correctly.
FLAGS = ["-O3", "-std=c++17", "-arch=native", "-prec-div=false", "-prec-sqrt=false"]


def build(folder: Path, log: TextIO) -> Path:
    """`folder` keeps the program until a source changes."""
    sources = sorted([*HERE.glob("cuda/*"), *HERE.glob("problems/*")])
    recipe = repr(FLAGS).encode() + b"".join(it.read_bytes() for it in sources)
    program = folder / f"cuda-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if program.exists():
        return program
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        raise Failure("nvcc is not on the PATH")
    unfinished = program.with_suffix(".part")
    command = [nvcc, *FLAGS, str(HERE / "cuda/main.cu"), "-o", str(unfinished)]
    if subprocess.run(command, stdout=log, stderr=log).returncode:
        raise Failure("nvcc failed")
    return unfinished.rename(program)
