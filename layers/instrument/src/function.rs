//! Rewrites one function: gives it its added parameters, and keeps bounds beside its pointers.

use crate::bounds::{Bounds, Frame, flat_address};
use crate::helpers::{Helper, Helpers};
use crate::module::{Function, Id, Line, Module, Operands};
use crate::origin::is_checked;
use crate::plan::{FunctionPlan, Plan, Source};
use crate::writer::{Writer, write};
use crate::{Root, Site, access};
use rustc_hash::FxHashMap;
use spirv::{FunctionControl, Op, StorageClass};
use std::cell::RefCell;
use ur_api::spirv::Instruction;

/// What the functions of a kernel share.
pub struct Unit<'a> {
    pub plan: &'a Plan<'a>,
    pub helpers: Helpers<'a>,
    pub sites: Vec<Site>,
    /// The new result of each guarded instruction. Its old one is now a phi's.
    pub renamed: FxHashMap<Id, Id>,
}

pub struct Rewriter<'a, 'b> {
    pub w: &'a Writer<'a>,
    pub module: &'a Module<'a>,
    pub unit: &'b mut Unit<'a>,
    pub own: &'a FunctionPlan,
    pub frame: Option<Frame>,
    /// The report and the work-item, in the kernel itself.
    pub launch: Option<[Id; 2]>,
    /// The code that comes first, after the variables.
    pub prologue: RefCell<Vec<u32>>,
    /// For a length and a size, the first offset at which the size does not fit.
    pub limits: FxHashMap<(Id, u64), Id>,
    bounds: FxHashMap<Id, Bounds>,
    /// The words beside each variable whose pointer's bounds are needed.
    spilled: FxHashMap<Id, Bounds>,
    /// Those of the plan's roots.
    from_host: Vec<Bounds>,
}

fn is_checked_pointer(module: &Module, value: Id) -> bool {
    module.pointer(value).is_some_and(|it| is_checked(it.0))
}

pub fn rewrite<'a>(w: &'a Writer<'a>, unit: &mut Unit<'a>, id: Id) {
    let (module, plan) = (w.module, unit.plan);
    let (function, own) = (&module.functions[&id], &plan.functions[&id]);
    let (frame, launch, prologue, limits, bounds, spilled, from_host) = Default::default();
    let mut it = Rewriter {
        w,
        module,
        unit,
        own,
        frame,
        launch,
        prologue,
        limits,
        bounds,
        spilled,
        from_host,
    };
    let variables = RefCell::default();
    it.declare_spilled(function, &variables);
    let added = match id == plan.kernel {
        true => it.kernel_parameters(function, &variables),
        false if own.is_changed => it.callee_parameters(function),
        false => Vec::new(),
    };
    let own = function.parameters.iter().map(|id| [module.type_of(*id), *id]);
    let parameters = Vec::from_iter(own.chain(added));
    let (result, mut control, mut ty) =
        (module.type_of(id), function.header.at(2), function.header.at(3));
    if it.own.is_changed {
        control &= !(FunctionControl::PURE | FunctionControl::CONST).bits();
        let types = [result].into_iter().chain(parameters.iter().map(|it| it[0]));
        ty = w.ty(Op::TypeFunction, &Vec::from_iter(types));
    }
    w.emit(Op::Function, &[result, id, control, ty]);
    parameters.iter().for_each(|it| w.emit(Op::FunctionParameter, it));
    it.body(function, variables.into_inner());
    w.emit(Op::FunctionEnd, &[]);
}

impl Rewriter<'_, '_> {
    fn declare_spilled(&mut self, function: &Function, variables: &RefCell<Vec<u32>>) {
        let (w, private) = (self.w, StorageClass::Function as u32);
        for id in function.instructions().filter_map(|it| self.module.result(it)) {
            if let Some(&Source::Spilled(variable)) = self.own.sources.get(&id) {
                let word =
                    |_| w.aside(variables, || w.value(Op::Variable, Frame::ty(w), &[private]));
                self.spilled.entry(variable).or_insert_with(|| Bounds::from_fn(word));
            }
        }
    }

