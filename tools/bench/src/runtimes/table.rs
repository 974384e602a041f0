//! The results, as a Markdown table.

#![deny(unsafe_code)]

use super::cases::{Case, Goal};
use crate::sample::Sample;
use crate::sides::Side;

pub fn print<'a>(
    cases: &'a [Case],
    sides: &[Side],
    sample: impl Fn(&'a Case, Side) -> Option<&'a Sample>,
) {
    let row = |[name, rur, intel, bare, ratio, goal]: [&str; 6]| match sides.contains(&Side::Intel)
    {
        true => {
            println!("| {name:<34} | {rur:>14} | {intel:>14} | {bare:>14} | {ratio:>11} | {goal} |")
        }
        false => println!("| {name:<34} | {rur:>14} | {bare:>14} | {goal} |"),
    };
    row(["Case", "rur", "Intel's", "Bare driver", "Intel's/rur", "Goal"]);
    row(["---"; 6]);
    for case in cases {
        let sides = [Side::Rur, Side::Intel, Side::Bare].map(|side| sample(case, side));
        let [rur, intel, bare] = sides.map(|it| it.map_or(f64::NAN, Sample::median));
        let [ours, theirs, floor] = sides.map(|it| it.map(shown).unwrap_or_default());
        let (ratio, verdict) =
            (format!("{:.2}", intel / rur), verdict(case.goal, rur, intel, bare));
        row([&case.name, &ours, &theirs, &floor, &ratio, &verdict]);
    }
}

fn verdict(goal: Goal, rur: f64, intel: f64, bare: f64) -> String {
    let word = |is_met| if is_met { "met" } else { "MISSED" };
    match goal {
        Goal::None => String::new(),
        Goal::FasterThanIntel(times) => format!("{times}: {}", word(intel / rur >= times)),
        Goal::OfIntel(times) => {
            format!("{times} of Intel's: {:.3}, {}", rur / intel, word(rur / intel <= times))
        }
        Goal::FasterThanBare(times) => {
            format!("{times} times bare's speed: {:.0}, {}", bare / rur, word(bare / rur >= times))
        }
        Goal::OfBare(times) => {
            format!("{times} of bare: {:.3}, {}", rur / bare, word(rur / bare <= times))
        }
    }
}

fn shown(sample: &Sample) -> String {
    let time = sample.median();
    let units = [(1e6, "ms"), (1e3, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| time >= *scale).unwrap_or((1.0, "ns"));
    let decimals = if time / scale < 100.0 { 1 } else { 0 };
    format!("{:.decimals$} {unit} ±{:.0}%", time / scale, 50.0 * sample.spread() / time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_is_met_only_at_its_ratio() {
        assert_eq!(verdict(Goal::FasterThanIntel(5.0), 20.0, 100.0, 1.0), "5: met");
        assert_eq!(verdict(Goal::FasterThanIntel(5.0), 21.0, 100.0, 1.0), "5: MISSED");
        assert_eq!(verdict(Goal::OfBare(1.03), 104.0, 1.0, 100.0), "1.03 of bare: 1.040, MISSED");
    }
}
