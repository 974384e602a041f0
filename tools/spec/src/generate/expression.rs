//! Translates the C expression of an error condition into Rust.
//!
//! Each operand goes through `read`, which gives it as a number that wraps as in C, and can note
//! it for the message. Constants are `N(..)`.

use super::core::Core;
use super::names::ident;
use anyhow::{Context, Result, bail, ensure};

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 8] =
    [&["||"], &["&&"], &["|"], &["&"], &["==", "!="], &["<", ">"], &["-"], &["*", "%"]];

enum Term {
    Number(String),
    Truth(String),
    /// An operand as C and as Rust spell it.
    Operand(String, String),
    /// All the bits that are no flags.
    Mask,
    Enumerator(u32),
}

impl Term {
    fn number(self) -> Result<String> {
        Ok(match self {
            Self::Number(text) => text,
            Self::Operand(c, rust) => format!("read.number({c:?}, {rust})"),
            Self::Enumerator(value) => format!("N({value})"),
            Self::Truth(_) | Self::Mask => bail!("a number is expected"),
        })
    }

    fn truth(self) -> Result<String> {
        match self {
            Self::Truth(text) => Ok(text),
            other => Ok(format!("({} != N(0))", other.number()?)),
        }
    }
}

struct Parser<'a> {
    core: &'a Core<'a>,
    /// The next is the last.
    tokens: Vec<&'a str>,
    is_about_enums: bool,
}

/// The header tests an enum against its last value, and the core has values that are later. So in
/// a condition `is_about_enums`, that test becomes a question to the type.
pub fn translate(core: &Core, expression: &str, is_about_enums: bool) -> Result<String> {
    let mut parser = Parser { core, tokens: tokens(expression), is_about_enums };
    parser.tokens.reverse();
    let whole = parser.choice()?.truth()?;
    ensure!(parser.tokens.is_empty(), "{:?} is left over", parser.tokens.last());
    Ok(whole)
}

fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
        let is_pair = ["||", "&&", "==", "!=", "->"].iter().any(|pair| text.starts_with(pair));
        let (token, rest) = text.split_at(if is_pair { 2 } else { word.max(first.len_utf8()) });
        tokens.extend((token != " ").then_some(token));
        text = rest;
    }
    tokens
}

impl<'a> Parser<'a> {
    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        self.tokens.pop_if(|token| wanted.contains(token))
    }

    fn next(&mut self) -> Result<&'a str> {
        self.tokens.pop().context("it ends early")
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        self.take(&[token]).map(drop).with_context(|| format!("`{token}` is missing"))
    }

    fn choice(&mut self) -> Result<Term> {
        let test = self.binary(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(test);
        }
        let yes = self.choice()?.number()?;
        self.expect(":")?;
        let (test, no) = (test.truth()?, self.choice()?.number()?);
        Ok(Term::Number(format!("(if {test} {{ {yes} }} else {{ {no} }})")))
    }

    fn binary(&mut self, level: usize) -> Result<Term> {
        let Some(operators) = OPERATORS.get(level) else { return self.primary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(operators) {
            left = match (left, operator, self.binary(level + 1)?) {
                (Term::Mask, "&", Term::Operand(c, rust))
                | (Term::Enumerator(_), "<", Term::Operand(c, rust))
                    if self.is_about_enums =>
                {
                    Term::Truth(format!("read.is_unknown({c:?}, {rust})"))
                }
                (left, "||" | "&&", right) => {
                    Term::Truth(format!("({} {operator} {})", left.truth()?, right.truth()?))
                }
                (left, _, right) => {
                    let text = format!("({} {operator} {})", left.number()?, right.number()?);
                    let compares = ["==", "!=", "<", ">"].contains(&operator);
                    if compares { Term::Truth(text) } else { Term::Number(text) }
                }
            };
        }
        Ok(left)
    }

    fn primary(&mut self) -> Result<Term> {
        Ok(match self.next()? {
            "(" => {
                let inner = self.choice()?;
                self.expect(")")?;
                inner
            }
            "NULL" | "nullptr" => Term::Number("N(0)".into()),
            digits if digits.parse::<u64>().is_ok() => Term::Number(format!("N({digits})")),
            name if name.starts_with("UR_") && name.ends_with("_MASK") => Term::Mask,
            name if name.starts_with("UR_") => {
                Term::Enumerator(self.core.value_of(name).with_context(|| format!("no {name}"))?)
            }
            name if name.starts_with(char::is_alphabetic) => self.operand(name)?,
            other => bail!("`{other}` is no operand"),
        })
    }

    fn operand(&mut self, name: &str) -> Result<Term> {
        let Some(access) = self.take(&["->", ".", "["]) else {
            return Ok(Term::Operand(name.into(), ident(name).into()));
        };
        let part = self.next()?;
        Ok(match access {
            "->" => Term::Operand(format!("{name}->{part}"), format!("(*{name}).{}", ident(part))),
            "." => Term::Operand(format!("{name}.{part}"), format!("{name}.{part}")),
            _ => {
                self.expect("]")?;
                Term::Operand(format!("{name}[{part}]"), format!("*{name}.add({part})"))
            }
        })
    }
}
