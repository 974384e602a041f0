//! Intel's sub-group functions for oneMKL's FFT on NVIDIA's driver.
//!
//! oneMKL builds those kernels from source that uses them, whatever the device reports. Only some of
//! `cl_intel_subgroups` is here, so the device does not list it, and no other source gets them.

const PRELUDE: &str = include_str!("sub_groups.cl");
const ATTRIBUTE: &str = "intel_reqd_sub_group_size";
const PRAGMA: &str = "#pragma OPENCL EXTENSION cl_intel_subgroups : enable";
const WARP: &str = "32";

/// Each source of oneMKL's FFT starts with the type of its numbers.
pub fn is_onemkls(source: &str) -> bool {
    let start = source.trim_start().trim_start_matches(PRAGMA).trim_start();
    let names_type =
        ["typedef float ftype;", "typedef double ftype;"].iter().any(|it| start.starts_with(it));
    names_type || has_added_sub_groups(source)
}

/// The source with those functions, or `None` if it does not ask for them.
pub fn with_sub_groups(source: &str) -> Option<String> {
    if !source.trim_start().starts_with(PRAGMA) || !is_onemkls(source) {
        return None;
    }
    let mut sizes = Vec::from_iter(source.split(ATTRIBUTE).skip(1).filter_map(argument));
    sizes.dedup();
    let size = sizes.first().copied().unwrap_or(WARP);
    let agree = String::from_iter(sizes.iter().map(|other| format!(" && {other} == {size}")));
    // The size comes last, since it may be a macro of the source's.
    Some(format!(
        "{PRELUDE}#line 1\n{source}\n\n\
         static uint rur_size(void) {{ return {size}; }}\n\
         typedef char all_kernels_must_require_one_sub_group_size_that_divides_32\
         [{WARP} % {size} == 0{agree} ? 1 : -1];\n"
    ))
}

pub fn has_added_sub_groups(source: &str) -> bool {
    source.starts_with(PRELUDE)
}

/// The parentheses at the start of `text`, with what is between them.
fn argument(text: &str) -> Option<&str> {
    let (text, mut depth) = (text.trim_start(), 0);
    let end = text.find(|next| {
        depth += i32::from(next == '(') - i32::from(next == ')');
        depth <= 0
    })?;
    text.starts_with('(').then(|| &text[..=end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_source_is_left_alone() {
        let portable = "#ifdef INTEL\n__attribute__((intel_reqd_sub_group_size(N)))\n#endif\n";
        for start in ["", PRAGMA, "typedef float ftype;"] {
            assert_eq!(with_sub_groups(&format!("{start}\n{portable} kernel void k() {{}}")), None);
        }
    }

    #[test]
    fn the_size_is_the_attributes_whole_argument() {
        let source = &format!(
            "{PRAGMA}\ntypedef float ftype; // intel_reqd_sub_group_size: é\n\
             __attribute__((intel_reqd_sub_group_size ((N) * 2))) kernel void k() {{}}"
        );
        let changed = with_sub_groups(source).unwrap();
        assert!(has_added_sub_groups(&changed) && changed.contains("{ return ((N) * 2); }"));
    }
}
