//! Drivers take newer SPIR-V than they report, and SYCL's compiler relies on that.

use super::*;

cases! {
    #[needs(Rur)]
    fn each_published_version_reaches_the_driver_which_builds_it_or_says_why_not(t: &Rig) {
        for minor in 3..=6 {
            println!("SPIR-V 1.{minor}");
            let mut il = spirv!("small").to_vec();
            il[5] = minor;
            let mut program = ProgramHandle::NULL;
            let created = t.try_program(&il, &mut program);
            if created.code != Code::SUCCESS {
                created.is(Code::INVALID_BINARY).naming("driver");
                continue;
            }
            let program = Owned::new(program);
            let built = urProgramBuild(t.context, *program, null());
            if built.code == Code::SUCCESS {
                kernel_of(*program, c"odds");
            } else {
                built.is(Code::PROGRAM_BUILD_FAILURE);
            }
        }
    }
}
