//! The core's ABI: the base release, plus what later releases add.

use crate::RELEASES;
use crate::model::{Corrections, Enum, Function, Object, Record, Releases, Spec, has};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, HashMap};

pub struct Core<'a> {
    pub objects: BTreeMap<String, Object>,
    pub corrections: &'a Corrections,
}

impl<'a> Core<'a> {
    pub fn new(spec: &Spec, corrections: &'a Corrections) -> Result<Self> {
        let order: Vec<&str> =
            RELEASES.iter().map(|it| it.0).skip_while(|name| *name != corrections.base).collect();
        let mut objects = BTreeMap::<String, Object>::new();
        macro_rules! lists {
            ($($list:ident)*) => {$(
                let all = spec.objects.iter().flat_map(|(name, object)| {
                    object.$list.iter().map(move |fact| (name, fact))
                });
                let all: Vec<_> = all.collect();
                for (name, fact) in preferred(&all, &order, |it| (&it.1.name, &it.1.releases)) {
                    objects.entry(name.clone()).or_default().$list.push(fact.clone());
                }
            )*};
        }
        lists!(aliases callbacks enums records functions);
        for known in objects.values_mut().flat_map(|object| &mut object.enums) {
            number(known, &order, corrections)?;
        }
        let core = Self { objects, corrections };
        core.check_fit(spec)?;
        Ok(core)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.objects.values().flat_map(|object| &object.functions)
    }

    pub fn enums(&self) -> impl Iterator<Item = &Enum> {
        self.objects.values().flat_map(|object| &object.enums)
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.objects.values().flat_map(|object| &object.records)
    }

    pub fn value_of(&self, name: &str) -> Option<u32> {
        self.enums().flat_map(|it| &it.values).find(|it| it.name == name).map(|it| it.value)
    }

    /// A shim holds no logic, so the core must take whatever any release passes.
    fn check_fit(&self, spec: &Spec) -> Result<()> {
        for function in spec.objects.values().flat_map(|object| &object.functions) {
            let name = &function.name;
            let ours = self.functions().find(|it| it.name == *name);
            let ours = ours.with_context(|| format!("the core lacks {name}"))?;
            for param in &function.params {
                let path = format!("{name}.{}", param.name);
                ensure!(
                    ours.params.iter().any(|it| it.name == param.name && it.c_type == param.c_type)
                        || self.corrections.converted_params.contains(&path),
                    "the core has no place for {path}; see converted_params"
                );
            }
        }
        let unsupported = self.corrections.unsupported.features.iter().flat_map(|it| &it.functions);
        for name in self.corrections.loader.iter().chain(unsupported) {
            ensure!(self.functions().any(|it| it.name == *name), "there is no function {name}");
        }
        Ok(())
    }
}

/// For each name, the form that the earliest release in `order` has.
fn preferred<T: Clone>(
    all: &[T],
    order: &[&str],
    key: impl Fn(&T) -> (&String, &Releases),
) -> Vec<T> {
    let rank = |fact: &T| order.iter().position(|release| has(key(fact).1, release));
    let is_best = |fact: &&T| {
        let rivals = all.iter().filter(|other| key(other).0 == key(fact).0);
        rank(fact).is_some() && rank(fact) == rivals.filter_map(rank).min()
    };
    all.iter().filter(is_best).cloned().collect()
}

fn number(known: &mut Enum, order: &[&str], corrections: &Corrections) -> Result<()> {
    known.values = preferred(&known.values, order, |it| (&it.name, &it.releases));
    let mut taken = HashMap::new();
    for enumerator in &mut known.values {
        enumerator.value =
            *corrections.core_values.get(&enumerator.name).unwrap_or(&enumerator.value);
        // One release may have two names for a value; two releases may not.
        match taken.insert(enumerator.value, enumerator.clone()) {
            Some(other) if other.releases != enumerator.releases => {
                bail!("{} and {} share a value; see core_values", other.name, enumerator.name)
            }
            _ => {}
        }
    }
    known.values.sort_by_key(|enumerator| enumerator.value);
    Ok(())
}
