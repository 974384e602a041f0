//! A valid call of any entry point, put together from its parameters' names.

use super::call::Call;
use crate::cases::native::Exchanged;
use crate::cases::*;
use ur_api::reflect::Type;

/// Of each buffer and allocation.
const BYTES: usize = 256;

extern "C" fn ignore() {}

impl Call<'_, '_> {
    /// Ends the case as unsupported if the device lacks what the function needs.
    pub unsafe fn make_valid(&mut self) {
        if self.make_valid_bindless() {
            return;
        }
        self.require_capability();
        for param in self.params {
            let (name, usage) = (param.c_name(), param.usage);
            let is_set = self.set_recorded(name)
                || self.set_captured(name)
                || self.set_handle(name)
                || self.set_native(name)
                || self.set_input(name);
            if !is_set && matches!(param.ty, Type::Pointer(_)) && !usage.optional {
                self.point(name, 0);
            }
        }
        self.set_ordered();
        self.set_shared();
        self.set_mapping();
        self.set_query();
    }

    pub(super) fn is(&self, part: &str) -> bool {
        self.function.name.contains(part)
    }

    unsafe fn require_capability(&self) {
        let t = self.t;
        for (part, capability) in [
            ("VirtualMem", OfDevice::VIRTUAL_MEMORY_SUPPORT),
            ("PhysicalMem", OfDevice::VIRTUAL_MEMORY_SUPPORT),
            ("USMPool", OfDevice::USM_POOL_SUPPORT),
            ("CommandBuffer", OfDevice::COMMAND_BUFFER_SUPPORT_EXP),
            ("AllocExp", OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP),
            ("USMFreeExp", OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP),
            ("ContextMemcpy", OfDevice::USM_CONTEXT_MEMCPY_SUPPORT_EXP),
            ("P2P", OfDevice::USM_P2P_SUPPORT_EXP),
            ("Bindless", OfDevice::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP),
            ("MemHandleExp", OfDevice::IPC_MEMORY_SUPPORT_EXP),
            ("DynamicLink", OfDevice::DYNAMIC_LINK_SUPPORT_EXP),
            ("MemImage", OfDevice::IMAGE_SUPPORT),
            ("Sampler", OfDevice::IMAGE_SUPPORT),
            ("GlobalVariable", OfDevice::GLOBAL_VARIABLE_SUPPORT),
            ("Specialization", OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS),
            ("ProgramBuildExp", OfDevice::MULTI_DEVICE_COMPILE_SUPPORT_EXP),
            ("ProgramCompileExp", OfDevice::MULTI_DEVICE_COMPILE_SUPPORT_EXP),
            ("ProgramLinkExp", OfDevice::MULTI_DEVICE_COMPILE_SUPPORT_EXP),
            ("ProgramLink", OfDevice::LINKER_AVAILABLE),
            ("Graph", OfDevice::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP),
            ("HostTask", OfDevice::ENQUEUE_HOST_TASK_SUPPORT_EXP),
            ("EnqueueNativeCommand", OfDevice::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP),
            ("TimestampRecording", OfDevice::TIMESTAMP_RECORDING_SUPPORT_EXP),
            ("DeviceWait", OfDevice::DEVICE_WAIT_SUPPORT_EXP),
        ] {
            if self.is(part) {
                t.require(capability);
            }
        }
        match self.function.name {
            "urUSMHostAlloc" | "urEnqueueUSMHostAllocExp" => t.require_usm(UsmType::HOST),
            "urUSMDeviceAlloc" => t.require_usm(UsmType::DEVICE),
            "urUSMSharedAlloc" | "urEnqueueUSMSharedAllocExp" => t.require_usm(UsmType::SHARED),
            "urProgramCreateWithIL" | "urDeviceSelectBinary" => t.require_spirv(),
            "urDeviceGetGlobalTimestamps" => t.require_timer(),
            "urProgramGetFunctionPointer" => program::require_addresses(t, t.basic(), c"scale"),
            "urEnqueueUSMFill2D" => require(t.fills_2d(), "2D fill"),
            "urEnqueueUSMMemcpy2D" => {
                require(info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get(), "2D copy")
            }
            _ => {}
        }
    }

    /// A release takes the reference that it is given.
    pub(super) unsafe fn own<H: Counted>(&self, object: Owned<H>) -> *mut c_void {
        if self.is("Release") && !self.is("External") {
            object.retain().ok();
        }
        self.keep(object).as_ptr()
    }

