//! Reads the declarations of Level Zero's headers, after the C preprocessor has expanded them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::facts::{Kind, Variable};

pub const INCLUDES: &str = "#include <stdbool.h>
#include <ze_ddi.h>
#include <zes_ddi.h>
#include <zet_ddi.h>
#include <loader/ze_loader.h>
";

pub type Declarations = BTreeMap<String, Kind>;

/// Runs a tool and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot run {program:?}"))?;
    ensure!(
        output.status.success(),
        "{program:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// The headers as the compiler sees them, with their macro definitions.
pub fn expand(headers: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("all.c");
    std::fs::write(&source, INCLUDES)?;
    output(Command::new("cc").args(["-E", "-P", "-dD", "-I"]).arg(headers).arg(source))
}

pub fn read(headers: &Path) -> Result<Declarations> {
    let mut declarations = parse(&expand(headers)?);
    for name in ["ze_api.h", "zes_api.h"] {
        add_structure_types(&mut declarations, &std::fs::read_to_string(headers.join(name))?);
    }
    Ok(declarations)
}

fn parse(expanded: &str) -> Declarations {
    let (directives, code): (Vec<_>, Vec<_>) =
        expanded.lines().partition(|line| line.starts_with('#'));
    let mut declarations: Declarations = directives.into_iter().filter_map(text_constant).collect();
    let code = code.join(" ").replace(r#"__attribute__ ((visibility ("default")))"#, "");
    let mut depth = 0;
    let at_end = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == ';' && depth == 0
    };
    declarations.extend(code.split(at_end).filter_map(|statement| declaration(statement.trim())));
    merge_flags(&mut declarations);
    declarations
}

fn text_constant(directive: &str) -> Option<(String, Kind)> {
    let (name, value) = directive.strip_prefix("#define ")?.split_once(' ')?;
    let value = value.trim().strip_prefix('"')?.strip_suffix('"')?;
    Some((name.into(), Kind::Text { value: value.into() }))
}

fn declaration(statement: &str) -> Option<(String, Kind)> {
    let Some(definition) = statement.strip_prefix("typedef ") else {
        let (head, list) = statement.strip_suffix(')')?.split_once('(')?;
        let Variable(name, result) = variable(head)?;
        return Some((
            name,
            Kind::Function { result, parameters: list.split(',').filter_map(variable).collect() },
        ));
    };
    if let Some((head, rest)) = definition.split_once('{') {
        let (body, name) = rest.rsplit_once('}')?;
        let kind = match head.split_whitespace().next()? {
            "enum" => Kind::Enum { members: members(body)? },
            "struct" => {
                Kind::Struct { stype: None, fields: body.split(';').filter_map(variable).collect() }
            }
            _ => return None,
        };
        return Some((name.trim().into(), kind));
    }
    let Variable(name, target) = variable(definition).filter(|_| !definition.contains('('))?;
    match (target.starts_with("struct "), target.ends_with('*')) {
        (true, true) => Some((name, Kind::Handle)),
        (true, false) => None,
        (false, _) => Some((name, Kind::Alias { target })),
    }
}

fn variable(text: &str) -> Option<Variable> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (declarator, length) = text.split_at(text.find('[').unwrap_or(text.len()));
    let (base, name) = declarator.split_at(declarator.rfind([' ', '*'])? + 1);
    Some(Variable(name.into(), base.trim().replace(" *", "*") + length))
}

fn members(body: &str) -> Option<Vec<(String, u32)>> {
    let mut members: Vec<(String, u32)> = Vec::new();
    for member in body.split(',').map(str::trim).filter(|member| !member.is_empty()) {
        let (name, value) = match member.split_once('=') {
            Some((name, expression)) => (name.trim(), evaluate(expression)?),
            None => (member, members.last().map_or(0, |(_, value)| value + 1)),
        };
        // The first pads the type, and the second changes with each release.
        if !name.ends_with("_FORCE_UINT32") && !name.ends_with("_CURRENT") {
            members.push((name.into(), value));
        }
    }
    Some(members)
}

/// The headers write a value as a number, a bit or a version.
fn evaluate(expression: &str) -> Option<u32> {
    let number = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    };
    match words(expression).map(number).collect::<Option<Vec<_>>>()?[..] {
        [value] => Some(value),
        [1, bit] => Some(1 << bit),
        [major, 16, minor, 0xffff] => Some(major << 16 | minor),
        _ => None,
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

/// C declares `x_flags_t` as an integer and its bits as the enumeration `x_flag_t`.
fn merge_flags(declarations: &mut Declarations) {
    for name in declarations.keys().cloned().collect::<Vec<_>>() {
        if let Some(stem) = name.strip_suffix("_flags_t")
            && let Some(Kind::Enum { members }) = declarations.remove(&format!("{stem}_flag_t"))
        {
            declarations.insert(name, Kind::Flags { members });
        }
    }
}

/// Only the comment beside a structure type says which structure it belongs to.
fn add_structure_types(declarations: &mut Declarations, header: &str) {
    for line in header.lines() {
        if let [member, _value, structure, ..] = words(line).collect::<Vec<_>>()[..]
            && member.contains("_STRUCTURE_TYPE_")
            && line.contains('=')
            && let Some(Kind::Struct { stype: stype @ None, fields }) =
                declarations.get_mut(&resolve(declarations, structure))
            && fields[0].0 == "stype"
        {
            *stype = Some(member.into());
        }
    }
}

fn resolve(declarations: &Declarations, name: &str) -> String {
    match declarations.get(name) {
        Some(Kind::Alias { target }) => target.clone(),
        _ => name.into(),
    }
}
