"""Proves from a process's mapped files that rur, and no other UR library, serves its SYCL runtime.

As a pytest plugin (`-p served_by_rur --rur-folder=DIR`) it fails the run unless that holds.
"""

from pathlib import Path

import pytest

UR_LIBRARIES = ("libur_loader", "libur_adapter_")


def mapped_files(maps: Path = Path("/proc/self/maps")) -> set[Path]:
    lines = maps.read_text(errors="surrogateescape").splitlines()
    mappings = (line.split(maxsplit=5) for line in lines)
    return {Path(fields[5].removesuffix(" (deleted)")) for fields in mappings if len(fields) == 6}


def objections(rur_folder: Path, files: set[Path] | None = None) -> list[str]:
    """The reasons to doubt that `rur_folder` serves this process, or one that mapped `files`."""
    rur_folder = rur_folder.resolve()
    files = mapped_files() if files is None else files
    reasons = [
        f"{file} is mapped, and is not rur's"
        for file in sorted(files)
        if file.name.startswith(UR_LIBRARIES) and file.parent != rur_folder
    ]
    loader = (rur_folder / "libur_loader.so").resolve()
    if loader not in files:
        reasons.append(f"{loader} is not mapped")
    # A preloaded library is mapped even in a process that has no use for it.
    if not any(file.name.startswith("libsycl.so") for file in files):
        reasons.append("no SYCL runtime is mapped")
    return reasons


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rur-folder", type=Path, required=True, help="holds rur's libur_loader.so")


def pytest_sessionfinish(session: pytest.Session) -> None:
    if objections(session.config.option.rur_folder):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    reasons = objections(config.option.rur_folder)
    for reason in reasons:
        terminalreporter.write_line(f"Not served by rur: {reason}", red=True)
    if not reasons:
        terminalreporter.write_line(f"Served by rur, from {config.option.rur_folder}")
