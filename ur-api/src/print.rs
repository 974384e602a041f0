//! Writes values and parameters of the ABI as text, in the form that `urPrint*` gives.

use crate::reflect::{Enumeration, Field, Link, Record, Reflect, Signature, Type};
use crate::sys::{BaseDesc, TYPES};
use std::ffi::{CStr, c_void};
use std::fmt::{self, Write};

/// A chain that is longer has a loop.
const DEEPEST: usize = 64;

/// # Safety
/// The pointers in `value` must be null or valid, as for a call that takes it.
pub unsafe fn value<T: Reflect>(value: &T) -> String {
    let mut printer = Printer::default();
    // SAFETY: `value` is a `T`, and the caller vouches for what it points to.
    let _ = unsafe { printer.value(&T::SHAPE, std::ptr::from_ref(value).cast()) };
    printer.text
}

/// Writes a call's parameters. Outputs are shown too, so they must have been written.
///
/// # Safety
/// `params` must point to one pointer for each parameter, each to a value fit for the call.
pub unsafe fn params(signature: &Signature, params: *const *const c_void) -> String {
    // SAFETY: the caller's promise.
    unsafe { params_from(0, signature, params) }
}

/// Like [`params`], but follows no pointer.
///
/// # Safety
/// `params` must point to one pointer for each parameter, each to a value of its type.
pub unsafe fn params_shallow(signature: &Signature, params: *const *const c_void) -> String {
    // SAFETY: the caller's promise; at that depth only the values themselves are read.
    unsafe { params_from(DEEPEST, signature, params) }
}

unsafe fn params_from(depth: usize, signature: &Signature, params: *const *const c_void) -> String {
    let mut printer = Printer { text: String::new(), depth };
    let places = signature.params.iter().enumerate().map(|(index, field)| {
        // SAFETY: the caller's promise.
        (field, unsafe { params.add(index).read() }.cast())
    });
    // SAFETY: the caller's promise.
    let _ = unsafe { printer.fields(&places.collect::<Vec<_>>()) };
    printer.text
}

/// A field, and the address of its value.
type FieldValue<'a> = (&'a Field, *const u8);

/// Each unsafe method needs its addresses to hold values of the types given, whose pointers are
/// null or valid.
#[derive(Default)]
struct Printer {
    text: String,
    depth: usize,
}

/// # Safety
/// `at` must hold an unsigned integer or a pointer of `size` bytes.
unsafe fn number(at: *const u8, size: usize) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the caller's promise; no such type is longer than `bytes`.
    unsafe { at.copy_to_nonoverlapping(bytes.as_mut_ptr(), size.min(8)) };
    u64::from_le_bytes(bytes)
}

impl Printer {
    unsafe fn value(&mut self, ty: &Type, at: *const u8) -> fmt::Result {
        // SAFETY: `at` holds a `ty`, and each arm reads just that.
        unsafe {
            match *ty {
                Type::Void | Type::List(_) => Ok(()),
                Type::Bool | Type::Char | Type::Unsigned(_) => {
                    write!(self.text, "{}", number(at, ty.size()))
                }
                Type::Signed => write!(self.text, "{}", at.cast::<i32>().read_unaligned()),
                Type::Float => write!(self.text, "{}", at.cast::<f32>().read_unaligned()),
                Type::Opaque => self.pointer(at, &Type::Void),
                Type::Enum(known) => self.enumerated(known, number(at, 4) as u32),
                Type::Record(record) => self.record(record, at, None),
                Type::Pointer(target) => self.pointer(at, target),
                Type::Array(item, length) => self.items(item, at, length),
            }
        }
    }

    fn enumerated(&mut self, known: &Enumeration, value: u32) -> fmt::Result {
        if known.c_name == "ur_api_version_t" {
            return write!(self.text, "{}.{}", value >> 16, value & 0xffff);
        }
        if !known.is_flags {
            return self
                .text
                .write_str(known.find(value).map_or("unknown enumerator", |it| it.c_name));
        }
        let set = known.values.iter().filter(|flag| value & flag.value != 0);
        let mut names: Vec<String> = set.clone().map(|flag| flag.c_name.into()).collect();
        match set.fold(value, |rest, flag| rest & !flag.value) {
            0 if names.is_empty() => names.push("0".into()),
            0 => {}
            rest => names.push(format!("unknown bit flags {rest:032b}")),
        }
        self.text.write_str(&names.join(" | "))
    }

    unsafe fn items(&mut self, item: &Type, at: *const u8, count: usize) -> fmt::Result {
        self.text.push('{');
        for index in 0..count {
            self.text.push_str(if index == 0 { "" } else { ", " });
            // SAFETY: `at` holds `count` items.
            unsafe { self.value(item, at.add(index * item.size())) }?;
        }
        self.text.write_char('}')
    }

