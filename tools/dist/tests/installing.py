"""What the tests of the packages share."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Mapping
from pathlib import Path

from project import ROOT
from served_by_rur import mapped_files, objections

PACKAGES = Path(os.environ["RUR_TEST_PACKAGES"])
(WHEEL,) = PACKAGES.glob("*.whl")
(ARCHIVE,) = PACKAGES.glob("*.tar.gz")
CARGO = os.environ.get("CARGO", "cargo")

# Integers, because on a CPU dpnp hands floating-point work to oneMKL and launches no kernel.
SCRIPT = """
import pathlib, sys, dpnp
print(int((dpnp.arange(1000) ** 2).sum()))
pathlib.Path(sys.argv[1]).write_bytes(pathlib.Path("/proc/self/maps").read_bytes())
"""


def attempt(
    *command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    done = attempt(*command, env=env, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip_in(prefix: Path) -> list[str | Path]:
    """This interpreter's pip, at work on another environment."""
    return [sys.executable, "-I", "-m", "pip", "--python", prefix / "bin/python"]


def environment_with_wheel(prefix: Path, *lenders: str | Path) -> Path:
    """A new environment that has rur's wheel, and borrows the packages of others."""

    def packages(base: str | Path) -> str:
        return sysconfig.get_path("purelib", vars={"base": base})

    venv.create(prefix, symlinks=True)
    run(*pip_in(prefix), "install", "--no-index", WHEEL)
    Path(packages(prefix), "others.pth").write_text("".join(f"{packages(it)}\n" for it in lenders))
    return prefix


def repository(folder: Path) -> str:
    """The URL of a new repository with the checkout's files, whether they are committed or not."""
    run("git", "init", "--quiet", "--bare", folder)
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    run(*git, "add", "--all", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot", cwd=ROOT)
    return folder.as_uri()


def check_dpnp_runs(rur: Path, python: Path, libraries: Path, scratch: Path) -> None:
    """With no variable set, so `rur` has to find its libraries, the release and the driver."""
    script, maps = scratch / "script.py", scratch / "maps"
    script.write_text(SCRIPT)
    assert run(rur, "run", "--", python, script, maps, env={}, cwd=scratch) == "332833500\n"
    assert objections(libraries, mapped_files(maps)) == []


def check_self_test_passes(rur: Path, scratch: Path) -> None:
    run(rur, "self-test", "--cases", "queue::it_knows_its_origin", "--root", scratch, cwd=scratch)
    text = (scratch / "rur-self-test.json").read_text()
    parts = [part["part"] for part in json.loads(text)["parts"]]
    assert parts == ["doctor", "ls", "benchmark", "conformance"]
    assert sys.prefix not in text and str(rur.parents[1]) not in text


def check_command_alone(rur: Path) -> None:
    """Without its libraries, each command works or names what is missing."""
    assert "[opencl:cpu]" in run(rur, "ls")
    run(rur, "doctor")
    assert "Kernels" in run(rur, "report", ROOT / "tools/report/tests/version-1.json")
    for arguments in (["run", "--", "true"], ["env"], ["conformance"], ["self-test"]):
        refused = attempt(rur, *arguments)
        assert (refused.returncode, refused.stdout) == (125, "")
        assert "libur_loader.so" in refused.stderr and "wheel" in refused.stderr
