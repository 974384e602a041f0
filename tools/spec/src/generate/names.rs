//! The Rust spelling of C names and types.

use super::core::Core;
use crate::model::Field;
use heck::{ToSnakeCase, ToUpperCamelCase};

/// `ur_queue_flag_t` is `queue_flag`.
pub fn stem(c_name: &str) -> &str {
    let name = c_name.strip_prefix("ur_").unwrap_or(c_name);
    name.strip_suffix("_t").unwrap_or(name)
}

pub fn is_flags(c_name: &str) -> bool {
    c_name.ends_with("_flag_t")
}

/// `urEnqueueUSMFill2D` is `enqueue_usm_fill_2d`.
pub fn snake(function: &str) -> String {
    function["ur".len()..].replace("2D", "_2d").replace("P2P", "P2p").to_snake_case()
}

/// A field's name, where the C one is a keyword or a type in Rust.
pub fn ident(name: &str) -> &str {
    match name {
        "type" => "r#type",
        "DeviceType" => "DeviceType_",
        _ => name,
    }
}

impl Core<'_> {
    pub fn rust_type(&self, c_type: &str) -> String {
        let c_type = c_type.trim();
        if let Some((item, length)) = c_type.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            return format!("[{}; {length}]", self.rust_type(item));
        }
        if let Some(target) = c_type.strip_suffix('*') {
            let is_const = target.starts_with("const ") && !target.contains('*');
            return format!(
                "*{} {}",
                if is_const { "const" } else { "mut" },
                self.rust_type(target)
            );
        }
        let name = c_type.trim_start_matches("const ");
        match name {
            "void" => "c_void",
            "char" => "c_char",
            "unsigned char" | "uint8_t" => "u8",
            "int" | "int32_t" => "i32",
            "uint32_t" => "u32",
            "uint64_t" => "u64",
            "size_t" | "uintptr_t" => "usize",
            "float" => "f32",
            "bool" | "ur_bool_t" => "Bool",
            _ if is_flags(name) => return stem(name).to_upper_camel_case() + "s",
            _ => match self.corrections.rust_names.get(name) {
                Some(chosen) => chosen,
                None => return stem(name).to_upper_camel_case(),
            },
        }
        .to_owned()
    }

    /// `name: Type = usage`, as the macros take a parameter or a member.
    pub fn field(&self, field: &Field) -> String {
        let mut usage = String::from(match (field.read, field.written) {
            (true, true) => "IN_OUT",
            (false, true) => "OUT",
            (_, false) => "IN",
        });
        if field.optional {
            usage += ".optional()";
        }
        for (rule, sibling) in
            [("count", &field.count), ("tag", &field.tag), ("query", &field.query)]
        {
            if let Some(sibling) = sibling {
                usage += &format!(".{rule}(\"{sibling}\")");
            }
        }
        format!("{}: {} = {usage}", ident(&field.name), self.rust_type(&field.c_type))
    }
}
