//! What the validation layer needs to know of each function: its handles and its error conditions.

use super::core::Core;
use super::expression::translate;
use super::names::ident;
use crate::model::{Condition, Excuse, Field, Function, Judge, has};
use anyhow::{Context, Result, ensure};

pub fn list(core: &Core) -> Result<String> {
    check_corrections(core)?;
    let mut body = String::from("    read;\n");
    for function in core.functions() {
        body += &entry(core, function).with_context(|| function.name.clone())?;
    }
    let doc = "Hands `$expand` each function with the handles that it uses and gives, the pointers \
               that it needs, the refusals of an adapter that are findings, and its conditions.";
    Ok(super::functions::list_macro("for_each_checked_function", doc, &body))
}

/// Those of the release that gave the core this function.
fn conditions<'a>(core: &Core, function: &'a Function) -> Vec<&'a Condition> {
    let base = &core.corrections.base;
    let release = if has(&function.releases, base) { base } else { &function.releases[0] };
    function.errors.iter().filter(|it| has(&it.releases, release)).collect()
}

fn entry(core: &Core, function: &Function) -> Result<String> {
    let (name, corrections) = (&function.name, &core.corrections.conditions);
    let in_words = core.corrections.in_words.iter().filter(|it| it.functions.contains(name));
    let mut judged: Vec<&str> =
        in_words.filter(|it| it.judge == Judge::Adapter).map(|it| it.code.as_str()).collect();
    let (mut needs, mut tests) = (Vec::new(), String::new());
    for Condition { code, when, .. } in conditions(core, function) {
        let Some(when) = when else { continue };
        let corrected = corrections.get(&format!("{name}: {when}")).or(corrections.get(when));
        match corrected.unwrap_or(when).as_str() {
            "valid" => {}
            "adapter" => judged.push(code),
            text => match text.strip_prefix("NULL == ").filter(|it| !it.contains([' ', '-'])) {
                Some(param) => needs.push(format!("{param} {}", &code["INVALID_".len()..])),
                None => {
                    let test = translate(core, text, code == "INVALID_ENUMERATION");
                    let mut test = test.with_context(|| format!("cannot translate `{text}`"))?;
                    let mut excuses = core.corrections.broken_by_libsycl.iter();
                    let is_excused =
                        excuses.any(|it| it.when == *when && it.functions.contains(name));
                    if is_excused {
                        test += " && !$crate::libsycl::is_calling()";
                    }
                    let refuses =
                        is_excused || core.corrections.refused_by_validation.contains(when);
                    tests += &format!("\n        {code} {refuses} {text:?} {test};");
                }
            },
        }
    }
    judged.sort_unstable();
    judged.dedup();
    let params: Vec<_> = (function.params.iter())
        .map(|param| format!("{}: {}", ident(&param.name), core.rust_type(&param.c_type)))
        .collect();
    Ok(format!(
        "    {name}({})\n        {} needs [{}] judged [{}] {{{tests}}}\n",
        params.join(", "),
        roles(core, &function.params),
        needs.join(", "),
        judged.join(" "),
    ))
}

fn roles(core: &Core, params: &[Field]) -> String {
    let is_handle = |param: &Field| {
        let mut aliases = core.objects.values().flat_map(|object| &object.aliases);
        aliases.any(|alias| alias.integer.is_none() && param.c_type.contains(&alias.name))
    };
    let words = |describe: &dyn Fn(&Field) -> Option<String>| {
        params.iter().filter_map(describe).collect::<Vec<_>>().join(" ")
    };
    let named =
        |is_chosen: &dyn Fn(&Field) -> bool| words(&|it| is_chosen(it).then(|| it.name.clone()));
    let is_command = params.first().is_some_and(|it| it.name == "hQueue")
        && params.iter().any(|it| it.name == "phEvent");
    format!(
        "uses [{}] lists [{}] gives [{}] answers [{}] command [{}] blocks [{}]",
        named(&|it| is_handle(it) && !it.c_type.contains('*')),
        words(&|it| {
            let count = it.count.as_ref().filter(|_| is_handle(it) && !it.written)?;
            Some(format!("{} {count}", it.name))
        }),
        named(&|it| is_handle(it) && it.written && it.count.is_none() && it.c_type.contains('*')),
        words(&|it| {
            let has_size = params.last().is_some_and(|it| it.name == "pPropSizeRet");
            let query = it.query.as_ref().filter(|_| it.written && has_size)?;
            Some(format!("{query} {} pPropSizeRet", it.name))
        }),
        named(&|it| is_command && it.name == "phEvent"),
        named(&|it| is_command && it.name.starts_with("blocking")),
    )
}