    /// Gives the type and the id of each that is added.
    fn kernel_parameters(
        &mut self,
        kernel: &Function,
        variables: &RefCell<Vec<u32>>,
    ) -> Vec<[Id; 2]> {
        let (w, plan, long) = (self.w, self.unit.plan, self.w.int(64));
        let mut added = vec![[w.pointer(StorageClass::CrossWorkgroup, long), w.id()]];
        let launch = w.aside(&self.prologue, || [w.address(added[0][1]), w.work_item()]);
        for root in &plan.roots {
            let mut bounds = Bounds::from_fn(|word| match word < 2 || plan.granule.is_some() {
                true => added.push_mut([long, w.id()])[1],
                false => w.long(0),
            });
            if let Root::Global(index) | Root::Local(index) = *root {
                let pointer = kernel.parameters[index as usize];
                bounds.start =
                    w.aside(&self.prologue, || w.subtract(flat_address(w, pointer), bounds.start));
            }
            self.from_host.push(bounds);
        }
        self.launch = Some(launch);
        if plan.has_frame {
            let locals = plan.local_variables.iter().map(|(id, size)| self.of_variable(*id, *size));
            let known = Vec::from_iter(self.from_host.iter().copied().chain(locals));
            let words = w.ty(Op::TypeArray, &[long, w.long(Frame::known(known.len()) as u64)]);
            let private = StorageClass::Function;
            let array = w.aside(variables, || {
                w.value(Op::Variable, w.pointer(private, words), &[private as u32])
            });
            self.frame = Some(w.aside(&self.prologue, || {
                let frame = Frame(w.value(Op::Bitcast, Frame::ty(w), &[array]));
                w.store(frame.word(w, Frame::REPORT), launch[0]);
                w.store(frame.word(w, Frame::ITEM), launch[1]);
                (0..).zip(known).for_each(|(index, it)| frame.store(w, Frame::known(index), it));
                frame
            }));
        }
        added
    }

    fn callee_parameters(&mut self, function: &Function) -> Vec<[Id; 2]> {
        let w = self.w;
        let mut added = vec![[Frame::ty(w), w.id()]];
        self.frame = Some(Frame(added[0][1]));
        for id in function.parameters.iter().filter(|id| is_checked_pointer(self.module, **id)) {
            self.bounds.insert(*id, Bounds::from_fn(|_| added.push_mut([w.int(64), w.id()])[1]));
        }
        added
    }

    fn of_variable(&self, variable: Id, size: u64) -> Bounds {
        let start = self.w.aside(&self.prologue, || flat_address(self.w, variable));
        Bounds { start, ..Bounds::constant(self.w, size) }
    }

    /// The pointer's root and where its bounds come from, unless its memory is not checked.
    pub fn source(&self, pointer: Id) -> Option<(Id, Source)> {
        let root = self.own.origins.root(self.module, pointer)?;
        Some((root, *self.own.sources.get(&root)?))
    }

    /// A phi may ask for the bounds of a root before they are computed, so they get their ids first.
    pub fn bounds(&mut self, pointer: Id) -> Bounds {
        let w = self.w;
        let Some((root, source)) = self.source(pointer) else {
            return Bounds::constant(w, u64::MAX);
        };
        let bounds = match source {
            _ if self.bounds.contains_key(&root) => return self.bounds[&root],
            Source::Host(index) => self.from_host[index],
            Source::LocalVariable(size) => self.of_variable(root, size),
            Source::Null => Bounds::constant(w, 0),
            _ => Bounds::from_fn(|_| w.id()),
        };
        self.bounds.insert(root, bounds);
        bounds
    }

    fn body(&mut self, function: &Function, variables: Vec<u32>) {
        let w = self.w;
        let is_phi = |it: &Instruction| it.op == Some(Op::Phi);
        // A guard splits its block, and a phi must name the last part.
        let (mut ends, mut parts) = (FxHashMap::default(), Vec::new());
        for block in &function.blocks {
            let code = RefCell::default();
            w.label.set(block.label);
            let rest = block
                .instructions
                .iter()
                .filter(|it| !is_phi(&it.0) && it.0.op != Some(Op::Variable));
            w.aside(&code, || rest.for_each(|(it, line)| self.instruction(*it, *line)));
            ends.insert(block.label, w.label.get());
            let phis = block.instructions.iter().map(|it| it.0).filter(is_phi);
            parts.push((block.label, Vec::from_iter(phis.flat_map(|it| self.phis(it))), code));
        }
        let mut variables = Some(variables);
        for (label, phis, code) in parts {
            w.begin(label);
            if let Some(added) = variables.take() {
                let own = function.instructions().filter(|it| it.op == Some(Op::Variable));
                own.for_each(|it| w.emit(Op::Variable, it.operands));
                w.code.borrow_mut().extend([added, self.prologue.take()].concat());
            }
            for mut phi in phis {
                for parent in phi.iter_mut().skip(3).step_by(2) {
                    *parent = ends.get(parent).copied().unwrap_or(*parent);
                }
                w.emit(Op::Phi, &phi);
            }
            w.code.borrow_mut().extend(code.into_inner());
        }
    }

