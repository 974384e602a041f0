//! Intel's sub-group functions for programs in OpenCL C on NVIDIA's driver.
//!
//! oneMKL builds its FFT kernels from source that uses them, whatever the device reports. Only
//! some of `cl_intel_subgroups` is here, so the device does not list it.

const PRELUDE: &str = include_str!("sub_groups.cl");
const ATTRIBUTE: &str = "intel_reqd_sub_group_size";
const WARP: &str = "32";

/// The source with those functions, or `None` if it does not ask for them.
pub fn with_sub_groups(source: &str) -> Option<String> {
    if !source.contains(ATTRIBUTE) && !source.contains("cl_intel_subgroups : enable") {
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
        assert_eq!(with_sub_groups("kernel void k() {}"), None);
    }

    #[test]
    fn the_size_is_the_attributes_whole_argument() {
        let source = "// intel_reqd_sub_group_size: é\n\
                      __attribute__((intel_reqd_sub_group_size ((N) * 2))) kernel void k() {}";
        let changed = with_sub_groups(source).unwrap();
        assert!(has_added_sub_groups(&changed) && changed.contains("{ return ((N) * 2); }"));
    }
}
