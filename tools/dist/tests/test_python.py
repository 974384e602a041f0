"""The installed wheel in Python: `import rur`, a notebook, and jobs of MPI ranks."""

import json
import os
import sys
from pathlib import Path

import pytest

from installing import WHEEL, attempt, environment_with_wheel, pip_in, run

JUPYTER = Path(os.environ["RUR_TEST_JUPYTER"])
MPIS = dict(it.split("=", 1) for it in os.environ["RUR_TEST_MPIS"].splitlines())
QUIET = {"ZEL_ENABLE_BASIC_LEAK_CHECKER": "0", "PYTHONDONTWRITEBYTECODE": "1"}
ON_CPU = os.environ | QUIET | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("python") / "an environment"
    return environment_with_wheel(prefix, sys.prefix, JUPYTER)


def events(trace, kind):
    return [
        it for it in json.loads(Path(trace).read_text())["traceEvents"] if it.get("cat") == kind
    ]


def test_a_notebook_runs_on_rur_and_shows_the_report_of_a_block(prefix, tmp_path):
    cells = [
        "import rur, dpnp, served_by_rur, pathlib\nx = dpnp.arange(1000)",
        "with rur.trace() as traced:\n    total = (x**2).sum()\ntraced",
        "mapped = served_by_rur.mapped_files(pathlib.Path('/proc/self/maps'))\n"
        f"served_by_rur.objections(pathlib.Path({str(prefix / 'lib/rur')!r}), mapped)",
        "int(total), rur.is_active()",
    ]
    execute = (
        "import json, sys, nbclient, nbformat.v4 as v4\n"
        "book = v4.new_notebook(cells=[v4.new_code_cell(it) for it in sys.argv[1:]])\n"
        "nbclient.execute(book, kernel_name='python3', timeout=300)\n"
        "print(json.dumps([cell.outputs for cell in book.cells]))"
    )
    printed = run(
        prefix / "bin/python", "-c", execute, *cells, env=ON_CPU | {"HOME": str(tmp_path)}
    )
    nothing, [report], [objections], [results] = json.loads(printed)
    assert nothing == []
    page = report["data"]["text/html"]
    assert page.startswith("<iframe sandbox") and "Kernels" in page and "reduction" in page
    assert objections["data"]["text/plain"] == "[]"
    assert results["data"]["text/plain"] == "(332833500, True)"


def test_each_block_has_its_own_work_and_no_other(prefix, tmp_path):
    script = (
        "import rur, dpctl.memory, pytest\n"
        "memory = dpctl.memory.MemoryUSMDevice(4096)\n"
        "for name, fills in [('one', 1), ('two', 5), ('two', 2)]:\n"
        "    memory.memset()\n"
        "    with rur.trace(name + '.json') as traced:\n"
        "        for _ in range(fills): memory.memset()\n"
        "        with pytest.raises(RuntimeError, match='another block'), rur.trace(): pass\n"
        "memory.memset()\n"
        "with pytest.raises(RuntimeError, match='not a trace'), rur.trace('notes'): pass\n"
        "with pytest.raises(KeyError), rur.trace() as failed: {}[0]\n"
        "print(traced, failed.path)"
    )
    (tmp_path / "notes").write_text("mine")
    printed = run(prefix / "bin/python", "-c", script, env=ON_CPU, cwd=tmp_path)
    assert "at most 4.00 KiB in use" in printed and "fill device" in printed
    assert not Path(printed.split()[-1]).exists()
    assert sorted(it.name for it in tmp_path.iterdir()) == ["notes", "one.json", "two.json"]
    for name, fills in [("one", 1), ("two", 2)]:
        calls = [it["name"] for it in events(tmp_path / f"{name}.json", "call")]
        transfers = events(tmp_path / f"{name}.json", "transfer")
        assert calls.count("urEnqueueUSMFill") == fills
        assert [it["ph"] for it in transfers] == ["X"] * fills


