//! Decides what the rewritten kernel needs: its functions, its roots, and whether it has a frame.

use crate::access::{self, Size};
use crate::module::{Function, Id, Module, Operands};
use crate::origin::{Origins, choices, is_checked};
use crate::{Error, Options, Root, parameters, spills};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{AddressingModel, Capability, Decoration, Op, StorageClass};
use ur_api::spirv::{Instruction, string};

/// Each takes up to 24 bytes of arguments, of which a device need have only 1,024.
const MOST_ROOTS: usize = 32;
const LARGEST_GRANULE: u64 = 16;

/// Where the bounds of a root come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// From the host, as this one of [`Plan::roots`].
    Host(usize),
    LocalVariable(u64),
    Null,
    Caller,
    Callee,
    /// From those of its choices.
    Merge,
    /// From beside this private variable.
    Spilled(Id),
    LookUp,
}

#[derive(Default)]
pub struct FunctionPlan {
    pub origins: Origins,
    /// The roots whose bounds something uses.
    pub sources: FxHashMap<Id, Source>,
    /// The variable of each pointer to one that only holds a pointer.
    pub slots: FxHashMap<Id, Id>,
    /// It takes the frame and the bounds of its pointers. So does the kernel, in its own way.
    pub is_changed: bool,
}

pub struct Plan<'a> {
    pub entry_point: Instruction<'a>,
    pub kernel: Id,
    /// Those that the kernel reaches, callees first.
    pub order: Vec<Id>,
    pub functions: FxHashMap<Id, FunctionPlan>,
    pub roots: Vec<Root>,
    /// Each with its size.
    pub local_variables: Vec<(Id, u64)>,
    /// The kernel keeps all bounds in private memory, for look-ups and for its callees.
    pub has_frame: bool,
    pub has_constants: bool,
    pub granule: Option<u64>,
    pub unwritten: bool,
}

impl<'a> Plan<'a> {
    pub fn new(module: &Module<'a>, name: &[u8], options: Options) -> Result<Self, Error> {
        let is_named = |it: &&Instruction| {
            it.op == Some(Op::EntryPoint) && string(it.rest(2)).eq(name.iter().copied())
        };
        let entry_point = *module.declarations.iter().find(is_named).ok_or(Error::NoSuchKernel)?;
        module.declarations.iter().try_for_each(|it| check_support(*it))?;
        let entry = module.functions.get(&entry_point.at(1)).filter(|it| !it.blocks.is_empty());
        let kernel = wrapped(module, entry.ok_or(Error::Unreadable)?).unwrap_or(entry_point.at(1));
        let mut plan = Self {
            entry_point,
            kernel,
            order: reached(module, kernel)?,
            functions: FxHashMap::default(),
            roots: Vec::new(),
            local_variables: Vec::new(),
            has_frame: false,
            has_constants: false,
            granule: None,
            unwritten: options.unwritten,
        };
        plan.find_variables(module)?;
        let function = &module.functions[&kernel];
        let arguments = parameters::pointers(module, function);
        plan.roots.extend(function.parameters.iter().filter_map(|id| arguments.get(id)));
        if plan.roots.len() > MOST_ROOTS {
            return Err(Error::Unsupported("more than 32 pointers as arguments"));
        }
        let replaced = plan.order.iter().filter(|id| may_be_replaced(module, **id));
        let kept = replaced.map(|id| reached(module, *id)).collect::<Result<Vec<_>, _>>()?.concat();
        for id in plan.order.clone() {
            let planned = match kept.contains(&id) {
                true => FunctionPlan::default(),
                false => plan.function(module, id, &arguments),
            };
            plan.has_frame |= planned.is_changed && id != kernel
                || planned
                    .sources
                    .values()
                    .any(|it| matches!(it, Source::LookUp | Source::Spilled(_)));
            plan.functions.insert(id, planned);
        }
        if plan.has_frame {
            parameters::members(module, function).into_iter().for_each(|it| _ = plan.add_root(it));
        }
        plan.granule = plan.granule.filter(|_| options.footprints);
        Ok(plan)
    }

