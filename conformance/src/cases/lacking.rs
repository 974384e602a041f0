//! What a device says that it lacks is refused, with the code that the specification names.

use super::*;

cases!(
    #[needs(Checks)]
    fn images_and_samplers_are_refused(t: &Rig) {
        only_if(!info(t.device, OfDevice::IMAGE_SUPPORT).get(), "the device has no images");
        let (flags, desc) = (MemFlags::READ_WRITE, image_2d(4, 4));
        urMemImageCreate(t.context, flags, &RGBA8, &desc, null_mut(), unused())
            .is(Code::UNSUPPORTED_FEATURE);
        urSamplerCreate(t.context, &SamplerDesc::default(), unused()).is(Code::UNSUPPORTED_FEATURE);
    }

    #[needs(Checks)]
    fn each_kind_of_usm_is_refused(t: &Rig) {
        let lacking: Vec<_> = USM_KINDS.into_iter().filter(|kind| !t.has_usm(*kind)).collect();
        only_if(!lacking.is_empty(), "the device lacks a kind of USM");
        for kind in lacking {
            let status = t.alloc_unasked(kind, null(), 64, unused());
            // The specification has a second code for a device without pools.
            let has_no_pools = !info(t.device, OfDevice::USM_POOL_SUPPORT).get();
            let is_second = has_no_pools && status.code == Code::UNSUPPORTED_FEATURE;
            status.is(if is_second { status.code } else { Code::INVALID_OPERATION });
        }
    }

    #[needs(Checks)]
    fn spirv_is_refused(t: &Rig) {
        only_if(info(t.device, OfDevice::IL_VERSION).is_empty(), "the device takes no SPIR-V");
        let il = spirv!("small");
        urProgramCreateWithIL(t.context, source(il), il.len(), null(), unused())
            .is(Code::COMPILER_NOT_AVAILABLE)
            .naming("SPIR-V");
    }

    #[needs(Checks)]
    fn specialization_constants_are_refused(t: &Rig) {
        let has_them = info(t.device, OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS).get();
        only_if(!has_them, "the device has no specialization constants");
        program::specialize(*t.unbuilt(spirv!("small")), &[(3, &[0; 4])])
            .is(Code::UNSUPPORTED_FEATURE);
    }
);
