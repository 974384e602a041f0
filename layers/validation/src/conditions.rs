//! The spec's error conditions: for each function, one that finds the first which holds.

use crate::call::{Call, Outcome};
use crate::finding::{Finding, Id};
use std::ffi::{c_char, c_void};
use std::fmt::Debug;
use std::ops::{BitAnd, BitOr, Mul, Rem, Sub};
use ur_api::edge::report::last_error;
use ur_api::sys::*;

pub struct Condition {
    code: Code,
    text: &'static str,
    /// The C edge would let the call pass.
    refuses: bool,
}

/// A number, an enum or an address, which computes as in C and never panics.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct N(u64);

macro_rules! operators {
    ($($name:ident $method:ident $compute:expr;)*) => {$(
        impl $name for N {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self($compute(self.0, other.0))
            }
        }
    )*};
}

operators! {
    BitAnd bitand u64::bitand;
    BitOr bitor u64::bitor;
    Sub sub u64::wrapping_sub;
    Mul mul u64::wrapping_mul;
    Rem rem |left: u64, right| left.checked_rem(right).unwrap_or(0);
}

/// Reads operands. The first pass over a call notes nothing; a second one, after a condition has
/// held, notes those that it took to decide, and so none that C would not have read.
pub struct Reader<const NOTES: bool>(pub Vec<String>);

impl<const NOTES: bool> Reader<NOTES> {
    #[inline(always)]
    fn number<T: Copy + Debug>(&mut self, name: &str, value: T) -> N {
        if NOTES {
            self.note(name, &value);
        }
        let mut bits = 0u64;
        const { assert!(size_of::<T>() <= 8) };
        // SAFETY: it fits; operands are integers and pointers, which have no padding.
        unsafe { (&raw mut bits).cast::<T>().write(value) };
        N(bits)
    }

    #[inline(always)]
    fn is_unknown(&mut self, name: &str, value: impl Enumerated) -> bool {
        self.number(name, value);
        !value.is_known()
    }

    #[inline(always)]
    fn start_condition(&mut self) {
        if NOTES {
            self.0.clear();
        }
    }

    fn note(&mut self, name: &str, value: &dyn Debug) {
        let note = format!("{name} = {value:?}");
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }
}

macro_rules! conditions {
    (@null NULL_HANDLE) => { Code::INVALID_NULL_HANDLE };
    (@null NULL_POINTER) => { Code::INVALID_NULL_POINTER };
    ($read:ident; $($name:ident($($param:ident: $ty:ty),*)
        uses $uses:tt lists $lists:tt gives $gives:tt answers $answers:tt command $command:tt
        blocks $blocks:tt needs [$($needed:ident $null:ident),*] judged $judged:tt
        { $($code:ident $refuses:literal $text:literal $test:expr;)* })*) => {$(
        #[inline]
        #[allow(unused, clippy::nonminimal_bool, clippy::double_parens, clippy::ptr_arg)]
        pub unsafe fn $name<const NOTES: bool>(
            $read: &mut Reader<NOTES>,
            $($param: $ty),*
        ) -> Option<&'static Condition> {
            $(if Reader::<false>(Vec::new()).number("", $needed) == N(0) {
                const TEXT: &str = concat!(stringify!($needed), " is null");
                return Some(&Condition { code: conditions!(@null $null), text: TEXT, refuses: false });
            })*
            $($read.start_condition();
            // SAFETY: a pointer is null or valid. It is followed only if it is needed, which has
            // been tested, or after the condition's own test.
            if unsafe { $test } {
                return Some(&Condition { code: Code::$code, text: $text, refuses: $refuses });
            })*
            None
        }
    )*};
}

ur_api::for_each_checked_function!(conditions);

impl Call {
    /// Most such calls go on to the C edge, which refuses them as it does without the layer.
    #[cold]
    pub fn violates(&self, condition: &Condition, operands: &[String]) -> Outcome {
        let &Condition { code, text: subject, refuses } = condition;
        let id = match code {
            Code::INVALID_NULL_HANDLE => Id::NullHandle,
            Code::INVALID_NULL_POINTER => Id::NullPointer,
            Code::INVALID_ENUMERATION => Id::UnknownEnum,
            Code::INVALID_SIZE
            | Code::INVALID_BUFFER_SIZE
            | Code::INVALID_USM_SIZE
            | Code::INVALID_WORK_GROUP_SIZE => Id::BadSize,
            _ => Id::BadValue,
        };
        let text = match operands {
            [] => subject.to_owned(),
            [.., value] if id == Id::UnknownEnum => format!("{value} is not in the ABI"),
            _ => format!("`{subject}` must not hold, and does with {}", operands.join(", ")),
        };
        let finding = Finding::new(id, subject, text);
        if refuses {
            return self.refuse(code, finding);
        }
        self.report(&finding);
        Ok(())
    }

    /// The adapter has found that a condition holds which only it can judge.
    #[cold]
    pub fn adapter_refused(&self, code: Code) {
        if !self.has_finding.get() {
            let error = last_error().filter(|(_, error)| error.code() == code);
            let text = error.map_or(format!("{code:?}"), |(_, error)| error.to_string());
            let subject = Code::ENUMERATION.find(code.0).map_or("", |it| it.c_name);
            self.report(&Finding::new(Id::AdapterRefused, subject, text));
        }
    }
}