    unsafe fn shared<H: Counted>(&self, handle: H) -> *mut c_void {
        if self.is("Release") || self.is("Retain") {
            handle.retain().ok();
            return self.own(Owned::new(handle));
        }
        handle.as_ptr()
    }

    pub(super) unsafe fn buffer(&self) -> Owned<MemHandle> {
        self.t.buffer(&[0u8; BYTES])
    }

    unsafe fn image(&self) -> Owned<MemHandle> {
        self.t.image(RGBA8, image_2d(4, 4), &[0u32; 16])
    }

    unsafe fn set_handle(&mut self, name: &str) -> bool {
        let t = self.t;
        let handle = match name {
            "hLoaderConfig" if self.is("Init") => null_mut(),
            "hLoaderConfig" => self.own(create(|out| urLoaderConfigCreate(out))),
            "hAdapter" => self.shared(t.adapter),
            "hPlatform" => t.platform.0,
            "hDevice" if self.is("urDevice") => self.shared(t.device),
            "hDevice" | "commandDevice" | "peerDevice" => t.device.0,
            "hContext" if self.is("urContext") => self.own(context_of(&[t.device])),
            "hContext" => t.context.0,
            "hQueue" => self.shared(t.queue),
            "hEvent" => {
                let profiled = QueueFlags::PROFILING_ENABLE;
                let flags = if self.is("Profiling") { profiled } else { QueueFlags::empty() };
                let event = t.marker(self.keep(t.new_queue(flags)));
                wait(&[*event]);
                self.own(event)
            }
            "hImage" | "hImageSrc" | "hImageDst" => self.own(self.image()),
            "hMemory" if self.is("Image") => self.own(self.image()),
            "hBuffer" | "hBufferSrc" | "hBufferDst" | "hMem" | "hMemory" => self.own(self.buffer()),
            "hArgValue" if self.is("MemObj") => self.own(self.buffer()),
            "hSampler" | "hArgValue" => self.own(t.any_sampler()),
            "hPhysicalMem" => {
                let page = memory::page_size(t);
                self.own(create(|out| urPhysicalMemCreate(t.context, t.device, page, null(), out)))
            }
            "hPool" | "pPool" if self.is("Exp") => return false,
            "hPool" | "pPool" => {
                self.own(create(|out| urUSMPoolCreate(t.context, &mut Default::default(), out)))
            }
            "hExternalMem" => self.external().0,
            "hProgram" => match self.function.name {
                _ if self.is("ProgramBuild") || self.is("ProgramCompile") => {
                    self.own(t.unbuilt(spirv!("small")))
                }
                _ if self.is("Specialization") => self.own(t.unbuilt(spirv!("constants"))),
                _ if self.is("GlobalVariable") => t.program(spirv!("globals")).0,
                _ => self.shared(t.basic()),
            },
            "hKernel" => self.own(match self.function.name {
                "urKernelSetArgSampler" => kernel_of(t.program(spirv!("images")), c"sample"),
                "urKernelSetArgLocal" => t.kernel(c"mirror_groups"),
                _ => self.kernel_with_arguments(),
            }),
            _ => return false,
        };
        self.set(name, handle);
        true
    }

    pub(super) unsafe fn kernel_with_arguments(&self) -> Owned<KernelHandle> {
        let kernel = self.t.kernel(c"scale");
        for (arg, index) in args![self.keep(self.buffer()), 1, 1].iter().zip(0..) {
            arg.set(*kernel, index).ok();
        }
        kernel
    }

    unsafe fn file(&self) -> ExpExternalMemDesc {
        let takes_any_file = is_rur() && ze::is_soft(self.t);
        only_if(takes_any_file, "rur is on ze-soft, where any file serves as a dma-buf");
        let fd = libc::memfd_create(c"memory".as_ptr(), 0);
        assert_eq!(libc::ftruncate(fd, BYTES as i64), 0);
        self.at_end(move || _ = libc::close(fd));
        let next = self.room(ExpFileDescriptor { fd, ..Default::default() });
        ExpExternalMemDesc { pNext: next.cast(), ..Default::default() }
    }

    unsafe fn external(&self) -> ExpExternalMemHandle {
        let (&Rig { context, device, .. }, kind) = (self.t, ExpExternalMemType::DMA_BUF);
        let desc = self.room(self.file());
        let external = output(|out| {
            urBindlessImagesImportExternalMemoryExp(context, device, BYTES, kind, desc, out)
        });
        if !self.is("Release") {
            self.at_end(move || {
                urBindlessImagesReleaseExternalMemoryExp(context, device, external).ok()
            });
        }
        external
    }