def test_an_import_that_comes_too_late_says_so(prefix):
    done = attempt(
        prefix / "bin/python", "-c", "import dpctl, rur; print(rur.is_active())", env=ON_CPU
    )
    assert done.stdout == "False\n"
    assert "<string>:1: TooLateWarning: " in done.stderr and "before `import rur`" in done.stderr


def test_under_rur_run_no_import_is_too_late(prefix):
    script = "import dpctl, rur; print(rur.is_active())"
    done = attempt(prefix / "bin/rur", "run", prefix / "bin/python", "-c", script, env=ON_CPU)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_in_a_target_folder_it_names_the_libraries_that_pip_has_dropped(prefix, tmp_path):
    run(*pip_in(prefix), "install", "--no-index", "--target", tmp_path, WHEEL)
    done = attempt(sys.executable, "-c", "import rur", env=ON_CPU | {"PYTHONPATH": str(tmp_path)})
    assert f'ImportError: rur: rur\'s libur_loader.so is neither in "{tmp_path}/bin"' in done.stderr


def test_a_bad_selector_is_the_imports_error(prefix):
    variables = ON_CPU | {"ONEAPI_DEVICE_SELECTOR": "opencl:gpuu"}
    done = attempt(prefix / "bin/python", "-c", "import rur", env=variables)
    assert "ImportError: rur: " in done.stderr and 'did you mean "opencl:gpu"' in done.stderr


TWO_CARDS = os.environ | QUIET | {"RUR_ZE_SOFT": os.environ["RUR_ZE_SOFT"] + ";device=A;device=B"}
RANK = """
import ctypes, sys, dpctl.memory
mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
assert mpi.MPI_Init(None, None) == 0
assert len(dpctl.get_devices()) == 1
dpctl.memory.MemoryUSMDevice(64).memset()
assert mpi.MPI_Finalize() == 0
"""


def traced_device(trace):
    whole = json.loads(trace.read_text())
    assert whole["otherData"]["exited"] and len(events(trace, "transfer")) == 1
    [name] = {it["args"]["name"] for it in whole["traceEvents"] if it["name"] == "rur_queue"}
    return name


@pytest.mark.parametrize("mpi", MPIS)
def test_each_rank_of_a_job_has_its_own_trace_and_device(prefix, mpi, tmp_path):
    launcher = [Path(MPIS[mpi], "bin/mpirun"), "-n", "2"]
    launcher += ["--allow-run-as-root", "--oversubscribe"] if mpi == "openmpi" else []
    rank = [prefix / "bin/python", "-c", RANK, Path(MPIS[mpi], "lib/libmpi.so")]
    options = ["--trace", "t.json", "--device-per-rank"]
    for _again in range(2):
        run(*launcher, prefix / "bin/rur", "run", *options, *rank, env=TWO_CARDS, cwd=tmp_path)
    traces = {it.name: traced_device(it) for it in tmp_path.iterdir()}
    assert traces == {"t.rank0.json": "A", "t.rank1.json": "B"}


@pytest.mark.parametrize(
    ("local", "selector", "device"),
    [("1", "", "level_zero:1"), ("2", "", "level_zero:0"), ("1", "*:cpu", "opencl:0")],
)
def test_slurms_variables_choose_among_the_selected_devices(
    prefix, local, selector, device, tmp_path
):
    task = {"SLURM_PROCID": "7", "SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": local}
    command = [prefix / "bin/rur", "run", "--trace", "t.json", "--device-per-rank", "printenv"]
    variables = TWO_CARDS | task | {"ONEAPI_DEVICE_SELECTOR": selector}
    shown = run(*command, "ONEAPI_DEVICE_SELECTOR", "RUR_TRACE", env=variables, cwd=tmp_path)
    assert shown.splitlines() == [device, str(tmp_path / "t.rank7.json")]


def test_a_device_per_rank_needs_a_rank(prefix):
    batch_script = TWO_CARDS | {"SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    refused = attempt(prefix / "bin/rur", "run", "--device-per-rank", "true", env=batch_script)
    assert refused.returncode == 125 and "finds no rank" in refused.stderr
