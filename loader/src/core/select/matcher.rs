//! What both variables come down to, and which devices that takes.

#![deny(unsafe_code)]

use std::fmt;
use ur_api::sys::{Backend, DeviceType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Selector,
    Filter,
}

impl Variable {
    pub fn name(self) -> &'static str {
        match self {
            Self::Selector => "ONEAPI_DEVICE_SELECTOR",
            Self::Filter => "SYCL_DEVICE_FILTER",
        }
    }
}

/// The first name of each is the one that is printed.
pub(super) const BACKENDS: [(&str, Backend); 10] = [
    ("opencl", Backend::OPENCL),
    ("level_zero", Backend::LEVEL_ZERO),
    ("cuda", Backend::CUDA),
    ("hip", Backend::HIP),
    ("native_cpu", Backend::NATIVE_CPU),
    ("offload", Backend::OFFLOAD),
    ("ext_oneapi_level_zero", Backend::LEVEL_ZERO),
    ("ext_oneapi_cuda", Backend::CUDA),
    ("ext_oneapi_hip", Backend::HIP),
    ("ext_oneapi_native_cpu", Backend::NATIVE_CPU),
];

pub(super) const TYPES: [(&str, DeviceType); 5] = [
    ("cpu", DeviceType::CPU),
    ("gpu", DeviceType::GPU),
    ("fpga", DeviceType::FPGA),
    ("custom", DeviceType::CUSTOM),
    ("acc", DeviceType::FPGA),
];

pub fn backend_name(backend: Backend) -> &'static str {
    BACKENDS.iter().find(|known| known.1 == backend).map_or("unknown", |known| known.0)
}

pub fn type_name(kind: DeviceType) -> &'static str {
    TYPES.iter().find(|known| known.1 == kind).map_or("custom", |known| known.0)
}

/// Where a device stands. It prints as the label that selects it, such as `level_zero:0.1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DevicePosition {
    pub backend: Backend,
    pub kind: DeviceType,
    /// The root device's number in its backend, then each sub-device's in its parent.
    pub path: Vec<u32>,
}

impl DevicePosition {
    pub fn child(&self, number: u32) -> Self {
        Self { path: [&self.path[..], &[number]].concat(), ..*self }
    }
}

impl fmt::Display for DevicePosition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let path: Vec<_> = self.path.iter().map(u32::to_string).collect();
        write!(out, "{}:{}", backend_name(self.backend), path.join("."))
    }
}

/// `None` stands for any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub discards: bool,
    pub backend: Option<Backend>,
    pub kind: Option<DeviceType>,
    /// One to three levels.
    pub path: Vec<Option<u32>>,
}

impl Term {
    pub fn every_root() -> Self {
        Self { discards: false, backend: None, kind: None, path: vec![None] }
    }

    /// Whether the term and `place` agree as far as both go.
    fn lies_along(&self, place: &DevicePosition) -> bool {
        let mut levels = self.path.iter().zip(&place.path);
        self.backend.is_none_or(|backend| backend == place.backend)
            && self.kind.is_none_or(|kind| kind == place.kind)
            && levels.all(|(wanted, number)| wanted.is_none_or(|wanted| wanted == *number))
    }
}

