"""`cargo xtask try-install`: each way to install, with today's downloads and with real builds."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from installing import CARGO, WHEEL, check_command_alone, check_dpnp_runs, repository, run
from project import ROOT


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return repository(tmp_path_factory.mktemp("git") / "rur.git")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    kept = os.environ.get("RUR_TEST_ENVIRONMENT")
    prefix = Path(kept or tmp_path_factory.mktemp("environment"))
    run(sys.executable, "-I", "-m", "venv", prefix)
    run(prefix / "bin/python", "-I", "-m", "pip", "install", "dpnp", "intel-opencl-rt")
    yield prefix
    if not kept:
        shutil.rmtree(prefix)


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setenv("RUR_OPENCL_LIBRARY", f"{sys.prefix}/lib/libOpenCL.so.1")
    monkeypatch.setenv("OCL_ICD_FILENAMES", f"{sys.prefix}/lib/libintelocl.so")


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """A new one, since `cargo install` would take the checkout's stale builds for its own."""
    return tmp_path_factory.mktemp("target")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_gives_a_rur_that_runs_todays_dpnp(way, url, environment, tmp_path):
    python, rur = environment / "bin/python", environment / "bin/rur"
    run(python, "-I", "-m", "pip", "uninstall", "--yes", "rur")
    assert not rur.exists()
    run(python, "-I", "-m", "pip", "install", WHEEL if way == "wheel" else f"git+{url}")
    check_dpnp_runs(rur, python, environment / "lib/rur", tmp_path)


def test_cargo_install_gives_the_command_alone(url, target, driver, tmp_path):
    places = ["--root", tmp_path, "--target-dir", target]
    run(CARGO, "install", "--locked", "--debug", *places, "--git", url, "rur-cli", cwd=tmp_path)
    check_command_alone(tmp_path / "bin/rur")


def test_the_rust_api_works_as_a_git_dependency(url, target, driver, tmp_path):
    (tmp_path / "Cargo.toml").write_text(
        f'[package]\nname = "user"\nedition = "2024"\n[dependencies]\nrur = {{ git = "{url}" }}\n'
    )
    example = (ROOT / "loader/examples/launch.rs").read_text()
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(example.replace('"../../', f'"{ROOT}/'))
    assert run(CARGO, "run", "--target-dir", target, cwd=tmp_path) == "[15, 25, 35, 45]\n"
