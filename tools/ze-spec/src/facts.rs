//! The ABI as data. Types keep their C spelling.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    /// The group of the selection that it came with, and so its file.
    pub object: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    Handle,
    Alias {
        target: String,
    },
    Text {
        value: String,
    },
    Enum {
        members: Vec<(String, u32)>,
    },
    Flags {
        members: Vec<(String, u32)>,
    },
    Struct {
        stype: Option<String>,
        fields: Vec<Variable>,
    },
    Function {
        result: String,
        parameters: Vec<Variable>,
    },
    /// A dispatch table, under the name of the function that fills it.
    Table {
        structure: String,
        slots: Vec<TableEntry>,
    },
}

/// A name and a type, such as `id` and `uint8_t[16]`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable(pub String, pub String);

#[derive(Clone, Serialize, Deserialize)]
pub struct TableEntry {
    pub index: usize,
    pub member: String,
    pub function: String,
    /// The minor number of the first API version that has it.
    pub since: u32,
}

fn path(root: &Path) -> PathBuf {
    root.join(crate::CRATE).join("spec/facts.jsonl")
}

pub fn read(root: &Path) -> Result<Vec<Item>> {
    let path = path(root);
    let context = || format!("cannot read {}", path.display());
    let text = std::fs::read_to_string(&path).with_context(context)?;
    text.lines().map(|line| serde_json::from_str(line).with_context(context)).collect()
}

pub fn write(root: &Path, items: &[Item]) -> Result<()> {
    let mut text = String::new();
    for item in items {
        text += &serde_json::to_string(item)?;
        text.push('\n');
    }
    Ok(std::fs::write(path(root), text)?)
}
