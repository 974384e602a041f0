//! Compares the core's sizes, offsets, values and signatures with what a C compiler makes of
//! Intel's header. `cargo xtask env intel-cpu` names that in `RUR_TEST_UR_HEADERS`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use ur_api::reflect::Type;
use ur_api::sys::{SIGNATURES, TYPES};

fn headers() -> PathBuf {
    let folder = std::env::var_os("RUR_TEST_UR_HEADERS");
    folder.expect("run under `eval \"$(cargo xtask env intel-cpu)\"`").into()
}

/// The compiler's complaints about `code`, which follows the headers.
fn complaints(code: &str) -> String {
    let mut compiler = Command::new("c++");
    compiler
        .args(["-std=c++17", "-w", "-fsyntax-only", "-xc++", "-", "-I"])
        .arg(headers().join(".."));
    let mut child = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let prelude = "#include <unified-runtime/ur_ddi.h>
        #include <cstddef>
        #include <tuple>
        template <class... P> std::tuple<P...> params(ur_result_t (*)(P...));
        #define ARITY(f) std::tuple_size_v<decltype(params(f))>
        #define PARAM(f, n) sizeof(std::tuple_element_t<n, decltype(params(f))>)\n";
    let text = format!("{prelude}{code}");
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8_lossy(&output.stderr).into_owned()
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
}

#[test]
fn types_and_functions_have_the_headers_layout() {
    let header = std::fs::read_to_string(headers().join("ur_api.h")).unwrap();
    let words: std::collections::HashSet<_> =
        header.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').collect();
    let mut claims = Claims::default();
    // What later releases add to the core is not in this header.
    for ty in TYPES {
        match ty {
            Type::Enum(known) => {
                for value in known.values.iter().filter(|it| words.contains(it.c_name)) {
                    claims.equal(format_args!("(unsigned){}", value.c_name), value.value as usize);
                }
            }
            Type::Record(record) if words.contains(record.c_name) => {
                let name = record.c_name;
                claims.equal(format_args!("sizeof({name})"), record.size);
                for (field, offset) in record.fields {
                    claims.equal(format_args!("offsetof({name}, {})", field.c_name()), *offset);
                    claims
                        .equal(format_args!("sizeof({name}::{})", field.c_name()), field.ty.size());
                }
            }
            _ => {}
        }
    }
    let functions: Vec<_> = SIGNATURES.iter().filter(|it| words.contains(it.c_name)).collect();
    for function in &functions {
        claims.equal(format_args!("ARITY({})", function.c_name), function.params.len());
        for (index, param) in function.params.iter().enumerate() {
            claims.equal(format_args!("PARAM({}, {index})", function.c_name), param.ty.size());
        }
    }
    assert_eq!(functions.len(), 245);
    assert!(claims.count > 2500, "only {} facts are compared", claims.count);
    assert_eq!(complaints(&claims.code), "");
}

#[test]
fn the_tables_have_the_headers_order() {
    macro_rules! tables {
        (functions $functions:tt tables { $($getter:ident [$($slot:ident)*])* } $($printers:tt)*) => {
            [$($((stringify!($getter), stringify!($slot)),)*)*]
        };
    }
    let slots = ur_api::release_2026_1!(tables);
    // A slot is found by its type, which is named after its function.
    let header = std::fs::read_to_string(headers().join("ur_ddi.h")).unwrap();
    let words = header.split_whitespace().collect::<Vec<_>>();
    let mut claims = Claims::default();
    for (index, (getter, function)) in slots.iter().enumerate() {
        let table = getter.trim_start_matches("urGet").trim_end_matches("ProcAddrTable");
        let declared = format!("ur_pfn{}_t", &function[2..]);
        let member =
            words.windows(2).find(|pair| pair[0] == declared).unwrap()[1].trim_end_matches(';');
        claims.equal(format_args!("offsetof(ur_dditable_t, {table}.{member})"), index * 8);
    }
    claims.equal(format_args!("sizeof(ur_dditable_t)"), slots.len() * 8);
    assert_eq!(complaints(&claims.code), "");
}

#[test]
fn a_wrong_claim_is_noticed() {
    let mut claims = Claims::default();
    claims.equal(format_args!("sizeof(ur_usm_desc_t)"), 8);
    assert!(complaints(&claims.code).contains("sizeof(ur_usm_desc_t)"));
}
