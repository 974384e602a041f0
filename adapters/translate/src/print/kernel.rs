//! A kernel: it declares what its function needs, and calls it.

use super::Unit;
use crate::error::{Result, invalid, unsupported};
use crate::ir::{EntryPoint, Id, Modes, Space, Type};
use crate::{Dialect, Kernel, Parameter, ParameterKind};

impl Unit<'_> {
    pub(super) fn kernel(&mut self, entry: &EntryPoint, source_name: String) -> Result<Kernel> {
        let modes = self.module.modes.get(&entry.function).cloned().unwrap_or_default();
        if let Some(what) = &modes.unsupported {
            return Err(unsupported(what));
        }
        let (Some(function), Some(needs)) =
            (self.module.functions.get(&entry.function), self.needs.get(&entry.function))
        else {
            return Err(invalid("the kernel has no body"));
        };
        let width = self.sub_group_size(&modes, needs.sub_groups)?;
        let mut body = format!("  const uint w = {width};\n");
        if needs.scratch {
            body += &format!("  __local ulong scratch[{}];\n", self.scratch_words());
        }
        for &id in &needs.variables {
            body += &self.kernel_variable(id).map_err(|error| error.within("OpVariable"))?;
        }
        let (mut parameters, mut declarations) = (Vec::new(), Vec::new());
        let mut arguments = needs.arguments();
        let mut addresses = Vec::new();
        for &id in &function.parameters {
            let (mut parameter, ty, mut argument) =
                self.kernel_parameter(id).map_err(|error| error.within("OpFunctionParameter"))?;
            if self.target.address_parameters && parameter.kind == ParameterKind::Global {
                parameter.address_index =
                    Some((function.parameters.len() + addresses.len()) as u32);
                addresses.push(format!("ulong o{id}"));
                // As integers, since a compiler may take null plus anything for null.
                argument = format!("(rur_global)((ulong)a{id} + o{id})");
            }
            parameters.push(parameter);
            declarations.push(format!("{ty} a{id}"));
            arguments.push(argument);
        }
        declarations.append(&mut addresses);
        let text = format!(
            "__kernel {}void {source_name}({}) {{\n{body}  f{}({});\n}}\n",
            self.attributes(&modes),
            declarations.join(", "),
            entry.function,
            arguments.join(", ")
        );
        self.spend(text.len())?;
        self.code += &text;
        let Modes { work_group_size, max_work_group_size, sub_group_size, .. } = modes;
        let name = entry.name.clone();
        Ok(Kernel {
            name,
            source_name,
            parameters,
            work_group_size,
            max_work_group_size,
            sub_group_size,
        })
    }

    /// It is 0 where the driver decides.
    fn sub_group_size(&self, modes: &Modes, matters: bool) -> Result<u32> {
        let sizes = self.target.dialect.sub_group_sizes();
        match (modes.sub_group_size, sizes.last()) {
            (_, None) => Ok(0),
            (Some(size), _) if sizes.contains(&size) => Ok(size),
            (Some(size), _) if matters => Err(unsupported(format_args!(
                "sub-groups of {size} (OpExecutionMode SubgroupSize), where the device has {sizes:?}"
            ))),
            (_, Some(&default)) => Ok(default),
        }
    }

    fn attributes(&self, modes: &Modes) -> String {
        let mut text = String::new();
        if let Some([x, y, z]) = modes.work_group_size {
            text += &format!("__attribute__((reqd_work_group_size({x}, {y}, {z}))) ");
        }
        if let (Some(size), Dialect::SubGroups) = (modes.sub_group_size, self.target.dialect) {
            text += &format!("__attribute__((intel_reqd_sub_group_size({size}))) ");
        }
        text
    }

    /// Its description, its C type, and the argument for the function.
    fn kernel_parameter(&self, id: Id) -> Result<(Parameter, String, String)> {
        let ty = self.module.type_of(id)?;
        let described =
            |kind, size: u64| Parameter { kind, size: size as usize, address_index: None };
        let value = |size| described(ParameterKind::Value, size);
        let Type::Pointer(space, _) = ty else {
            return Ok((value(ty.layout()?.size), self.type_name(ty)?, format!("a{id}")));
        };
        let decorations = self.module.decorations(id);
        if decorations.by_value {
            let layout = self.by_value_layout(id)?;
            let address =
                self.cast_pointer(&format!("(rur_private)&a{id}"), Space::Private, space)?;
            return Ok((value(layout.size), self.block_name(layout), address));
        }
        let (kind, pointee) = match space {
            Space::Global => (ParameterKind::Global, "uchar"),
            Space::Constant => (ParameterKind::Constant, "uchar"),
            // The driver aligns the memory for the type that it sees here.
            Space::Local => {
                let natural = self.module.pointee(id)?.layout().map_or(1, |it| it.alignment);
                let alignment = natural.max(decorations.alignment.unwrap_or(1));
                (ParameterKind::Local, if alignment > 16 { "ulong16" } else { "ulong2" })
            }
            _ => return Err(unsupported("a private or generic pointer as a kernel's parameter")),
        };
        let declared = format!("{}{pointee} *", self.qualifier(space));
        let is_shared = kind == ParameterKind::Local && self.target.dialect == Dialect::Nvidia;
        let address = if is_shared { self.known_as_aligned(id) } else { format!("a{id}") };
        Ok((described(kind, 8), declared, format!("({}){address}", self.pointer_name(space))))
    }

    /// NVIDIA's assembler joins neighbouring loads only if it sees the alignment in an instruction.
    /// A helper that returned a local pointer could make its compiler loop forever.
    fn known_as_aligned(&self, parameter: Id) -> String {
        let body = r#"ulong y; __asm__("and.b64 %0, %1, -16;" : "=l"(y) : "l"(x)); return y;"#;
        format!("{}((ulong)a{parameter})", self.helper("ulong", "aligned", "ulong x", body))
    }
}
