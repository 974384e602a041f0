//! OpenCL steps that the tests share.

use std::ffi::{CStr, CString, c_void};
pub use std::ptr::{null, null_mut};

pub use opencl_sys::*;
use spirv::Op;

pub use crate::rig::*;

pub type Raw = *mut c_void;
pub type Answer = Result<Vec<u8>, cl_int>;

pub const SCALE: &CStr =
    c"kernel void scale(global uint *data, uint by) { data[get_global_id(0)] *= by; }";

pub fn fetch(get: impl Fn(usize, Raw, *mut usize) -> cl_int) -> Answer {
    let check = |code| if code == 0 { Ok(()) } else { Err(code) };
    let mut size = usize::MAX;
    check(get(0, null_mut(), &mut size))?;
    let mut bytes = vec![0xEE; size];
    check(get(size, bytes.as_mut_ptr().cast(), null_mut())).map(|()| bytes)
}

pub fn made(create: impl FnOnce(*mut cl_int) -> Raw) -> Result<Raw, cl_int> {
    let mut code = 1;
    let object = create(&mut code);
    assert_eq!(object.is_null(), code != 0, "status {code}");
    if code == 0 { Ok(object) } else { Err(code) }
}

pub fn text(answer: Answer) -> String {
    CString::from_vec_with_nul(answer.unwrap()).unwrap().into_string().unwrap()
}

pub fn words(answer: Answer) -> Vec<usize> {
    answer.unwrap().chunks(8).map(|word| usize::from_ne_bytes(word.try_into().unwrap())).collect()
}

pub fn handles(answer: Answer) -> Vec<Raw> {
    words(answer).into_iter().map(|word| word as Raw).collect()
}

pub fn uint(answer: Answer) -> u32 {
    u32::from_ne_bytes(answer.unwrap().try_into().unwrap())
}

pub fn raw<T>(value: &mut T) -> Raw {
    std::ptr::from_mut(value).cast()
}

pub fn address(platform: Raw, function: &str) -> Raw {
    let name = CString::new(function).unwrap();
    cl!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()))
}

pub fn platforms() -> Vec<Raw> {
    let (mut platforms, mut count) = ([null_mut(); 8], 0);
    cl!(clGetPlatformIDs(8, platforms.as_mut_ptr(), &mut count));
    platforms[..count as usize].to_vec()
}

pub fn devices(platform: Raw, wanted: cl_device_type) -> Result<Vec<Raw>, cl_int> {
    let (mut devices, mut count) = ([null_mut(); 8], 0);
    match cl!(clGetDeviceIDs(platform, wanted, 8, devices.as_mut_ptr(), &mut count)) {
        0 => Ok(devices[..count as usize].to_vec()),
        code => Err(code),
    }
}

/// A context of all the first platform's devices, with a profiling queue on the last.
pub struct Setup {
    pub platform: Raw,
    pub devices: Vec<Raw>,
    pub device: Raw,
    pub context: Raw,
    pub queue: Raw,
}

impl Setup {
    pub fn new() -> Self {
        Self::on(devices(platforms()[0], CL_DEVICE_TYPE_ALL).unwrap())
    }

