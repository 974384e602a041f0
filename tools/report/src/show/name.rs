//! Shortens the names of kernels, which C++ makes thousands of characters long.

/// libsycl's name for a kernel whose range it has rounded up.
const WRAPPER: &str = "sycl::_V1::detail::__pf_kernel_wrapper<";
/// Templates deeper than this are left out first.
const DEEPEST: usize = 4;

/// The first `limit` characters.
pub fn shortened(name: &str, limit: usize) -> String {
    name.char_indices().nth(limit).map_or(name.into(), |(cut, _)| format!("{}…", &name[..cut]))
}

/// Leaves out functions' parameters, then templates from the inside, and only then the end. The
/// outermost template stays, since it may hold the kernel's own name.
pub fn abridged(name: &str, limit: usize) -> String {
    let fits = |text: &String| text.chars().count() <= limit;
    let wrapped = name.strip_prefix(WRAPPER).and_then(|rest| rest.strip_suffix('>'));
    let own = wrapped.map_or(name, str::trim_end).replace("(anonymous namespace)::", "");
    let bare = collapsed(&own, ['(', '{'], [')', '}'], 0);
    let shallower = (1..=DEEPEST).rev().map(|depth| collapsed(&bare, ['<'], ['>'], depth));
    let fitting = [name.to_owned(), bare.clone()].into_iter().chain(shallower).find(fits);
    fitting.unwrap_or_else(|| shortened(&collapsed(&bare, ['<'], ['>'], 1), limit))
}

/// What stands within more than `kept` brackets becomes `…`.
fn collapsed<const N: usize>(
    text: &str,
    opening: [char; N],
    closing: [char; N],
    kept: usize,
) -> String {
    let (mut shown, mut depth) = (String::new(), 0usize);
    for next in text.chars() {
        depth = depth.saturating_sub(closing.contains(&next).into());
        if depth <= kept {
            shown.push(next);
        } else if !shown.ends_with('…') {
            shown.push('…');
        }
        depth += usize::from(opening.contains(&next));
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tells_a_kernel_from_others_stays() {
        let lambda = "step(unsigned long)::{lambda(sycl::handler&)#1}::operator()(sycl::handler&) const::Add";
        assert_eq!(abridged(lambda, 200), lambda);
        assert_eq!(abridged(lambda, 50), "step(…)::{…}::operator()(…) const::Add");
        assert_eq!(abridged(&format!("{WRAPPER}sum<long> >"), 20), "sum<long>");
        let wrapped = "wrapper<sum<long, indexer<strided<3>>>>";
        assert_eq!(abridged(wrapped, 32), "wrapper<sum<long, indexer<…>>>");
        assert_eq!(abridged(wrapped, 11), "wrapper<sum…");
    }
}
