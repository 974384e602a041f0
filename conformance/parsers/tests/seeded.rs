use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rur_parsers::PARSERS;
use std::cell::Cell;

/// What the formats are made of, and numbers at the ends of their types.
const PIECES: [&[u8]; 12] = [
    b"",
    b"\0",
    b"\r\n",
    b"\x1b[2J",
    b"\xff",
    b"\xc2\xa0",
    b"4294967295",
    b"18446744073709551615",
    b"e308",
    b"<script>",
    b"\\u001b",
    b"\xff\xff\xff\xff",
];

#[test]
fn seeds_are_accepted_and_no_damage_to_them_breaks_a_rule() {
    for parser in PARSERS {
        parser
            .seeds
            .iter()
            .for_each(|seed| assert_eq!(parser.check(seed), Ok(()), "{}", parser.name));
        let piece = prop_oneof![
            select(&PIECES[..]).prop_map(<[u8]>::to_vec),
            r#"[-*!:;,.=|{}\[\]"' 09]{1,2}"#.prop_map(String::into_bytes),
            vec(any::<u8>(), 1..5),
        ];
        let damage = vec((any::<Index>(), 0..6usize, piece), 1..4);
        let config = Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 1000,
            ..Config::default()
        };
        let refused = Cell::new(0);
        let outcome =
            TestRunner::new(config).run(&(select(parser.seeds), damage), |(seed, damage)| {
                let mut input = seed.to_vec();
                for (place, length, piece) in damage {
                    let start = place.index(input.len() + 1);
                    input.splice(start..input.len().min(start + length), piece);
                }
                refused.set(refused.get() + u32::from(parser.check(&input).is_err()));
                Ok(())
            });
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", parser.name));
        assert!((1..1000).contains(&refused.get()), "{} tries one side only", parser.name);
    }
}

/// The zeros are no input of any format, so only a check that comes first can name the limit.
#[test]
fn input_over_its_limit_is_refused_before_it_is_read() {
    for parser in PARSERS {
        let names_limit = |size| {
            let input = match parser.name {
                "trace" => [br#"{"traceEvents":["#.to_vec(), vec![b'{'; size]].concat(),
                _ => vec![0; size],
            };
            parser.check(&input).unwrap_err().contains("limit")
        };
        assert!(names_limit(parser.limit + 1) && !names_limit(parser.limit), "{}", parser.name);
    }
}
