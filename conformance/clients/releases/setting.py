"""What the checks of the oneAPI releases share. They need the ze-soft rig's variables."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

BUILD = Path(os.environ["RUR_TEST_BUILD"])
HERE = Path(__file__).parent
PREFIXES = {
    release: Path(prefix)
    for release, prefix in (it.split("=", 1) for it in os.environ["RUR_TEST_RELEASES"].splitlines())
}
RELEASES = sorted(PREFIXES)
SUPPORTED = f"rur supports oneAPI {', '.join(RELEASES)}"
KERNELS = next(Path(sys.prefix).glob("lib/*/site-packages/dpctl/tests/*/multi_kernel.spv"))

Done = subprocess.CompletedProcess[str]


def run(*command: object, **variables: object) -> Done:
    changes = {"ZEL_ENABLE_BASIC_LEAK_CHECKER": 0, **variables}
    environment = os.environ | {name: str(value) for name, value in changes.items()}
    words = [str(word) for word in command]
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=300)


def hidden(*command: object) -> list[object]:
    """`command` in a shell script, where `rur run` cannot see it."""
    return ["sh", "-c", '"$@"', "sh", *command]


def rur_run(*command: object, **variables: object) -> Done:
    return run(BUILD / "rur", "run", *command, **variables)


def client(release: str, *arguments: object) -> list[object]:
    return hidden(PREFIXES[release] / "bin/python", HERE / "client.py", *arguments)


def printed(done: Done) -> Any:
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def marked_library(path: Path, version: str) -> Path:
    """An empty library that says that Intel's compiler of `version` has made it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f'__asm__(".ident \\"Intel(R) oneAPI DPC++/C++ Compiler {version}\\"");'
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def host_program(source: str, release: str, folder: Path) -> Path:
    """A SYCL program without kernels. Later releases of 2026 keep the ABI of `release`."""
    path, prefix = folder / Path(source).stem, PREFIXES[release]
    flags = ["-std=c++17", "-w", f"-I{prefix}/include", f"-Wl,-rpath-link,{prefix}/lib"]
    sources = [HERE / source, prefix / "lib/libsycl.so.9"]
    subprocess.run(["c++", *flags, *sources, "-o", path], check=True)
    return path
