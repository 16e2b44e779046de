//! Lets the threads that answer from cubes go ahead of those that scan, load and build.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A tenth of an ordinary thread's share of a busy core, so that long work still gets done.
const NICENESS: i32 = 10;

/// How long such a thread works before it lets a waiting one in.
const TURN: Duration = Duration::from_micros(500);

thread_local! {
    /// When the thread's turn began, if it has stepped back.
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    static STEPS: Cell<u8> = const { Cell::new(0) };
}

/// Lowers the calling thread's priority for good, and that of the threads which it starts.
pub fn step_back() {
    TURN_BEGAN.set(Some(Instant::now()));
    // Elsewhere a priority belongs to the whole process.
    if cfg!(target_os = "linux") {
        // SAFETY: the call takes no pointer, and a thread may always lower its own priority.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, NICENESS) };
    }
}

/// For the loops of long work. Linux often leaves a thread that has woken waiting until its next
/// tick, which may be 4 ms off, however low the priority of the one that runs.
pub fn give_way() {
    if TURN_BEGAN.get().is_some_and(|began| began.elapsed() > TURN) {
        std::thread::yield_now();
        TURN_BEGAN.set(Some(Instant::now()));
    }
}

/// The same, for a step that may take little longer than a look at the clock.
pub fn give_way_at_times() {
    if STEPS
        .replace(STEPS.get().wrapping_add(1))
        .is_multiple_of(32)
    {
        give_way();
    }
}