/// In the syntax of `ONEAPI_DEVICE_SELECTOR`, which has a type or a path, not both.
impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let level = |level: &Option<u32>| level.map_or("*".into(), |number| number.to_string());
        let path = || self.path.iter().map(level).collect::<Vec<_>>().join(".");
        let device = self.kind.map_or_else(path, |kind| type_name(kind).into());
        let mark = if self.discards { "!" } else { "" };
        write!(out, "{mark}{}:{device}", self.backend.map_or("*", backend_name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub variable: Variable,
    pub(super) terms: Vec<Term>,
    pub warnings: Vec<String>,
}

impl Selection {
    /// A discard takes a device's sub-devices with it.
    fn discards(&self, place: &DevicePosition) -> bool {
        let covers = |term: &Term| term.path.len() <= place.path.len() && term.lies_along(place);
        self.terms.iter().any(|term| term.discards && covers(term))
    }

    fn has_term(&self, place: &DevicePosition, depth_fits: impl Fn(usize) -> bool) -> bool {
        let fits = |term: &Term| depth_fits(term.path.len()) && term.lies_along(place);
        self.terms.iter().any(|term| !term.discards && fits(term)) && !self.discards(place)
    }

    pub fn takes(&self, place: &DevicePosition) -> bool {
        self.has_term(place, |depth| depth == place.path.len())
    }

    /// Whether a sub-device of this device could be taken.
    pub fn reaches_into(&self, place: &DevicePosition) -> bool {
        self.has_term(place, |depth| depth > place.path.len())
    }

    /// Whether a term is the label of this root device, or of a part of it.
    pub(super) fn has_label_of(&self, place: &DevicePosition) -> bool {
        let is_label = |term: &&Term| term.backend.is_some() && term.path[0].is_some();
        self.terms.iter().filter(is_label).any(|term| !term.discards && term.lies_along(place))
    }

    /// Whether every term that takes devices names this backend.
    pub(super) fn keeps_to(&self, backend: Backend) -> bool {
        self.terms.iter().all(|term| term.discards || term.backend == Some(backend))
    }

    /// `false` if no device of the backend could be taken, so that its driver need not be opened.
    pub fn may_match(&self, backend: Backend) -> bool {
        let kinds = TYPES.iter().map(|known| known.1);
        // The Level Zero adapter shows GPUs only.
        let mut kinds =
            kinds.filter(|kind| backend != Backend::LEVEL_ZERO || *kind == DeviceType::GPU);
        kinds.any(|kind| {
            self.terms.iter().any(|term| {
                // No discard names this number, so it stands for "some other device".
                let path = term.path.iter().map(|level| level.unwrap_or(u32::MAX)).collect();
                self.takes(&DevicePosition { backend, kind, path })
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// OpenCL's A, C and G; Level Zero's Z0 and Z1, each with two tiles of two slices.
    fn machine() -> Vec<DevicePosition> {
        let root = |backend, kind, number| DevicePosition { backend, kind, path: vec![number] };
        let kinds = [DeviceType::FPGA, DeviceType::CPU, DeviceType::GPU];
        let mut places: Vec<_> =
            (0..).zip(kinds).map(|(at, kind)| root(Backend::OPENCL, kind, at)).collect();
        for gpu in [0, 1].map(|number| root(Backend::LEVEL_ZERO, DeviceType::GPU, number)) {
            places.push(gpu.clone());
            for tile in [gpu.child(0), gpu.child(1)] {
                places.extend([tile.clone(), tile.child(0), tile.child(1)]);
            }
        }
        places
    }

    fn selector(value: &str) -> Selection {
        Selection::from_values(value.as_ref(), "".as_ref()).unwrap().unwrap()
    }

    fn taken(selection: &Selection) -> Vec<DevicePosition> {
        machine().into_iter().filter(|place| selection.takes(place)).collect()
    }

    fn terms() -> impl Strategy<Value = (Vec<String>, Vec<String>)> {
        let term = "(opencl|level_zero|cuda|\\*):(\\*|cpu|gpu|fpga|[0-2]|[01]\\.[01*]|[01]\\.[01]\\.[01*]|\\*\\.\\*)";
        (prop::collection::vec(term, 1..4), prop::collection::vec(term, 0..3))
    }

    fn joined(takes: &[String], discards: &[String]) -> String {
        let discards = discards.iter().map(|term| format!("!{term}"));
        takes.iter().cloned().chain(discards).collect::<Vec<_>>().join(";")
    }

    #[test]
    fn every_label_takes_its_own_device_alone() {
        for place in machine() {
            assert_eq!(taken(&selector(&place.to_string())), [place]);
        }
    }

    #[test]
    fn a_backend_that_cannot_match_is_known_without_its_devices() {
        let opens =
            |value| [Backend::OPENCL, Backend::LEVEL_ZERO].map(|it| selector(value).may_match(it));
        assert_eq!(opens("*:cpu"), [true, false]);
        assert_eq!(opens("*:gpu;!opencl:*"), [false, true]);
        assert_eq!(opens("!*:gpu"), [true, false]);
        assert_eq!(opens("cuda:*;opencl:1;!opencl:1"), [false, false]);
        assert_eq!(opens("*:*;!*:0"), [true, true]);
    }

    proptest! {
        #[test]
        fn terms_add_up_and_discards_win((takes, discards) in terms()) {
            let below = |term: &String| {
                let named = taken(&selector(term));
                let is_below = move |place: &DevicePosition| {
                    named.iter().any(|it| it.backend == place.backend && place.path.starts_with(&it.path))
                };
                machine().into_iter().filter(is_below)
            };
            let discarded: Vec<_> = discards.iter().flat_map(below).collect();
            let added: Vec<_> = takes.iter().flat_map(|term| taken(&selector(term))).collect();
            let expected: Vec<_> =
                machine().into_iter().filter(|it| added.contains(it) && !discarded.contains(it)).collect();
            prop_assert_eq!(taken(&selector(&joined(&takes, &discards))), expected);
        }

        #[test]
        fn what_is_taken_is_reached_and_its_driver_opened((takes, discards) in terms()) {
            let selection = selector(&joined(&takes, &discards));
            for place in taken(&selection) {
                prop_assert!(selection.may_match(place.backend));
                for depth in 1..place.path.len() {
                    let parent = DevicePosition { path: place.path[..depth].to_vec(), ..place };
                    prop_assert!(selection.reaches_into(&parent));
                }
            }
        }

        #[test]
        fn case_spaces_and_the_normal_form_change_nothing((takes, discards) in terms()) {
            let clean = joined(&takes, &discards);
            let spaced: String = clean.to_uppercase().chars()
                .map(|next| if ":;.!".contains(next) { format!(" {next}\t") } else { next.into() })
                .collect();
            prop_assert_eq!(selector(&format!(" {spaced};\r")), selector(&clean));
            prop_assert_eq!(selector(&selector(&clean).normal_form()), selector(&clean));
        }
    }
}