    pub fn on(devices: Vec<Raw>) -> Self {
        let (count, device) = (devices.len() as u32, *devices.last().unwrap());
        let platform = handles(info!(clGetDeviceInfo(device, CL_DEVICE_PLATFORM)))[0];
        let list = [CL_CONTEXT_PLATFORM, platform as isize, 0];
        let context =
            make!(clCreateContext(list.as_ptr(), count, devices.as_ptr(), None, null_mut()));
        let context = context.unwrap();
        let queue =
            make!(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE)).unwrap();
        Self { platform, devices, device, context, queue }
    }

    pub fn ask(&self, query: cl_uint) -> Answer {
        info!(clGetDeviceInfo(self.device, query))
    }

    pub fn lists(&self, extension: &str) -> bool {
        text(self.ask(CL_DEVICE_EXTENSIONS)).split(' ').any(|name| name == extension)
    }

    pub fn buffer(&self, mut data: [u32; 4]) -> Result<Raw, cl_int> {
        make!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, 16, raw(&mut data)))
    }

    pub fn read(&self, buffer: Raw) -> [u32; 4] {
        let mut data = [0; 4];
        ok!(clEnqueueReadBuffer(
            self.queue,
            buffer,
            1,
            0,
            16,
            raw(&mut data),
            0,
            null(),
            null_mut()
        ));
        data
    }

    pub fn source(&self, source: &CStr) -> Raw {
        make!(clCreateProgramWithSource(self.context, 1, &mut source.as_ptr(), null())).unwrap()
    }

    /// Builds the program, and trades it for one of its kernels.
    pub fn kernel(&self, program: Raw, name: &CStr) -> Raw {
        let (count, devices) = (self.devices.len() as u32, self.devices.as_ptr());
        ok!(clBuildProgram(program, count, devices, null(), None, null_mut()));
        let kernel = make!(clCreateKernel(program, name.as_ptr())).unwrap();
        ok!(clReleaseProgram(program));
        kernel
    }

    pub fn launch(&self, kernel: Raw) {
        let mut event = null_mut();
        ok!(clEnqueueNDRangeKernel(
            self.queue,
            kernel,
            1,
            null(),
            &4,
            null(),
            0,
            null(),
            &mut event
        ));
        ok!(clWaitForEvents(1, &event));
        ok!(clReleaseEvent(event));
    }

    /// What a kernel makes of a buffer of 1, 2, 3, 4 as its first argument. Releases the kernel.
    pub fn apply(&self, kernel: Raw) -> [u32; 4] {
        let mut buffer = self.buffer([1, 2, 3, 4]).unwrap();
        ok!(clSetKernelArg(kernel, 0, 8, raw(&mut buffer)));
        self.launch(kernel);
        let result = self.read(buffer);
        ok!(clReleaseMemObject(buffer));
        ok!(clReleaseKernel(kernel));
        result
    }

    pub fn triple(&self, kernel: Raw) -> [u32; 4] {
        ok!(clSetKernelArg(kernel, 1, 4, raw(&mut 3u32)));
        self.apply(kernel)
    }

    pub fn assert_computes(&self) {
        assert_eq!(self.triple(self.kernel(self.source(SCALE), c"scale")), [3, 6, 9, 12]);
    }

    pub fn release(self) {
        ok!(clReleaseCommandQueue(self.queue));
        ok!(clReleaseContext(self.context));
    }
}

/// SPIR-V of a kernel `put`, which stores specialization constant 1 (by default 7) at its argument.
pub fn put_module() -> Vec<u8> {
    let [uint, void, pointer, signature, constant, put, target, label, bound] =
        std::array::from_fn(|index| index as u32 + 1);
    let global = spirv::StorageClass::CrossWorkgroup as u32;
    let instructions: &[(Op, &[u32])] = &[
        (Op::Capability, &[spirv::Capability::Addresses as u32]),
        (Op::Capability, &[spirv::Capability::Kernel as u32]),
        (
            Op::MemoryModel,
            &[spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32],
        ),
        (
            Op::EntryPoint,
            &[spirv::ExecutionModel::Kernel as u32, put, u32::from_le_bytes(*b"put\0")],
        ),
        (Op::Decorate, &[constant, spirv::Decoration::SpecId as u32, 1]),
        (Op::TypeInt, &[uint, 32, 0]),
        (Op::TypeVoid, &[void]),
        (Op::TypePointer, &[pointer, global, uint]),
        (Op::TypeFunction, &[signature, void, pointer]),
        (Op::SpecConstant, &[uint, constant, 7]),
        (Op::Function, &[void, put, 0, signature]),
        (Op::FunctionParameter, &[pointer, target]),
        (Op::Label, &[label]),
        (Op::Store, &[target, constant]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0100, 0, bound, 0];
    for (op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | *op as u32);
        words.extend(*operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
