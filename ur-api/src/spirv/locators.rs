//! Adds kernels that tell where a module's variables are, for drivers that have no query for that.

use super::{Module, Version, string};
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, LinkageType, Op, StorageClass,
};
use std::collections::BTreeMap;

/// How the name of each added kernel starts.
pub const LOCATOR_PREFIX: &str = "__rur_locate_";

/// `HostAccessINTEL` in `SPV_INTEL_global_variable_decorations`, which older compilers use.
const FIRST_HOST_ACCESS: u32 = 6147;
const GLOBAL: u32 = StorageClass::CrossWorkgroup as u32;
const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
const EXPORT: u32 = LinkageType::Export as u32;
const BOUND: usize = 3;

/// The kernel for a variable. It takes a `global ulong *`, and writes the variable's start and end.
/// Programs' binaries keep the name, so its hash, FNV-1a, must never change.
pub fn locator_of(variable: &[u8]) -> String {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    format!("{LOCATOR_PREFIX}{:016x}", variable.iter().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// The module with a kernel for each variable that the host can name. `None` if it has none.
pub fn with_locators(module: &[u8]) -> Option<Vec<u8>> {
    let module = Module::parse(module).ok()?;
    let variables = named_variables(&module);
    let model = module.declarations().find(|it| it.op == Some(Op::MemoryModel))?;
    if variables.is_empty() || model.operands.first() != Some(&(AddressingModel::Physical64 as u32))
    {
        return None;
    }
    let mut added = Additions::new(&module)?;
    let lists_variables = module.version() >= Version { major: 1, minor: 4 };
    for (name, variable) in &variables {
        added.locator(&locator_of(name), *variable, lists_variables)?;
    }
    let words = with_exported(&module, |id| variables.values().any(|it| it[1] == id));
    // Where the first such instruction starts, or else the module ends.
    let from = |is_next: fn(Option<Op>) -> bool| {
        let rest = module.instructions().skip_while(|it| !is_next(it.op));
        words.len() - rest.map(|it| 1 + it.operands.len()).sum::<usize>()
    };
    let (first, code) = (from(|_| true), from(|op| op == Some(Op::Function)));
    let entries = from(|op| op == Some(Op::MemoryModel)) + 1 + model.operands.len();
    let mut all = [
        &words[..first],
        &added.capabilities,
        &words[first..entries],
        &added.entry_points,
        words.get(entries..code)?,
        &added.types,
        &words[code..],
        &added.functions,
    ]
    .concat();
    all[BOUND] = added.bound;
    Some(bytemuck::cast_slice(&all).to_vec())
}

/// The module's words, in which the chosen variables are exported if they were `LinkOnceODR`, as
/// C++'s `inline` ones are. PoCL 7.1 would give each kernel a copy of its own.
fn with_exported(module: &Module, is_chosen: impl Fn(u32) -> bool) -> Vec<u32> {
    const LINK_ONCE: u32 = LinkageType::LinkOnceODR as u32;
    let mut words = module.words().to_vec();
    let mut end =
        words.len() - module.instructions().map(|it| 1 + it.operands.len()).sum::<usize>();
    for it in module.instructions() {
        end += 1 + it.operands.len();
        if let (Some(Op::Decorate), [id, LINKAGE, .., LINK_ONCE]) = (it.op, it.operands)
            && is_chosen(*id)
        {
            words[end - 1] = EXPORT;
        }
    }
    words
}

/// The ids of each one's type and of itself, by its name for the host, or else for the linker.
fn named_variables(module: &Module) -> BTreeMap<Vec<u8>, [u32; 2]> {
    const HOST_ACCESS: u32 = Decoration::HostAccessINTEL as u32;
    const IMPORT: u32 = LinkageType::Import as u32;
    let (mut names, mut imports, mut variables) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
    for it in module.declarations() {
        match (it.op, it.operands) {
            (Some(Op::Decorate), [id, HOST_ACCESS | FIRST_HOST_ACCESS, _, name @ ..]) => {
                names.insert(id, name);
            }
            (Some(Op::Decorate), [id, LINKAGE, name @ .., EXPORT]) => {
                names.entry(id).or_insert(name);
            }
            (Some(Op::Decorate), [id, LINKAGE, .., IMPORT]) => imports.push(id),
            (Some(Op::Variable), [ty, id, GLOBAL, ..]) if !imports.contains(&id) => {
                variables.extend(names.get(id).map(|name| (string(name).collect(), [*ty, *id])));
            }
            _ => {}
        }
    }
    variables
}

/// New instructions, by the section that they go to.
#[derive(Default)]
struct Additions {
    capabilities: Vec<u32>,
    entry_points: Vec<u32>,
    types: Vec<u32>,
    functions: Vec<u32>,
    bound: u32,
    void: u32,
    ulong: u32,
    pointer: u32,
    signature: u32,
    one: u32,
}

fn write(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

impl Additions {
    fn new(module: &Module) -> Option<Self> {
        let mut it = Self { bound: module.words()[BOUND], ..Self::default() };
        write(&mut it.capabilities, Op::Capability, &[Capability::Int64 as u32]);
        it.void = it.unique_type(module, Op::TypeVoid, &[])?;
        it.ulong = it.unique_type(module, Op::TypeInt, &[64, 0])?;
        it.pointer = it.unique_type(module, Op::TypePointer, &[GLOBAL, it.ulong])?;
        it.signature = it.unique_type(module, Op::TypeFunction, &[it.void, it.pointer])?;
        [it.one] = it.new_ids()?;
        write(&mut it.types, Op::Constant, &[it.ulong, it.one, 1, 0]);
        Some(it)
    }

    fn new_ids<const N: usize>(&mut self) -> Option<[u32; N]> {
        let first = self.bound;
        self.bound = first.checked_add(N as u32)?;
        Some(std::array::from_fn(|index| first + index as u32))
    }

    /// A module may declare each type only once.
    fn unique_type(&mut self, module: &Module, op: Op, operands: &[u32]) -> Option<u32> {
        let alike = module.declarations().filter(|it| it.op == Some(op));
        let mut known = alike.filter_map(|it| it.operands.split_first());
        if let Some((id, _)) = known.find(|(_, its)| *its == operands) {
            return Some(*id);
        }
        let [id] = self.new_ids()?;
        write(&mut self.types, op, &[&[id], operands].concat());
        Some(id)
    }

    fn locator(&mut self, name: &str, [ty, variable]: [u32; 2], lists_it: bool) -> Option<()> {
        let [function, out, label, start, next, end, second] = self.new_ids()?;
        let mut text = name.as_bytes().to_vec();
        text.resize((name.len() + 1).next_multiple_of(4), 0);
        let mut entry = vec![ExecutionModel::Kernel as u32, function];
        entry.extend(text.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
        entry.extend(lists_it.then_some(variable));
        write(&mut self.entry_points, Op::EntryPoint, &entry);
        let body: [(Op, &[u32]); _] = [
            (Op::Function, &[self.void, function, 0, self.signature]),
            (Op::FunctionParameter, &[self.pointer, out]),
            (Op::Label, &[label]),
            (Op::ConvertPtrToU, &[self.ulong, start, variable]),
            (Op::Store, &[out, start]),
            (Op::PtrAccessChain, &[ty, next, variable, self.one]),
            (Op::ConvertPtrToU, &[self.ulong, end, next]),
            (Op::PtrAccessChain, &[self.pointer, second, out, self.one]),
            (Op::Store, &[second, end]),
            (Op::Return, &[]),
            (Op::FunctionEnd, &[]),
        ];
        body.into_iter().for_each(|(op, operands)| write(&mut self.functions, op, operands));
        Some(())
    }
}
