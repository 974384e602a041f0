//! Folds one release's facts into the spec, so that a fact stands once, with its releases.

use crate::RELEASES;
use crate::model::{
    Alias, Callback, Condition, Enum, Enumerator, Function, Object, Record, Releases, Spec,
};
use std::collections::BTreeMap;

trait Fact: Default {
    fn releases(&mut self) -> &mut Releases;
    fn same(&self, other: &Self) -> bool;
    /// Moves in the parts of `other`, which have releases of their own.
    fn absorb(&mut self, _other: &mut Self, _release: &str) {}
    /// Leaves out the releases of the parts where they are `own`.
    fn shorten(&mut self, _own: &Releases) {}
}

macro_rules! fact {
    ($type:ty: $($key:ident),+ $(; $parts:ident)?) => {
        impl Fact for $type {
            fn releases(&mut self) -> &mut Releases {
                &mut self.releases
            }
            fn same(&self, other: &Self) -> bool {
                $(self.$key == other.$key)&&+
            }
            $(fn absorb(&mut self, other: &mut Self, release: &str) {
                for part in std::mem::take(&mut other.$parts) {
                    if let Some(new) = merge(self.$parts.iter_mut(), part, release) {
                        self.$parts.push(new);
                    }
                }
            }
            fn shorten(&mut self, own: &Releases) {
                shorten(&mut self.$parts, own);
            })?
        }
    };
}

fact!(Alias: name, integer);
fact!(Callback: name, returns, params);
fact!(Record: name, union, fields);
fact!(Enum: name; values);
fact!(Enumerator: name, value, answer, optional);
fact!(Function: name, params; errors);
fact!(Condition: code, when, in_words);

/// Adds `release` to the known fact that equals `new`, or returns `new` ready to be stored.
fn merge<'a, T: Fact + 'a>(
    mut known: impl Iterator<Item = &'a mut T>,
    mut new: T,
    release: &str,
) -> Option<T> {
    if let Some(old) = known.find(|old| old.same(&new)) {
        if !old.releases().iter().any(|name| name == release) {
            old.releases().insert(0, release.to_owned());
        }
        old.absorb(&mut new, release);
        return None;
    }
    let mut parts = T::default();
    parts.absorb(&mut new, "");
    new.absorb(&mut parts, release);
    *new.releases() = vec![release.to_owned()];
    Some(new)
}

fn shorten<T: Fact>(facts: &mut [T], around: &Releases) {
    for fact in facts {
        let own = fact.releases().clone();
        fact.shorten(&own);
        if own == *around {
            fact.releases().clear();
        }
    }
}

/// Releases are added newest first. A declaration that moved between objects stays where the
/// newest release has it.
pub fn add(spec: &mut Spec, release: &str, objects: BTreeMap<String, Object>) {
    for (name, object) in objects {
        macro_rules! lists {
            ($($list:ident)*) => {$(
                for fact in object.$list {
                    let known = spec.objects.values_mut().flat_map(|object| &mut object.$list);
                    if let Some(new) = merge(known, fact, release) {
                        spec.objects.entry(name.clone()).or_default().$list.push(new);
                    }
                }
            )*};
        }
        lists!(aliases callbacks enums records functions);
    }
}

pub fn finish(spec: &mut Spec) {
    let all = RELEASES.iter().map(|(name, _)| (*name).to_owned()).collect();
    for object in spec.objects.values_mut() {
        shorten(&mut object.aliases, &all);
        shorten(&mut object.callbacks, &all);
        shorten(&mut object.enums, &all);
        shorten(&mut object.records, &all);
        shorten(&mut object.functions, &all);
        for known in &mut object.enums {
            known.values.sort_by_key(|enumerator| enumerator.value);
        }
    }
}
