//! How each release differs from the core, and what the library exports for all of them.

use super::core::Core;
use super::functions::{list_macro, printers, route_of};
use super::names::ident;
use super::types;
use crate::model::{Enum, Function, Object, Release, Spec, has};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// For each enum, a release's numbers that differ from the core's, each with the core's.
type Numbers<'a> = BTreeMap<&'a str, Vec<(u32, u32)>>;

pub fn release<'a>(spec: &'a Spec, name: &str) -> Result<&'a Release> {
    spec.releases.get(name).with_context(|| format!("no release {name}"))
}

pub fn stem(release: &str) -> String {
    format!("release_{}", release.replace('.', "_"))
}

pub fn list(core: &Core, spec: &Spec) -> Result<String> {
    let mut body = String::new();
    for name in &core.corrections.shims {
        body += &format!("    {} \"{name}\" {{\n{}    }}\n", stem(name), shim(core, spec, name)?);
    }
    let doc = "Hands `$expand` each release that has a shim: its tables, its numbers that differ \
               from the core's (`theirs => ours`), the functions that take those, and the \
               functions whose signatures differ.";
    let (names, base) = (&core.corrections.shims, &core.corrections.base);
    Ok(format!(
        "/// The oneAPI releases that have a shim.\npub const RELEASES: &[&str] = &{names:?};\n\n\
         /// The release whose numbers and signatures the core has.\n\
         pub const BASE_RELEASE: &str = {base:?};\n\n{}",
        list_macro("for_each_shim", doc, &body)
    ))
}

fn shim(core: &Core, spec: &Spec, name: &str) -> Result<String> {
    let mut text = String::from("        tables {\n");
    for table in &release(spec, name)?.tables {
        let slots = table.functions.iter().flat_map(|function| {
            let gap = core.corrections.unused_slots.get(&format!("{name}.{function}"));
            gap.into_iter().chain([function]).map(String::as_str)
        });
        let slots = slots.collect::<Vec<_>>().join(" ");
        text += &format!("            urGet{}ProcAddrTable [{slots}]\n", table.name);
    }
    let numbers = numbers(core, spec, name);
    check_fit(core, spec, name, &numbers)?;
    text += "        }\n        numbers {\n";
    for (c_name, pairs) in &numbers {
        let pairs = pairs.iter().map(|(theirs, ours)| format!("{theirs:#x} => {ours:#x}"));
        let pairs = pairs.collect::<Vec<_>>().join(", ");
        text += &format!("            {} [{pairs}]\n", core.rust_type(c_name));
    }
    let (mut renumbered, mut changed) = (String::new(), String::new());
    let functions = spec.objects.values().flat_map(|object| &object.functions);
    for function in functions.filter(|function| has(&function.releases, name)) {
        if !core.functions().any(|ours| has_same_signature(ours, function)) {
            let (route, params) = (route_of(core, function)?, params(core, function, None));
            changed += &format!("            {} [{route}] ({params});\n", function.name);
        } else if function.params.iter().any(|param| numbers.contains_key(&*param.c_type)) {
            let params = params(core, function, Some(&numbers));
            renumbered += &format!("            {}({params});\n", function.name);
        }
    }
    Ok(format!(
        "{text}        }}\n        renumbered {{\n{renumbered}        }}\n        \
         changed {{\n{changed}        }}\n"
    ))
}

fn has_same_signature(one: &Function, other: &Function) -> bool {
    let (ones, others) = (one.params.iter(), other.params.iter());
    one.name == other.name && ones.map(|it| &it.c_type).eq(others.map(|it| &it.c_type))
}

/// A parameter that is to be renumbered has `=> ItsEnum` after it.
fn params(core: &Core, function: &Function, numbers: Option<&Numbers>) -> String {
    let params = function.params.iter().map(|param| {
        let (name, ty) = (ident(&param.name), core.rust_type(&param.c_type));
        match numbers.is_some_and(|numbers| numbers.contains_key(&*param.c_type)) {
            true => format!("{name}: {ty} => {ty}"),
            false => format!("{name}: {ty}"),
        }
    });
    params.collect::<Vec<_>>().join(", ")
}

