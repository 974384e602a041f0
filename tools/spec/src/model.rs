//! The facts of the ABI, as the files in `ur-api/spec/` hold them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Spec {
    pub objects: BTreeMap<String, Object>,
    pub releases: BTreeMap<String, Release>,
}

/// The releases that have a fact. Empty means all of them.
pub type Releases = Vec<String>;

pub fn has(releases: &Releases, release: &str) -> bool {
    releases.is_empty() || releases.iter().any(|name| name == release)
}

/// The declarations around one kind of object. One that differs between releases stands once for
/// each of its forms.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Object {
    pub aliases: Vec<Alias>,
    pub callbacks: Vec<Callback>,
    pub enums: Vec<Enum>,
    pub records: Vec<Record>,
    pub functions: Vec<Function>,
}

/// A handle, or another name for an integer.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alias {
    pub name: String,
    pub releases: Releases,
    /// Absent for a handle, which points to an opaque object.
    pub integer: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Callback {
    pub name: String,
    pub releases: Releases,
    pub returns: String,
    pub params: Vec<Field>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Enum {
    pub name: String,
    pub releases: Releases,
    pub values: Vec<Enumerator>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Enumerator {
    pub name: String,
    pub value: u32,
    /// The C type of a query's answer.
    pub answer: Option<String>,
    /// An adapter may decline this query.
    pub optional: bool,
    pub releases: Releases,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    pub name: String,
    pub releases: Releases,
    pub union: bool,
    pub fields: Vec<Field>,
}

/// A parameter or a member.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub c_type: String,
    #[serde(rename = "in")]
    pub read: bool,
    #[serde(rename = "out")]
    pub written: bool,
    pub optional: bool,
    /// The sibling that holds this array's length.
    pub count: Option<String>,
    /// The offset and size of the part of this memory that the call touches.
    pub bounds: Option<String>,
    /// The sibling that says which member of this union is set.
    pub tag: Option<String>,
    /// The sibling that names the query whose value this buffer holds.
    pub query: Option<String>,
    /// What the call does to the handle: `alloc`, `retain` or `release`.
    pub lifetime: Option<String>,
    /// The handle is a driver's own, which UR cannot check.
    pub unchecked: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Function {
    pub name: String,
    pub releases: Releases,
    pub params: Vec<Field>,
    pub errors: Vec<Condition>,
}

/// A result that a function may give.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    pub code: String,
    /// A C expression over the parameters.
    pub when: Option<String>,
    /// How many conditions for this code the header gives in words alone.
    pub in_words: u32,
    pub releases: Releases,
}

/// What belongs to one release alone.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    /// In the order of `ur_dditable_t`.
    pub tables: Vec<DispatchTable>,
    pub printers: Vec<Printer>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DispatchTable {
    pub name: String,
    pub functions: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Printer {
    pub name: String,
    /// The type that it prints, or the function whose parameters it prints.
    pub of: String,
}

/// What we add to the extracted facts; `corrections.toml` explains each part.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corrections {
    pub base: String,
    pub shims: Vec<String>,
    pub loader: Vec<String>,
    /// From `unsupported.toml`.
    #[serde(skip)]
    pub unsupported: Unsupported,
    pub converted_params: Vec<String>,
    pub core_values: BTreeMap<String, u32>,
    pub unused_slots: BTreeMap<String, String>,
    pub rust_names: BTreeMap<String, String>,
    pub union_members: BTreeMap<String, String>,
    pub refused_by_validation: Vec<String>,
    pub conditions: BTreeMap<String, String>,
    pub broken_by_libsycl: Vec<Excuse>,
    pub in_words: Vec<InWords>,
}

/// A condition that is no finding in these functions, if the process has a libsycl.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Excuse {
    pub when: String,
    pub functions: Vec<String>,
}

/// A condition that the header gives in words alone, and who decides on it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InWords {
    pub code: String,
    pub judge: Judge,
    pub functions: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judge {
    Layer,
    Adapter,
    Nobody,
}

/// The features that rur lacks; `unsupported.toml` explains each part.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unsupported {
    #[serde(rename = "feature")]
    pub features: Vec<Feature>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    pub name: String,
    pub backends: Vec<String>,
    pub capability: Option<String>,
    pub functions: Vec<String>,
    pub reason: String,
}

impl Unsupported {
    pub const BACKENDS: [&str; 2] = ["opencl", "level_zero"];

    /// Whether no backend has the function.
    pub fn everywhere(&self, function: &Function) -> bool {
        let features = self.features.iter().filter(|it| it.functions.contains(&function.name));
        let lacking: Vec<_> = features.flat_map(|it| &it.backends).map(String::as_str).collect();
        Self::BACKENDS.iter().all(|backend| lacking.contains(backend))
    }
}
