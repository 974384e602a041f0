"""The wheel, and pip's own build, in new environments that also hold Intel's loader."""

import os
import re
import shlex
import shutil
import sys
import venv
from pathlib import Path

import pytest

from installing import (
    CARGO,
    WHEEL,
    attempt,
    check_command_alone,
    check_dpnp_runs,
    check_self_test_passes,
    pip_in,
    repository,
    run,
)
from project import ROOT


def contents(prefix):
    """Each path, with its mode and its bytes."""
    return {
        str(path.relative_to(prefix)): (
            path.lstat().st_mode,
            path.is_file() and not path.is_symlink() and hash(path.read_bytes()),
        )
        for path in prefix.rglob("*")
    }


def new_environment(prefix):
    venv.create(prefix, symlinks=True)
    for library in Path(sys.prefix).glob("lib/libur_*"):
        (prefix / "lib" / library.name).symlink_to(library)
    assert (prefix / "lib/libur_loader.so").exists()
    return prefix


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = new_environment(tmp_path_factory.mktemp("wheel") / "an environment")
    run(*pip_in(prefix), "install", "--no-index", WHEEL)
    return prefix


def test_its_command_runs_dpnp_on_its_libraries(installed, tmp_path):
    check_dpnp_runs(installed / "bin/rur", Path(sys.executable), installed / "lib/rur", tmp_path)


def test_the_conformance_suite_needs_no_checkout(installed, tmp_path):
    report = run(installed / "bin/rur", "conformance", "program::", cwd=tmp_path)
    assert re.search(r"\b[1-9]\d* passed", report)


def test_the_self_test_needs_no_checkout(installed, tmp_path):
    check_self_test_passes(installed / "bin/rur", tmp_path)


def test_the_platform_tag_is_the_newest_glibc_that_a_file_needs(installed):
    symbols = run("objdump", "-T", installed / "bin/rur", *installed.glob("lib/rur/*"))
    tag = f"manylinux_2_{max(map(int, re.findall(r'GLIBC_2[.]([0-9]+)', symbols)))}_x86_64"
    assert WHEEL.name.endswith(f"-py3-none-{tag}.whl")


def test_it_replaces_no_file_and_leaves_none_of_its_own(tmp_path):
    prefix = new_environment(tmp_path / "environment")
    before = contents(prefix)
    run(*pip_in(prefix), "install", "--no-index", WHEEL)
    assert before.items() < contents(prefix).items()
    run(*pip_in(prefix), "uninstall", "--yes", "rur")
    assert contents(prefix) == before


def test_the_command_alone_does_not_take_intels_loader_for_its_own(installed, tmp_path):
    """It is also what `cargo install` leaves."""
    prefix = new_environment(tmp_path / "environment")
    check_command_alone(Path(shutil.copy(installed / "bin/rur", prefix / "bin")))


def test_pip_builds_the_same_files_from_a_git_url(installed, tmp_path):
    # The clone's build is handed to the checkout, which has it already. `cargo xtask try-install`
    # really builds.
    cargo = tmp_path / "cargo"
    cargo.write_text(
        f'#!/bin/sh\nif [ "$1" = build ]; then cd {shlex.quote(str(ROOT))}; '
        f'set -- "$@" --workspace; fi\nexec {shlex.quote(CARGO)} "$@"\n'
    )
    cargo.chmod(0o755)
    prefix = new_environment(tmp_path / "environment")
    url = "git+" + repository(tmp_path / "rur.git")
    run(*pip_in(prefix), "install", "--no-index", url, env={**os.environ, "CARGO": str(cargo)})

    built, expected = contents(prefix), contents(installed)
    compared = [name for name in expected if name.startswith(("bin/rur", "lib/rur/"))]
    assert built.keys() == expected.keys() and "lib/rur/libur_loader.so" in compared
    assert [built[name] for name in compared] == [expected[name] for name in compared]


def test_a_build_without_rust_says_so(tmp_path):
    prefix = new_environment(tmp_path / "environment")
    without = {**os.environ, "CARGO": str(tmp_path / "cargo")}
    refused = attempt(*pip_in(prefix), "install", "--no-index", ROOT, env=without)
    assert refused.returncode != 0 and "building rur needs Rust" in refused.stderr
