"""Compares what rur and Intel's own adapter ask of ze-soft, for the same programs.

The step `ze-calls` runs it, and gets a list of each profile's differences in RUR_TEST_LISTINGS.

No Intel GPU has run rur, and Intel's adapter has run on many. So each difference in flags, event
scopes, descriptors, build options, engines or kinds of event needs a reason in differences.toml,
and a reason whose difference is gone fails too. If the driver's source does not show that rur's
way is right, make rur do what Intel's adapter does.

The comparison leaves out queries, waits on the host, sizes, and the number and order of calls. A
program's own Level Zero calls are on both sides, and hide a difference of the same kind. ze-soft
lacks mutable command lists and Intel's private extensions for events and copies, so Intel's adapter
takes its other ways there. left_out.toml lists the cases that one side cannot finish.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from requests_in_log import only_in, requests_in

HERE = Path(__file__).parent
REASONS, LEFT_OUT = HERE / "differences.toml", HERE / "left_out.toml"
RUR = Path(os.environ["RUR_TEST_BUILD"], "rur")
LISTINGS = Path(os.environ["RUR_TEST_LISTINGS"])
SOURCES = "".join(file.read_text() for file in HERE.parent.glob("cpp/*.cpp"))
CASES = set(map("::".join, re.findall(r"^CASE(?:\(|_ON\(ZE, )(\w+), (\w+)\)", SOURCES, re.M)))
PROFILES = ["a770-25.13", "a770-26.14", "b580", "lnl"]


def entries(file, profile):
    (found,) = tomllib.loads(file.read_text()).values()
    for entry in found:
        assert entry["reason"].strip() and set(entry["profiles"]) <= set(PROFILES), entry
    return [entry for entry in found if profile in entry["profiles"]]


def command_of(program, profile):
    if program == "dpnp":
        return [sys.executable, HERE / "dpnp_script.py"]
    left_out = {case for entry in entries(LEFT_OUT, profile) for case in entry["cases"]}
    assert left_out <= CASES, f"{LEFT_OUT} names cases that do not exist"
    return [os.environ["RUR_TEST_PROGRAM"], *sorted(CASES - left_out)]


@functools.cache
def run(side, program, profile):
    """What the program printed, and what the driver was asked for."""
    log = LISTINGS / f"{profile}.{program}.{side}.log"
    log.write_text("")
    settings = f"profile={profile};keep_builds={os.environ['RUR_TEST_KEPT_BUILDS']}"
    # Some of rur's calls depend on whether earlier work has ended, so it must not end by chance.
    settings += ";latency_us=20000"
    variables = {
        **os.environ,
        "RUR_ZE_SOFT": f"{os.environ['RUR_ZE_SOFT']};{settings}",
        "RUR_ZE_SOFT_CALLS": str(log),
        "ONEAPI_DEVICE_SELECTOR": "level_zero:*",
    }
    # libsycl keeps its default context until exit, so the checker's table would only be noise.
    del variables["ZEL_ENABLE_BASIC_LEAK_CHECKER"]
    if side == "intel":
        # Its unmap waits for a null list, which the driver takes and the loader's layer refuses.
        del variables["ZE_ENABLE_PARAMETER_VALIDATION"]
    command = [*([RUR, "run", "--"] if side == "rur" else []), *command_of(program, profile)]
    # The limit ends a hang, whose case the output then names.
    done = subprocess.run(
        ["timeout", "180", *command], env=variables, capture_output=True, text=True
    )
    if done.returncode != 0 or (side == "rur" and done.stderr):
        output = re.sub(r"(?m)^case \S+ \.\.\. ok\n", "", done.stdout) + done.stderr
        hint = f"If Intel's runtime cannot run a case, add it to {LEFT_OUT}." * (side == "intel")
        pytest.fail(f"{program} fails on {side}:\n{output}{hint}", pytrace=False)
    return done.stdout, requests_in(log.read_text())


def differences(profile):
    """Each as the side that alone makes a request, and that request, with the programs."""
    found = {}
    for program in ("dpnp", "C++"):
        ours, theirs = (run(side, program, profile)[1] for side in ("rur", "intel"))
        for side, requests in (("rur", only_in(ours, theirs)), ("intel", only_in(theirs, ours))):
            for request in requests:
                found.setdefault((side, request), []).append(program)
    return found


def reasons(profile):
    return {
        (side, request): " ".join(entry["reason"].split())
        for entry in entries(REASONS, profile)
        for side in ("rur", "intel")
        for request in entry.get(side, [])
    }


def entry_for(profile, differing):
    lines = ["[[difference]]", f'profiles = ["{profile}"]']
    for side in ("rur", "intel"):
        if requests := sorted(request for of, request in differing if of == side):
            lines += [f"{side} = [", *(f"    {json.dumps(it)}," for it in requests), "]"]
    return "\n".join(lines)


@pytest.mark.parametrize("profile", PROFILES)
def test_each_difference_has_a_reason_and_each_reason_a_difference(profile):
    found, known = differences(profile), reasons(profile)
    listing = (
        f"Only {side} ({', '.join(programs)}): {request}\n"
        f"    {known.get((side, request), 'NO REASON')}\n"
        for (side, request), programs in sorted(found.items(), key=lambda it: it[0][::-1])
    )
    (LISTINGS / f"{profile}.txt").write_text("".join(listing))
    advice = []
    if new := found.keys() - known.keys():
        advice.append(
            f"Make rur ask what Intel's adapter asks, or add this to {REASONS}, with a reason:\n"
            f'{entry_for(profile, new)}\nreason = ""'
        )
    if stale := known.keys() - found.keys():
        advice.append(f"These no longer differ. Take them out of {REASONS}:")
        advice.append(entry_for(profile, stale))
    if advice:
        pytest.fail("\n".join(advice), pytrace=False)


@pytest.mark.parametrize("profile", PROFILES)
def test_the_sides_are_rur_and_the_adapter_that_intel_has_for_the_chip(profile):
    (ours, our_version), (theirs, their_version) = (
        run(side, "dpnp", profile)[0].splitlines() for side in ("rur", "intel")
    )
    assert our_version == their_version == ("1.6.33276" if "25.13" in profile else "1.15.37833")
    assert theirs.endswith("Level-Zero" if profile.startswith("a770") else "Level-Zero V2")
    assert ours.startswith("Level-Zero driver for")
