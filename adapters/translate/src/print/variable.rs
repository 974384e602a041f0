//! Program-scope variables. Each is an array of words `gN`, and `vN` in a function is its address.

use super::Unit;
use super::function::Body;
use super::types::unsigned;
use crate::error::{Error, Result, mismatch, unsupported};
use crate::ir::{Address, Datum, Id, Kind, Linkage, Space};
use crate::passes::Walk;
use crate::{Dialect, Variable};

impl Unit<'_> {
    /// The address space in which the source has the variable.
    fn home(&self, id: Id) -> Result<Space> {
        let space = self.module.type_of(id)?.pointer()?.0;
        match space {
            Space::Global if self.target.program_variables => Ok(space),
            Space::Global
                if self.target.dialect == Dialect::Plain
                    && self.module.decorations(id).constant =>
            {
                Ok(Space::Constant)
            }
            Space::Global => Err(unsupported("a program-scope variable, which the device lacks,")),
            Space::Generic => Err(unsupported("a variable in the generic address space")),
            _ => Ok(space),
        }
    }

    /// Prints the variable, unless it is one that kernels or functions declare.
    pub(super) fn program_variable(&mut self, id: Id) -> Result<()> {
        let decorations = self.module.decorations(id);
        let text = self.check_decorations(id).and_then(|()| {
            match (self.home(id)?, &decorations.linkage) {
                _ if decorations.built_in.is_some() => Ok(String::new()),
                (_, Some((name, Linkage::Import))) => {
                    Err(Error::Link(format!("no module defines the variable {name:?}")))
                }
                (home @ (Space::Global | Space::Constant), _) => self.variable_definition(id, home),
                _ => Ok(String::new()),
            }
        });
        self.code += &text.map_err(|error| error.within("OpVariable"))?;
        Ok(())
    }

    pub(super) fn kernel_variable(&self, id: Id) -> Result<String> {
        let home = self.home(id)?;
        let (definition, pointer) = (self.variable_definition(id, home)?, self.pointer_name(home));
        Ok(format!("  {definition}  {pointer} v{id} = ({pointer})g{id};\n"))
    }

    fn variable_definition(&self, id: Id, home: Space) -> Result<String> {
        let ty = self.module.pointee(id)?;
        let layout = ty.layout()?;
        let data = match self.module.value(id)?.kind {
            Kind::Variable { initializer: Some(_) } if home == Space::Local => {
                return Err(unsupported("an initializer for local memory"));
            }
            Kind::Variable { initializer: Some(constant) } => {
                if !self.module.type_of(constant)?.is_like(ty) {
                    return Err(mismatch());
                }
                self.data(constant)?
            }
            _ => Vec::new(),
        };
        let alignment = layout.alignment.max(self.module.decorations(id).alignment.unwrap_or(1));
        let has_addresses = data.iter().any(|(_, datum)| matches!(datum, Datum::Address(_)));
        let word = if has_addresses { 8 } else { alignment.min(8) };
        let initializer = match home {
            Space::Local => String::new(),
            _ => format!(" = {{{}}}", self.words(&data, word)?),
        };
        let constant = home == Space::Global && self.module.decorations(id).constant;
        Ok(format!(
            "{}{}{} g{id}[{}] __attribute__((aligned({}))){initializer};\n",
            self.qualifier(home),
            if constant { "const " } else { "" },
            unsigned(word),
            layout.size.div_ceil(word).max(1),
            alignment.max(word)
        ))
    }

    pub fn data(&self, constant: Id) -> Result<Vec<(u64, Datum)>> {
        let mut budget = self.budget.get();
        let data = self.module.data(constant, &mut budget)?;
        self.budget.set(budget);
        Ok(data)
    }

    /// The elements of an initializer with words of `word` bytes. Runs of zeros are left out.
    fn words(&self, data: &[(u64, Datum)], word: u64) -> Result<String> {
        let (mut text, mut next) = (String::new(), 0);
        for parts in data.chunk_by(|one, other| one.0 / word == other.0 / word) {
            let index = parts[0].0 / word;
            if index != next {
                text += &format!("[{index}] = ");
            }
            next = index + 1;
            let mut bits = 0;
            let mut address = None;
            for (offset, datum) in parts {
                match datum {
                    Datum::Byte(byte) => bits |= u64::from(*byte) << (offset % word * 8),
                    Datum::Address(it) if offset % word == 0 => address = Some(it),
                    Datum::Address(_) => return Err(unsupported("a pointer that is not aligned")),
                }
            }
            text += &match address {
                Some(address) => format!("{}, ", self.address_constant(address)?),
                None => format!("{bits:#x}, "),
            };
        }
        Ok(if text.is_empty() { "0".into() } else { text })
    }

    fn address_constant(&self, &Address { variable, offset }: &Address) -> Result<String> {
        match self.home(variable)? {
            home @ (Space::Global | Space::Constant) => {
                Ok(format!("(ulong)(({})g{variable} + {})", self.pointer_name(home), offset as i64))
            }
            _ => Err(unsupported("a local or private address in an initializer")),
        }
    }

    /// The variables that hold state. Those that the host can ask for are printed even if no
    /// kernel uses them.
    pub(super) fn variables(&mut self, walk: &mut Walk) -> Result<Vec<(Id, Variable)>> {
        let (module, mut variables) = (self.module, Vec::new());
        for &id in module.globals.iter().filter(|_| self.target.program_variables) {
            let (value, decorations) = (module.value(id)?, module.decorations(id));
            let (name, linkage) = decorations.linkage.clone().unzip();
            let is_defined = matches!(value.kind, Kind::Variable { .. })
                && matches!(value.ty.pointer(), Ok((Space::Global, _)))
                && linkage != Some(Linkage::Import);
            let host_name = decorations.host_name.clone();
            let is_state = !decorations.constant && (linkage.is_some() || walk.has_reached(id));
            if is_defined && (is_state || host_name.is_some()) {
                let name = name.or_else(|| decorations.name.clone()).unwrap_or_default();
                let size = module.pointee(id)?.layout()?.size;
                variables.push((id, Variable { name, host_name, size }));
            }
        }
        variables.iter().try_for_each(|(id, _)| self.definitions(walk, *id))?;
        Ok(variables)
    }

    pub(super) fn address_kernel(&mut self, variables: &[(Id, Variable)]) -> String {
        self.code += "__kernel void rur_addresses(__global ulong *addresses) {\n";
        for (index, (id, _)) in variables.iter().enumerate() {
            self.code += &format!("  addresses[{index}] = (ulong)g{id};\n");
        }
        self.code += "}\n";
        "rur_addresses".into()
    }
}

impl Body<'_> {
    /// Makes a program-scope variable's address known in this function.
    pub fn name_variable(&self, id: Id) -> Result<String> {
        if let Some(built_in) = self.module.decorations(id).built_in {
            return self.built_in(id, built_in);
        }
        let (home, space) = (self.unit.home(id)?, self.ty(id)?.pointer()?.0);
        if matches!(home, Space::Local | Space::Private) {
            self.needs.borrow_mut().variables.insert(id);
            return Ok(String::new());
        }
        self.declare_local(&format!("{} v{id}", self.unit.pointer_name(space)));
        let address = format!("({})g{id}", self.unit.pointer_name(home));
        Ok(format!("v{id} = {};", self.unit.cast_pointer(&address, home, space)?))
    }
}