fn numbers<'a>(core: &Core, spec: &'a Spec, release: &str) -> Numbers<'a> {
    let differing = |known: &'a Enum| {
        let values = known.values.iter().filter(|value| has(&value.releases, release));
        let pairs = values.filter_map(|value| Some((value.value, core.value_of(&value.name)?)));
        let pairs: Vec<_> = pairs.filter(|(theirs, ours)| theirs != ours).collect();
        (!pairs.is_empty()).then_some((&*known.name, pairs))
    };
    let enums = spec.objects.values().flat_map(|object| &object.enums);
    enums.filter(|known| has(&known.releases, release)).filter_map(differing).collect()
}

/// A shim renumbers parameters that are passed by value, and passes structures on as they are.
fn check_fit(core: &Core, spec: &Spec, release: &str, numbers: &Numbers) -> Result<()> {
    let mut unconverted = Vec::new();
    for object in spec.objects.values() {
        for record in object.records.iter().filter(|it| has(&it.releases, release)) {
            let types = || record.fields.iter().map(|field| &field.c_type);
            let ours = core.records().find(|ours| ours.name == record.name);
            ensure!(
                ours.is_none_or(|ours| ours.fields.iter().map(|it| &it.c_type).eq(types())),
                "{release} lays out {} in its own way, which no shim converts",
                record.name
            );
            unconverted.extend(types().map(|c_type| (&record.name, c_type)));
        }
        for function in object.functions.iter().filter(|it| has(&it.releases, release)) {
            let pointers = function.params.iter().filter(|param| param.c_type.contains('*'));
            unconverted.extend(pointers.map(|param| (&function.name, &param.c_type)));
        }
        let queries = object.enums.iter().flat_map(|known| &known.values);
        unconverted.extend(queries.filter_map(|query| Some((&query.name, query.answer.as_ref()?))));
    }
    for (owner, c_type) in unconverted {
        ensure!(
            !numbers.keys().any(|known| c_type.contains(known)),
            "{release} renumbers the {c_type} of {owner}, which no shim converts"
        );
    }
    ensure!(!numbers.contains_key("ur_result_t"), "{release} renumbers results");
    Ok(())
}

/// The types that only older releases have, which their shims convert.
pub fn retired(core: &Core, spec: &Spec) -> Result<String> {
    let mut retired = Object::default();
    for object in spec.objects.values() {
        let enums = object.enums.iter().filter(|it| core.enums().all(|ours| ours.name != it.name));
        retired.enums.extend(enums.cloned());
        let records = object.records.iter();
        let records = records.filter(|it| core.records().all(|ours| ours.name != it.name));
        retired.records.extend(records.cloned());
    }
    let names = retired.enums.iter().map(|it| &it.name);
    let names = names.chain(retired.records.iter().map(|it| &it.name));
    let shapes: Vec<_> = names.map(|name| core.rust_type(name) + "::SHAPE").collect();
    Ok(format!(
        "{}\n/// The types that only releases before the core's have.\n\
         pub static RETIRED_TYPES: &[Type] = &[{}];\n",
        types::object(core, &retired)?,
        shapes.join(", ")
    ))
}

pub fn exports(core: &Core, spec: &Spec) -> Result<String> {
    let releases = core.corrections.shims.iter().map(|name| release(spec, name));
    let releases = releases.collect::<Result<Vec<_>>>()?;
    let tables: BTreeSet<_> =
        releases.iter().flat_map(|it| &it.tables).map(|table| &table.name).collect();
    let getters: String =
        tables.iter().map(|name| format!("        urGet{name}ProcAddrTable\n")).collect();
    let all: BTreeMap<_, _> =
        releases.iter().flat_map(|it| &it.printers).map(|it| (&it.name, it)).collect();
    let body = format!("    getters {{\n{getters}    }}\n{}", printers(core, all.into_values()));
    let doc = "Hands `$expand` the table getters and the printers of every release with a shim.";
    Ok(list_macro("for_each_export", doc, &body))
}