    pub fn is_changed(&self, function: Id) -> bool {
        self.functions.get(&function).is_some_and(|it| it.is_changed)
    }

    fn add_root(&mut self, root: Root) -> Option<usize> {
        if !self.roots.contains(&root) && self.roots.len() < MOST_ROOTS {
            self.roots.push(root);
        }
        self.roots.iter().position(|it| *it == root)
    }

    /// A second program would have its own copy of a variable, so a kernel may use only constant ones.
    fn find_variables(&mut self, module: &Module) -> Result<(), Error> {
        let code = self.order.iter().flat_map(|id| module.functions[id].instructions());
        let mut used = FxHashSet::<Id>::from_iter(code.flat_map(|it| module.uses(it)).copied());
        for it in module.declarations.iter().rev() {
            let Some(id) = module.result(*it).filter(|id| used.contains(id)) else { continue };
            used.extend(module.uses(*it));
            if it.op != Some(Op::Variable) || module.has(id, Decoration::BuiltIn) {
                continue;
            }
            match module.pointer(id) {
                Some((StorageClass::Workgroup, ty)) => {
                    self.local_variables.extend(module.layouts.size(ty).map(|size| (id, size)));
                }
                Some((class, _)) if is_checked(class) && holds_state(module, id) => {
                    return Err(Error::Variables);
                }
                _ => self.has_constants = true,
            }
        }
        Ok(())
    }

    fn function(
        &mut self,
        module: &Module,
        id: Id,
        arguments: &FxHashMap<Id, Root>,
    ) -> FunctionPlan {
        let function = &module.functions[&id];
        let origins = Origins::of(module, function);
        let returns_pointer = module.pointer(id).is_some_and(|it| is_checked(it.0));
        let mut is_changed = id == self.kernel || returns_pointer && !function.blocks.is_empty();
        let (slots, mut stored) =
            (spills::slots(module, function), FxHashMap::<Id, Vec<Id>>::default());
        let mut pointers = Vec::new();
        for it in function.instructions() {
            for access in access::of(module, it) {
                if origins.root(module, access.pointer).is_some() {
                    pointers.push(access.pointer);
                    self.fit_granule(module, access);
                    is_changed = true;
                }
            }
            match it.op {
                Some(Op::FunctionCall) if self.is_changed(it.at(2)) => {
                    pointers.extend(it.rest(3));
                    is_changed = true;
                }
                Some(Op::Store) if slots.contains_key(&it.at(0)) => {
                    stored.entry(slots[&it.at(0)]).or_default().push(it.at(1));
                }
                Some(Op::ReturnValue) => pointers.push(it.at(0)),
                _ => {}
            }
        }
        let mut sources = FxHashMap::default();
        while let Some(pointer) = pointers.pop() {
            let root = origins.root(module, pointer).filter(|it| !sources.contains_key(it));
            let Some((root, it)) = root.and_then(|root| Some((root, module.value(root)?))) else {
                continue;
            };
            let from_host = arguments.get(&root).and_then(|it| self.add_root(*it));
            let size = || module.layouts.size(module.pointer(root)?.1);
            pointers.extend(choices(it).into_iter().flatten());
            let source = match it.op {
                Some(Op::Variable) => Source::LocalVariable(size().unwrap_or(0)),
                Some(Op::ConstantNull) => Source::Null,
                Some(Op::FunctionParameter) => Source::Caller,
                Some(Op::FunctionCall) if self.is_changed(it.at(2)) => Source::Callee,
                Some(Op::Phi | Op::Select) => Source::Merge,
                Some(Op::Load) if slots.contains_key(&it.at(2)) => {
                    pointers.extend(stored.remove(&slots[&it.at(2)]).unwrap_or_default());
                    Source::Spilled(slots[&it.at(2)])
                }
                _ => Source::LookUp,
            };
            sources.insert(root, from_host.map_or(source, Source::Host));
        }
        FunctionPlan { origins, sources, slots, is_changed }
    }

