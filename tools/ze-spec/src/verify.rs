//! Holds `ze-sys` against the headers: the C compiler writes assertions, and rustc checks them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::facts::{self, Item, Kind, Variable};
use crate::generate::rust_name;
use crate::header::{self, output};

/// Checks every size, alignment, offset, value, signature and table slot that `headers` declares, and
/// returns a summary that names what is newer than those headers.
pub fn verify(root: &Path, headers: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    let expanded = header::expand(headers)?;
    let mut checks = Checks { known: header::words(&expanded).collect(), lines: Vec::new() };
    let items = facts::read(root)?;
    let (present, absent): (Vec<_>, Vec<_>) =
        items.iter().partition(|item| checks.known.contains(item.name.as_str()));
    ensure!(
        absent.len() * 10 < items.len(),
        "the headers in {} are too old to tell much",
        headers.display()
    );
    present.into_iter().for_each(|item| checks.item(item));

    let body = checks.lines.join("\n");
    std::fs::write(
        file("probe.c"),
        format!("{}#include <stdio.h>\nint main(void) {{\n{body}\n}}\n", header::INCLUDES),
    )?;
    output(
        Command::new("cc").arg("-I").arg(headers).arg(file("probe.c")).arg("-o").arg(file("probe")),
    )?;
    let assertions = output(&mut Command::new(file("probe")))?;
    std::fs::write(file("probe.rs"), format!("use ze_sys::*;\n{assertions}"))?;
    let rustc = || {
        let mut command = Command::new("rustc");
        command
            .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir"])
            .arg(folder.path());
        command
    };
    output(rustc().arg("--crate-name=ze_sys").arg(root.join(crate::CRATE).join("src/lib.rs")))?;
    output(
        rustc()
            .arg(format!("--extern=ze_sys={}", file("libze_sys.rmeta").display()))
            .arg(file("probe.rs")),
    )?;

    let summary = format!("{} facts of ze-sys agree with the C compiler", checks.lines.len());
    let absent: Vec<_> = absent.iter().map(|item| item.name.as_str()).collect();
    Ok(if absent.is_empty() {
        summary
    } else {
        format!("{summary}; newer than these headers: {}", absent.join(", "))
    })
}

struct Checks<'a> {
    known: BTreeSet<&'a str>,
    /// Statements of a C program.
    lines: Vec<String>,
}

impl Checks<'_> {
    fn item(&mut self, Item { name, kind, .. }: &Item) {
        match kind {
            Kind::Handle | Kind::Alias { .. } => self.size(name),
            Kind::Text { .. } => self.lines.push(format!(
                r#"printf("const _: () = assert!(matches!({name}.as_bytes(), b\"%s\"));\n", {name});"#
            )),
            Kind::Enum { members } => self.values(name, members, ".0"),
            Kind::Flags { members } => self.values(name, members, ""),
            Kind::Struct { fields, .. } => {
                self.size(name);
                for Variable(field, spelling) in fields {
                    let offset = format!("std::mem::offset_of!({name}, {})", rust_name(field));
                    self.equal(&offset, &format!("offsetof({name}, {field})"));
                    self.same_type(&format!("(({name}*)0)->{field}"), spelling);
                }
            }
            Kind::Function { result, parameters } => {
                let types: Vec<_> = parameters.iter().map(|Variable(_, spelling)| spelling.as_str()).collect();
                self.same_type(name, &format!("{result}({})", types.join(", ")));
            }
            Kind::Table { structure, slots } => {
                for slot in slots {
                    if self.known.contains(slot.function.as_str()) {
                        self.holds(&format!("offsetof({structure}, {}) == {} * sizeof(void*)", slot.member, slot.index));
                    }
                }
            }
        }
    }

    fn values(&mut self, name: &str, members: &[(String, u32)], access: &str) {
        self.size(name);
        for (member, _) in members {
            if self.known.contains(member.as_str()) {
                self.equal(&format!("{member}{access}"), member);
            }
        }
    }

    fn size(&mut self, name: &str) {
        self.equal(&format!("size_of::<{name}>()"), &format!("sizeof({name})"));
        self.equal(&format!("align_of::<{name}>()"), &format!("_Alignof({name})"));
    }

    fn equal(&mut self, rust: &str, c: &str) {
        self.lines
            .push(format!(r#"printf("const _: () = assert!({rust} == %zu);\n", (size_t)({c}));"#));
    }

    fn same_type(&mut self, expression: &str, spelling: &str) {
        self.holds(&format!("__builtin_types_compatible_p(__typeof__({expression}), {spelling})"));
    }

    fn holds(&mut self, condition: &str) {
        self.lines.push(format!(r#"_Static_assert({condition}, "{condition}");"#));
    }
}
