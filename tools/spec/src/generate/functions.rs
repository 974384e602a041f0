//! The lists of functions: for everyone, for the C edge, and of the base release.

use super::core::Core;
use super::names::{ident, snake};
use crate::model::{Corrections, Field, Function, Printer, Release, Spec, has};
use anyhow::{Context, Result};

pub fn list_macro(name: &str, doc: &str, body: &str) -> String {
    format!(
        "/// {doc}\n#[macro_export]\nmacro_rules! {name} {{ ($expand:ident) => {{ $expand! {{\n\
         {body}}} }} }}\n"
    )
}

fn is_listed(list: &[String], function: &Function) -> bool {
    list.contains(&function.name)
}

pub fn list(core: &Core) -> Result<String> {
    let mut body = String::new();
    for function in core.functions() {
        let name = &function.name;
        let id = function_id(core, name).with_context(|| format!("{name} has no number"))?;
        let route = route_of(core, function)?;
        let params: Vec<_> = function.params.iter().map(|param| core.field(param)).collect();
        body += &format!("    {name} {id} [{route}] ({});\n", params.join(", "));
    }
    let doc = "Hands `$expand` each function: its name, its `Function`, who serves it (the loader, \
               or the adapter of a handle), and its parameters.";
    Ok(list_macro("for_each_function", doc, &body))
}

fn function_id(core: &Core, name: &str) -> Option<String> {
    let ids = &core.enums().find(|it| it.name == "ur_function_t")?.values;
    let mut ids = ids.iter().filter_map(|it| it.name.strip_prefix("UR_FUNCTION_"));
    ids.find(|id| id.replace('_', "").eq_ignore_ascii_case(&name[2..])).map(str::to_owned)
}

pub fn route_of(core: &Core, function: &Function) -> Result<String> {
    Ok(match is_listed(&core.corrections.loader, function) {
        true => "loader".to_owned(),
        false => format!("adapter {}", route(core, function)?),
    })
}

/// The first handle that the caller must pass, or the first list of them with its length.
fn route(core: &Core, function: &Function) -> Result<String> {
    let is_handle = |c_type: &str| {
        let mut aliases = core.objects.values().flat_map(|object| &object.aliases);
        aliases.any(|alias| alias.integer.is_none() && c_type.contains(&alias.name))
    };
    let required = || function.params.iter().filter(|it| !it.optional && is_handle(&it.c_type));
    let param = (required().find(|it| !it.c_type.contains('*')))
        .or_else(|| required().find(|it| it.count.is_some()))
        .with_context(|| format!("{} has no handle to dispatch on", function.name))?;
    Ok(format!("{} {}", param.name, param.count.as_deref().unwrap_or("")).trim().to_owned())
}

pub fn edge(core: &Core) -> String {
    let Corrections { loader, unsupported, .. } = core.corrections;
    let mut body = String::new();
    for function in
        core.functions().filter(|it| !is_listed(loader, it) && !unsupported.everywhere(it))
    {
        let params: Vec<_> = (function.params.iter())
            .map(|param| format!("{}: {}", ident(&param.name), core.rust_type(&param.c_type)))
            .collect();
        let (name, groups) = (&function.name, groups(&function.params).join(", "));
        body +=
            &format!("    {name}({})\n        => {}({groups});\n", params.join(", "), snake(name));
    }
    let doc = "Hands `$expand` each function that the C edge implements, with its parameters \
               grouped as the edge takes them.";
    list_macro("for_each_edge_function", doc, &body).replace("#[macro_export]\n", "")
}

/// Parameters that only make sense together become one argument, named after the first word.
fn groups(params: &[Field]) -> Vec<String> {
    const RUNS: [(&str, &[&str]); 4] = [
        ("pSyncPointWaitList", &["numSyncPointsInWaitList", "pSyncPointWaitList", "pSyncPoint"]),
        (
            "pSyncPointWaitList",
            &[
                "numSyncPointsInWaitList",
                "pSyncPointWaitList",
                "numEventsInWaitList",
                "phEventWaitList",
                "pSyncPoint",
                "phEvent",
                "phCommand",
            ],
        ),
        ("phEventWaitList", &["numEventsInWaitList", "phEventWaitList", "phEvent"]),
        ("pPropValue", &["propSize", "pPropValue", "pPropSizeRet"]),
    ];
    let mut groups = Vec::new();
    let mut rest = params;
    while let [param, after @ ..] = rest {
        let name = &param.name;
        let starts = |run: &[&str]| rest.iter().take(run.len()).map(|it| &it.name).eq(run);
        if let Some((label, run)) = RUNS.iter().find(|(_, run)| starts(run)) {
            groups.push(format!("{label} = ({})", run.join(", ")));
            rest = &rest[run.len()..];
            continue;
        }
        if let Some(count) = &param.count {
            groups.push(format!("{name} = ({count}, {name})"));
        } else if !params.iter().any(|other| other.count.as_ref() == Some(name)) {
            groups.push(format!("{name} = {}", ident(name)));
        }
        rest = after;
    }
    groups
}

pub fn release(core: &Core, spec: &Spec, name: &str, release: &Release, stem: &str) -> String {
    let mut body = String::from("    functions {\n");
    let functions = spec.objects.values().flat_map(|object| &object.functions);
    for function in functions.filter(|function| has(&function.releases, name)) {
        body += &format!("        {}\n", function.name);
    }
    body += "    }\n    tables {\n";
    for table in &release.tables {
        body +=
            &format!("        urGet{}ProcAddrTable [{}]\n", table.name, table.functions.join(" "));
    }
    body += "    }\n";
    let doc = format!("Hands `$expand` what the loader of oneAPI {name} exports.");
    list_macro(stem, &doc, &(body + &printers(core, release.printers.iter())))
}

pub fn printers<'a>(core: &Core, printers: impl Iterator<Item = &'a Printer>) -> String {
    let (values, params): (Vec<_>, Vec<_>) =
        printers.partition(|printer| printer.of.starts_with("ur_"));
    let mut body = String::from("    value_printers {\n");
    for printer in values {
        body += &format!("        {} {}\n", printer.name, core.rust_type(&printer.of));
    }
    body += "    }\n    param_printers {\n";
    for printer in params {
        let id = function_id(core, &printer.of).unwrap_or_default();
        body += &format!("        {} {id}\n", printer.name);
    }
    body + "    }\n"
}
