"""Compares rur with Intel's Level Zero adapter on the ze-sim rig. RUR_FOLDER holds rur's files."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
RUR = Path(os.environ["RUR_FOLDER"])


def output(*command, selector="level_zero:*"):
    environment = {**os.environ, "ONEAPI_DEVICE_SELECTOR": selector}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def answers(library):
    found = json.loads(output(sys.executable, HERE / "device_queries.py", library)[-1])
    assert len(found["tiles"]) == 2
    return [found["card"], *found["tiles"]]


def test_each_query_equals_intels_or_is_listed_with_a_reason():
    ours = answers(RUR / "libur_loader.so")
    intels = answers(Path(sys.prefix) / "lib/libur_loader.so.0")
    differing = {
        query: (mine[query], theirs[query])
        for mine, theirs in zip(ours, intels, strict=True)
        for query in mine
        if mine[query] != theirs[query]
    }
    entries = tomllib.loads((HERE / "ze_sim_differences.toml").read_text())["difference"]
    listed = {query for entry in entries if entry["reason"] for query in entry["queries"]}
    assert {query: pair for query, pair in differing.items() if query not in listed} == {}
    assert listed - differing.keys() == set()


def test_rur_ls_shows_the_gpu_and_its_two_tiles():
    for selector, count in [("level_zero:*", 1), ("level_zero:0.*", 2)]:
        lines = output(RUR / "rur", "ls", selector=selector)
        devices = [line for line in lines if line.startswith("[level_zero:gpu]")]
        assert len(devices) == count
        assert all("Intel(R) Graphics [0x0bd5]" in line for line in devices)
