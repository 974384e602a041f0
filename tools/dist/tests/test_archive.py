"""The archive, unpacked and then moved to a path with a space."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

import elf
from installing import ARCHIVE, check_dpnp_runs, check_self_test_passes, run

INTELS_HEADERS = Path(os.environ["RUR_TEST_UR_HEADERS"])
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run("tar", "-xf", ARCHIVE, "-C", folder)
    (unpacked,) = folder.iterdir()
    return unpacked.rename(folder / "moved here")


def code_of(header):
    return re.sub(r"/\*.*?\*/|(//|#include)[^\n]*", "", header.read_text(), flags=re.DOTALL)


def test_the_example_builds_with_pkg_config_and_runs(prefix, tmp_path):
    search = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "rur", env=search))
    program = tmp_path / "devices"
    run("cc", *STRICT, prefix / "share/doc/rur/example/devices.c", *flags, "-o", program)
    assert run(program).endswith(": 1000 sevens are 7000\n")
    assert run(prefix / "bin/rur", "run", "--validate", "--", program) == run(program)


def test_the_example_builds_with_cmake_and_runs(prefix, tmp_path):
    sources = prefix / "share/doc/rur/example"
    run("cmake", "-S", sources, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "devices").endswith(": 1000 sevens are 7000\n")


def test_its_command_runs_dpnp_on_its_libraries(prefix, tmp_path):
    check_dpnp_runs(prefix / "bin/rur", Path(sys.executable), prefix / "lib", tmp_path)


def test_its_self_test_passes(prefix, tmp_path):
    check_self_test_passes(prefix / "bin/rur", tmp_path)


def test_c_and_cpp_take_the_headers_and_find_each_function(prefix, tmp_path):
    functions = re.findall(r"ur_result_t (ur\w+)\(", code_of(prefix / "include/ur_api.h"))
    uses = "".join(f"(void (*)(void)){name},\n" for name in functions)
    source = tmp_path / "uses"
    source.write_text(
        "#include <unified-runtime/ur_api.h>\n#include <ur_api.h>\n#include <rur_subscribe.h>\n"
        f"void (*used[])(void) = {{{uses}}};\nint main(void) {{ return 0; }}\n"
    )
    link = ["-I", prefix / "include", "-L", prefix / "lib", "-lur_loader", "-o", tmp_path / "out"]
    run("cc", "-std=c99", *STRICT, "-xc", source, *link)
    run("c++", "-std=c++11", *STRICT, "-xc++", source, *link)
    assert len(functions) > 600


def test_the_header_has_the_names_values_layouts_and_signatures_of_intels(prefix, tmp_path):
    ours = code_of(prefix / "include/ur_api.h")
    theirs = "".join(code_of(INTELS_HEADERS / name) for name in ("ur_api.h", "ur_print.h"))
    names, their_names = (set(re.findall(r"\b(?:ur|UR_)\w+", code)) for code in (ours, theirs))
    assert names ^ their_names == {"UR_DLLEXPORT", "UR_PRINT_H"}

    shown = [f"VALUE({name})" for name in re.findall(r"(UR_\w+)(?: = |(?<=_MASK) )0x", ours)]
    shown += [f"TYPE({name})" for name in re.findall(r"ur_result_t (ur\w+)\(", ours)]
    shown += [f"TYPE({name})" for name in re.findall(r"typedef .*?(ur_\w+_t)[;)]", ours)]
    for record, body in re.findall(r"(?:struct|union) (\w+) {(.*?)}", ours, flags=re.DOTALL):
        shown.append(f"VALUE(sizeof({record}))")
        for member in re.findall(r"(\w+)(?:\[\d+])?;", body):
            shown += [f"VALUE(offsetof({record}, {member}))", f"TYPE(decltype({record}::{member}))"]
    source = tmp_path / "show.cpp"
    source.write_text(
        "#include HEADER\n#include <cstdio>\n#include <typeinfo>\n"
        '#define VALUE(x) printf("%s %lu\\n", #x, (unsigned long)(x));\n'
        '#define TYPE(x) printf("%s %s\\n", #x, typeid(x).name());\n'
        "int main() {\n" + "\n".join(shown) + "}"
    )

    def facts(header, folder):
        run("c++", "-w", f"-DHEADER=<{header}>", "-I", folder, source, "-o", tmp_path / "show")
        return set(run(tmp_path / "show").splitlines())

    intels = facts("unified-runtime/ur_print.h", INTELS_HEADERS.parent)
    differing = {fact.split()[0] for fact in facts("ur_api.h", prefix / "include") ^ intels}
    # Intel's lets three bits through that have no name.
    assert differing == {"UR_KERNEL_LAUNCH_PROPERTIES_FLAGS_MASK"}
    assert len(intels) > 4000


def test_each_library_has_the_usual_links(prefix):
    libraries = list(prefix.glob("lib/*.so"))
    expected = {"libur_loader.so", "libur_adapter_opencl.so", "librur_opencl_compat.so"}
    assert expected < {it.name for it in libraries}
    for library in libraries:
        assert os.readlink(library) == f"{library.name}.0"
        assert os.readlink(f"{library}.0") == library.resolve(strict=True).name


def test_the_libraries_need_only_the_c_library_and_libgcc(prefix):
    assert elf.foreign_needs([prefix / "bin/rur", *prefix.glob("lib/*.so")]) == set()
    assert "libstdc++.so.6" in elf.foreign_needs([Path(sys.prefix, "lib/libsycl.so.9")])


def test_the_libraries_are_together_under_twelve_megabytes(prefix):
    assert 1_000_000 < sum(it.stat().st_size for it in prefix.glob("lib/*.so")) < 12_000_000


def test_completions_and_manual_pages_have_the_commands_of_the_help(prefix):
    listed = run(prefix / "bin/rur", "--help").partition("Commands:")[2].partition("Options:")[0]
    commands = set(re.findall(r"^  ([a-z-]+)", listed, flags=re.MULTILINE)) - {"help"}
    share = prefix / "share"

    def offered(*words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _rur rur "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        return run("bash", "-c", script, share / "bash-completion/completions/rur", *words).split()

    def page(name):
        text = run("groff", "-man", "-Tascii", "-P-cbou", share / f"man/man1/{name}.1")
        return " ".join(text.split())

    assert {word for word in offered("rur", "") if word[0] != "-"} == commands
    assert offered("rur", "run", "--tr") == ["--trace"]
    for script in ("zsh/site-functions/_rur", "fish/vendor_completions.d/rur.fish"):
        assert all(command in (share / script).read_text() for command in commands)
    for command in commands:
        assert f"rur-{command}(1)" in page("rur") and f"rur {command}" in page(f"rur-{command}")
