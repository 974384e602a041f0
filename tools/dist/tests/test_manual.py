"""Runs the manual's examples as a user would, with the installed wheel on Intel's CPU driver."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from examples import failures, steps_of
from installing import CARGO, PACKAGES, environment_with_wheel
from project import ROOT

MARKS = {"console", "console slow"} if "RUR_TEST_SLOW" in os.environ else {"console"}
ICPX, MPI = Path(os.environ["RUR_TEST_ICPX"]), Path(os.environ["RUR_TEST_MPI"])
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Its `bin` also has the other programs that the manual takes for granted."""
    prefix = environment_with_wheel(tmp_path_factory.mktemp("manual") / "sycl", sys.prefix)
    settings = ICPX / "bin/x86_64-conda-linux-gnu-icpx.cfg"
    programs = {
        "icpx": ["env", f"ICPXCFG={settings}", ICPX / "bin/icpx", f"-Wl,-rpath,{ICPX}/lib"],
        "sycl-ls": [ICPX / "bin/sycl-ls"],
        "sycl-trace": [ICPX / "bin/sycl-trace"],
        "mpirun": [MPI / "bin/mpirun"],
        # In a folder of links it would take the workspace for another, and build it all again.
        "cargo": ["env", "-C", ROOT, CARGO],
    }
    for name, command in programs.items():
        wrapper = prefix / "bin" / name
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        wrapper.chmod(0o755)
    return prefix


def like_the_checkout(folder):
    (folder / "target").mkdir(parents=True)
    (folder / "target/release").symlink_to(os.environ["RUR_TEST_BUILD"])
    (folder / "target/dist").symlink_to(PACKAGES)
    for entry in ROOT.iterdir():
        # A link to a file would let an example write over it.
        if entry.is_dir() and entry.name != "target" or entry.name == ".git":
            (folder / entry.name).symlink_to(entry)
    return folder


def users_variables(prefix, home):
    """A new home, with the downloads and the settings of the real one."""
    kept = {
        "CARGO_HOME": ".cargo",
        "RUSTUP_HOME": ".rustup",
        "XDG_CACHE_HOME": ".cache",
        "XDG_CONFIG_HOME": ".config",
    }
    variables = {name: str(Path.home() / folder) for name, folder in kept.items()} | os.environ
    # The step `manual` of a slow example's own `cargo xtask test` must not start that again.
    for name in ("RUR_TEST_SLOW", "PYTHONPATH", "ONEAPI_DEVICE_SELECTOR"):
        variables.pop(name, None)
    return variables | {
        "HOME": str(home),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "RUR_CACHE": str(prefix / "cache"),
    }


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if steps_of(text, MARKS)])
def test_the_examples_do_what_the_page_says(page, prefix, tmp_path):
    folder = like_the_checkout(tmp_path / "rur")
    found = failures(steps_of(PAGES[page], MARKS), folder, users_variables(prefix, tmp_path))
    if found:
        pytest.fail("\n\n".join(found), pytrace=False)


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("$ a=1\n$ echo $a \\\n  b\n1 b\n$ seq 9\n1\n...\n9\n$ false\n$ echo $?\n1", None),
        ("$ seq 9\n1\n...\n8", "but the manual has"),
        ("$ false", "exited with 1"),
        ("$ true\n$ echo $?\n1", "but the manual has"),
        ("$ exit 0", "ended the shell"),
    ],
)
def test_only_a_wrong_example_fails(example, complaint, tmp_path):
    steps = steps_of(f"```console\n{example}\n```\n```console card\n$ false\n```\n", MARKS)
    (tmp_path / "work").mkdir()
    found = failures(steps, tmp_path / "work", os.environ)
    assert [complaint in it for it in found] == ([True] if complaint else [])
