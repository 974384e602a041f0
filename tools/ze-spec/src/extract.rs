//! Picks the selected declarations, with all that they need, out of the headers.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::facts::{self, Item, Kind, TableEntry, Variable};
use crate::header::{self, Declarations};

/// Rewrites `spec/facts.jsonl`.
///
/// The headers do not say in which API version a dispatch table gained a slot. The loader's validation
/// layer fills exactly the slots of the version that it is asked for, so that is read from `layer`.
pub fn extract(root: &Path, headers: &Path, layer: &Path) -> Result<()> {
    let declarations = header::read(headers)?;
    let selection = std::fs::read_to_string(root.join(crate::CRATE).join("spec/selection.txt"))?;
    let mut picker =
        Picker { declarations: &declarations, seen: BTreeSet::new(), items: Vec::new() };
    let mut object = "";
    for word in
        selection.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
    {
        match word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
            Some(heading) => object = heading,
            None => picker.pick(word, object)?,
        }
    }
    // SAFETY: the layer's initialisers only read the environment.
    let layer = unsafe { Library::new(layer) }
        .with_context(|| format!("cannot open {}", layer.display()))?;
    for (name, kind) in &declarations {
        if let Kind::Function { parameters, .. } = kind
            && name.ends_with("ProcAddrTable")
        {
            let kind = picker.table(name, parameters[1].1.trim_end_matches('*'), &layer)?;
            picker.items.push(Item { name: name.clone(), object: "tables".into(), kind });
        }
    }
    facts::write(root, &picker.items)
}

struct Picker<'a> {
    declarations: &'a Declarations,
    seen: BTreeSet<&'a str>,
    items: Vec<Item>,
}

impl<'a> Picker<'a> {
    fn pick(&mut self, name: &'a str, object: &str) -> Result<()> {
        if !self.seen.insert(name) {
            return Ok(());
        }
        let kind = self
            .declarations
            .get(name)
            .with_context(|| format!("the headers do not declare {name}"))?;
        let types =
            |variables: &'a [Variable]| variables.iter().map(|Variable(_, spelling)| spelling);
        let needed: Vec<&String> = match kind {
            Kind::Alias { target } => vec![target],
            Kind::Function { result, parameters } => types(parameters).chain([result]).collect(),
            Kind::Struct { stype, fields } => {
                let untyped =
                    fields[0].0 == "stype" && stype.is_none() && !name.starts_with("ze_base_");
                ensure!(!untyped, "the headers give no structure type for {name}");
                types(fields).collect()
            }
            _ => Vec::new(),
        };
        for word in needed.into_iter().flat_map(|spelling| header::words(spelling)) {
            if word.starts_with("ze") {
                self.pick(word, object)?;
            }
        }
        self.items.push(Item { name: name.into(), object: object.into(), kind: kind.clone() });
        Ok(())
    }

    fn table(&self, getter: &str, structure: &str, layer: &Library) -> Result<Kind> {
        let Some(Kind::Struct { fields, .. }) = self.declarations.get(structure) else {
            bail!("the headers do not declare {structure}");
        };
        let mut slots = Vec::new();
        for (index, Variable(member, pointer)) in fields.iter().enumerate() {
            let function = pointer.trim_end_matches("_t").replacen("_pfn", "", 1);
            if self.seen.contains(function.as_str()) {
                let since = first_version(layer, getter, index)?;
                slots.push(TableEntry { index, member: member.clone(), function, since });
            }
        }
        Ok(Kind::Table { structure: structure.into(), slots })
    }
}

fn first_version(layer: &Library, getter: &str, index: usize) -> Result<u32> {
    // SAFETY: every table getter has this signature.
    let fill = unsafe { layer.get::<unsafe extern "C" fn(u32, *mut usize) -> u32>(getter) }?;
    let has_slot = |minor: &u32| {
        let mut table = [0; 1024];
        // SAFETY: the buffer is far longer than any table.
        unsafe { fill(1 << 16 | minor, table.as_mut_ptr()) == 0 && table[index] != 0 }
    };
    (0..100)
        .find(has_slot)
        .with_context(|| format!("the layer never fills slot {index} of {getter}"))
}
