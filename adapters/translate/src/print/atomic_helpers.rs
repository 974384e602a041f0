//! Relaxed atomic operations as functions. What a dialect has no instruction for is a loop of
//! compare-and-exchange on the word of 32 or 64 bits that holds the value.

use super::Unit;
use super::barrier::MemoryScope;
use super::operand::Operand;
use super::operator::{Operator, tag};
use super::types::{scalar_name, signed, unsigned};
use crate::Dialect;
use crate::error::Result;
use crate::ir::{Scalar, Space, Type};

/// The function takes the address `p`, then the value `x`, then the `expected` value, as far as it
/// needs them. It returns the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Load,
    Store,
    Exchange,
    CompareExchange,
    Combine(Operator),
}

#[derive(Clone, Copy)]
pub struct Location {
    pub scalar: Scalar,
    pub space: Space,
    pub scope: MemoryScope,
}

impl Unit<'_> {
    pub fn atomic_helper(&self, update: Update, location: Location) -> Result<String> {
        let Location { scalar, space, scope } = location;
        let (ty, pointer) = (self.type_name(Type::Scalar(scalar))?, self.pointer_name(space));
        let (verb, parameters) = match update {
            Update::Load => ("load".into(), format!("{pointer} p")),
            Update::CompareExchange => {
                ("cas".into(), format!("{pointer} p, {ty} x, {ty} expected"))
            }
            Update::Combine(operator) => (format!("{operator:?}"), format!("{pointer} p, {ty} x")),
            _ => (format!("{update:?}"), format!("{pointer} p, {ty} x")),
        };
        let name = format!("atomic_{verb}_{}_{space:?}_{scope:?}", tag(scalar)).to_lowercase();
        let native = match self.target.dialect {
            _ if space == Space::Private || scalar.size() < 4 => None,
            Dialect::Nvidia => ptx(update, location),
            Dialect::SubGroups => opencl_2(update, location),
            Dialect::Plain => self.opencl_1(update, location),
        };
        let object = || {
            let alias = self.alias_name(&ty, scalar.size());
            format!("*(volatile {}{alias} *)p", self.qualifier(space))
        };
        let body = match (native, update) {
            (Some(body), _) => body,
            (None, Update::Load) => format!("return {};", object()),
            (None, Update::Store) => format!("{} = x; return x;", object()),
            (None, _) if space == Space::Private => {
                format!(
                    "{ty} old = {0}; {0} = {1}; return old;",
                    object(),
                    self.updated(update, scalar)?
                )
            }
            (None, _) => self.exchange_loop(update, location)?,
        };
        Ok(self.helper(&ty, &name, &parameters, &body))
    }

    /// The value that replaces `old`.
    fn updated(&self, update: Update, scalar: Scalar) -> Result<Operand> {
        let bits = |name| Operand::named(name, scalar).bits();
        let expression = match update {
            Update::Combine(operator) => format!("{}(old, x)", self.operator(operator, scalar)?),
            Update::CompareExchange => format!("{} == {} ? x : old", bits("old"), bits("expected")),
            _ => "x".into(),
        };
        Ok(Operand::wrap(&expression, scalar))
    }

    fn exchange_loop(&self, update: Update, location: Location) -> Result<String> {
        let (scalar, size) = (location.scalar, location.scalar.size().max(4));
        let whole = Location { scalar: Scalar::Int(size as u32 * 8), ..location };
        let load = self.atomic_helper(Update::Load, whole)?;
        let exchange = self.atomic_helper(Update::CompareExchange, whole)?;
        let (word, ty) = (unsigned(size), scalar_name(scalar));
        let offset = if scalar.size() < 4 { "(uint)(ulong)p & 3" } else { "0" };
        let old = Operand::from_bits("seen >> shift", scalar);
        let (new, mask) = (self.updated(update, scalar)?.bits(), scalar.mask());
        Ok(format!(
            "uint offset = {offset}, shift = offset * 8;
  {word} seen, found = {load}(p - offset);
  {ty} old;
  do {{
    seen = found;
    old = {old};
    found = {exchange}(p - offset, (seen & ~(({word}){mask:#x} << shift)) | ({word}){new} << shift, seen);
  }} while (found != seen);
  return old;"
        ))
    }

    fn opencl_1(&self, update: Update, Location { scalar, space, .. }: Location) -> Option<String> {
        let (verb, ty) = integer_verb(update, scalar)?;
        let prefix = if scalar.size() == 8 { "atom" } else { "atomic" };
        let object = format!("(volatile {}{ty} *)p", self.qualifier(space));
        self.declare("atomics of 64 bits".into(), |_| {
            let enable =
                |part| format!("#pragma OPENCL EXTENSION cl_khr_int64_{part}_atomics : enable\n");
            enable("base") + &enable("extended")
        });
        match update {
            Update::Load | Update::Store => None,
            Update::Exchange => Some(format!("return {prefix}_xchg({object}, x);")),
            Update::CompareExchange => {
                Some(format!("return {prefix}_cmpxchg({object}, expected, x);"))
            }
            Update::Combine(_) => Some(format!("return {prefix}_{verb}({object}, ({ty})x);")),
        }
    }
}

/// The name that all dialects give an operator, and the integer type on which it works.
fn integer_verb(update: Update, scalar: Scalar) -> Option<(&'static str, &'static str)> {
    let (plain, with_sign) = (unsigned(scalar.size()), signed(scalar.size()));
    Some(match update {
        _ if scalar.is_float() => return None,
        Update::Combine(Operator::Add) => ("add", plain),
        Update::Combine(Operator::Min) => ("min", plain),
        Update::Combine(Operator::Max) => ("max", plain),
        Update::Combine(Operator::SignedMin) => ("min", with_sign),
        Update::Combine(Operator::SignedMax) => ("max", with_sign),
        Update::Combine(Operator::And) => ("and", plain),
        Update::Combine(Operator::Or) => ("or", plain),
        Update::Combine(Operator::Xor) => ("xor", plain),
        Update::Combine(Operator::Multiply) => return None,
        _ => ("", plain),
    })
}

fn opencl_2(update: Update, Location { scalar, scope, .. }: Location) -> Option<String> {
    let (verb, ty) = integer_verb(update, scalar)?;
    let (object, order) = (format!("(volatile atomic_{ty} *)p"), "memory_order_relaxed");
    let tail = format!("{order}, {}", scope.opencl());
    Some(match update {
        Update::Load => format!("return atomic_load_explicit({object}, {tail});"),
        Update::Store => format!("atomic_store_explicit({object}, x, {tail}); return x;"),
        Update::Exchange => format!("return atomic_exchange_explicit({object}, x, {tail});"),
        Update::CompareExchange => format!(
            "atomic_compare_exchange_strong_explicit({object}, &expected, x, {order}, {tail}); return expected;"
        ),
        Update::Combine(_) => {
            format!("return atomic_fetch_{verb}_explicit({object}, ({ty})x, {tail});")
        }
    })
}

/// PTX takes a volatile load or store for a relaxed one.
fn ptx(update: Update, Location { scalar, space, scope }: Location) -> Option<String> {
    let (verb, kind) = match update {
        Update::Load | Update::Store => return None,
        Update::Exchange => ("exch", 'b'),
        Update::CompareExchange => ("cas", 'b'),
        Update::Combine(Operator::Add) if scalar.is_float() => ("add", 'f'),
        Update::Combine(Operator::And | Operator::Or | Operator::Xor) => {
            (integer_verb(update, scalar)?.0, 'b')
        }
        Update::Combine(Operator::SignedMin | Operator::SignedMax) => {
            (integer_verb(update, scalar)?.0, 's')
        }
        Update::Combine(_) => (integer_verb(update, scalar)?.0, 'u'),
    };
    let r = match scalar {
        Scalar::Float => 'f',
        Scalar::Double => 'd',
        Scalar::Int(32) => 'r',
        _ => 'l',
    };
    let place = match (space, scope) {
        (Space::Local, _) => ".shared",
        (Space::Global, MemoryScope::System) => ".sys.global",
        (Space::Global, _) => ".global",
        (_, MemoryScope::System) => ".sys",
        _ => "",
    };
    let (operands, inputs) = match update {
        Update::CompareExchange => ("%2, %3", format!(r#""{r}"(expected), "{r}"(x)"#)),
        _ => ("%2", format!(r#""{r}"(x)"#)),
    };
    Some(format!(
        r#"{} old;
  __asm__ volatile("atom{place}.{verb}.{kind}{} %0, [%1], {operands};" : "={r}"(old) : "l"((ulong)p), {inputs} : "memory");
  return old;"#,
        scalar_name(scalar),
        scalar.bits()
    ))
}