    unsafe fn set_native(&mut self, name: &str) -> bool {
        let t = self.t;
        let native = match name {
            "hNativePlatform" => output(|out| urPlatformGetNativeHandle(t.platform, out)),
            "hNativeDevice" => output(|out| urDeviceGetNativeHandle(t.device, out)),
            "hNativeContext" => t.context.export(t),
            "hNativeMem" if self.is("Image") => self.keep(self.image()).export(t),
            "hNativeMem" => self.keep(self.buffer()).export(t),
            "hNativeSampler" => self.keep(t.any_sampler()).export(t),
            "hNativeProgram" => t.basic().export(t),
            "hNativeKernel" => self.keep(t.kernel(c"scale")).export(t),
            "hNativeEvent" => self.keep(t.marker(t.queue)).export(t),
            "hNativeQueue" => {
                let queue = self.keep(t.new_queue(QueueFlags::empty()));
                let kind = self.room(0i32).cast();
                let desc = self.room(QueueNativeDesc { pNativeData: kind, ..Default::default() });
                let properties = QueueNativeProperties { pNext: desc.cast(), ..Default::default() };
                self.point("pProperties", properties);
                output(|out| urQueueGetNativeHandle(queue, desc, out))
            }
            _ => return false,
        };
        self.set(name, native);
        true
    }

    unsafe fn set_input(&mut self, name: &str) -> bool {
        let t = self.t;
        match name {
            "DeviceCount" | "numDevices" | "NumBinaries" | "numEvents" => self.set(name, 1),
            "workDim" | "numWorkDim" | "numArgs" | "allocationSize" => self.set(name, 1),
            "count" if self.is("Program") => self.set(name, 1),
            "count" | "patternSize" | "width" | "argSize" => self.set(name, 4),
            "height" => self.set(name, 2),
            "pitch" | "srcPitch" | "dstPitch" => self.set(name, 8),
            "size" if self.is("VirtualMem") || self.is("PhysicalMem") => {
                self.set(name, memory::page_size(t))
            }
            "size" => self.set(name, 16),
            "region" => self.set(name, region([4, 2, 1])),
            "argIndex" => self.set(name, !(self.is("Pointer") || self.is("MemObj"))),
            "blocking" | "blockingRead" | "blockingWrite" | "blockingMap" => self.set(name, true),
            "pfnLoggerCallback" | "pfnCodeloc" | "pfnDeleter" | "pfnNotify" => {
                self.set(name, ignore as extern "C" fn())
            }

            "pfnHostTask" | "pfnNativeEnqueue" => self.set(name, ignore as extern "C" fn()),

            "DeviceType" => self.set(name, DeviceType::ALL),
            "level" => self.set(name, LoggerLevel::QUIET),
            "execStatus" => self.set(name, ExecutionInfo::COMPLETE),
            "mapFlags" => self.set(name, MapFlags::READ),
            "advice" => self.set(name, UsmAdviceFlags::DEFAULT),
            "memHandleType" => self.set(name, ExpExternalMemType::DMA_BUF),
            "flags" if self.is("urMem") => self.set(name, MemFlags::READ_WRITE),
            "flags" if self.is("Virtual") => self.set(name, VirtualMemAccessFlags::READ_WRITE),
            "flags" if self.is("Program") => self.set(name, ExpProgramFlags::empty()),
            "flags" => self.set(name, UsmMigrationFlags::HOST_TO_DEVICE),

            "pLayerName" => self.set(name, c"UR_LAYER_PARAMETER_VALIDATION".as_ptr()),
            "pKernelName" | "pFunctionName" => self.set(name, c"scale".as_ptr()),
            "name" | "pGlobalVariableName" => self.set(name, c"table".as_ptr()),
            "pIL" => self.set(name, spirv!("small").as_ptr()),
            "length" => self.set(name, spirv!("small").len()),
            "ppBinaries" => {
                let binary = program::binary_of(t.program(spirv!("small")));
                self.point("pLengths", binary.len());
                self.point(name, binary.as_ptr());
                self.at_end(move || drop(binary));
            }
            "phPrograms" if self.is("Dynamic") => self.point(name, t.program(spirv!("small"))),
            "phPrograms" => self.point(name, self.keep(program::compiled(t, spirv!("small")))),
            "phDevices" if !self.is("urDeviceGet") => self.point(name, t.device),
            "phEventWaitList" if self.is("urEvent") => {
                self.point(name, self.keep(t.marker(t.queue)))
            }
            "pNumAdapters" | "pNumPlatforms" | "pNumDevices" | "pNumDevicesRet" => {
                self.point(name, 0)
            }
            "pGlobalWorkSize" => self.point(name, [1usize; 4]),
            "pArgs" => self.point(name, Arg::from(self.keep(self.buffer())).describe(0)),
            "pBinaries" => {
                let target = c"spir64".as_ptr();
                self.point(name, DeviceBinary { pDeviceTargetSpec: target, ..Default::default() })
            }
            "pSpecConstants" => {
                let value = self.room(1u32).cast();
                self.point(name, SpecializationConstantInfo { id: 3, size: 4, pValue: value })
            }
            "pProperties" if self.is("Partition") => {
                let (way, none) = (self.room(partition::any_way(t)), Default::default());
                self.point(
                    name,
                    DevicePartitionProperties { pProperties: way, PropCount: 1, ..none },
                )
            }
            "pPoolDesc" => self.point(name, UsmPoolDesc::default()),
            "pRegion" => self.point(name, BufferRegion { size: 16, ..Default::default() }),
            "pImageFormat" => self.point(name, RGBA8),
            "pImageDesc" => self.point(name, image_2d(4, 4)),
            "pDesc" if self.is("Sampler") => self.point(name, SamplerDesc::default()),
            "pExternalMemDesc" => self.point(name, self.file()),

            "pMem" if self.is("Bindless") => {
                let (context, device, external) = (t.context, t.device, self.external());
                let map = urBindlessImagesMapExternalLinearMemoryExp;
                self.set(name, output(|out| map(context, device, 0, 16, external, out)))
            }
            "pMem" | "pSrc" | "pDst" if self.is("USM") => {
                let kind = t.preferring(UsmType::SHARED);
                let start = output(|out| t.try_alloc(kind, null(), BYTES, out));
                if !self.is("Free") {
                    self.at_end(move || urUSMFree(t.context, start).ok());
                }
                self.set(name, start)
            }
            "pMappedPtr" => {
                self.set(name, buffer::map(t, self.get("hMem"), MapFlags::READ, 0, BYTES))
            }
            _ => return false,
        }
        true
    }

