//! Makes the names of kernels readable. C++ mangles them, and makes them thousands of characters long.

#![deny(unsafe_code)]

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::fmt;

/// Demangling can make a short name grow without bound.
pub const MAX_BYTES: usize = 16 << 10;
const MAX_NESTING: u32 = 512;
/// Templates deeper than this are left out first.
const DEEPEST: usize = 4;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        (self.0.len() + more.len() <= MAX_BYTES).then(|| self.0.push_str(more)).ok_or(fmt::Error)
    }
}

/// A name that is not mangled, or would grow over [`MAX_BYTES`], stays as it is.
pub fn demangled(raw: &[u8]) -> String {
    let demangle = || {
        // Without the prefix, a kernel named `f` would be read as the type `float`.
        raw.strip_prefix(b"_Z")?;
        let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
        let printing = DemangleOptions::default().recursion_limit(MAX_NESTING);
        let mut out = Bounded(String::new());
        Symbol::new_with_options(raw, &parsing)
            .ok()?
            .structured_demangle(&mut out, &printing)
            .ok()?;
        // SYCL names a kernel after a type.
        Some(out.0.trim_start_matches("typeinfo name for ").to_owned())
    };
    demangle().unwrap_or_else(|| String::from_utf8_lossy(raw).into_owned())
}

/// Takes off the template that libsycl puts around a kernel whose range it has rounded up.
pub fn unwrapped(name: &str) -> &str {
    let inner = || {
        let wrapper = name.strip_prefix("sycl::_V1::detail::")?.strip_suffix('>')?;
        let named = wrapper.strip_prefix("__pf_kernel_wrapper<");
        // The type of the item and the number of dimensions come first.
        let unnamed = || wrapper.strip_prefix("RoundedRangeKernel")?.split_once(">, ")?.1.get(3..);
        named.or_else(unnamed)
    };
    inner().map_or(name, str::trim_end)
}

/// The first `limit` characters.
pub fn shortened(name: &str, limit: usize) -> String {
    name.char_indices().nth(limit).map_or(name.into(), |(cut, _)| format!("{}…", &name[..cut]))
}

/// Leaves out functions' parameters, then templates from the inside, and only then the end. The
/// outermost template stays, since it may hold the kernel's own name.
pub fn abridged(name: &str, limit: usize) -> String {
    let fits = |text: &String| text.chars().count() <= limit;
    let own = unwrapped(name).replace("(anonymous namespace)::", "");
    let numbered = collapsed(&own, '(', ')', 0).replace("::operator()(…) const", "");
    let bare = collapsed(&numbered, '{', '}', 0);
    let shallower = (1..=DEEPEST).rev().map(|depth| collapsed(&bare, '<', '>', depth));
    let fitting = [name.to_owned(), numbered, bare.clone()].into_iter().chain(shallower).find(fits);
    fitting.unwrap_or_else(|| shortened(&collapsed(&bare, '<', '>', 1), limit))
}

/// What stands within more than `kept` brackets becomes `…`.
fn collapsed(text: &str, opening: char, closing: char, kept: usize) -> String {
    let (mut shown, mut depth) = (String::new(), 0usize);
    for next in text.chars() {
        depth = depth.saturating_sub((next == closing).into());
        if depth <= kept {
            shown.push(next);
        } else if !shown.ends_with('…') {
            shown.push('…');
        }
        depth += usize::from(next == opening);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_are_demangled() {
        let names = ["_ZTSN4math3addIiEE", "f", "_Z("].map(|it| demangled(it.as_bytes()));
        assert_eq!(names, ["math::add<int>", "f", "_Z("]);
    }

    #[test]
    fn libsycls_wrappers_come_off() {
        let named = "sycl::_V1::detail::__pf_kernel_wrapper<sum<long> >";
        let unnamed =
            "sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<2, true>, 2, f::{lambda#1}>";
        assert_eq!([named, unnamed, "a<b>"].map(unwrapped), ["sum<long>", "f::{lambda#1}", "a<b>"]);
    }

    #[test]
    fn what_tells_a_kernel_from_others_stays() {
        let lambda = "step(unsigned long)::{lambda(sycl::handler&)#1}::operator()(sycl::handler&) const::Add";
        assert_eq!(abridged(lambda, 200), lambda);
        assert_eq!(abridged(lambda, 50), "step(…)::{lambda(…)#1}::Add");
        assert_eq!(abridged(lambda, 20), "step(…)::{…}::Add");
        let wrapped = "wrapper<sum<long, indexer<strided<3>>>>";
        assert_eq!(abridged(wrapped, 32), "wrapper<sum<long, indexer<…>>>");
        assert_eq!(abridged(wrapped, 11), "wrapper<sum…");
    }
}
