//! The decorations that change what is printed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Export,
    Import,
    /// One of several equal definitions.
    LinkOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    pub fn from_word(word: u32) -> Option<Self> {
        [Self::Nearest, Self::Zero, Self::Up, Self::Down].get(word as usize).copied()
    }
}

#[derive(Clone, Default)]
pub struct Decorations {
    pub linkage: Option<(String, Linkage)>,
    /// The debug name of a variable.
    pub name: Option<String>,
    pub host_name: Option<String>,
    pub built_in: Option<u32>,
    pub specialization: Option<u32>,
    pub alignment: Option<u64>,
    pub rounding: Option<Rounding>,
    pub saturated: bool,
    pub packed: bool,
    pub constant: bool,
    pub volatile: bool,
    pub by_value: bool,
    pub no_alias: bool,
    pub no_signed_wrap: bool,
    /// Whether this operation may be fused with another, if it says so itself.
    pub contraction: Option<bool>,
    /// A decoration that has a meaning which the translator cannot give.
    pub unsupported: Option<u32>,
}

pub static NONE: Decorations = Decorations {
    linkage: None,
    name: None,
    host_name: None,
    built_in: None,
    specialization: None,
    alignment: None,
    rounding: None,
    saturated: false,
    packed: false,
    constant: false,
    volatile: false,
    by_value: false,
    no_alias: false,
    no_signed_wrap: false,
    contraction: None,
    unsupported: None,
};
