//! The release of a library that has no compiler version, as builds of the open-source DPC++ have
//! none. The UR functions that it names tell: all must be the release's, with those that came then.

#![deny(unsafe_code)]

use std::collections::BTreeSet;

macro_rules! functions {
    ($($module:ident $release:literal { tables { $($getter:ident [$($name:ident)*])* } $($rest:ident $body:tt)* })*) => {
        /// What each release's dispatch tables have.
        const FUNCTIONS: &[(&str, &[&str])] = &[$(($release, &[$($(stringify!($name),)*)*])),*];
    };
}

ur_api::for_each_shim!(functions);

/// Functions that each release's libsycl was the first to call. A build from between two releases
/// lacks some, and may have other signatures than both.
const NEWEST_CALLS: [(&str, &[&str]); 4] = [
    (
        "2025.3",
        &[
            "urBindlessImagesSupportsImportingHandleTypeExp",
            "urKernelSuggestMaxCooperativeGroupCount",
            "urMemoryExportAllocExportableMemoryExp",
            "urUSMContextMemcpyExp",
        ],
    ),
    (
        "2026.0",
        &[
            "urDeviceWaitExp",
            "urEnqueueKernelLaunchWithArgsExp",
            "urIPCGetMemHandleExp",
            "urProgramDynamicLinkExp",
        ],
    ),
    ("2026.1", &["urEnqueueHostTaskExp", "urGraphGetIdExp", "urQueueGetGraphExp"]),
    ("2026.2", &["urEventCreateExp", "urGraphGetNativeHandleExp", "urIPCGetEventHandleExp"]),
];

/// Whether `name` is that of a function which would be in a dispatch table.
pub fn is_dispatched(name: &str) -> bool {
    let is_ur = name.strip_prefix("ur").is_some_and(|rest| {
        rest.starts_with(|it: char| it.is_ascii_uppercase())
            && rest.bytes().all(|it| it.is_ascii_alphanumeric())
    });
    let is_loaders = ["urLoader", "urPrint"].iter().any(|it| name.starts_with(it));
    is_ur && !is_loaders && !name.ends_with("ProcAddrTable")
}

pub fn release_naming(names: &BTreeSet<String>) -> Option<&'static str> {
    let has_all = |release: &str| {
        let mut own = FUNCTIONS.iter().filter(|it| it.0 == release);
        own.any(|(_, functions)| names.iter().all(|name| functions.contains(&name.as_str())))
    };
    let fits = |(release, newest): &&(&str, &[&str])| {
        has_all(release) && newest.iter().all(|name| names.contains(*name))
    };
    NEWEST_CALLS.iter().rfind(fits).map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_known_by_its_functions_and_a_build_between_two_by_neither() {
        for (release, functions) in FUNCTIONS {
            let mut names = BTreeSet::from_iter(functions.iter().map(|it| it.to_string()));
            assert_eq!(release_naming(&names), Some(*release));
            let newest = NEWEST_CALLS.iter().find(|it| it.0 == *release).unwrap().1[0];
            names.remove(newest);
            assert_eq!(release_naming(&names), None, "without {newest}");
            names.extend([newest, "urEnqueueKernelLaunchCustomExp"].map(String::from));
            assert_eq!(release_naming(&names), None, "{release} with another's function");
        }
    }
}
