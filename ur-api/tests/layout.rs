//! Compares each shim's sizes, offsets, values, signatures and tables with what a C compiler makes
//! of its release's headers. `cargo xtask env intel-cpu` names the core's in `RUR_TEST_UR_HEADERS`.

use std::collections::HashSet;
use std::ffi::{c_char, c_void};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use ur_api::reflect::{Reflect, Type};
use ur_api::sys::*;

struct Shim {
    release: &'static str,
    /// Each function with its table's getter.
    slots: &'static [(&'static str, &'static str)],
    /// An enum, a number of the release's, and the core's.
    numbers: &'static [(Type, u32, u32)],
    /// The sizes of the parameters, where they are not the core's.
    changed: &'static [(&'static str, &'static [usize])],
}

macro_rules! shims {
    ($($module:ident $release:literal {
        tables { $($getter:ident [$($slot:ident)*])* }
        numbers { $($enum:ident [$($theirs:literal => $ours:literal),*])* }
        renumbered $renumbered:tt
        changed { $($changed:ident $route:tt ($($param:ident: $ty:ty),*);)* }
    })*) => {
        static SHIMS: &[Shim] = &[$(Shim {
            release: $release,
            slots: &[$($((stringify!($getter), stringify!($slot)),)*)*],
            numbers: &[$($(($enum::SHAPE, $theirs, $ours),)*)*],
            changed: &[$((stringify!($changed), &[$(size_of::<$ty>()),*])),*],
        }),*];
    };
}
ur_api::for_each_shim!(shims);

/// As many as each release's header declares.
const FUNCTIONS: [(&str, usize); 4] =
    [("2025.3", 221), ("2026.0", 240), ("2026.1", 245), ("2026.2", 251)];

fn shim(release: &str) -> &'static Shim {
    SHIMS.iter().find(|shim| shim.release == release).unwrap()
}

fn core_headers() -> PathBuf {
    let folder = std::env::var_os("RUR_TEST_UR_HEADERS");
    folder.expect("run under `eval \"$(cargo xtask env intel-cpu)\"`").into()
}

#[derive(Default)]
struct Claims {
    code: String,
    count: usize,
}

impl Claims {
    fn equal(&mut self, expression: std::fmt::Arguments, value: usize) {
        writeln!(self.code, "static_assert(({expression}) == {value}u, \"{expression}\");")
            .unwrap();
        self.count += 1;
    }

    /// The compiler's complaints.
    fn compile(&self, headers: &Path) -> String {
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-w", "-fsyntax-only", "-xc++", "-"]);
        compiler.arg("-I").arg(headers).arg("-I").arg(headers.join(".."));
        let mut child = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let prelude = "#include <ur_api.h>
            #include <cstddef>
            #include <tuple>
            template <class... P> std::tuple<P...> params(ur_result_t (*)(P...));
            #define ARITY(f) std::tuple_size_v<decltype(params(f))>
            #define PARAM(f, n) sizeof(std::tuple_element_t<n, decltype(params(f))>)\n";
        let text = format!("{prelude}{}", self.code);
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), text.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.success(), output.stderr.is_empty());
        String::from_utf8_lossy(&output.stderr).into_owned()
    }
}

impl Shim {
    /// About the types that the header names.
    fn claim_types(&self, words: &HashSet<&str>, claims: &mut Claims) {
        for ty in TYPES.iter().chain(RETIRED_TYPES) {
            match ty {
                Type::Enum(known) => {
                    let is_this =
                        |ty: &Type| matches!(ty, Type::Enum(it) if it.c_name == known.c_name);
                    for value in known.values.iter().filter(|it| words.contains(it.c_name)) {
                        let own =
                            self.numbers.iter().find(|it| is_this(&it.0) && it.2 == value.value);
                        let number = own.map_or(value.value, |it| it.1);
                        claims.equal(format_args!("(unsigned){}", value.c_name), number as usize);
                    }
                }
                Type::Record(record) if words.contains(record.c_name) => {
                    let name = record.c_name;
                    claims.equal(format_args!("sizeof({name})"), record.size);
                    for (field, offset) in record.fields {
                        let member = field.c_name();
                        claims.equal(format_args!("offsetof({name}, {member})"), *offset);
                        claims.equal(format_args!("sizeof({name}::{member})"), field.ty.size());
                    }
                }
                _ => {}
            }
        }
    }

