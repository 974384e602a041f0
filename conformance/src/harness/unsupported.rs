//! The spec's list of unsupported entry points.

use super::api;
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
struct List {
    feature: Vec<Feature>,
}

#[derive(Deserialize)]
pub struct Feature {
    backends: Vec<String>,
    pub functions: Vec<String>,
    /// The device query that must answer false.
    pub capability: Option<String>,
}

static LIST: LazyLock<List> = LazyLock::new(|| {
    let text = include_str!("../../../ur-api/spec/unsupported.toml");
    toml_edit::de::from_str(text).expect("unsupported.toml is valid")
});

/// What `backend` lacks, of the features whose entry points the suite can call.
pub fn features(backend: &str) -> impl Iterator<Item = &'static Feature> {
    let can_call = |name: &String| api::entry_points().any(|function| function.name == name);
    LIST.feature.iter().filter(move |feature| {
        feature.backends.iter().any(|it| it == backend) && feature.functions.iter().all(can_call)
    })
}

/// The entry points that rur supports on `backend`.
pub fn all_but_listed(backend: &str) -> impl Iterator<Item = &'static str> + use<> {
    let listed: Vec<_> =
        features(backend).flat_map(|it| &it.functions).map(String::as_str).collect();
    api::entry_points().map(|function| function.name).filter(move |name| !listed.contains(name))
}

/// The entry points that rur supports on some backend.
pub fn on_any_backend() -> impl Iterator<Item = &'static api::EntryPoint> {
    let names: Vec<_> = ["opencl", "level_zero"].into_iter().flat_map(all_but_listed).collect();
    api::entry_points().filter(move |function| names.contains(&function.name))
}