    /// The operands of a phi, and of those for its bounds.
    fn phis(&mut self, phi: Instruction) -> Vec<Vec<u32>> {
        let mut all = vec![phi.operands.to_vec()];
        if self.own.sources.get(&phi.at(1)) == Some(&Source::Merge) {
            all.extend(self.bounds(phi.at(1)).words().map(|id| vec![self.w.int(64), id]));
            for &[pointer, parent] in phi.rest(2).as_chunks().0 {
                let words = self.bounds(pointer).words();
                all[1..].iter_mut().zip(words).for_each(|(phi, word)| phi.extend([word, parent]));
            }
        }
        all
    }

    fn instruction(&mut self, it: Instruction, line: Option<Line>) {
        let (w, module) = (self.w, self.module);
        let mut accesses = access::of(module, it);
        accesses.retain(|access| self.source(access.pointer).is_some());
        match (it.op, self.frame) {
            _ if !accesses.is_empty() => self.guard(it, &accesses, line),
            // They are hints about blocks as they were.
            (Some(Op::LoopMerge | Op::SelectionMerge), _) if self.own.is_changed => {}
            // A compiler may take it that such a pointer is within bounds, and drop its check.
            (Some(Op::InBoundsPtrAccessChain), _) if self.source(it.at(1)).is_some() => {
                w.emit(Op::PtrAccessChain, it.operands);
            }
            (Some(Op::FunctionCall), Some(frame)) if self.unit.plan.is_changed(it.at(2)) => {
                let pointers = it.rest(3).iter().filter(|id| is_checked_pointer(module, **id));
                let bounds = Vec::from_iter(pointers.flat_map(|id| self.bounds(*id).words()));
                w.emit(Op::FunctionCall, &[it.operands, &[frame.0], &bounds].concat());
            }
            (Some(Op::ReturnValue), Some(frame)) if is_checked_pointer(module, it.at(0)) => {
                frame.store(w, Frame::RETURNED, self.bounds(it.at(0)));
                w.emit(Op::ReturnValue, it.operands);
            }
            _ => write(&mut w.code.borrow_mut(), it.opcode, it.operands),
        }
        let slot = self.own.slots.get(&it.at(0)).filter(|_| it.op == Some(Op::Store));
        if let Some(places) = slot.and_then(|variable| self.spilled.get(variable)).copied() {
            let words = self.bounds(it.at(1)).words();
            places.words().into_iter().zip(words).for_each(|(place, word)| w.store(place, word));
        }
        if let Some(id) = module.result(it) {
            self.define_bounds(id, it);
        }
    }

    /// Computes the bounds of `id`, which `it` has just defined, if it is a root that needs that.
    fn define_bounds(&mut self, id: Id, it: Instruction) {
        let (w, long) = (self.w, self.w.int(64));
        match (self.own.sources.get(&id), self.frame) {
            (Some(Source::Merge), _) => {
                let [own, then, otherwise] =
                    [id, it.at(3), it.at(4)].map(|it| self.bounds(it).words());
                for word in 0..Bounds::WORDS {
                    w.emit(Op::Select, &[long, own[word], it.at(2), then[word], otherwise[word]]);
                }
            }
            (Some(Source::Spilled(variable)), _) => {
                for (place, word) in
                    self.spilled[variable].words().into_iter().zip(self.bounds(id).words())
                {
                    w.emit(Op::Load, &[long, word, place]);
                }
            }
            (Some(source @ (Source::LookUp | Source::Callee)), Some(frame)) => {
                if *source == Source::LookUp {
                    self.unit.helpers.call(Helper::LookUp, &[frame.0, flat_address(w, id)]);
                }
                for (place, word) in (Frame::RETURNED..).zip(self.bounds(id).words()) {
                    w.emit(Op::Load, &[long, word, frame.word(w, place)]);
                }
            }
            _ => {}
        }
    }
}
