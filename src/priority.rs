//! Lets the threads that answer from cubes go ahead of those that scan, load and build.

/// A tenth of an ordinary thread's share of a busy core, so that long work still gets done.
const NICENESS: i32 = 10;

/// Lowers the calling thread's priority for good, and that of the threads which it starts.
pub fn step_back() {
    // Elsewhere a priority belongs to the whole process.
    if cfg!(target_os = "linux") {
        // SAFETY: the call takes no pointer, and a thread may always lower its own priority.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, NICENESS) };
    }
}
