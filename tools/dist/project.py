"""What cargo knows of rur: its version, the packages that are shipped, and their licences."""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMMAND = "rur-cli"
SHIMS = ("loader", "shims")
TARGET = "x86_64-unknown-linux-gnu"
LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE")


def cargo(*arguments: str) -> str:
    """Runs cargo in the checkout, and returns its standard output."""
    system = (platform.system(), platform.machine())
    if system != ("Linux", "x86_64"):
        sys.exit(f"error: rur is for Linux on x86-64, and this is {' on '.join(system)}")
    program = os.environ.get("CARGO") or "cargo"
    if not shutil.which(program):
        sys.exit(
            f"error: building rur needs Rust, and {program!r} was not found. "
            "Install Rust with rustup, or install a wheel of rur."
        )
    command = [program, *arguments, "--locked"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode != 0:
        sys.exit(f"error: `cargo {arguments[0]}` failed with status {done.returncode}")
    return done.stdout


class Project:
    def __init__(self) -> None:
        facts = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={TARGET}"))
        self._packages = {package["id"]: package for package in facts["packages"]}
        self._needs = {node["id"]: node["deps"] for node in facts["resolve"]["nodes"]}
        members = [self._packages[member] for member in facts["workspace_members"]]
        (command,) = (package for package in members if package["name"] == COMMAND)
        shims = Path(facts["workspace_root"]).joinpath(*SHIMS)
        self._shipped = [command, *(it for it in members if shims in folder_of(it).parents)]

        self.version: str = command["version"]
        self.summary: str = command["description"]
        self.licence: str = command["license"]
        self.libraries = sorted(
            f"lib{target['name']}.so"
            for package in self._shipped
            for target in package["targets"]
            if "cdylib" in target["kind"]
        )

    def build(self) -> Path:
        """Builds the command and the libraries, and returns their folder."""
        chosen = [f"--package={package['name']}" for package in self._shipped]
        report = cargo("build", "--release", "--message-format=json-render-diagnostics", *chosen)
        messages = [json.loads(line) for line in report.splitlines() if line.startswith("{")]
        programs = [Path(it["executable"]) for it in messages if it.get("executable")]
        return next(program.parent for program in programs if program.name == "rur")

    def others_licences(self) -> str:
        """The licence files of the crates that are linked in, each distinct text once."""
        crates_by_text: dict[str, list[str]] = {}
        for package in self._linked_crates():
            files = sorted(folder_of(package).iterdir())
            files = [
                it for it in files if it.is_file() and it.name.upper().startswith(LICENCE_NAMES)
            ]
            texts = [file.read_text(encoding="utf-8").strip() for file in files]
            for text in texts or [f"Licensed under {package['license']}."]:
                crates_by_text.setdefault(text, []).append(
                    f"{package['name']} {package['version']}"
                )
        parts = [f"{', '.join(crates)}:\n\n{text}" for text, crates in crates_by_text.items()]
        start = "rur contains Rust's standard library (MIT OR Apache-2.0) and the crates below."
        return f"\n\n{'-' * 80}\n".join([start, *parts]) + "\n"

    def _linked_crates(self) -> list[dict[str, Any]]:
        found, waiting = set(), [package["id"] for package in self._shipped]
        while waiting:
            name = waiting.pop()
            is_macro = any("proc-macro" in it["kind"] for it in self._packages[name]["targets"])
            if name not in found and not is_macro:
                found.add(name)
                waiting += [it["pkg"] for it in self._needs[name] if is_linked(it)]
        return [self._packages[name] for name in sorted(found) if self._packages[name]["source"]]


def folder_of(package: dict[str, Any]) -> Path:
    return Path(package["manifest_path"]).parent


def is_linked(dependency: dict[str, Any]) -> bool:
    return any(use["kind"] is None for use in dependency["dep_kinds"])
