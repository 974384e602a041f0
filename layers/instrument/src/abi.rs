//! What a checked kernel and the host share.
//!
//! After its own parameters the kernel takes a pointer to a [`Header`]. Then, for each of its
//! [roots](crate::Root), it takes these as 64-bit integers:
//!
//! 1. Where the root's bounds start. For a member that is an address. For a parameter it is the
//!    distance back from the pointer, since only the device knows the address of a buffer.
//! 2. Their length.
//! 3. If it has a [granule](crate::Interface::granule), the address of a [`Footprint`], or zero.

/// The start of a launch's report. [`faults`] places for a [`Fault`] follow, all zero at first.
#[repr(C)]
pub struct Header {
    /// The address of a count, and then of that many [`Entry`]s and one more, by address. The first
    /// starts at zero, and the one more at the last address.
    pub table: u64,
    /// Not zero if global memory that is not in the table is out of the device's reach.
    pub is_complete: u64,
    /// Not zero if the table lacks allocations, so that only red zones show an overrun.
    pub is_partial: u64,
    /// A bit for each root that is a buffer. Its pointer cannot be biased into other memory.
    pub buffers: u64,
    /// Not zero once there is a fault.
    pub has_faults: u64,
}

/// An allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    pub start: u64,
    /// Zero if it was freed.
    pub size: u64,
    /// Where its red zone ends.
    pub end: u64,
}

/// The first fault of the sites that share this place, and how many they had.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// It stops soon after [`MOST_FAULTS`].
    pub count: u64,
    pub site: u64,
    /// The work-item's global id, with its offset, as `x + width * (y + height * z)`.
    pub item: u64,
    pub address: u64,
    pub size: u64,
    /// The bounds of its root.
    pub start: u64,
    pub length: u64,
}

pub const MOST_FAULTS: u64 = 1_000_000;

/// How many places for faults a kernel with so many sites has.
pub fn faults(sites: usize) -> usize {
    sites.clamp(1, 127)
}

/// The layout of the marks for one root's bounds: a byte for each granule, which is [`PLAIN`] if it
/// was read, and then the same for writes, where an atomic update leaves [`ATOMIC`].
#[derive(Clone, Copy)]
pub struct Footprint {
    pub length: u64,
    pub granule: u64,
}

pub const PLAIN: u8 = 1;
pub const ATOMIC: u8 = 2;

impl Footprint {
    /// The bytes of each of the two parts.
    pub fn part(self) -> u64 {
        self.length / self.granule + 1
    }
}

/// What the host fills new memory with. As a `float` it is a signalling NaN, which no arithmetic gives.
pub const POISON: u32 = 0x7fa5_c3d9;
