"""A pytest plugin that notes each test's outcome at once, so that a run can go on after a crash.

A kernel's fault loses the device for the whole process. So the process ends there, and the next
one leaves out the tests that the record already has.
"""

import faulthandler
import json
import os
from pathlib import Path

import pytest

RECORD = Path(os.environ["RUR_KIT_RECORD"])
SHARD, SHARDS = map(int, os.environ["RUR_KIT_SHARD"].split("/"))
HANG_SECONDS = 90
# Past pytest's capture of the output.
STANDARD_ERROR = os.fdopen(os.dup(2), "w")


def note(test: str, outcome: str, detail: str = "") -> None:
    with RECORD.open("a") as record:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=record)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    lines = RECORD.read_text().splitlines() if RECORD.exists() else []
    known = {json.loads(line)["test"] for line in lines}
    own = items[len(items) * SHARD // SHARDS : len(items) * (SHARD + 1) // SHARDS]
    items[:] = [item for item in own if item.nodeid not in known]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        note(report.nodeid, "failed", report.longreprtext)


def pytest_runtest_logstart(nodeid: str) -> None:
    note(nodeid, "crashed")
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=STANDARD_ERROR)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    is_lost = "the device is lost" in report.capstderr
    if report.failed or is_lost:
        note(report.nodeid, "failed", f"{report.longreprtext[-3000:]}\n{report.capstderr[-1000:]}")
    elif report.skipped or report.when == "call":
        note(report.nodeid, report.outcome)
    if is_lost:
        os._exit(70)
