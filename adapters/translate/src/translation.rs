//! The source, and what a caller must know to build it and to launch its kernels.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translation {
    pub source: String,
    /// For `clBuildProgram`.
    pub options: String,
    pub kernels: Vec<Kernel>,
    /// The program-scope variables that can be written, or that have a name for the host.
    pub variables: Vec<Variable>,
    /// If there are `variables`: the name of a further kernel in the source, with one parameter
    /// `__global ulong *`. One work-item of it writes each variable's address there, in order.
    pub address_kernel: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// As in the module, where it may be any text.
    pub name: String,
    /// For `clCreateKernel`.
    pub source_name: String,
    /// Those of the module, in their order.
    pub parameters: Vec<Parameter>,
    /// The size that the kernel requires.
    pub work_group_size: Option<[u32; 3]>,
    pub max_work_group_size: Option<[u32; 3]>,
    /// The size that the kernel requires.
    pub sub_group_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub kind: ParameterKind,
    /// In bytes; 8 for a pointer.
    pub size: usize,
    /// The index of a further `ulong` parameter in the source, which the kernel adds to this pointer.
    /// A caller passes a buffer and zero, or null and an address of which the driver need not know.
    pub address_index: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    Global,
    Constant,
    Local,
    /// A scalar, a vector or a structure.
    Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its linkage name, or else its debug name, or else empty.
    pub name: String,
    /// The name by which SYCL asks for a `device_global`.
    pub host_name: Option<String>,
    pub size: u64,
}
