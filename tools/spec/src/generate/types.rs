//! Handles, callbacks, enums, flags, queries and structures.

use super::core::Core;
use super::names::{is_flags, stem};
use crate::model::{Enum, Object, Record};
use anyhow::{Context, Result};

pub fn object(core: &Core, object: &Object) -> Result<String> {
    let mut blocks = Vec::new();
    for alias in object.aliases.iter().filter(|alias| alias.name != "ur_bool_t") {
        let (c_name, name) = (&alias.name, core.rust_type(&alias.name));
        blocks.push(match &alias.integer {
            Some(integer) => {
                format!("alias!({name} \"{c_name}\" = {});\n", core.rust_type(integer))
            }
            None => format!("handle!({name} \"{c_name}\");\n"),
        });
    }
    for callback in &object.callbacks {
        let params: Vec<_> = callback.params.iter().map(|it| core.rust_type(&it.c_type)).collect();
        let returns = match &*callback.returns {
            "void" => "()".into(),
            other => core.rust_type(other),
        };
        let (c_name, name) = (&callback.name, core.rust_type(&callback.name));
        blocks.push(format!(
            "callback!({name} \"{c_name}\" ({}) -> {returns});\n",
            params.join(", ")
        ));
    }
    for known in &object.enums {
        blocks.push(enumeration(core, known)?);
    }
    for known in &object.records {
        blocks.push(record(core, object, known)?);
    }
    Ok(blocks.join("\n"))
}

fn enumeration(core: &Core, known: &Enum) -> Result<String> {
    let prefix = format!("UR_{}_", stem(&known.name).to_uppercase());
    let has_answers = known.values.iter().any(|it| it.answer.is_some());
    let kind = match () {
        () if is_flags(&known.name) => "flags",
        () if has_answers => "queries",
        () => "enumeration",
    };
    let mut text = format!("{kind}! {{ {} \"{}\"\n", core.rust_type(&known.name), known.name);
    for enumerator in &known.values {
        let c_name = &enumerator.name;
        let name =
            c_name.strip_prefix(&prefix).with_context(|| format!("{c_name}: no {prefix}"))?;
        let name = name.strip_prefix("ERROR_").filter(|_| prefix == "UR_RESULT_").unwrap_or(name);
        let guard = if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
        text += &format!("    {guard}{name} \"{c_name}\" = {:#x}", enumerator.value);
        if has_answers {
            let answer =
                enumerator.answer.as_ref().with_context(|| format!("{c_name}: no type"))?;
            let optional = if enumerator.optional { ", optional" } else { "" };
            text += &match answer.strip_suffix("[]") {
                Some(item) => format!(" => [{}]{optional}", core.rust_type(item)),
                None => format!(" => {}{optional}", core.rust_type(answer)),
            };
        }
        text += ";\n";
    }
    Ok(text + "}\n")
}

/// The `ur_structure_type_t` that names a structure in a chain.
fn structure_type(core: &Core, record: &Record) -> Option<String> {
    let name = stem(&record.name).to_uppercase();
    core.value_of(&format!("UR_STRUCTURE_TYPE_{name}")).map(|_| name)
}

fn record(core: &Core, object: &Object, record: &Record) -> Result<String> {
    let kind = if record.union { "union" } else { "struct" };
    let stype = structure_type(core, record).map(|name| format!(" = {name}")).unwrap_or_default();
    let (c_name, name) = (&record.name, core.rust_type(&record.name));
    let mut text = format!("record! {{ {kind} {name} \"{c_name}\"{stype};\n");
    for field in &record.fields {
        text += &format!("    {}", core.field(field));
        if record.union {
            let path = format!("{c_name}.{}", field.name);
            let tag = core.corrections.union_members.get(&path).and_then(|tag| {
                // A retired union's tags are not in the core.
                let mut own = object.enums.iter().flat_map(|known| &known.values);
                core.value_of(tag).or_else(|| Some(own.find(|it| it.name == *tag)?.value))
            });
            text += &format!(".when({:#x})", tag.with_context(|| format!("no tag for {path}"))?);
        }
        text += ",\n";
    }
    Ok(text + "}\n")
}

/// Every enum and structure, for code that looks one up by name or by `stype`.
pub fn index(core: &Core) -> String {
    let line = |name: &String| format!("    {},\n", core.rust_type(name));
    let names = core.enums().map(|it| &it.name).chain(core.records().map(|it| &it.name));
    format!("index! {{\n{}}}\n", names.map(line).collect::<String>())
}
