//! libFuzzer's target for the parser that `RUR_FUZZ` names. The script `fuzz` builds and runs it.
#![no_main]

use rur_parsers::{PARSERS, Parser};
use std::sync::LazyLock;

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = std::env::var("RUR_FUZZ").unwrap_or_default();
    PARSERS.iter().find(|parser| parser.name == name).unwrap_or_else(|| {
        let names: Vec<_> = PARSERS.iter().map(|parser| parser.name).collect();
        eprintln!("{name:?} is none of the parsers {}", names.join(" "));
        std::process::exit(2)
    })
});

/// Into the corpus, which is the last argument.
fn plant_seeds() {
    let corpus = std::path::PathBuf::from(std::env::args_os().next_back().unwrap_or_default());
    for (number, seed) in CHOSEN.seeds.iter().enumerate().filter(|_| corpus.is_dir()) {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).expect("it is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    let _ = CHOSEN.check(input);
});
