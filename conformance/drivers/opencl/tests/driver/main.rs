//! Drives the test driver through a real `libOpenCL.so.1`. Each configuration runs in a child
//! process, because a process reads it once.

#[macro_use]
mod rig;

mod disguise;
mod faults;
mod idle;
mod opencl;
mod work;