    /// Reserves and maps addresses, as far as the function needs them and does not undo itself.
    unsafe fn set_mapping(&mut self) {
        if !self.is("urVirtualMem") || self.is("Granularity") || self.is("Reserve") {
            return;
        }
        let (&Rig { context, device, .. }, size) = (self.t, self.get("size"));
        let start = output(|out| urVirtualMemReserve(context, null(), size, out));
        self.set("pStart", start);
        if self.is("Free") {
            return;
        }
        self.at_end(move || urVirtualMemFree(context, start, size).ok());
        if !self.is("MemMap") {
            let physical =
                self.keep(create(|out| urPhysicalMemCreate(context, device, size, null(), out)));
            urVirtualMemMap(context, start, size, physical, 0, VirtualMemAccessFlags::READ_WRITE)
                .ok();
        }
        if !self.is("Unmap") {
            self.at_end(move || urVirtualMemUnmap(context, start, size).ok());
        }
    }

    /// Takes the first query that every adapter answers, with room for just its answer.
    unsafe fn set_query(&mut self) {
        if self.is("USMPool") && self.is("Exp") {
            return;
        }
        let Some(key) = self.params.iter().find(|it| it.c_name() == "propName") else { return };
        let Type::Enum(keys) = key.ty else { panic!("propName is no enum") };
        let first = keys.values.iter().find(|it| !it.optional).map(|it| it.value);
        self.set("propName", first.unwrap_or(ProfilingInfo::COMMAND_END.0));
        let mut size = 1usize;
        if !self.is("SetExecInfo") {
            self.set("pPropSizeRet", std::ptr::from_mut(&mut size));
            self.send().ok();
            self.point("pPropSizeRet", 0);
        }
        self.set("propSize", size);
        // A driver's text has any length.
        let mut answer = vec![0u64; size / 8 + 64];
        self.set("pPropValue", answer.as_mut_ptr());
        self.at_end(move || drop(answer));
    }
}
