//! Counts tests from the summary lines of libtest and pytest.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
}

impl Tally {
    pub fn read(output: &str) -> Self {
        let is_libtests = |line: &&str| line.starts_with("test result:");
        let is_pytests = |line: &&str| line.contains(" in ") && !is_libtests(line);
        let pytest = output.lines().next_back().filter(is_pytests);
        let mut tally = Self::default();
        for line in output.lines().filter(is_libtests).chain(pytest) {
            let words: Vec<_> = line.split([' ', ',', ';']).collect();
            for pair in words.windows(2) {
                match (pair[0].parse::<u64>(), pair[1]) {
                    (Ok(count), "passed") => tally.passed += count,
                    (Ok(count), "failed" | "error" | "errors") => tally.failed += count,
                    _ => {}
                }
            }
        }
        tally
    }
}

/// The names of the tests that libtest or pytest says have failed.
pub fn failed_tests(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let of_libtest = line.strip_prefix("---- ").and_then(|it| it.strip_suffix(" stdout ----"));
        let of_pytest = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR "));
        of_libtest.or(of_pytest.and_then(|it| it.split(" - ").next()))
    })
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_of_all_test_binaries_add_up() {
        let output = "test result: ok. 4 passed; 0 failed; 1 ignored; finished in 0.1s\n\
                      a test's own line: 9 passed in all\n\
                      test result: FAILED. 3 passed; 2 failed; 0 ignored; finished in 0.1s\n";
        assert_eq!(Tally::read(output), Tally { passed: 7, failed: 2 });
    }

    #[test]
    fn failed_tests_are_named() {
        let output = "---- pool::grows stdout ----\nwhy\nFAILED a.py::test_b[c d] - Error: e - f\n";
        assert_eq!(Vec::from_iter(failed_tests(output)), ["pool::grows", "a.py::test_b[c d]"]);
    }

    #[test]
    fn pytests_errors_are_failures_and_its_expected_failures_are_not() {
        let output =
            "....\n1 failed, 20 passed, 3 skipped, 4 xfailed, 5 xpassed, 2 errors in 9.1s\n";
        assert_eq!(Tally::read(output), Tally { passed: 20, failed: 3 });
    }
}
