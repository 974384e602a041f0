//! A call whose arguments are set by name, so that one mistake can be made in many functions.

use crate::cases::*;
use std::cell::RefCell;
use ur_api::reflect::{Field, Type};

/// Zeroed memory for any structure, array or answer of a call.
type Room = [u64; 64];

/// What calls point to and depend on. It is given up in reverse order.
#[derive(Default)]
pub struct Kept<'a>(RefCell<Vec<Box<dyn FnOnce() + 'a>>>);

impl Drop for Kept<'_> {
    fn drop(&mut self) {
        self.0.take().into_iter().rev().for_each(|undo| undo());
    }
}

#[derive(Clone)]
pub struct Call<'k, 'a> {
    pub t: &'a Rig,
    pub function: &'static EntryPoint,
    pub params: &'static [Field],
    slots: Vec<Slot>,
    kept: &'k Kept<'a>,
}

impl<'k, 'a> Call<'k, 'a> {
    /// Every argument is zero.
    pub fn new(t: &'a Rig, function: &'static EntryPoint, kept: &'k Kept<'a>) -> Self {
        let params = params_of(function.name);
        Self { t, function, params, slots: vec![Slot::default(); params.len()], kept }
    }

    pub unsafe fn send(&self) -> Status {
        (self.function.call_raw)(&self.slots)
    }

    pub fn at_end(&self, undo: impl FnOnce() + 'a) {
        self.kept.0.borrow_mut().push(Box::new(undo));
    }

    pub fn keep<H: Counted>(&self, object: Owned<H>) -> H {
        let handle = *object;
        self.at_end(move || drop(object));
        handle
    }

    /// A room that begins with `value`.
    pub unsafe fn room<T: Copy>(&self, value: T) -> *mut T {
        const { assert!(size_of::<T>() <= size_of::<Room>()) };
        let room = Box::into_raw(Box::<Room>::new([0; 64]));
        room.cast::<T>().write(value);
        self.at_end(move || drop(Box::from_raw(room)));
        room.cast()
    }

    #[track_caller]
    fn place(&self, name: &str) -> usize {
        let place = self.params.iter().position(|param| param.c_name() == name);
        place.unwrap_or_else(|| panic!("{} has no {name}", self.function.name))
    }

    pub unsafe fn get<T: Copy>(&self, name: &str) -> T {
        self.slots[self.place(name)].as_ptr().cast::<T>().read()
    }

    pub unsafe fn set<T: Copy>(&mut self, name: &str, value: T) {
        const { assert!(size_of::<T>() <= size_of::<Slot>()) };
        let place = self.place(name);
        self.slots[place] = Slot::default();
        self.slots[place].as_mut_ptr().cast::<T>().write(value);
    }

    pub unsafe fn point<T: Copy>(&mut self, name: &str, value: T) {
        self.set(name, self.room(value));
    }

    /// This call, with a mistake as `errors.toml` writes it.
    pub unsafe fn with(&self, mistake: &str) -> Self {
        let mut call = self.clone();
        for change in mistake.split(' ') {
            let (path, value) = change.split_once('=').expect(change);
            match path.split_once("->") {
                Some((name, member)) => call.set_member(name, member, value),
                None => call.set(path, self.value(value, &self.params[self.place(path)].ty)),
            }
        }
        call
    }

    /// A structure behind a pointer is copied first, or made if there is none.
    unsafe fn set_member(&mut self, name: &str, member: &str, value: &str) {
        let place = self.place(name);
        let (record, start) = match self.params[place].ty {
            Type::Record(record) => (record, self.slots[place].as_mut_ptr().cast::<u8>()),
            Type::Pointer(Type::Record(record)) => {
                let copy = match self.get::<*const Room>(name).as_ref() {
                    Some(room) => self.room(*room).cast::<u8>(),
                    None => self.room(record.stype.unwrap_or_default()).cast(),
                };
                self.set(name, copy);
                (*record, copy)
            }
            _ => panic!("{name} is no structure"),
        };
        let (field, offset) =
            record.fields.iter().find(|it| it.0.c_name() == member).expect(member);
        let bytes = self.value(value, &field.ty).to_le_bytes();
        start.add(*offset).copy_from(bytes.as_ptr(), field.ty.size());
    }

    unsafe fn value(&self, text: &str, ty: &Type) -> u64 {
        let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(item) = between('[', ']') {
            return self.room(self.value(item, ty)) as u64;
        }
        if let Some(text) = between('\'', '\'') {
            let room = self.room(0u8);
            room.copy_from(text.as_ptr(), text.len());
            return room as u64;
        }
        let t = self.t;
        match (text, ty) {
            // No enum has this value, and no set of flags this bit.
            ("unknown", _) => 1 << 30,
            ("room", _) => self.room(0u8) as u64,
            // A live handle of a type that the parameter is not.
            ("foreign", _) => t.adapter.0 as u64,
            ("stale", _) => (*t.marker(t.queue)).0 as u64,
            ("freed", _) => t.alloc_with(UsmType::DEVICE, null(), 256).start as u64,
            (_, Type::Enum(known)) if text.starts_with(char::is_uppercase) => {
                let named = |name| {
                    let end = format!("_{name}");
                    known.values.iter().find(|it| it.c_name.ends_with(&end)).expect(name).value
                };
                text.split('|').map(named).sum::<u32>().into()
            }
            _ => text.parse().expect(text),
        }
    }
}
