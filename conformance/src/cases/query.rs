//! What holds for every query of every object.

use super::*;
use ur_api::reflect::Type;

/// Queries that the core knows only from later releases.
const LATER: [&str; 6] = [
    "UR_DEVICE_INFO_MAX_WORK_GROUPS",
    "UR_DEVICE_INFO_IPC_PHYSICAL_MEMORY_SUPPORT_EXP",
    "UR_DEVICE_INFO_REUSABLE_EVENTS_SUPPORT_EXP",
    "UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP",
    "UR_DEVICE_INFO_USM_HOST_ALLOC_REGISTER_SUPPORT_EXP",
    "UR_DEVICE_INFO_PER_EVENT_PROFILING_SUPPORT_EXP",
];

/// Checks each query but `except`, and fails with all that are wrong.
unsafe fn check_all<K: Question + PartialEq>(subject: K::Subject, except: &[K]) {
    let is_asked = |key: &&K| !except.contains(key) && !LATER.contains(&&*format!("{key:?}"));
    let fault = |key: &K| check(subject, *key).err().map(|fault| format!("{key:?} {fault}"));
    let faults: Vec<_> = K::ALL.iter().filter(is_asked).filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

unsafe fn check<K: Question>(subject: K::Subject, key: K) -> Result<(), String> {
    const UNTOUCHED: u8 = 0xa5;
    let demand = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
    let facts = key.facts().unwrap();
    let ty = facts.answer.unwrap();

    let mut size = 0;
    let code = key.ask(subject, 0, null_mut(), &mut size).code;
    if code == Code::UNSUPPORTED_ENUMERATION && facts.optional {
        return Ok(());
    }
    demand(code == Code::SUCCESS, format!("gives {code:?}"))?;
    let fits = if let Type::List(item) = ty { size % item.size() == 0 } else { size == ty.size() };
    demand(fits, format!("has {size} bytes, and its type {}", ty.size()))?;

    let (mut room, mut written) = (vec![UNTOUCHED; size + 16], 0);
    // The specification promises nothing about a buffer with room to spare.
    let offered = if is_rur() || size == 0 { room.len() } else { size };
    let code = key.ask(subject, offered, room.as_mut_ptr(), &mut written).code;
    demand(code == Code::SUCCESS, format!("gives {code:?} for a buffer of {offered}"))?;
    let (answer, rest) = room.split_at(size);
    demand(written == size && rest == [UNTOUCHED; 16], format!("writes more than {size} bytes"))?;
    demand(is_value_of(&ty, answer), format!("answers {answer:x?}, which is not of its type"))?;

    let function = key.ask(subject, 0, null_mut(), &mut 0).call;
    if size > 0 && (is_rur() || errors::has_in_words(function, "INVALID_SIZE")) {
        room.fill(UNTOUCHED);
        let code = key.ask(subject, size - 1, room.as_mut_ptr(), null_mut()).code;
        demand(code == Code::INVALID_SIZE, format!("gives {code:?} for a short buffer"))?;
        demand(room[size - 1] == UNTOUCHED, "overruns a short buffer".into())?;
    }
    Ok(())
}

fn is_value_of(ty: &Type, bytes: &[u8]) -> bool {
    match ty {
        Type::Bool => bytes[0] <= 1,
        Type::List(Type::Char) => bytes.last() == Some(&0),
        Type::List(item) => bytes.chunks(item.size()).all(|bytes| is_value_of(item, bytes)),
        Type::Enum(known) => {
            let value = u32::from_ne_bytes(bytes.try_into().unwrap());
            let all_flags = known.values.iter().fold(0, |all, flag| all | flag.value);
            if known.is_flags { value & !all_flags == 0 } else { known.find(value).is_some() }
        }
        _ => true,
    }
}

cases!(
    fn a_configs_answers_have_their_types(_t: &Rig) {
        check_all::<LoaderConfigInfo>(*create(|out| urLoaderConfigCreate(out)), &[]);
    }

    fn an_adapters_and_a_platforms_answers_have_their_types(t: &Rig) {
        check_all::<AdapterInfo>(t.adapter, &[]);
        check_all::<PlatformInfo>(t.platform, &[]);
    }

    fn a_devices_answers_have_their_types(t: &Rig) {
        check_all::<DeviceInfo>(t.device, &[]);
    }

    fn a_sub_devices_answers_have_their_types(t: &Rig) {
        check_all::<DeviceInfo>(*partition::split(t)[0], &[]);
    }

    fn a_contexts_and_a_queues_answers_have_their_types(t: &Rig) {
        check_all::<ContextInfo>(t.context, &[]);
        // These two are about queues on the device.
        check_all(t.queue, &[QueueInfo::DEVICE_DEFAULT, QueueInfo::SIZE]);
    }

    fn a_buffers_answers_have_their_types(t: &Rig) {
        check_all::<MemInfo>(*t.buffer(&[0u32]), &[]);
    }

    fn an_images_and_a_samplers_answers_have_their_types(t: &Rig) {
        let image = t.image::<u8>(RGBA8, image_2d(4, 4), &[]);
        check_all::<MemInfo>(*image, &[]);
        check_all::<ImageInfo>(*image, &[]);
        check_all::<SamplerInfo>(*t.any_sampler(), &[]);
    }

    fn a_pointers_answers_have_their_types(t: &Rig) {
        check_all::<UsmAllocInfo>((t.context, t.usm(&[0u32]).start), &[]);
    }

    fn a_programs_answers_have_their_types(t: &Rig) {
        // The first is no text, and the second's buffer is an input too.
        check_all(t.basic(), &[ProgramInfo::IL, ProgramInfo::BINARIES]);
        check_all::<ProgramBuildInfo>((t.basic(), t.device), &[]);
    }

    fn a_kernels_answers_have_their_types(t: &Rig) {
        let kernel = t.kernel(c"scale");
        check_all::<KernelInfo>(*kernel, &[]);
        check_all::<KernelGroupInfo>((*kernel, t.device), &[]);
        check_all((*kernel, t.device), &[KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL]);
    }

    fn a_kernel_tells_the_sub_group_size_that_it_requires(t: &Rig) {
        let kernel = t.kernel(c"scale");
        assert_eq!(check((*kernel, t.device), KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL), Ok(()));
        assert_eq!(info((*kernel, t.device), OfSubGroup::SUB_GROUP_SIZE_INTEL), 0);
    }

    fn an_events_answers_have_their_types(t: &Rig) {
        let event = create(|out| urEnqueueEventsWait(t.queue, 0, null(), out));
        wait(&[*event]);
        check_all::<EventInfo>(*event, &[]);
    }

    #[needs(Results)]
    fn a_profiles_answers_have_their_types(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        let event = t.launch(*t.kernel(c"scale"), &[1], args![*cell, 1, 1]).on(*queue).submit();
        wait(&[*event]);
        check_all::<ProfilingInfo>(*event, &[]);
    }

    #[needs(Checks)]
    fn an_unknown_query_and_a_missing_buffer_are_refused(t: &Rig) {
        DeviceInfo(0x7777_7777).ask(t.device, 0, null_mut(), &mut 0).is(Code::INVALID_ENUMERATION);
        QueueInfo(99).ask(t.queue, 0, null_mut(), &mut 0).is(Code::INVALID_ENUMERATION);
        DeviceInfo::TYPE.ask(t.device, 4, null_mut(), &mut 0).is(Code::INVALID_NULL_POINTER);
        DeviceInfo::TYPE.ask(t.device, 0, null_mut(), null_mut()).is(Code::INVALID_NULL_POINTER);
        DeviceInfo::TYPE
            .ask(t.device, 0, unused(), null_mut())
            .is(Code::INVALID_SIZE)
            .naming("4 bytes");
    }
);
