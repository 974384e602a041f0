//! One call on its way through the layer, and the check of its handles.

use crate::finding::{Finding, Id};
use crate::order::Past;
use crate::record::Record;
use crate::settings::Settings;
use crate::site::Site;
use crate::types::{Type, Typed, type_of};
use crate::{registry, report};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::Error;
use ur_api::edge::report::fail;
use ur_api::object::Kind;
use ur_api::sys::{Backend, Code, Table};

/// An `Err` is the code for the caller. Its error message is in place already.
pub type Outcome<T = ()> = Result<T, Code>;

#[inline]
pub fn outcome(code: Code) -> Outcome {
    if code == Code::SUCCESS { Ok(()) } else { Err(code) }
}

pub struct Call {
    pub settings: &'static Settings,
    pub function: &'static Site,
    /// The record of the first handle: what the call is about, or the parent of what it makes.
    pub first: Option<&'static Record>,
    /// The context that its handles belong to.
    pub context: Option<&'static Record>,
    /// What is complete once its events are.
    pub past: Past,
    /// The object that it has made.
    pub made: Option<&'static Record>,
    pub has_finding: Cell<bool>,
}

impl Call {
    #[inline(always)]
    pub fn new(function: &'static Site) -> Self {
        let (settings, has_finding) = (Settings::current(), Cell::new(false));
        Self {
            settings,
            function,
            first: None,
            context: None,
            past: Past::NONE,
            made: None,
            has_finding,
        }
    }

    #[inline]
    pub fn below(&self) -> &'static Table {
        self.settings.below
    }

    #[inline]
    pub fn site(&self) -> &'static Site {
        self.function.here(self.settings)
    }

    /// Reports a finding if its part is on, and returns whether it is.
    #[cold]
    pub fn report(&self, finding: &Finding) -> bool {
        let is_on = self.settings.has(finding.id.part());
        if is_on {
            self.has_finding.set(true);
            report::finding(self.site(), finding);
        }
        is_on
    }

    /// Reports a finding and ends the call, unless its part is off.
    #[cold]
    pub fn refuse(&self, code: Code, finding: Finding) -> Outcome {
        if !self.report(&finding) {
            return Ok(());
        }
        let message = format!("{} [{}]", finding.text, finding.id.name());
        Err(fail(Backend::UNKNOWN, self.function.function, Error::new(code, message)))
    }

    /// Checks a handle. A null one is left to the spec's conditions.
    #[inline(always)]
    pub fn uses<H: Typed>(&mut self, name: &'static str, handle: H) -> Outcome {
        match H::TYPE {
            Some(ty) => self.check(name, ty, handle.as_ptr().addr(), ty.code),
            None => Ok(()),
        }
    }

    /// # Safety
    /// `first` must be null or have `count` handles.
    #[inline(always)]
    pub unsafe fn lists<H: Typed>(
        &mut self,
        name: &'static str,
        first: *const H,
        count: u32,
    ) -> Outcome {
        let Some(ty) = H::TYPE.filter(|_| !first.is_null()) else { return Ok(()) };
        // The host may wait for events of several contexts at once, but a command may not.
        let is_alone = self.first.is_none();
        let is_wait_list = ty.kind == Kind::Event && !is_alone;
        let code = if is_wait_list { Code::INVALID_EVENT_WAIT_LIST } else { ty.code };
        for index in 0..count as usize {
            // SAFETY: the caller's promise.
            self.check(name, ty, unsafe { first.add(index).read() }.as_ptr().addr(), code)?;
            if is_alone {
                self.context = None;
            }
        }
        Ok(())
    }

    /// Takes the usual case: the application has a reference, and the handle fits the others.
    #[inline(always)]
    fn check(&mut self, name: &'static str, ty: &Type, address: usize, code: Code) -> Outcome {
        match registry::find(address) {
            Some(record)
                if record.is(ty.kind)
                    && record.count() > 0
                    && self.shares_adapter(record)
                    && self.shares_context(record) =>
            {
                self.note(ty.kind, record);
                Ok(())
            }
            _ if address == 0 => Ok(()),
            _ => self.check_fully(name, ty, address, code),
        }
    }

    #[inline(always)]
    fn shares_adapter(&self, record: &Record) -> bool {
        self.first.is_none_or(|first| first.backend.load(Relaxed) == record.backend.load(Relaxed))
    }

    #[inline(always)]
    fn shares_context(&self, record: &Record) -> bool {
        self.context.zip(record.context.get()).is_none_or(|(ours, its)| std::ptr::eq(ours, its))
    }

    #[inline(always)]
    fn note(&mut self, kind: Kind, record: &'static Record) {
        self.first.get_or_insert(record);
        if self.context.is_none() {
            self.context = record.context.get();
        }
        if kind == Kind::Event {
            self.past.add(&record.past);
        }
    }

    #[cold]
    fn check_fully(
        &mut self,
        name: &'static str,
        ty: &Type,
        address: usize,
        code: Code,
    ) -> Outcome {
        let found = registry::find(address);
        let Some(record) = found.filter(|it| it.is(ty.kind) && it.is_usable()) else {
            return self.not_valid(name, ty, address, found, code);
        };
        if !self.shares_adapter(record) {
            self.foreign(Id::HandleWrongAdapter, name, record, code)?;
        }
        if !self.shares_context(record) {
            self.foreign(Id::HandleWrongContext, name, record, Code::INVALID_CONTEXT)?;
        }
        self.note(ty.kind, record);
        Ok(())
    }

    #[cold]
    fn not_valid(
        &self,
        name: &'static str,
        ty: &Type,
        address: usize,
        found: Option<&Record>,
        code: Code,
    ) -> Outcome {
        let (handle, wanted) = (format!("{name} ({address:#x})"), ty.name);
        let finding = match found {
            None => {
                let text = format!("{handle} is no {wanted}, nor any other handle");
                Finding::new(Id::HandleUnknown, name, text)
            }
            Some(record) if !record.is(ty.kind) => {
                let text = format!("{handle} is no {wanted}: its type is {}", type_of(record).name);
                Finding::new(Id::HandleWrongType, name, text).about(record)
            }
            Some(record) if self.function.function == ty.released_by => {
                return self.released_twice(name, record);
            }
            Some(record) => {
                let text = format!("{handle} is stale: the {wanted} was released");
                Finding::new(Id::HandleReleased, name, text).about(record)
            }
        };
        self.refuse(code, finding)
    }

    #[cold]
    fn foreign(&self, id: Id, name: &'static str, record: &Record, code: Code) -> Outcome {
        let [its, ours] = match id {
            Id::HandleWrongAdapter => [Some(record), self.first].map(|it| {
                format!("{:?}", Backend(it.map_or(0, |it| it.backend.load(Relaxed).into())))
            }),
            _ => [record.context.get(), self.context]
                .map(|it| format!("the context {:#x}", it.map_or(0, Record::address))),
        };
        let text =
            format!("{name} ({:#x}) belongs to {its}, and the call to {ours}", record.address());
        self.refuse(code, Finding::new(id, name, text).about(record))
    }
}
