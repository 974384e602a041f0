"""Measures SYCL on rur against CUDA on this machine's card, and prints a table with the goals.

`cargo xtask bench gpu` and the kit's stage `bench` call this. It fails if a row has a wrong result
or none. A missed goal is no failure.
"""

import argparse
import dataclasses
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import table
from rows import MEANS, ROWS, Result, Row, Task
from sides import Sides
from workers import Answer, Failure

SAMPLES_IN_A_ROUND, SECONDS_IN_A_ROUND = 3, 0.03


def measure(row: Row, sides: Sides, rounds: int, devices: dict[str, str]) -> Result:
    result = Result()

    def note(task: Task, answer: Answer) -> None:
        if "device" in answer:
            devices[task.side] = answer["device"]
        if task != row.theirs:
            result.facts |= {name: it for name, it in answer.items() if name != "device"}

    turns = [(row.ours, result.ours), *([(row.theirs, result.theirs)] if row.theirs else [])]
    for _ in range(rounds):
        for task, samples in turns:
            if task.side in result.failures:
                continue
            try:
                worker = sides.worker(task)
                note(task, worker.check(task.problem))
                times = worker.time(task.problem, SAMPLES_IN_A_ROUND, SECONDS_IN_A_ROUND)
                samples += times["seconds"]
                result.alone.setdefault(task.side, []).extend(times.get("alone", []))
            except Failure as failure:
                result.failures[task.side] = str(failure)
                samples.clear()
        # Neither side is always the one that finds the card warm.
        turns.reverse()
    for probe in row.probes:
        try:
            note(probe, sides.worker(probe).ask(f"probe {probe.problem}"))
        except Failure as failure:
            result.failures[probe.side] = str(failure)
    return result


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cargo xtask bench gpu", description=__doc__)
    names = list(dict.fromkeys(name for row in ROWS for name in (row.group, row.name)))
    parser.add_argument("rows", nargs="*", help=f"rows or groups, of: {', '.join(names)}")
    parser.add_argument("--small", action="store_true", help="sizes to try it out on a CPU")
    parser.add_argument("--rounds", type=int, default=3, help="how often the sides take turns")
    parser.add_argument("--timeout", type=float, default=40, help="seconds for a worker's answer")
    parser.add_argument("--jobs", type=int, default=2 * (os.cpu_count() or 1))
    given = parser.add_argument_group("given by xtask or the kit")
    for name, kind, text in [
        ("--built", Path, "the folder with the programs that xtask has built"),
        ("--builds", Path, "a folder for nvcc's program"),
        ("--results", Path, "a folder for bench.json and bench.log"),
        ("--sycl-launcher", str, "the start of a command that runs a SYCL program on rur"),
        ("--dpnp-python", str, "the command for a Python with dpnp on rur"),
        ("--dpnp-package", Path, "dpnp's folder"),
    ]:
        given.add_argument(name, type=kind, required=True, help=text)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"there is no row {unknown.pop()!r}. Choose from: {', '.join(names)}")
    if min(options.rounds, options.jobs) < 1:
        parser.error("--rounds and --jobs must be at least 1")
    return options


def main() -> int:
    options = parse_options()
    rows = [it for it in ROWS if not options.rows or {it.name, it.group} & set(options.rows)]
    os.environ.setdefault("ONEAPI_DEVICE_SELECTOR", "opencl:gpu")
    os.environ.pop("RUR_VALIDATION", None)
    # cuBLAS must compute in float32, and NumPy's idle threads must not spin beside a timed row.
    os.environ |= {"CUPY_TF32": "0", "OPENBLAS_NUM_THREADS": "1"}
    for folder in (options.builds, options.results):
        folder.mkdir(parents=True, exist_ok=True)
    results: dict[str, Result] = {}
    devices: dict[str, str] = {}
    last_of_group = {row.group: row for row in rows}
    log_path = options.results / "bench.log"
    with tempfile.TemporaryDirectory() as scratch, log_path.open("w") as log:
        sides, start = Sides(options, Path(scratch), log), time.monotonic()
        try:
            sides.prepare(task for it in rows for task in it.tasks)
            print(
                f"Prepared in {time.monotonic() - start:.0f} s. A ratio is of times, rur's first."
            )
            print(table.head(), flush=True)
            for row in rows:
                results[row.name] = measure(row, sides, options.rounds, devices)
                print(table.of_row(row, results[row.name]), flush=True)
                if row.group in MEANS and row is last_of_group[row.group]:
                    print(table.of_group(row.group, results), flush=True)
        finally:
            sides.stop()
    record = {"devices": devices, "rows": {n: dataclasses.asdict(it) for n, it in results.items()}}
    (options.results / "bench.json").write_text(json.dumps(record))
    print(*table.profile(rows, results), sep="\n")
    for device in dict.fromkeys(devices.values()):
        print(f"On {device}: {', '.join(side for side, it in devices.items() if it == device)}")
    if options.small:
        print("The goals are for the full sizes.")
    failures = table.failures(results)
    # A worker that does not end well has not said which kernels it could not check.
    if re.search(r"without checks|\[kernel-|checked ended with status [^0]", log_path.read_text()):
        failures.append("checked: a kernel had a finding or no checks, so its time shows nothing")
    if failures:
        print(*failures, f"See {log_path}", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
