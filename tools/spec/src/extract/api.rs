//! Reads the declarations of `ur_api.h`, and the tags and expressions in their comments.

use super::regex;
use crate::model::{Alias, Callback, Condition, Enum, Enumerator, Field, Function, Object, Record};
use anyhow::{Context, Result, bail};
use regex_lite::Regex;
use std::{collections::BTreeMap, sync::LazyLock};

/// Experimental regions that are large enough for a file of their own.
const LARGE_EXPERIMENTS: [&str; 3] = ["bindless_images", "command_buffer", "graph"];

pub fn parse(header: &str) -> Result<BTreeMap<String, Object>> {
    let mut objects = BTreeMap::<String, Object>::new();
    for region in header.split("#pragma region ").skip(1) {
        let (title, body) = region.split_once('\n').context("a region has no body")?;
        if title.trim() != "callbacks" {
            let object = objects.entry(object_name(title.trim())).or_default();
            for block in body.split("\n////") {
                declarations(block, object)?;
            }
        }
    }
    Ok(objects)
}

fn object_name(title: &str) -> String {
    match title.strip_suffix("_(experimental)") {
        Some(name) if LARGE_EXPERIMENTS.contains(&name) => name,
        Some(_) => "experimental",
        None => title,
    }
    .to_owned()
}

fn declarations(block: &str, object: &mut Object) -> Result<()> {
    static FUNCTION: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)\nUR_APIEXPORT ur_result_t UR_APICALL\s+(\w+)\((.*)\);"));
    static BRACED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)\ntypedef (enum|struct|union) (\w+) \{(.*)\n\}"));
    static CALLBACK: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)\ntypedef (\w+) \(\*(\w+)\)\((.*)\);"));
    static ALIAS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\ntypedef (?:struct \w+\s+\*|(u\w+)\s+)(\w+);"));

    if let Some(found) = FUNCTION.captures(block) {
        let (name, params) = (found[1].to_owned(), fields(&found[2])?);
        let errors = conditions(block);
        object.functions.push(Function { name, params, errors, ..Default::default() });
    } else if let Some(found) = BRACED.captures(block) {
        let name = found[2].to_owned();
        if &found[1] == "enum" {
            object.enums.push(Enum { name, values: enumerators(&found[3])?, ..Default::default() });
        } else {
            let (union, fields) = (&found[1] == "union", fields(&found[3])?);
            object.records.push(Record { name, union, fields, ..Default::default() });
        }
    } else if let Some(found) = CALLBACK.captures(block) {
        let (returns, name) = (found[1].to_owned(), found[2].to_owned());
        let params = fields(&found[3])?;
        object.callbacks.push(Callback { name, returns, params, ..Default::default() });
    } else if let Some(found) = ALIAS.captures(block) {
        let (name, integer) = (found[2].to_owned(), found.get(1).map(|it| it.as_str().to_owned()));
        object.aliases.push(Alias { name, integer, ..Default::default() });
    } else if block.contains("\ntypedef") || block.contains("\nUR_APIEXPORT") {
        bail!("cannot read this declaration:{block}");
    }
    Ok(())
}

/// Splits a list of declarations into pairs of comment and code, each on one line.
fn commented(list: &str) -> Vec<(String, String)> {
    let mut items = Vec::new();
    let (mut comment, mut code) = (String::new(), String::new());
    for line in list.lines().map(str::trim).chain([","]) {
        if let Some(text) = line.strip_prefix("///") {
            comment += text;
            continue;
        }
        code = format!("{code} {line}");
        if line.ends_with([',', ';']) {
            let declaration = code.trim_matches([' ', ',', ';']);
            if !declaration.is_empty() && declaration != "void" {
                items.push((comment.trim().to_owned(), declaration.to_owned()));
            }
            (comment, code) = Default::default();
        }
    }
    items
}

/// The bracketed tags that open a comment.
fn tags(comment: &str) -> Vec<&str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[((?:[^\[\]]|\[\d*\])*)\]"));
    let (mut rest, mut tags) = (comment, Vec::new());
    while let Some(found) = TAG.find(rest) {
        tags.push(&rest[1..found.end() - 1]);
        rest = &rest[found.end()..];
    }
    tags
}

fn fields(list: &str) -> Result<Vec<Field>> {
    static DECLARATOR: LazyLock<Regex> = LazyLock::new(|| regex(r"^(.*[ *])(\w+)(\[\d+\])?$"));
    let field = |(comment, code): (String, String)| {
        let found = DECLARATOR.captures(&code).with_context(|| format!("cannot read `{code}`"))?;
        let c_type = format!("{}{}", found[1].trim(), found.get(3).map_or("", |it| it.as_str()));
        let mut field = Field { name: found[2].to_owned(), c_type, ..Default::default() };
        for tag in tags(&comment) {
            apply_tag(&mut field, tag)?;
        }
        Ok(field)
    };
    commented(list).into_iter().map(field).collect()
}

