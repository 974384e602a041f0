//! The C header of the base release, which the archive ships.

use super::names::{is_flags, snake, stem};
use crate::model::{Enum, Field, Function, Object, Printer, Record, has};
use crate::{SPEC, store};
use anyhow::{Context, Result, ensure};
use std::path::Path;

const TEMPLATE: &str = include_str!("header.h.in");
const PRINTER_OUTPUT: &str = "char *buffer, size_t buff_size, size_t *out_size";

/// The text of `ur_api.h`, from the spec in the checkout at `root`.
pub fn c_header(root: &Path) -> Result<String> {
    let (spec, corrections) = store::load(&root.join(SPEC))?;
    let release = corrections.base.as_str();
    let mut all = Object::default();
    for object in spec.objects.into_values() {
        macro_rules! gather {
            ($($list:ident)*) => {$(
                all.$list.extend(object.$list.into_iter().filter(|it| has(&it.releases, release)));
            )*};
        }
        gather!(aliases callbacks enums records functions);
    }
    for known in &mut all.enums {
        known.values.retain(|it| has(&it.releases, release));
    }
    let printers = &spec.releases.get(release).context("the base is no release")?.printers;

    let sections: [(&str, Vec<String>); 8] = [
        ("Handles", handles(&all)),
        ("Enums. Beside a query stands the type of its answer.", each(&all.enums, enumeration)),
        ("The names of structures", each(&all.records, forward)),
        ("Callbacks", callbacks(&all)),
        ("Structures", by_dependency(&all.records)?.into_iter().map(record).collect()),
        ("Functions", each(&all.functions, prototype)),
        ("The addresses of a call's arguments", all.functions.iter().filter_map(params).collect()),
        ("Printers. A null buffer asks for the size.", each(printers, |it| printer(&all, it))),
    ];
    let body = sections.map(|(title, items)| format!("/* {title} */\n\n{}\n", items.join("\n")));
    Ok(TEMPLATE.replace("@RELEASE@", release).replace("@DECLARATIONS@", &body.join("\n")))
}

fn each<T>(items: &[T], declare: impl Fn(&T) -> String) -> Vec<String> {
    items.iter().map(declare).collect()
}

fn handles(all: &Object) -> Vec<String> {
    each(&all.aliases, |alias| match &alias.integer {
        Some(integer) => format!("typedef {integer} {};", alias.name),
        None => format!("typedef struct {0}_ *{0};", alias.name),
    })
}

fn enumeration(known: &Enum) -> String {
    let (name, stem) = (&known.name, stem(&known.name));
    let prefix = format!("UR_{}", stem.to_uppercase());
    let mut text = format!("typedef enum {name} {{\n");
    for it in &known.values {
        let optional = if it.optional { ", optional" } else { "" };
        let note = it.answer.as_ref().map(|answer| format!(" /* {answer}{optional} */"));
        text += &format!("    {} = {:#x},{}\n", it.name, it.value, note.unwrap_or_default());
    }
    text += &format!("    {prefix}_FORCE_UINT32 = 0x7fffffff\n}} {name};\n");
    if is_flags(name) {
        let unused = !known.values.iter().fold(0, |bits, it| bits | it.value);
        text += &format!("typedef uint32_t ur_{stem}s_t;\n#define {prefix}S_MASK {unused:#x}\n");
    }
    text
}

fn keyword(record: &Record) -> &'static str {
    if record.union { "union" } else { "struct" }
}

fn forward(record: &Record) -> String {
    format!("typedef {} {1} {1};", keyword(record), record.name)
}

fn callbacks(all: &Object) -> Vec<String> {
    each(&all.callbacks, |it| {
        format!("typedef {} (*{})({});\n", it.returns, it.name, parameters(&it.params))
    })
}

/// Each structure after those that it holds by value.
fn by_dependency(records: &[Record]) -> Result<Vec<&Record>> {
    let (mut ordered, mut waiting) = (Vec::new(), Vec::from_iter(records));
    while !waiting.is_empty() {
        let holds = |outer: &Record, inner: &Record| {
            outer.fields.iter().any(|it| it.c_type.split('[').next() == Some(&inner.name))
        };
        let (blocked, ready): (Vec<_>, Vec<_>) =
            waiting.iter().partition(|outer| waiting.iter().any(|inner| holds(outer, inner)));
        ensure!(!ready.is_empty(), "the structure {} holds itself", waiting[0].name);
        ordered.extend(ready);
        waiting = blocked;
    }
    Ok(ordered)
}

fn record(record: &Record) -> String {
    let member = |it: &Field| format!("    {};{}\n", declaration(&it.c_type, &it.name), usage(it));
    format!(
        "{} {} {{\n{}}};\n",
        keyword(record),
        record.name,
        each(&record.fields, member).concat()
    )
}

fn prototype(function: &Function) -> String {
    format!("UR_APIEXPORT ur_result_t {}({});\n", function.name, parameters(&function.params))
}

/// C has no empty structures, so a function without parameters has none.
fn params(function: &Function) -> Option<String> {
    let member = |it: &Field| {
        let pointer = declaration(&it.c_type, "*");
        format!("    {};\n", declaration(&pointer, &format!("p{}", it.name)))
    };
    let (name, members) = (params_name(&function.name), each(&function.params, member).concat());
    (!members.is_empty()).then(|| format!("typedef struct {name} {{\n{members}}} {name};\n"))
}

fn params_name(function: &str) -> String {
    format!("ur_{}_params_t", snake(function))
}

fn printer(all: &Object, printer: &Printer) -> String {
    let (before, subject) = match all.functions.iter().find(|it| it.name == printer.of) {
        Some(function) => {
            let name = params_name(&function.name);
            let before = function.params.is_empty().then(|| format!("struct {name};\n"));
            (before.unwrap_or_default(), format!("const struct {name} *params"))
        }
        None => (String::new(), format!("{} value", printer.of)),
    };
    format!("{before}UR_APIEXPORT ur_result_t {}({subject}, {PRINTER_OUTPUT});", printer.name)
}

fn parameters(params: &[Field]) -> String {
    let line = |it: &Field| format!("\n    {}{}", declaration(&it.c_type, &it.name), usage(it));
    if params.is_empty() { "void".into() } else { each(params, line).join(",") }
}

fn declaration(c_type: &str, name: &str) -> String {
    let (item, length) = c_type.split_at(c_type.find('[').unwrap_or(c_type.len()));
    let space = if item.ends_with('*') { "" } else { " " };
    format!("{item}{space}{name}{length}")
}

/// What the type does not say, as a comment.
fn usage(field: &Field) -> String {
    let direction = field.written.then_some(if field.read { "in and out" } else { "out" });
    let count = field.count.as_ref().map(|sibling| format!("{sibling} of them"));
    let notes = [direction, field.optional.then_some("optional"), count.as_deref()];
    let notes = Vec::from_iter(notes.into_iter().flatten());
    if notes.is_empty() { String::new() } else { format!(" /* {} */", notes.join(", ")) }
}
