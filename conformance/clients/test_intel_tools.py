"""Intel's device sanitizer and sycl-trace, with `rur env` in force. It needs the intel-cpu rig."""

import os
import re
import subprocess
from pathlib import Path

import pytest

RUR = Path(os.environ["RUR_TEST_BUILD"], "rur")
PREFIX = Path(os.environ["RUR_TEST_ICPX"])
WITH_RUR = ["sh", "-c", 'eval "$("$0" env)" && "$@"', RUR]


def build(folder, *flags):
    source, program = Path(__file__).parent / "tools/squares.cpp", folder / "squares"
    config = {"ICPXCFG": str(PREFIX / "bin/x86_64-conda-linux-gnu-icpx.cfg")}
    command = [PREFIX / "bin/icpx", "-fsycl", "-O1", *flags, f"-Wl,-rpath,{PREFIX}/lib", source]
    subprocess.run([*command, "-o", program], env=os.environ | config, check=True)
    return program


@pytest.fixture
def run(tmp_path):
    """The OpenCL loader of Intel's own runtime reads only a folder of drivers."""
    (tmp_path / "cpu.icd").write_text(os.environ["OCL_ICD_FILENAMES"])
    variables = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    return lambda *it: subprocess.run(it, env=variables, capture_output=True, text=True)


def test_a_sanitized_program_runs_on_its_own_runtime_which_finds_its_bug(run, tmp_path):
    program = build(tmp_path, "-Xarch_device", "-fsanitize=address")
    done, alone = run(*WITH_RUR, program), run(program)
    line = "rur: Intel's device sanitizers are on, so the program runs on its own runtime\n"
    assert (done.returncode, done.stdout, done.stderr) == (0, "9\n", line + alone.stderr)
    assert "out-of-bounds-access" in run(*WITH_RUR, program, "overrun").stderr
    # Intel's loader over rur's adapter, as in oneAPI 2026.2, for which the rigs have no compiler.
    hosted = ["env", f"UR_ADAPTERS_FORCE_LOAD={RUR.with_name('libur_adapter_opencl.so')}", program]
    done = run(*hosted)
    assert (done.returncode, done.stdout, done.stderr) == (0, "9\n", alone.stderr)
    assert "out-of-bounds-access" in run(*hosted, "overrun").stderr
    checked = run(RUR, "run", "--validate", program)
    assert checked.returncode != 0 and "sanitizers, which rur does not have" in checked.stderr


def test_sycl_trace_lists_the_same_calls_as_on_intels_runtime(run, tmp_path):
    tracer, program = [PREFIX / "bin/sycl-trace", "--ur.call"], build(tmp_path)

    def calls(done):
        assert (done.returncode, done.stderr) == (0, "")
        # The sizes show that a launch comes in the release's own signature.
        assert re.search(r"pGlobalWorkSize = \w+ \(4\).*numPropsInLaunchPropList = 0", done.stdout)
        return re.findall(r"^\[UR\] (\w+)", done.stdout, re.MULTILINE)

    intels = calls(run(*tracer, program))
    # Intel's OpenCL adapter refuses urProgramBuildExp, so libsycl goes on to this one.
    intels.remove("urProgramBuild")
    assert calls(run(*WITH_RUR, *tracer, program)) == intels
    assert calls(run(*tracer, RUR, "run", program)) == intels
