//! The rows of the tables.

#![deny(unsafe_code)]

const MIB: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Work {
    Name,
    Ability,
    /// Asks about 16 of the `live` allocations in turn, or about all of them in a scattered order.
    PointerType {
        live: usize,
        scattered: bool,
    },
    Allocate {
        live: usize,
    },
    AllocateAndFill {
        size: usize,
    },
    Fill {
        pattern: usize,
        size: usize,
    },
    /// What the memory allows one thread.
    Memset {
        size: usize,
    },
    Copy {
        from: MemoryKind,
        to: MemoryKind,
        size: usize,
    },
    CopyRows,
    /// The first fill of a process, which is small.
    FirstFill,
    Launch {
        waits: usize,
    },
    StartUp,
    /// An expression of `arrays.py`.
    Arrays,
    /// A whole process that computes one of them, after so many have filled the caches.
    Script {
        computes: &'static str,
        earlier_starts: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum MemoryKind {
    Device,
    /// The program's ordinary memory.
    Host,
}

/// What rur's time must be.
#[derive(Clone, Copy)]
pub enum Goal {
    None,
    FasterThanIntel(f64),
    OfIntel(f64),
    FasterThanBare(f64),
    OfBare(f64),
}

pub struct Case {
    pub name: String,
    pub work: Work,
    pub threads: usize,
    /// The program has first taken the native context and queue, as oneMKL and oneDNN do.
    pub is_native: bool,
    pub goal: Goal,
}

fn case(name: impl Into<String>, work: Work, goal: Goal) -> Case {
    Case { name: name.into(), work, threads: 1, is_native: false, goal }
}

pub fn goals() -> Vec<Case> {
    let faster = Goal::FasterThanIntel;
    let pointer_type = |live| Work::PointerType { live, scattered: false };
    let native = |name, work, goal| Case { is_native: true, ..case(name, work, goal) };
    let start = |computes, earlier_starts| Work::Script { computes, earlier_starts };
    let analysis = "dpnp analysis, repeated";
    vec![
        case("first fill, 768 B", Work::FirstFill, Goal::None),
        case("device name", Work::Name, faster(5.0)),
        case("USM ability", Work::Ability, faster(20.0)),
        case("pointer type", pointer_type(16), faster(3.0)),
        case("pointer type, 100,000 live", pointer_type(100_000), faster(3.0)),
        case("allocate, free 4 KiB", Work::Allocate { live: 0 }, faster(10.0)),
        native("pointer type, native", pointer_type(16), faster(3.0)),
        native("allocate, free 4 KiB, native", Work::Allocate { live: 0 }, faster(10.0)),
        case("allocate, fill, free 64 MiB", Work::AllocateAndFill { size: 64 * MIB }, faster(20.0)),
        case("fill 48 MiB, 4 B pattern", Work::Fill { pattern: 4, size: 48 * MIB }, faster(15.0)),
        case("fill 48 MiB, 12 B pattern", Work::Fill { pattern: 12, size: 48 * MIB }, faster(15.0)),
        case("memset 48 MiB", Work::Memset { size: 48 * MIB }, Goal::None),
        case("2D copy, 4,096 x 256 B", Work::CopyRows, faster(100.0)),
        case("launch, four arguments", Work::Launch { waits: 0 }, faster(1.0)),
        case("start-up", Work::StartUp, Goal::None),
        case("dpnp expression, 2^24", Work::Arrays, faster(2.0)),
        case("dpnp zeros, 2^24", Work::Arrays, faster(8.0)),
        case("dpnp a + a, 256", Work::Arrays, faster(1.15)),
        case(analysis, Work::Arrays, faster(2.0)),
        case("dpnp analysis, second start", start(analysis, 1), faster(2.0)),
        case("dpnp script, first start", start("summary", 0), Goal::OfIntel(1.03)),
        case("dpnp script, second start", start("summary", 1), faster(4.0)),
    ]
}

/// What a program on any driver should not notice of rur, and what it should.
pub fn driver() -> Vec<Case> {
    use MemoryKind::{Device, Host};
    let close = Goal::OfBare(1.05);
    let fill = |pattern| Work::Fill { pattern, size: 256 * MIB };
    let copy = |from, to, size| Work::Copy { from, to, size: size * MIB };
    vec![
        case("launch, four arguments", Work::Launch { waits: 0 }, close),
        case("fill 256 MiB, 1 B pattern", fill(1), close),
        case("fill 256 MiB, 4 B pattern", fill(4), close),
        case("fill 256 MiB, 8 B pattern", fill(8), close),
        case("copy 256 MiB on the device", copy(Device, Device, 256), close),
        case("copy 64 MiB to the device", copy(Host, Device, 64), close),
        case("copy 64 MiB to the host", copy(Device, Host, 64), close),
        case("2D copy, 4,096 x 256 B", Work::CopyRows, Goal::None),
        case(
            "allocate, fill, free 1 MiB",
            Work::AllocateAndFill { size: MIB },
            Goal::FasterThanBare(50.0),
        ),
    ]
}

/// Each at a usual size, and at ten times that.
pub fn growth() -> Vec<Case> {
    let mut cases = Vec::new();
    let shared = [
        ("device name", Work::Name),
        ("pointer type", Work::PointerType { live: 16, scattered: false }),
        ("allocate, free", Work::Allocate { live: 0 }),
        ("launch", Work::Launch { waits: 0 }),
    ];
    for (name, work) in shared {
        let on = |threads| Case {
            threads,
            ..case(format!("{name}, threads: {threads}"), work, Goal::None)
        };
        cases.extend([1, 2, 20].map(on));
    }
    for live in [1_000, 100_000, 1_000_000] {
        let scattered = Work::PointerType { live, scattered: true };
        cases.push(case(format!("scattered pointers, live: {live}"), scattered, Goal::None));
        cases.push(case(
            format!("allocate, free, live: {live}"),
            Work::Allocate { live },
            Goal::None,
        ));
    }
    let waiting =
        |waits| case(format!("launch, wait list: {waits}"), Work::Launch { waits }, Goal::None);
    cases.extend([1, 16, 160].map(waiting));
    cases
}
