//! This process's place in a job of MPI or Slurm, as its launcher tells it.

use std::path::{Path, PathBuf};

/// Each launcher's variables for the rank, the number of ranks, and the rank on this machine. Slurm
/// comes last, since an `mpirun` inside its job leaves its variables as they are.
const LAUNCHERS: [[&str; 3]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    // MPICH and Intel MPI
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    // A batch script itself has no step.
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

pub struct Rank {
    pub in_job: u32,
    pub job_size: u32,
    pub local: u32,
}

impl Rank {
    pub fn of_this_process() -> Option<Self> {
        LAUNCHERS.iter().find_map(|names| {
            let [in_job, job_size, local] =
                names.map(|it| std::env::var(it).ok()?.trim().parse().ok());
            Some(Self { in_job: in_job?, job_size: job_size?, local: local? })
        })
    }

    /// `trace.json` becomes `trace.rank3.json`. A job of one rank, such as a shell from `srun`, keeps
    /// the name, and so does a device such as `/dev/null`.
    pub fn own_file(&self, path: &Path) -> PathBuf {
        if self.job_size < 2 || path.metadata().is_ok_and(|it| !it.is_file()) {
            return path.to_owned();
        }
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".rank{}", self.in_job));
        path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
    }
}
