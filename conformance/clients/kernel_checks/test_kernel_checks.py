"""The SYCL programs beside this file under `rur run --validate`.

On the ze-soft rig it tries both adapters and the translator, and elsewhere the default device.
"""

import functools
import os
import re
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

RUR = Path(os.environ["RUR_TEST_BUILD"], "rur")
# It has `kernel-mistakes`, built with no flag, and the unoptimised `kernel-mistakes-g`.
PROGRAMS = Path(os.environ["RUR_TEST_MISTAKES"])
ON_RIG = {
    "opencl": {"ONEAPI_DEVICE_SELECTOR": "opencl:*"},
    "level_zero": {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"},
    "translated": {"ONEAPI_DEVICE_SELECTOR": "opencl:*", "RUR_TRANSLATE_SPIRV": "always"},
}
DEVICES = ON_RIG if os.environ.get("RUR_TEST_RIG") == "ze-soft" else {"default": {}}
FIRST = next(iter(DEVICES))
RUNS = [*((device, "") for device in DEVICES), (list(DEVICES)[len(DEVICES) // 2], "-g")]
not_on_a_card = pytest.mark.skipif(DEVICES is not ON_RIG, reason="it may take a card down")

PAST_1000 = "4 bytes at offset 4000 of an allocation of 4000 bytes, up to 4 bytes past its end"
# Each case's finding, and words from it. A `*` stands for any text.
MISTAKES = {
    "one_work_item_too_many": ("overrun", f"work-item 1000 of *Fill* writes {PAST_1000}"),
    "an_index_of_minus_one": (
        "overrun",
        "work-item 0 of *Shift* reads 4 bytes at offset -4 *, 4 bytes before its start",
    ),
    "a_word_that_ends_one_byte_late": (
        "overrun",
        "4 bytes at offset 4 of an allocation of 7 bytes, up to 1 byte past*by urUSMSharedAlloc",
    ),
    "an_index_far_away": ("overrun", f"at offset {4 << 40} of an allocation of 4000 bytes"),
    "a_row_too_many": ("overrun", "work-item (4, 3) of *Rows* at offset 140 "),
    "an_atomic_past_the_end": ("overrun", "atomically updates 4 bytes at offset 16 "),
    "a_copy_that_is_too_long": ("overrun", "Copy writes * of 63 bytes, up to 1 byte past its end"),
    "two_arrays_that_take_turns": ("overrun", "work-item 999 of *Turns* at offset 3996 "),
    "past_a_buffer": (
        "buffer-overrun",
        "work-item 1000 of *FillBuffer* at offset 4000 of a buffer of 4000*by urMemBufferCreate",
    ),
    "a_reference_before_a_buffer": ("buffer-overrun", "Before writes 4 bytes at offset -4 of a "),
    "among_many_allocations": ("overrun", "AmongMany writes 4 bytes at offset 16 of an allocation"),
    "from_a_buffer_into_an_allocation": ("buffer-overrun", "Stray writes 4 bytes at offset "),
    "a_tile_smaller_than_the_group": (
        "local-overrun",
        "Tile writes 4 bytes at offset 252 of a local array of 252 bytes",
    ),
    "past_a_local_variable": (
        "local-overrun",
        "work-item 31 of *Variable reads 4 bytes at offset 128 of a local array of 128 bytes",
    ),
    "an_overrun_in_a_graph": ("overrun", f"work-item 1000 of *Recorded* writes {PAST_1000}"),
    "a_kernel_without_a_name": (
        "overrun",
        "of a_kernel_without_a_name(…)::{lambda(…)#1}::{lambda(",
    ),
    "a_freed_argument": ("freed", "FreedArgument writes 4 bytes at offset 8 of a freed allocation"),
    "a_freed_row_of_a_graph": ("freed", "RowOfGraph reads 4 bytes at offset 12 of a freed "),
    "a_freed_pointer_in_a_structure": (
        "freed",
        "reads 4 bytes at offset 3996 of a freed allocation*allocated by*freed by urUSMFree",
    ),
    "a_freed_pointer_in_a_table": ("freed", "work-item 1 of * offset 8 of a freed allocation"),
    "an_overrun_through_a_table": ("overrun", "at offset 32 of an allocation of 32 bytes"),
    "a_null_pointer": ("null", "Optional reads 4 bytes through a null pointer, at 0xc"),
    "a_vectors_data": ("unreachable", "OnHost* writes 4 bytes at 0x*, which the device cannot"),
    "two_kernels_with_no_event": (
        "race",
        "Consume* reads the byte at offset 0 * nothing orders it after *Produce*, which writes it",
    ),
    "halves_that_share_an_element": ("race", "writes the byte at offset 2000 "),
    "even_and_odd_bytes_on_two_queues": ("race", "writes the byte at offset 4 "),
    "a_copy_after_a_kernel": ("race", "urEnqueueUSMMemcpy reads the byte at offset 1996 "),
    "a_kernel_after_a_copy": ("race", "at offset 2000 * after urEnqueueUSMMemcpy, which writes"),
    "a_counter_that_is_cleared_with_no_wait": ("race", "Add* atomically updates the byte at "),
    "a_large_array_after_many_launches": ("race", "writes the byte at offset 396000 "),
}
UNWRITTEN = "an_element_that_was_never_written"


def started(device, build, cases, options=""):
    variables = {**os.environ, **DEVICES[device], "RUR_VALIDATION": options}
    # libsycl keeps its default context until exit, so the checker's table would only be noise.
    variables.pop("ZEL_ENABLE_BASIC_LEAK_CHECKER", None)
    command = [RUR, "run", "--validate", "--", PROGRAMS / f"kernel-mistakes{build}", *cases]
    return {"args": command, "env": variables, "stderr": subprocess.PIPE, "text": True}


@functools.cache
def run(device, build="", *cases, options=""):
    """One process runs all cases, so that the driver starts once."""
    done = subprocess.run(**started(device, build, cases, options), timeout=600)
    head, *parts = re.split(r"^case (\w+ \w+)\n", done.stderr, flags=re.M)
    return SimpleNamespace(
        status=done.returncode,
        text=done.stderr,
        cases=dict(zip(parts[::2], parts[1::2], strict=True)),
        reaches_host="reaches host memory: 1" in head,
    )


def ids(text):
    return set(re.findall(r"^rur: (?:error|warning) \[(.*?)]", text, re.M))


def says(text, words):
    return re.search(".*".join(map(re.escape, words.split("*"))), text, re.S)


@pytest.mark.parametrize("case", MISTAKES)
@pytest.mark.parametrize("device, build", RUNS)
def test_a_mistake_is_named_and_not_carried_out(device, build, case):
    ran = run(device, build)
    text, (kind, words) = ran.cases[f"{case} wrong"], MISTAKES[case]
    assert text.endswith("ok\n"), text
    if kind == "unreachable" and ran.reaches_host:
        assert text == "ok\n"
    else:
        assert ids(text) == {f"kernel-{kind}"} and says(text, words), text


@pytest.mark.parametrize("device, build", RUNS)
def test_near_misses_and_correct_kernels_have_no_finding_and_their_results(device, build):
    ran = run(device, build)
    right = {case: text for case, text in ran.cases.items() if case.endswith(" right")}
    ending = right.pop("end right")
    assert len(right) > len(MISTAKES) and right == dict.fromkeys(right, "ok\n")
    assert (ran.status, ids(ending)) == (0, set()), ending
    assert says(ending, "1 kernel ran without checks: *WithGlobal (it uses a device global)\n")
    assert "note: 1 pair of unordered commands with the same memory was not compared\n" in ending


@pytest.mark.parametrize("device", DEVICES)
def test_a_read_of_unwritten_memory_is_named_on_request(device):
    assert run(device).cases[f"{UNWRITTEN} wrong"] == "ok\n"
    cases = run(device, "", UNWRITTEN, options="unwritten").cases
    text = cases[f"{UNWRITTEN} wrong"]
    assert (cases[f"{UNWRITTEN} right"], ids(text)) == ("ok\n", {"kernel-unwritten"})
    assert says(text, "work-item 999 of *Use* reads 4 bytes at offset 3996 *nothing has written")


@not_on_a_card
@pytest.mark.parametrize("device", DEVICES)
def test_a_kernel_that_never_ends_is_named_while_it_runs(device):
    with subprocess.Popen(**started(device, "", ["a_search_that_never_ends"])) as program:
        deadline = threading.Timer(120, program.kill)
        deadline.start()
        finding = next((line for line in program.stderr if line.startswith("rur: ")), "")
        deadline.cancel()
        program.kill()
    assert says(finding, f"[kernel-overrun]*Search reads {PAST_1000}"), finding


@not_on_a_card
@pytest.mark.parametrize("device", DEVICES)
def test_a_mistake_is_named_before_its_kernels_assert_ends_the_process(device):
    ran = run(device, "", "an_assert_that_fails")
    text = ran.cases["an_assert_that_fails wrong"]
    assert says(text, f"[kernel-overrun]*Asserting reads {PAST_1000}"), text
    assert -ran.status == (signal.SIGILL if device == "translated" else signal.SIGABRT)


def test_a_delayed_abort_still_ends_the_process():
    assert run(FIRST, "", "an_abort_that_an_exit_could_overtake").status == -signal.SIGABRT


def test_debug_information_gives_the_line():
    source = (Path(__file__).parent / "bounds.hpp").read_text()
    line = source[: source.index("The line of one_work_item_too_many")].count("\n") + 1
    text = run(*RUNS[-1]).cases["one_work_item_too_many wrong"]
    assert re.search(rf"^    at \S*bounds.hpp:{line}$", text, re.M), text


def test_fail_fails_the_run_and_repeats_are_counted_over_work_items_and_runs():
    ran = run(FIRST, "", "an_atomic_past_the_end", "an_overrun_in_a_graph", options="fail")
    assert ran.status == 66 and ran.text.count("rur: error") == 2
    assert re.findall(r"repeated (\d+) more", ran.text) == ["2", "19"], ran.text
    assert run(FIRST, "", "end_pointers", options="fail").status == 0


def test_the_checks_can_be_switched_off():
    ran = run(FIRST, "", "halves_that_share_an_element", options="fail,no-kernels")
    assert (ran.status, "rur:" in ran.text) == (0, False)


@pytest.mark.parametrize(
    "rules, left",
    [
        ("kernel-null", {"kernel-overrun"}),
        ("* kernel=Fill\nkernel-race kernel=Optional", {"kernel-null"}),
        ("* library=kernel-mistakes", set()),
        ("* library=libother.so", {"kernel-null", "kernel-overrun"}),
    ],
)
def test_suppressions_go_by_finding_kernel_and_library(rules, left, tmp_path):
    (tmp_path / "rules").write_text(rules)
    options = f"fail,suppress={tmp_path / 'rules'}"
    ran = run(FIRST, "", "one_work_item_too_many", "a_null_pointer", options=options)
    assert (ids(ran.text), ran.status) == (left, 66 if left else 0), ran.text
    assert ("suppressed" in ran.text) == (len(left) < 2)
