//! A module's declarations and functions, with their operands left as words.
//!
//! It needs no grammar: an instruction has a result if its first operand is a type. So it passes on
//! instructions that it does not know. A missing operand reads as the id 0, which nothing defines.

use crate::layout::Layouts;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op, StorageClass};
use ur_api::spirv::{Instruction, string};

pub type Id = u32;

/// In `NonSemantic.Shader.DebugInfo`.
const DEBUG_LINE: u32 = 103;

#[derive(Default)]
pub struct Module<'a> {
    pub header: [u32; 5],
    /// All that comes before the functions, less the debug information.
    pub declarations: Vec<Instruction<'a>>,
    pub functions: FxHashMap<Id, Function<'a>>,
    pub layouts: Layouts,
    /// The import of `OpenCL.std`.
    pub opencl: Id,
    types: FxHashMap<Id, Instruction<'a>>,
    values: FxHashMap<Id, Instruction<'a>>,
    decorations: FxHashMap<Id, Vec<&'a [u32]>>,
    debug_sets: FxHashSet<Id>,
    /// Strings, and the instructions of the debug sets.
    debug: FxHashMap<Id, Instruction<'a>>,
}

pub struct Function<'a> {
    pub header: Instruction<'a>,
    pub parameters: Vec<Id>,
    /// None, if it is imported.
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    pub label: Id,
    pub instructions: Vec<(Instruction<'a>, Option<Line>)>,
}

#[derive(Clone, Copy)]
pub struct Line {
    file: Id,
    number: u32,
}

pub trait Operands<'a> {
    fn at(&self, index: usize) -> u32;
    fn rest(&self, index: usize) -> &'a [u32];
}

impl<'a> Operands<'a> for Instruction<'a> {
    fn at(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions).map(|(it, _)| *it)
    }
}

impl<'a> Module<'a> {
    pub fn read(words: &'a ur_api::spirv::Module) -> Self {
        let mut module = Self { header: words.header(), ..Self::default() };
        let (mut open, mut line) = (None::<Function>, None);
        for it in words.instructions() {
            if module.takes_debug(it, &mut line) {
                continue;
            }
            if let Some(id) = module.result(it) {
                module.values.insert(id, it);
            }
            match (it.op, &mut open) {
                (Some(Op::Function), _) => {
                    open = Some(Function { header: it, parameters: vec![], blocks: vec![] });
                }
                (Some(Op::FunctionEnd), _) => {
                    module.functions.extend(open.take().map(|it| (it.header.at(1), it)));
                    line = None;
                }
                (Some(Op::FunctionParameter), Some(function)) => function.parameters.push(it.at(1)),
                (Some(Op::Label), Some(function)) => {
                    function.blocks.push(Block { label: it.at(0), instructions: vec![] });
                }
                (_, Some(function)) => {
                    if let Some(block) = function.blocks.last_mut() {
                        block.instructions.push((it, line));
                    }
                }
                (_, None) => module.declare(it),
            }
        }
        module.layouts = Layouts::of(&module);
        module
    }

    fn takes_debug(&mut self, it: Instruction<'a>, line: &mut Option<Line>) -> bool {
        match it.op {
            Some(Op::String) => _ = self.debug.insert(it.at(0), it),
            Some(Op::Line) => *line = Some(Line { file: it.at(0), number: it.at(1) }),
            Some(Op::NoLine) => *line = None,
            Some(Op::Source) => {
                // Drivers read the language and its version. The file is a string.
                let operands = it.operands.get(..2).unwrap_or(it.operands);
                self.declarations.push(Instruction { operands, ..it });
            }
            Some(Op::SourceContinued) => {}
            Some(Op::ExtInstImport) => {
                let name = String::from_iter(string(it.rest(1)).map(char::from));
                if name == "OpenCL.std" {
                    self.opencl = it.at(0);
                }
                let is_debug = name.starts_with("NonSemantic.")
                    || ["OpenCL.DebugInfo.100", "DebugInfo", "SPIRV.debug"].contains(&&*name);
                self.debug_sets.extend(is_debug.then_some(it.at(0)));
                return is_debug;
            }
            Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
                if self.debug_sets.contains(&it.at(2)) =>
            {
                if it.at(3) == DEBUG_LINE {
                    // Intel's compiler names the file's string, and not its `DebugSource`.
                    let source = self.debug.get(&it.at(4)).filter(|it| it.op != Some(Op::String));
                    let file = source.map_or(it.at(4), |source| source.at(4));
                    *line = self.constant(it.at(5)).map(|it| Line { file, number: it as u32 });
                }
                self.debug.insert(it.at(1), it);
            }
            _ => return false,
        }
        true
    }

