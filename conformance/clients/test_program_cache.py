"""rur's cache of built programs, as a user meets it.

Run on the ze-soft rig, which has both backends, with RUR_TEST_BUILD set to the folder of `rur`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

RUR = Path(os.environ["RUR_TEST_BUILD"], "rur")
SCRIPT = "import dpnp; print((dpnp.arange(1000, dtype='int32') * 3).asnumpy().sum())"
CLIENT = [RUR, "run", "--", sys.executable, "-c", SCRIPT]
# Intel's Level Zero driver of this version keeps no programs.
OLD_DRIVER = os.environ["RUR_ZE_SOFT"] + ";driver_version=0x01037000"


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    for name in ["RUR_CACHE", "XDG_CACHE_HOME", "ZEL_ENABLE_BASIC_LEAK_CHECKER"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "opencl:*")
    monkeypatch.setenv("RUR_ZE_SOFT", OLD_DRIVER)
    for name in ["UR_LOG_OPENCL", "UR_LOG_LEVEL_ZERO"]:
        monkeypatch.setenv(name, "level:info")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["opencl", "level_zero"])
def backend(request, user, monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", f"{request.param}:*")
    return request.param


def spawn(command, **variables):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, env=os.environ | variables, stdout=pipe, stderr=pipe, text=True
    )


def events_in(log):
    return Counter(re.findall(r"program cache: (saved|loaded|cannot \w+)", log))


def finish(client):
    """Checks the client's result, and counts what the cache has done."""
    output, log = client.communicate()
    assert (client.returncode, output) == (0, "1498500\n"), log
    return events_in(log)


def start(**variables):
    return finish(spawn(CLIENT, **variables))


def cache(*arguments):
    return json.loads(subprocess.check_output([RUR, "cache", "--json", *arguments]))


def test_a_second_start_loads_all_that_the_first_has_built(backend, tmp_path):
    first = start()
    assert list(first) == ["saved"]
    assert start() == {"loaded": first["saved"]}
    files = [tmp_path / ".cache/rur", *(tmp_path / ".cache/rur").rglob("*")]
    assert sum(file.is_file() for file in files) == first["saved"]
    assert not any(file.stat().st_mode & 0o077 for file in files)


def test_a_link_is_kept_too(backend, tmp_path):
    def link(log):
        setting = f"level:info;output:file,{log}"
        variables = {f"UR_LOG_{backend.upper()}": setting, "RUR_CACHE": str(tmp_path)}
        case = "two_compiled_modules_link_into_one_that_calls_across"
        suite = spawn([RUR, "conformance", "--no-layers", "--backend", backend, case], **variables)
        assert " passed, 0 failed" in suite.communicate()[0]
        return events_in(log.read_text())

    assert [link(tmp_path / name) for name in "ab"] == [{"saved": 1}, {"loaded": 1}]


def test_a_kept_link_takes_a_build_as_a_new_one_does(backend, tmp_path):
    case = "a_second_link_takes_a_build_as_the_first_does"
    command = [RUR, "conformance", "--no-layers", "--backend", backend, case]
    setting = {f"UR_LOG_{backend.upper()}": f"level:info;output:file,{tmp_path / 'log'}"}
    assert (
        " passed, 0 failed" in spawn(command, RUR_CACHE=str(tmp_path), **setting).communicate()[0]
    )
    assert events_in((tmp_path / "log").read_text())["loaded"]


def test_only_a_setting_that_changes_the_compiler_changes_the_key(tmp_path):
    start()
    assert list(start(PAGER="cat")) == ["loaded"]
    assert list(start(CL_CONFIG_USE_VECTORIZER="False")) == ["saved"]
    (tmp_path / "cl.cfg").write_text("CL_CONFIG_CPU_RT_LOOP_UNROLL_FACTOR = 2\n")
    assert list(start()) == ["saved"]


@pytest.mark.parametrize("first", ["dpctl.get_devices()", "ctypes.CDLL(DRIVER)"])
def test_a_variable_that_the_driver_may_have_read_keeps_its_code_out(first):
    """The driver reads this one for its first context, which native code may have made."""
    driver = Path(sys.prefix, "lib", "libintelocl.so")
    change = "os.environ[V] = 'corei7'; dpctl.SyclQueue(); del os.environ[V]"
    script = f"import ctypes, os, dpctl; V, DRIVER = 'CL_CONFIG_CPU_TARGET_ARCH', '{driver}'"
    script += f"; {first}; {change if 'dpctl' in first else 'pass'}; {SCRIPT}"
    assert not finish(spawn([*CLIENT[:-1], script]))


def test_a_compiler_that_is_to_dump_its_code_sees_every_build(tmp_path):
    start()
    assert not start(CL_CONFIG_DUMP_ASM="True")
    assert list(tmp_path.glob("*.s"))


def test_another_driver_or_device_has_its_own_entries_and_a_new_driver_none(monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "level_zero:*")
    for change in ["", ";driver_version=0x01037001", ";id=0x1234", ";ip=12.55.9"]:
        assert list(start(RUR_ZE_SOFT=OLD_DRIVER + change)) == ["saved"], change
    assert not start(RUR_ZE_SOFT=OLD_DRIVER + ";driver_version=0x01038000")


def test_processes_that_fill_it_at_once_or_are_killed_leave_it_whole(backend):
    victims, others = ([spawn(CLIENT) for _ in range(count)] for count in (2, 3))
    for victim in victims:
        assert any("program cache" in line for line in victim.stderr)
        victim.kill()
        victim.communicate()
    for client in others:
        assert set(finish(client)) <= {"saved", "loaded"}
    assert list(start()) == ["loaded"]


def test_a_folder_that_cannot_be_made_costs_only_the_builds(backend, tmp_path):
    (tmp_path / ".cache").write_text("a file")
    assert set(start()) == {"cannot load", "cannot save"}
    assert "Not a directory" in cache()["problem"]


@pytest.mark.parametrize("options", ["ro", "size=4k"])
def test_a_read_only_home_or_a_full_disk_costs_only_the_builds(options):
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {options} home ~ && "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.call([*mounted, "true"]) != 0:
        pytest.skip("this system allows no private mounts")
    assert "cannot save" in finish(spawn([*mounted, *CLIENT]))


def test_the_variable_moves_it_or_switches_it_off(tmp_path):
    assert not start(RUR_CACHE=" OFF ")
    assert start(RUR_CACHE=str(tmp_path / "my cache"))["saved"]
    assert [path.name for path in tmp_path.iterdir()] == ["my cache"]


def test_a_bad_value_is_named_and_the_program_runs_without_a_cache():
    message = 'RUR_CACHE is "maybe"; it takes on, off or a folder\'s absolute path'
    for command, status in [(CLIENT, 0), ([RUR, "cache"], 125)]:
        process = spawn(command, RUR_CACHE="maybe")
        log = process.communicate()[1]
        assert (process.returncode, log.count(message), events_in(log)) == (status, 1, {})


def test_the_command_shows_and_clears_it(tmp_path):
    assert cache()["programs"] == 0 and not list(tmp_path.iterdir())
    saved, shown = start()["saved"], cache()
    assert (shown["folder"], shown["programs"]) == (f"{tmp_path}/.cache/rur/programs", saved)
    assert f"Programs  {saved}\n" in subprocess.check_output([RUR, "cache"], text=True)
    cleared = cache("clear")
    assert (cleared["removed_bytes"], cleared["bytes"]) == (shown["bytes"], 0)
    assert start() == {"saved": saved}
