//! Reads the order of a release's dispatch tables, and the list of its printers.

use super::regex;
use crate::model::{DispatchTable, Object, Printer, Release, Spec};
use anyhow::{Context, Result};
use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

/// `newer` has the releases after this one.
pub fn parse(folder: &Path, objects: &BTreeMap<String, Object>, newer: &Spec) -> Result<Release> {
    let read = |name: &str| match fs::read_to_string(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| folder.join(name).display().to_string()),
    };
    let tables = match read("ur_ddi.h")? {
        Some(header) => declared_tables(&header)?,
        None => listed_tables(&read("ur_api_funcs.def")?.context("no list of tables")?, newer),
    };
    let printers = printers(&read("ur_print.h")?.unwrap_or_default(), objects)?;
    Ok(Release { tables, printers })
}

fn declared_tables(header: &str) -> Result<Vec<DispatchTable>> {
    let body = |name: &str| {
        let (_, rest) = header.split_once(&format!("typedef struct {name} {{"))?;
        Some(rest.split_once('}')?.0)
    };
    let slot = regex(r"ur_pfn(\w+)_t\s");
    let mut tables = Vec::new();
    for member in regex(r"(\w+) (\w+);").captures_iter(body("ur_dditable_t").context("no table")?) {
        let slots = body(&member[1]).with_context(|| format!("no {}", &member[1]))?;
        let functions = slot.captures_iter(slots).map(|it| format!("ur{}", &it[1])).collect();
        tables.push(DispatchTable { name: member[2].to_owned(), functions });
    }
    Ok(tables)
}

/// The list has the functions in table order; a newer release says which table each is in.
fn listed_tables(list: &str, newer: &Spec) -> Vec<DispatchTable> {
    let mut tables = Vec::<DispatchTable>::new();
    for found in regex(r"_UR_API\((\w+)\)").captures_iter(list) {
        let function = found[1].to_owned();
        let mut known = newer.releases.values().flat_map(|release| &release.tables);
        // The loader's own functions are in no table.
        let Some(home) = known.find(|table| table.functions.contains(&function)) else { continue };
        match tables.last_mut() {
            Some(last) if last.name == home.name => last.functions.push(function),
            _ => tables.push(DispatchTable { name: home.name.clone(), functions: vec![function] }),
        }
    }
    tables
}

fn printers(header: &str, objects: &BTreeMap<String, Object>) -> Result<Vec<Printer>> {
    let declaration = regex(r"(urPrint\w+)\(\s*(?:const\s+)?(?:enum|struct)\s+(\w+)");
    let mut printers = Vec::new();
    for found in declaration.captures_iter(header).filter(|it| &it[1] != "urPrintFunctionParams") {
        let of = match found[2].strip_suffix("_params_t") {
            None => found[2].to_owned(),
            Some(stem) => (objects.values().flat_map(|object| &object.functions))
                .find(|function| function.name.eq_ignore_ascii_case(&stem.replace('_', "")))
                .map(|function| function.name.clone())
                .with_context(|| format!("{} belongs to no function", &found[2]))?,
        };
        printers.push(Printer { name: found[1].to_owned(), of });
    }
    Ok(printers)
}