    /// Writes the pointer that `at` holds, and lets `show` add what it points to.
    unsafe fn follow(
        &mut self,
        at: *const u8,
        show: impl FnOnce(&mut Self, *const u8) -> fmt::Result,
    ) -> fmt::Result {
        // SAFETY: `at` holds a pointer.
        let target = unsafe { at.cast::<*const u8>().read_unaligned() };
        if target.is_null() {
            return self.text.write_str("nullptr");
        }
        write!(self.text, "{target:p}")?;
        if self.depth < DEEPEST {
            self.depth += 1;
            show(self, target)?;
            self.depth -= 1;
        }
        Ok(())
    }

    fn bracketed(&mut self, show: impl FnOnce(&mut Self) -> fmt::Result) -> fmt::Result {
        self.text.push_str(" (");
        show(self)?;
        self.text.write_char(')')
    }

    unsafe fn pointer(&mut self, at: *const u8, ty: &Type) -> fmt::Result {
        // SAFETY: `at` holds a pointer to a `ty`; a `char` starts a C string.
        unsafe {
            self.follow(at, |this, target| match ty {
                Type::Void => Ok(()),
                Type::Char => {
                    write!(this.text, " ({})", CStr::from_ptr(target.cast()).to_string_lossy())
                }
                _ => this.bracketed(|this| this.value(ty, target)),
            })
        }
    }

    unsafe fn record(&mut self, record: &Record, at: *const u8, tag: Option<u32>) -> fmt::Result {
        let is_set = |field: &Field| match field.usage.link {
            Link::When(value) => Some(value) == tag,
            _ => true,
        };
        let set = record.fields.iter().filter(|(field, _)| is_set(field));
        let places: Vec<_> = set.map(|(field, offset)| (field, at.wrapping_add(*offset))).collect();
        let kind = if record.is_union { "union" } else { "struct" };
        write!(self.text, "({kind} {}){{", record.c_name)?;
        // SAFETY: the places are the record's members.
        unsafe { self.fields(&places) }?;
        self.text.write_char('}')
    }

    unsafe fn fields(&mut self, places: &[FieldValue]) -> fmt::Result {
        for (index, place) in places.iter().enumerate() {
            write!(self.text, "{}.{} = ", if index == 0 { "" } else { ", " }, place.0.c_name())?;
            // SAFETY: passed on from the caller.
            unsafe { self.field(*place, places) }?;
        }
        Ok(())
    }

    unsafe fn field(&mut self, (field, at): FieldValue, siblings: &[FieldValue]) -> fmt::Result {
        let sibling = |name: &str| siblings.iter().find(|(field, _)| field.c_name() == name);
        // SAFETY: each place holds its field's type, and the links come from the spec: a sibling
        // is a number, and the pointer leads to as much as that number says.
        unsafe {
            let read = |name| sibling(name).map_or(0, |(field, at)| number(*at, field.ty.size()));
            match (field.usage.link, field.ty) {
                (Link::Tag(tag), Type::Record(union)) => {
                    self.record(union, at, Some(read(tag) as u32))
                }
                (Link::Count(count), Type::Pointer(item)) => self.follow(at, |this, first| {
                    this.text.push(' ');
                    this.items(item, first, read(count) as usize)
                }),
                (Link::Query(key), _) => {
                    let ty = sibling(key).and_then(|(field, _)| match field.ty {
                        Type::Enum(queries) => queries.find(read(key) as u32)?.answer,
                        _ => None,
                    });
                    let size = read("propSize") as usize;
                    self.follow(at, |this, bytes| match ty {
                        Some(ty) if size >= ty.size() => {
                            this.bracketed(|this| this.answer(ty, bytes, size))
                        }
                        _ => Ok(()),
                    })
                }
                _ if field.c_name() == "pNext" => self.follow(at, |this, next| this.chained(next)),
                _ => self.value(&field.ty, at),
            }
        }
    }

    unsafe fn answer(&mut self, ty: Type, at: *const u8, size: usize) -> fmt::Result {
        // SAFETY: `at` has `size` bytes, and no arm reads past them.
        unsafe {
            match ty {
                Type::List(Type::Char) => {
                    let length = (0..size).take_while(|index| *at.add(*index) != 0).count();
                    self.text
                        .write_str(&String::from_utf8_lossy(std::slice::from_raw_parts(at, length)))
                }
                Type::List(Type::Pointer(_)) => self.items(&Type::Opaque, at, size / ty.size()),
                Type::List(item) => self.items(item, at, size / item.size()),
                _ => self.value(&ty, at),
            }
        }
    }

    unsafe fn chained(&mut self, at: *const u8) -> fmt::Result {
        // SAFETY: every structure of a chain begins like `BaseDesc`.
        let stype = unsafe { (*at.cast::<BaseDesc>()).stype };
        match TYPES.iter().find(|ty| matches!(ty, Type::Record(it) if it.stype == Some(stype))) {
            // SAFETY: `stype` says that it is this structure.
            Some(ty) => self.bracketed(|this| unsafe { this.value(ty, at) }),
            None => self.text.write_str(" (unknown structure)"),
        }
    }
}
