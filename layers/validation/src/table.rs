//! The layer's table: the checks that the spec gives for each function.

use crate::call::{Call, Outcome};
use crate::conditions::{self, Reader};
use crate::settings::Part;
use crate::site::Site;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use ur_api::edge::report;
use ur_api::sys::*;

#[inline(always)]
fn run(function: &'static Site, judged: &[Code], body: impl FnOnce(&mut Call) -> Outcome) -> Code {
    let checked = || {
        let mut call = Call::new(function);
        let Err(code) = body(&mut call) else { return Code::SUCCESS };
        if judged.contains(&code) {
            call.adapter_refused(code);
        }
        code
    };
    catch_unwind(AssertUnwindSafe(checked)).unwrap_or_else(|panic| bug(function, panic))
}

#[cold]
fn bug(function: &'static Site, panic: Box<dyn std::any::Any + Send>) -> Code {
    report::guard(Backend::UNKNOWN, function.function, || resume_unwind(panic))
}

macro_rules! table {
    ($read:ident; $($name:ident($($param:ident: $ty:ty),*)
        uses [$($handle:ident)*] lists [$($list:ident $count:ident)*] gives $gives:tt
        answers $answers:tt command $command:tt blocks $blocks:tt needs $needs:tt
        judged [$($judged:ident)*] $conditions:tt)*) => {
        pub static TABLE: Table = Table {
            $($name: {
                #[allow(unused_unsafe)]
                unsafe extern "C" fn check($($param: $ty),*) -> Code {
                    static FUNCTION: Site = Site::bare(stringify!($name));
                    // SAFETY: the caller's pointers are null or valid, and its handles are
                    // checked before anything follows them.
                    run(&FUNCTION, &[$(Code::$judged),*], |call| unsafe {
                        if call.settings.has(Part::Parameters)
                            && let Some(condition) =
                                conditions::$name(&mut Reader::<false>(Vec::new()), $($param),*)
                        {
                            std::hint::cold_path();
                            let mut operands = Reader::<true>(Vec::new());
                            conditions::$name(&mut operands, $($param),*);
                            call.violates(condition, &operands.0)?;
                        }
                        $(call.uses(stringify!($handle), $handle)?;)*
                        $(call.lists(concat!("an item of ", stringify!($list)), $list, $count)?;)*
                        crate::calls::$name(call, $($param),*)
                    })
                }
                check
            },)*
        };
    };
}

ur_api::for_each_checked_function!(table);