    /// Returns how many functions the header declares.
    fn claim_functions(&self, header: &str, claims: &mut Claims) -> usize {
        let declared = header.split("UR_APICALL").skip(1).filter_map(|it| it.split('(').next());
        let declared: HashSet<_> = declared.map(str::trim).collect();
        let functions: Vec<_> =
            SIGNATURES.iter().filter(|it| declared.contains(it.c_name)).collect();
        for function in &functions {
            let name = function.c_name;
            let sizes = match self.changed.iter().find(|changed| changed.0 == name) {
                Some(changed) => changed.1.to_vec(),
                None => function.params.iter().map(|param| param.ty.size()).collect(),
            };
            claims.equal(format_args!("ARITY({name})"), sizes.len());
            for (index, size) in sizes.into_iter().enumerate() {
                claims.equal(format_args!("PARAM({name}, {index})"), size);
            }
        }
        functions.len()
    }

    fn claim_tables(&self, headers: &Path, claims: &mut Claims) {
        let Ok(header) = std::fs::read_to_string(headers.join("ur_ddi.h")) else {
            // Without the tables' header, the list of functions has their order, but not the gaps.
            claims.code +=
                "#define _UR_API(f) slot_##f,\nenum {\n#include <ur_api_funcs.def>\n};\n";
            let list = std::fs::read_to_string(headers.join("ur_api_funcs.def")).unwrap();
            let listed = self.slots.iter().filter(|slot| list.contains(&format!("({})", slot.1)));
            // The loader's own functions follow.
            for (index, function) in
                listed.map(|it| it.1).chain(["urLoaderConfigCreate"]).enumerate()
            {
                claims.equal(format_args!("slot_{function}"), index);
            }
            return;
        };
        claims.code += "#include <ur_ddi.h>\n";
        let words = header.split_whitespace().collect::<Vec<_>>();
        for (index, (getter, function)) in self.slots.iter().enumerate() {
            let table = getter.trim_start_matches("urGet").trim_end_matches("ProcAddrTable");
            // A slot is found by its type, which is named after its function.
            let declared = format!("ur_pfn{}_t", &function[2..]);
            let member =
                words.windows(2).find(|pair| pair[0] == declared).unwrap()[1].trim_end_matches(';');
            claims.equal(format_args!("offsetof(ur_dditable_t, {table}.{member})"), index * 8);
        }
        claims.equal(format_args!("sizeof(ur_dditable_t)"), self.slots.len() * 8);
    }

    fn assert_fits(&self, headers: &Path) {
        let header = std::fs::read_to_string(headers.join("ur_api.h")).unwrap();
        let words = header.split(|next: char| !next.is_ascii_alphanumeric() && next != '_');
        let mut claims = Claims::default();
        self.claim_types(&words.collect(), &mut claims);
        let functions = self.claim_functions(&header, &mut claims);
        self.claim_tables(headers, &mut claims);
        assert!(FUNCTIONS.contains(&(self.release, functions)), "{}: {functions}", self.release);
        assert!(claims.count > 2500, "only {} facts are compared", claims.count);
        assert_eq!(claims.compile(headers), "", "{}", self.release);
    }
}

#[test]
fn the_core_has_the_layout_of_its_releases_headers() {
    shim(BASE_RELEASE).assert_fits(&core_headers());
}

#[test]
#[ignore = "needs every release's headers: `cargo xtask test faces`"]
fn each_shim_has_the_layout_of_its_releases_headers() {
    let prefixes = std::env::var("RUR_TEST_RELEASES").unwrap();
    for shim in SHIMS {
        let mut prefixes = prefixes.lines().filter_map(|line| line.split_once('='));
        let prefix = Path::new(prefixes.find(|line| line.0 == shim.release).unwrap().1);
        let folders = ["include/unified-runtime", "include"].map(|folder| prefix.join(folder));
        shim.assert_fits(folders.iter().find(|it| it.join("ur_api.h").exists()).unwrap());
    }
}

#[test]
fn another_releases_shim_is_noticed() {
    let mut claims = Claims::default();
    let words = HashSet::from(["UR_DEVICE_INFO_XE_STACK_COUNT"]);
    shim("2026.2").claim_types(&words, &mut claims);
    shim("2026.0").claim_tables(&core_headers(), &mut claims);
    let complaints = claims.compile(&core_headers());
    assert!(complaints.contains("UR_DEVICE_INFO_XE_STACK_COUNT"), "{complaints}");
    assert!(complaints.contains("sizeof(ur_dditable_t)"), "{complaints}");
}