/// Every correction must still have its condition, and every condition in words its judge.
fn check_corrections(core: &Core) -> Result<()> {
    let corrections = core.corrections;
    for key in corrections.conditions.keys().chain(&corrections.refused_by_validation) {
        let is_meant = |function: &Function| {
            let mut texts = function.errors.iter().filter_map(|it| it.when.as_ref());
            texts.any(|when| key == when || *key == format!("{}: {when}", function.name))
        };
        ensure!(core.functions().any(is_meant), "no function has the condition `{key}`");
    }
    for Excuse { when, functions } in &corrections.broken_by_libsycl {
        for name in functions {
            let mut errors =
                core.functions().filter(|it| it.name == *name).flat_map(|it| &it.errors);
            ensure!(
                errors.any(|it| it.when.as_ref() == Some(when)),
                "{name} has no condition `{when}`"
            );
        }
    }
    for name in corrections.in_words.iter().flat_map(|entry| &entry.functions) {
        ensure!(core.functions().any(|it| it.name == *name), "there is no function {name}");
    }
    for function in core.functions().filter(|it| !corrections.unsupported.everywhere(it)) {
        let (name, stated) = (&function.name, conditions(core, function));
        let listed = || corrections.in_words.iter().filter(|it| it.functions.contains(name));
        for code in stated.iter().map(|it| &it.code).chain(listed().map(|it| &it.code)) {
            let stated: u32 =
                stated.iter().filter(|it| it.code == *code).map(|it| it.in_words).sum();
            let mentions = listed().filter(|it| it.code == *code).flat_map(|it| &it.functions);
            let listed = mentions.filter(|it| *it == name).count();
            ensure!(
                listed == stated as usize,
                "{name} has {stated} conditions in words for {code}, and `in_words` in \
                 corrections.toml lists {listed}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Corrections;

    fn generate(change: impl FnOnce(&mut Corrections)) -> Result<String> {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ur-api/spec");
        let (spec, mut corrections) = crate::store::load(&folder)?;
        change(&mut corrections);
        list(&Core::new(&spec, &corrections)?)
    }

    #[test]
    fn no_condition_in_words_is_forgotten() {
        generate(|_| {}).unwrap();
        let error = generate(|it| it.in_words.retain(|it| it.code != "INVALID_SPEC_ID"));
        assert!(
            error.unwrap_err().to_string().contains("1 conditions in words for INVALID_SPEC_ID")
        );
    }

    #[test]
    fn a_correction_of_no_condition_is_refused() {
        let error = generate(|it| drop(it.conditions.insert("size == 7".into(), "valid".into())));
        assert!(error.unwrap_err().to_string().contains("`size == 7`"));
    }

    #[test]
    fn an_expression_keeps_the_precedence_of_c() {
        let text =
            generate(|it| drop(it.conditions.insert("size == 0".into(), "a & b == 1".into())));
        // C compares first, which makes this the bits of a truth: no condition means that.
        assert!(format!("{:#}", text.unwrap_err()).contains("a number is expected"));
        let text =
            generate(|it| drop(it.conditions.insert("size == 0".into(), "1 - 2 * 3".into())));
        assert!(text.unwrap().contains("((N(1) - (N(2) * N(3))) != N(0))"));
    }
}
