//! Intel's sub-group functions for programs in OpenCL C on NVIDIA's driver.
//!
//! oneMKL builds its FFT kernels from source that uses them, whatever the device reports. Only
//! some of `cl_intel_subgroups` is here, so the device does not list it.

const PRELUDE: &str = include_str!("sub_groups.cl");
const ATTRIBUTE: &str = "intel_reqd_sub_group_size";
const EXTENSIONS: [&str; 2] = ["cl_intel_subgroups", "cl_intel_required_subgroup_size"];
const WARP: &str = "32";

/// The source with those functions, or `None` if it does not ask for them.
pub fn with_sub_groups(source: &str) -> Option<String> {
    let asks = source.contains(ATTRIBUTE) || source.contains("cl_intel_subgroups : enable");
    if !asks || source.lines().any(tests_for_extension) {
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

/// A source with such a line has code for drivers without them, which the additions may break.
fn tests_for_extension(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
    ["if", "elif"].iter().any(|it| directive.starts_with(it))
        && EXTENSIONS.iter().any(|it| directive.contains(it))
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
    fn source_that_tests_for_the_extension_is_left_alone() {
        let wanted = "#define NARROW __attribute__((intel_reqd_sub_group_size(16)))\n\
                      #define WIDE __attribute__((intel_reqd_sub_group_size(32)))\n#endif\n";
        for test in ["#ifdef cl_intel_required_subgroup_size", " # if defined(cl_intel_subgroups)"]
        {
            assert_eq!(with_sub_groups(&format!("{test}\n{wanted}")), None);
        }
        assert!(with_sub_groups("#pragma OPENCL EXTENSION cl_intel_subgroups : enable").is_some());
    }

    #[test]
    fn the_size_is_the_attributes_whole_argument() {
        let source = "// intel_reqd_sub_group_size: é\n\
                      __attribute__((intel_reqd_sub_group_size ((N) * 2))) kernel void k() {}";
        let changed = with_sub_groups(source).unwrap();
        assert!(has_added_sub_groups(&changed) && changed.contains("{ return ((N) * 2); }"));
    }
}
