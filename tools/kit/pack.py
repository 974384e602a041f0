"""Packs rur, the stock SYCL wheels and their tests for a machine with no network.

`cargo xtask kit pack` calls this. A kit is a folder of archives, and `run.py`, which unpacks them.
A wheel's archives are kept from one packing to the next.
"""

import argparse
import fnmatch
import io
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).parent
CLIENTS = HERE.parents[1] / "conformance/clients"
BENCH = HERE.parent / "bench/gpu"
OWN_FILES = ["rur", "libur_loader.so", "libur_adapter_*.so", "librur_opencl_compat.so"]
# Of the wheels' native libraries, those that a GPU's tests load. The CPU driver stays behind.
LIBRARIES = [
    "libOpenCL.so.1",
    "libimf.so",
    "libintlc.so.5",
    "libirng.so",
    "libsvml.so",
    "libsycl.so.?",
    "libsycl-*.spv",
    "libtbb.so.12",
    "libmkl_sycl_*.so.?",
    "libmkl_core.so.?",
    "libmkl_intel_ilp64.so.?",
    "libmkl_tbb_thread.so.?",
    *(f"libmkl_{vm}{cpu}.so.?" for vm in ("", "vml_") for cpu in ("def", "avx2", "avx512")),
]
# Wheels that both environments use.
COMMON = r"numpy|pytest|iniconfig|packaging|pluggy|pygments|intel.opencl.rt"
# Small archives unpack side by side, and pass limits on a file's size.
PART_BYTES = 100 << 20
FILTERS = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 16 << 20}]

Entry = tuple[str, bytes]


def write(archive: Path, entries: Iterable[Entry]) -> None:
    unfinished = archive.with_suffix(".part")
    with (
        lzma.open(unfinished, "wb", filters=FILTERS) as stream,
        tarfile.open(fileobj=stream, mode="w|") as tar,
    ):
        for name, content in entries:
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    unfinished.rename(archive)


def parts(wheel: zipfile.ZipFile, prefix: str, python: str) -> Iterator[list[tuple[str, str]]]:
    """The wheel's wanted files, each with its place in the kit, in groups."""
    part: list[tuple[str, str]] = []
    size = 0
    for file in wheel.infolist():
        top, _, rest = file.filename.partition("/")
        library = rest.removeprefix("data/lib/")
        if file.is_dir():
            continue
        if not top.endswith(".data"):
            place = f"{prefix}/lib/python{python}/site-packages/{file.filename}"
        elif any(fnmatch.fnmatch(library, pattern) for pattern in LIBRARIES):
            place = f"{prefix}/lib/{library}"
        else:
            continue
        if part and size + file.file_size > PART_BYTES:
            yield part
            part, size = [], 0
        part.append((file.filename, place))
        size += file.file_size
    yield part


def pack_wheel(requirement: str, environment: str, python: str, kit: Path) -> list[Path]:
    prefix = "common" if re.match(COMMON, requirement, re.I) else environment
    stem = f"{prefix}-{requirement.replace('==', '-')}-py{python}"
    # The first part is written last, so it shows that all are there.
    if not (kit / f"{stem}.0.tar.xz").exists():
        print(f"Packing {requirement}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--disable-pip-version-check"]
            pip += ["--no-deps", "--only-binary=:all:", "--python-version", python]
            subprocess.run([*pip, "--dest", folder, requirement], check=True)
            with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
                for index, part in reversed(list(enumerate(parts(wheel, prefix, python)))):
                    entries = ((place, wheel.read(name)) for name, place in part)
                    write(kit / f"{stem}.{index}.tar.xz", entries)
    return list(kit.glob(f"{stem}.*.tar.xz"))


def pack_files(name: str, files: Iterable[Path], kit: Path) -> Path:
    archive = kit / f"{name}.tar.xz"
    write(archive, ((f"{name}/{file.name}", file.read_bytes()) for file in files))
    return archive


def pack_bench(built: Path, kit: Path) -> Path:
    """The CUDA side travels as source, since nvcc is on the other machine."""
    sources = [it for pattern in ("*.py", "cuda/*", "problems/*") for it in BENCH.glob(pattern)]
    places = {f"bench/{it.relative_to(BENCH)}": it for it in sources}
    places |= {f"bench/built/{it.name}": it for it in built.iterdir()}
    archive = kit / "bench.tar.xz"
    write(archive, ((place, file.read_bytes()) for place, file in places.items()))
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", type=Path)
    parser.add_argument("--python", required=True, help="the other machine's version")
    parser.add_argument("--build", type=Path, required=True, help="the folder with rur's files")
    parser.add_argument("--dpctl", nargs="+", default=[], help="the pins of dpctl's environment")
    parser.add_argument("--dpnp", nargs="+", default=[], help="the pins of dpnp's environment")
    parser.add_argument("--cpp", nargs="+", default=[], type=Path, help="the C++ cases' files")
    parser.add_argument("--bench", type=Path, help="the folder with the benchmark's programs")
    options = parser.parse_args()
    kit = options.kit
    kit.mkdir(parents=True, exist_ok=True)

    archives = []
    for environment in ("dpctl", "dpnp"):
        for requirement in getattr(options, environment):
            archives += pack_wheel(requirement, environment, options.python, kit)
    own = [file for pattern in OWN_FILES for file in options.build.glob(pattern)]
    tests = [HERE / "record.py", *CLIENTS.glob("translated/*.py")]
    archives += [pack_files("rur", own, kit), pack_files("tests", tests, kit)]
    archives += [pack_files("cpp", options.cpp, kit)] if options.cpp else []
    archives += [pack_bench(options.bench, kit)] if options.bench else []
    for stale in set(kit.glob("*.tar.xz")) - set(archives):
        stale.unlink()
    shutil.copy(HERE / "run.py", kit)
    megabytes = sum(archive.stat().st_size for archive in set(archives)) // 10**6
    print(f"{kit} has {megabytes} MB. Copy it, and run `python{options.python} run.py` there.")


if __name__ == "__main__":
    main()
