"""Runs a kit's checks on this machine's GPU. It needs Python and the card's driver, and no more."""

import argparse
import collections
import json
import os
import shlex
import signal
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KIT = Path(__file__).resolve().parent
SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
STAGES = ["devices", "layer", "conformance", "cpp", "kernel-checks", "dpctl", "dpnp"]
# A larger file of tests is split between processes.
SHARD_BYTES = 30_000
DRIVER_CHOICES = ("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")
PYTEST_HAS_ENDED, PYTEST_CANNOT_START = (0, 1, 5), (2, 3, 4)
# It compiles an extension, for which a kit has no headers.
LEFT_OUT = "not test_cython_api"


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.root: Path = options.unpacked.resolve()
        self.results: Path = options.results.resolve()
        self.files: list[str] = options.files
        self.bench_arguments: list[str] = options.rows + ["--small"] * options.small
        self.jobs: int = options.jobs
        self.deadline = time.monotonic() + options.seconds

    def unpack(self) -> None:
        def unpack_one(archive: Path) -> None:
            with tarfile.open(archive) as tar:
                for member in tar:
                    (self.root / member.name).parent.mkdir(parents=True, exist_ok=True)
                    tar.extract(member, self.root, filter="data")
            stamp(archive).touch()

        def stamp(archive: Path) -> Path:
            return self.root / f".{archive.name}-{archive.stat().st_mtime_ns}"

        new = [archive for archive in KIT.glob("*.tar.xz") if not stamp(archive).exists()]
        with ThreadPoolExecutor(self.jobs) as pool:
            list(pool.map(unpack_one, new))

    def variables(self, environment: str) -> dict[str, str]:
        prefixes = [self.root / environment, self.root / "common"]
        # Without these, rur has to find the card's driver, as it does for a new user.
        variables = {name: it for name, it in os.environ.items() if name not in DRIVER_CHOICES}
        libraries = [*(it / "lib" for it in prefixes), variables.get("LD_LIBRARY_PATH")]
        variables |= {
            "LD_LIBRARY_PATH": ":".join(str(it) for it in libraries if it),
            "PYTHONPATH": ":".join([*(str(it / SITE) for it in prefixes), f"{self.root}/tests"]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "ONEAPI_DEVICE_SELECTOR": os.environ.get("ONEAPI_DEVICE_SELECTOR", "opencl:gpu"),
            # The kit has none of oneMKL's newer code for the host.
            "MKL_ENABLE_INSTRUCTIONS": "AVX512",
            "OPENBLAS_NUM_THREADS": "1",
            "CUDA_CACHE_MAXSIZE": str(4 << 30),
        }
        return variables

    def rur(self, arguments: list[str], log: Path, environment: str, **more: str) -> int | None:
        """Returns the exit status, or None if time ran out."""
        if time.monotonic() >= self.deadline:
            return None
        with log.open("a") as output:
            child = subprocess.Popen(
                [self.root / "rur/rur", *arguments],
                env=self.variables(environment) | more,
                cwd=self.root,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return self.wait(child)

    def wait(self, child: "subprocess.Popen[bytes]") -> int | None:
        try:
            return child.wait(self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return None

    def command(self, stage: str, arguments: list[str], environment: str, **more: str) -> bool:
        log = self.results / f"{stage}.log"
        log.unlink(missing_ok=True)
        status = self.rur(arguments, log, environment, **more)
        print(*log.read_text(errors="replace").splitlines()[-3:] if log.exists() else [], sep="\n")
        return status == 0

    def shard(self, environment: str, file: Path, shard: str, record: Path) -> bool:
        """Starts pytest again after each crash. Returns whether it has reached every test."""
        pytest = ["run", "--", sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", LEFT_OUT]
        pytest += ["-p", "record", "-p", "no:cacheprovider", f"--rootdir={self.root}", str(file)]
        variables = {"RUR_KIT_RECORD": str(record), "RUR_KIT_SHARD": shard}
        record.write_text("")
        while True:
            size = record.stat().st_size
            status = self.rur(pytest, record.with_suffix(".log"), environment, **variables)
            if status is None:
                # The test that was running is not to blame.
                lines = record.read_text().splitlines(keepends=True)
                record.write_text(
                    "".join(lines[: -1 if "crashed" in "".join(lines[-1:]) else None])
                )
                return False
            if status in PYTEST_HAS_ENDED and "crashed" not in record.read_text()[-40:]:
                return True
            if status in PYTEST_CANNOT_START or record.stat().st_size == size:
                return False

    def suite(self, stage: str, environment: str, folder: Path) -> bool:
        files = sorted(folder.rglob("test_*.py"), key=lambda file: -file.stat().st_size)
        files = [it for it in files if not self.files or any(w in str(it) for w in self.files)]
        work = self.results / stage
        work.mkdir(exist_ok=True)
        shards = [
            (file, f"{index}/{count}", work / f"{number}-{file.stem}-{index}.jsonl")
            for number, file in enumerate(files)
            for count in [file.stat().st_size // SHARD_BYTES + 1]
            for index in range(count)
        ]
        with ThreadPoolExecutor(self.jobs) as pool:
            ended = list(pool.map(lambda shard: self.shard(environment, *shard), shards))
        # A test's last line counts.
        lines = (
            json.loads(it) for _, _, record in shards for it in record.read_text().splitlines()
        )
        tests = {line["test"]: line for line in lines}.values()
        failures = [test for test in tests if test["outcome"] in ("failed", "crashed")]
        (self.results / f"{stage}-failures.json").write_text(json.dumps(failures, indent=1))
        counts = collections.Counter(test["outcome"] for test in tests)
        print(", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
        if unfinished := [it[2].stem for it, done in zip(shards, ended, strict=True) if not done]:
            print(f"{len(unfinished)} of {len(shards)} parts did not end, such as {unfinished[0]}")
        return counts["passed"] > 0 and not failures and not unfinished

    def launcher(self, environment: str, **more: str) -> list[str]:
        """The start of a command that runs a program on rur."""
        variables = self.variables(environment) | more
        words = [f"--unset={name}" for name in os.environ if name not in variables]
        words += [f"{name}={it}" for name, it in variables.items() if os.environ.get(name) != it]
        return ["env", *words, str(self.root / "rur/rur"), "run", "--"]

    def bench(self) -> bool:
        """It runs outside the kit's environments, so that nvcc and CuPy are the machine's own."""
        folder = self.root / "bench"
        if not folder.is_dir():
            print("The kit was packed without the benchmark")
            return False
        sycl = self.launcher("dpctl", LD_PRELOAD=str(self.root / "cpp/libstdc++.so.6"))
        command = [sys.executable, str(folder / "compare.py"), *self.bench_arguments]
        command += [f"--built={folder}/built", f"--builds={folder}", f"--results={self.results}"]
        command += ["--sycl-launcher", shlex.join(sycl)]
        command += ["--dpnp-python", shlex.join([*self.launcher("dpnp"), sys.executable])]
        command += [f"--dpnp-package={self.root}/dpnp/{SITE}/dpnp"]
        return self.wait(subprocess.Popen(command, start_new_session=True)) == 0

    def stage(self, name: str) -> bool:
        if name == "bench":
            return self.bench()
        if name == "devices":
            return self.command(name, ["ls", "--verbose"], "dpnp")
        if name == "conformance":
            return self.command(name, ["conformance"], "dpnp")
        if name == "cpp":
            # The program is of oneAPI 2025.3, as dpctl's environment is.
            library = str(self.root / "cpp/libstdc++.so.6")
            program = str(self.root / "cpp/sycl-cases")
            return self.command(name, ["run", "--", program], "dpctl", LD_PRELOAD=library)
        if name == "kernel-checks":
            pytest = ["run", "--", sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
            folders = {"RUR_TEST_BUILD": "rur", "RUR_TEST_MISTAKES": "cpp"}
            more = {variable: str(self.root / it) for variable, it in folders.items()}
            more["LD_PRELOAD"] = str(self.root / "cpp/libstdc++.so.6")
            return self.command(name, [*pytest, "cpp/test_kernel_checks.py"], "dpctl", **more)
        if name == "layer":
            return self.suite(name, "dpnp", self.root / "tests")
        return self.suite(name, name, self.root / name / SITE / name / "tests")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    stages = f"some of {', '.join(STAGES)}, which run by default, and bench"
    parser.add_argument("stages", nargs="*", help=stages)
    parser.add_argument("--rows", nargs="+", default=[], help="only these rows or groups of bench")
    parser.add_argument("--small", action="store_true", help="tries bench out with small sizes")
    parser.add_argument("--files", nargs="+", default=[], help="only test files with these words")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16))
    parser.add_argument("--seconds", type=float, default=3600, help="stops after this time")
    parser.add_argument("--unpacked", type=Path, default=KIT / "unpacked")
    parser.add_argument("--results", type=Path, default=KIT / "results")
    options = parser.parse_args()
    if unknown := set(options.stages) - {*STAGES, "bench"}:
        parser.error(f"there is no stage {unknown.pop()!r}")
    runner = Runner(options)
    runner.results.mkdir(parents=True, exist_ok=True)
    runner.unpack()
    if not (runner.root / "common" / SITE).is_dir():
        parser.error("the kit is for another version of Python: pack it with --python")
    failed = []
    has_cpp = (KIT / "cpp.tar.xz").exists()
    packed = [it for it in STAGES if has_cpp or it not in ("cpp", "kernel-checks")]
    for name in options.stages or packed:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        failed += [] if runner.stage(name) else [name]
        print(f"({time.monotonic() - start:.0f} s)", flush=True)
    print(f"Failed: {', '.join(failed)}. See {runner.results}" if failed else "All passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
