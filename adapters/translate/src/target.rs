//! What the compiler that gets the source can do.

/// No dialect needs `cl_khr_fp16`: half and bfloat16 values are kept in a `ushort`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenCL C 2.0 with inline PTX. A sub-group is a warp, or a half or a quarter of one.
    ///
    /// Shuffles and ballots wait for every work-item of the sub-group that has not ended, as SYCL's
    /// `sub_group` requires. Where a module uses the other `OpGroupNonUniform` instructions, as
    /// SYCL's non-uniform groups do, all of that family work on the active work-items instead.
    ///
    /// A sub-group does not run in lockstep. A kernel that seems to rely on that gets a sub-group
    /// barrier in each turn of its outermost loops.
    Nvidia,
    /// OpenCL C 2.0 with the driver's own sub-groups: `cl_khr_subgroups`, `cl_khr_subgroup_ballot`,
    /// `cl_intel_subgroups` and `cl_intel_required_subgroup_size`.
    SubGroups,
    /// OpenCL C 1.2 on a CPU, where all address spaces are one memory. Each work-item is a
    /// sub-group. A checked cast from a generic pointer of unknown origin always succeeds.
    Plain,
}

impl Dialect {
    /// The sizes that a kernel may require, of which the last is the default. It is empty where
    /// the driver decides.
    pub fn sub_group_sizes(self) -> &'static [u32] {
        match self {
            Self::Nvidia => &[8, 16, 32],
            Self::SubGroups => &[],
            Self::Plain => &[1],
        }
    }

    /// The largest work-group for which work-group operations have room.
    pub fn max_work_group_size(self) -> u32 {
        match self {
            Self::Nvidia => 1024,
            Self::SubGroups => 8192,
            Self::Plain => 4096,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub dialect: Dialect,
    /// Whether it has `cl_khr_fp64`.
    pub double: bool,
    /// Whether it has program-scope variables in global memory.
    pub program_variables: bool,
    /// Whether each pointer to global memory is the sum of two parameters: see
    /// [`Parameter::address_index`](crate::Parameter::address_index).
    pub address_parameters: bool,
}

impl Target {
    pub const NVIDIA: Self = Self {
        dialect: Dialect::Nvidia,
        double: true,
        program_variables: true,
        address_parameters: false,
    };
    pub const INTEL_CPU: Self = Self { dialect: Dialect::SubGroups, ..Self::NVIDIA };
    pub const POCL_3: Self =
        Self { dialect: Dialect::Plain, program_variables: false, ..Self::NVIDIA };
}