    /// Each access that leaves marks must cover whole granules.
    fn fit_granule(&mut self, module: &Module, access: access::Access) {
        let is_local =
            module.pointer(access.pointer).is_some_and(|it| it.0 == StorageClass::Workgroup);
        let Some(alignment) = access.alignment.filter(|_| !is_local) else { return };
        let size = if let Size::Bytes(size) = access.size { size } else { 1 };
        let all = size | alignment | self.granule.unwrap_or(LARGEST_GRANULE);
        self.granule = Some(1 << all.trailing_zeros());
    }
}

/// SYCL's `assert` notes its failure in a variable, which nothing reads unless the module has a
/// kernel for that.
fn holds_state(module: &Module, variable: Id) -> bool {
    let text = |words| String::from_iter(string(words).map(char::from));
    let mut names = module.decorations(variable, Decoration::LinkageAttributes).map(text);
    let mut kernels = module.declarations.iter().filter(|it| it.op == Some(Op::EntryPoint));
    match names.any(|it| it == "SPIR_AssertHappenedMem") {
        true => kernels.any(|it| text(it.rest(2)).contains("AssertInfoCopier")),
        false => !module.has(variable, Decoration::Constant),
    }
}

/// Drivers know this function by its name, and put their own in its place.
fn may_be_replaced(module: &Module, function: Id) -> bool {
    let named = |it: &&Instruction| it.op == Some(Op::Name) && it.at(0) == function;
    let names = module.declarations.iter().filter(named).map(|it| it.rest(1));
    let mut names = names.chain(module.decorations(function, Decoration::LinkageAttributes));
    names.any(|it| string(it).eq(*b"__devicelib_assert_fail"))
}

fn check_support(it: Instruction) -> Result<(), Error> {
    let what = match (it.op, Capability::from_u32(it.at(0))) {
        (Some(Op::MemoryModel), _) if it.at(0) != AddressingModel::Physical64 as u32 => {
            "addresses of other than 64 bits"
        }
        (Some(Op::TypeStructContinuedINTEL), _) => "a very long structure",
        (Some(Op::Capability), Some(capability)) => match capability {
            Capability::FunctionPointersINTEL => "function pointers",
            Capability::VectorComputeINTEL => "explicit SIMD",
            Capability::DeviceEnqueue => "device-side enqueue",
            Capability::UntypedPointersKHR => "untyped pointers",
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    Err(Error::Unsupported(what))
}

/// Some compilers make the entry point a function that only calls the real kernel.
fn wrapped(module: &Module, entry: &Function) -> Option<Id> {
    let [call, end] = Vec::from_iter(entry.instructions().take(3))[..] else { return None };
    let is_wrapper = [call.op, end.op] == [Some(Op::FunctionCall), Some(Op::Return)]
        && call.rest(3) == entry.parameters;
    let callee =
        module.functions.get(&call.at(2)).filter(|it| is_wrapper && !it.blocks.is_empty())?;
    let copies = |id: &Id| {
        let by_value = [spirv::FunctionParameterAttribute::ByVal as u32];
        module.decorations(*id, Decoration::FuncParamAttr).any(|it| it == by_value)
    };
    entry.parameters.iter().map(copies).eq(callee.parameters.iter().map(copies)).then(|| call.at(2))
}

fn reached(module: &Module, kernel: Id) -> Result<Vec<Id>, Error> {
    let callees = |id| {
        let code = module.functions.get(&id).ok_or(Error::Unreadable)?.instructions();
        Ok(code.filter(|it| it.op == Some(Op::FunctionCall)).map(|it| it.at(2)))
    };
    let (mut order, mut path) = (Vec::new(), vec![(kernel, callees(kernel)?)]);
    let mut is_done = FxHashMap::from_iter([(kernel, false)]);
    while let Some((id, rest)) = path.last_mut() {
        match rest.next().map(|callee| (callee, is_done.get(&callee))) {
            Some((_, Some(true))) => {}
            Some((_, Some(false))) => return Err(Error::Unsupported("recursion")),
            Some((callee, None)) => {
                is_done.insert(callee, false);
                path.push((callee, callees(callee)?));
            }
            None => {
                is_done.insert(*id, true);
                order.push(*id);
                path.pop();
            }
        }
    }
    Ok(order)
}