fn apply_tag(field: &mut Field, tag: &str) -> Result<()> {
    let (word, rest) = tag.split_once('(').unwrap_or((tag, ""));
    let args: Vec<&str> = rest.trim_end_matches(')').split(',').map(str::trim).collect();
    match (word, &args[..]) {
        ("in", _) => field.read = true,
        ("out", _) => field.written = true,
        ("in,out", _) => (field.read, field.written) = (true, true),
        ("optional", _) => field.optional = true,
        ("nocheck", _) => field.unchecked = true,
        ("alloc" | "retain" | "release", _) => field.lifetime = Some(word.to_owned()),
        ("range", ["0", count]) => field.count = Some((*count).to_owned()),
        ("bounds", _) => field.bounds = Some(args.join(", ")),
        ("tagged_by", [sibling]) => field.tag = Some((*sibling).to_owned()),
        ("typename", [sibling, _]) => field.query = Some((*sibling).to_owned()),
        _ => bail!("{} has the unknown tag [{tag}]", field.name),
    }
    Ok(())
}

fn enumerators(list: &str) -> Result<Vec<Enumerator>> {
    let mut values = Vec::new();
    for (comment, code) in commented(list) {
        let (name, value) = code.split_once('=').with_context(|| format!("no value: {code}"))?;
        let name = name.replace("[[deprecated]]", "").trim().to_owned();
        if !name.ends_with("_FORCE_UINT32") {
            let tags = tags(&comment);
            let answer = tags.first().filter(|_| name.contains("_INFO_"));
            values.push(Enumerator {
                value: number(value.trim()).with_context(|| format!("cannot read `{code}`"))?,
                answer: answer.map(|c_type| c_type.replace("::", "")),
                optional: tags.contains(&"optional-query"),
                name,
                ..Default::default()
            });
        }
    }
    Ok(values)
}

fn number(text: &str) -> Option<u32> {
    let call = |name: &str| text.strip_prefix(name)?.strip_suffix(')');
    if let Some(bit) = call("UR_BIT(") {
        1u32.checked_shl(bit.trim().parse().ok()?)
    } else if let Some((major, minor)) = call("UR_MAKE_VERSION(").and_then(|it| it.split_once(','))
    {
        Some(number(major.trim())? << 16 | number(minor.trim())?)
    } else if let Some(hex) = text.strip_prefix("0x") {
        u32::from_str_radix(hex, 16).ok()
    } else {
        text.parse().ok()
    }
}

/// The `@returns` list: each code, with its expressions and the count of its other conditions.
fn conditions(block: &str) -> Vec<Condition> {
    let Some((_, returns)) = block.split_once("/// @returns\n") else { return Vec::new() };
    let lines = returns.lines().map_while(|line| line.strip_prefix("///"));
    let mut bullets = Vec::<String>::new();
    for line in lines {
        match bullets.last_mut() {
            Some(last) if !line.starts_with("     - ") && !line.starts_with("         + ") => {
                *last = format!("{last} {}", line.trim());
            }
            _ => bullets.push(line.trim().to_owned()),
        }
    }
    let mut all = Vec::new();
    for group in bullets.chunk_by(|_, next| next.starts_with('+')) {
        let name = group[0].trim_start_matches(['-', ' ', ':']).split(' ').next().unwrap_or("");
        let Some(code) = name.strip_prefix("UR_RESULT_ERROR_") else { continue };
        let blank = Condition { code: code.to_owned(), ..Default::default() };
        let expressions: Vec<&str> = (group[1..].iter())
            .filter_map(|bullet| bullet.strip_prefix("+ `")?.strip_suffix('`'))
            .filter(|expression| !expression.contains('`'))
            .collect();
        for expression in &expressions {
            all.push(Condition { when: Some(expression.replace("::", "")), ..blank.clone() });
        }
        let in_words = (group.len() - 1 - expressions.len()) as u32;
        if in_words > 0 || expressions.is_empty() {
            all.push(Condition { in_words, ..blank });
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "#pragma region box\n////\n/// @returns
///     - ::UR_RESULT_SUCCESS
///     - ::UR_RESULT_ERROR_INVALID_SIZE
///         + `n == 0 ||
///         n > 3`
///         + When `n` is unlucky.
UR_APIEXPORT ur_result_t UR_APICALL urBoxFill(
    /// [in] how many
    uint32_t n,
    /// [out][optional][range(0,
    /// n)] the items
    const char **ppItems);
////\ntypedef enum ur_box_info_t {
  /// [size_t[3]][optional-query] its sides
  UR_BOX_INFO_SIDES =
      UR_BIT(4),
  UR_BOX_INFO_FORCE_UINT32 = 0x7fffffff
} ur_box_info_t;";

    #[test]
    fn facts_are_read_across_line_breaks_and_words_are_only_counted() {
        let object = &parse(HEADER).unwrap()["box"];
        let items = &object.functions[0].params[1];
        assert_eq!((&*items.c_type, items.count.as_deref()), ("const char **", Some("n")));
        assert!(items.written && items.optional && !items.read);
        let errors = &object.functions[0].errors;
        assert_eq!(errors[0].when.as_deref(), Some("n == 0 || n > 3"));
        assert_eq!((errors.len(), errors[1].when.as_deref(), errors[1].in_words), (2, None, 1));
        let [sides] = &object.enums[0].values[..] else { panic!("one value expected") };
        assert_eq!((sides.value, sides.answer.as_deref()), (16, Some("size_t[3]")));
        assert!(sides.optional);
    }

    #[test]
    fn an_unknown_tag_is_refused_by_name() {
        let error = parse(&HEADER.replace("[in]", "[sideways]")).err().unwrap();
        assert!(error.to_string().contains("[sideways]"), "{error}");
    }
}
