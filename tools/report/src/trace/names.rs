//! The names of kernels, calls and places, each kept once.

use std::collections::HashMap;
use std::rc::Rc;

pub type NameId = u32;

pub const NO_NAME: NameId = 0;
/// Stands for all that came after the limit.
const FURTHER: NameId = 1;
/// What a name takes beside its text, here and in the sums.
const OVERHEAD_BYTES: usize = 128;

pub struct Names {
    ids: HashMap<Rc<str>, NameId>,
    texts: Vec<Rc<str>>,
    room: usize,
}

impl Names {
    pub fn with_room(room: usize) -> Self {
        Self { ids: HashMap::new(), texts: vec!["".into(), "(further names)".into()], room }
    }

    pub fn id(&mut self, name: &str) -> NameId {
        if name.is_empty() {
            return NO_NAME;
        } else if let Some(id) = self.ids.get(name) {
            return *id;
        }
        let Some(room) = self.room.checked_sub(name.len() + OVERHEAD_BYTES) else { return FURTHER };
        let (id, text) = (self.texts.len() as NameId, Rc::<str>::from(name));
        self.room = room;
        self.ids.insert(text.clone(), id);
        self.texts.push(text);
        id
    }

    pub fn text(&self, id: NameId) -> &str {
        &self.texts[id as usize]
    }
}