    fn declare(&mut self, it: Instruction<'a>) {
        match it.op {
            Some(Op::Decorate) => self.decorations.entry(it.at(0)).or_default().push(it.rest(1)),
            Some(Op::GroupDecorate) => {
                let group = self.decorations.get(&it.at(0)).cloned().unwrap_or_default();
                for target in it.rest(1) {
                    self.decorations.entry(*target).or_default().extend(&group);
                }
            }
            Some(op) if op.is_type() || op == Op::TypeForwardPointer => {
                self.types.insert(it.at(0), it);
            }
            _ => {}
        }
        self.declarations.push(it);
    }

    pub fn result(&self, it: Instruction) -> Option<Id> {
        use Op::*;
        // These start with a literal, or with a type that is their subject.
        let has_none = it.op.is_some_and(|op| {
            op.is_type()
                || op.is_annotation()
                || op.is_debug()
                || matches!(op, Capability | Extension | MemoryModel | EntryPoint)
                || matches!(op, TypeForwardPointer | LoopControlINTEL)
        });
        (!has_none && self.types.contains_key(&it.at(0))).then(|| it.at(1))
    }

    /// The values that an instruction uses. Of a rare one, it may give literals too.
    pub fn uses<'b>(&self, it: Instruction<'b>) -> &'b [Id] {
        use Op::*;
        let all = it.operands.get(if self.result(it).is_some() { 2 } else { 0 }..).unwrap_or(&[]);
        let (first, count) = match it.op {
            Some(Load | CompositeExtract | GenericCastToPtrExplicit | Switch) => (0, 1),
            Some(BranchConditional) => (0, 1),
            Some(Store | CopyMemory | CompositeInsert | VectorShuffle) => (0, 2),
            Some(CopyMemorySized) => (0, 3),
            Some(Variable | SpecConstantOp) => (1, usize::MAX),
            Some(ExtInst) => (2, usize::MAX),
            Some(Constant | SpecConstant | ConstantSampler | LifetimeStart | LifetimeStop) => {
                (0, 0)
            }
            Some(LoopMerge | SelectionMerge | LoopControlINTEL) => (0, 0),
            _ => (0, usize::MAX),
        };
        let rest = all.get(first..).unwrap_or_default();
        &rest[..count.min(rest.len())]
    }

    pub fn value(&self, id: Id) -> Option<Instruction<'a>> {
        self.values.get(&id).copied()
    }

    pub fn ty(&self, id: Id) -> Option<Instruction<'a>> {
        self.types.get(&id).copied()
    }

    pub fn type_of(&self, value: Id) -> Id {
        self.value(value).map_or(0, |it| it.at(0))
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointer_type(&self, ty: Id) -> Option<(StorageClass, Id)> {
        let ty = self.ty(ty).filter(|it| it.op == Some(Op::TypePointer))?;
        Some((StorageClass::from_u32(ty.at(1))?, ty.at(2)))
    }

    pub fn pointer(&self, value: Id) -> Option<(StorageClass, Id)> {
        self.pointer_type(self.type_of(value))
    }

    /// The value of an integer constant, with its sign extended.
    pub fn constant(&self, id: Id) -> Option<i64> {
        let it = self.value(id)?;
        let bits = self.ty(it.at(0)).filter(|ty| ty.op == Some(Op::TypeInt))?.at(1);
        let unused = 64u32.checked_sub(bits).filter(|it| *it < 64)?;
        match it.op? {
            Op::Constant => {
                Some((i64::from(it.at(3)) << 32 | i64::from(it.at(2))) << unused >> unused)
            }
            Op::ConstantNull => Some(0),
            _ => None,
        }
    }

    /// The operands of each such decoration of `id`.
    pub fn decorations(&self, id: Id, wanted: Decoration) -> impl Iterator<Item = &'a [u32]> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter_map(move |it| it.strip_prefix(&[wanted as u32]))
    }

    pub fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.decorations(id, decoration).next().is_some()
    }

    pub fn describe(&self, line: Line) -> Option<String> {
        let file = self.debug.get(&line.file).filter(|_| line.number > 0)?;
        let name = Vec::from_iter(string(file.rest(1)));
        Some(format!("{}:{}", String::from_utf8_lossy(&name), line.number))
    }

    /// Whether `id` is debug information, which a rewritten module lacks.
    pub fn is_debug(&self, id: Id) -> bool {
        self.debug.contains_key(&id)
    }
}
