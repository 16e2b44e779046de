//! Learns whether local files have changed.
//!
//! A few are looked at with `stat`. Of many, Linux is asked to give notice, which it does before the
//! changing call returns. It cannot for what another machine writes, so those are still looked at.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::limits::{COARSEST_FILE_CLOCK, FILE_CLOCK_TICK};
use crate::storage::file::Stamp;

/// A user has few queues of notices, so small tables do without.
const STAMPED_PATHS: usize = 16;

pub(super) struct Watch {
    began: SystemTime,
    /// Paths with their links unresolved, so that a link that is pointed elsewhere shows.
    stamps: Vec<(PathBuf, Stamp)>,
    notices: Option<notices::Notices>,
    /// The age of the latest change to any path.
    youngest: Duration,
    /// Whether every stamp was old enough that another change would have to move it.
    is_settled: bool,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            began: SystemTime::now(),
            stamps: Vec::new(),
            notices: None,
            youngest: Duration::MAX,
            is_settled: true,
        }
    }

    /// Starts to watch `path`, which leads to `real`, and tells what is there.
    pub fn add(&mut self, path: &Path, real: &Path, is_link: bool) -> io::Result<fs::Metadata> {
        if self.stamps.len() == STAMPED_PATHS && self.notices.is_none() {
            self.notices = notices::Notices::on_device_of(real);
        }
        let device = self
            .notices
            .as_ref()
            .filter(|_| !is_link)
            .and_then(|notices| notices.add(real));
        let metadata = fs::metadata(real)?;
        let stamp = Stamp::of(&metadata);
        self.youngest = self.youngest.min(stamp.age(self.began));
        if device != Some(metadata.dev()) {
            self.is_settled &= stamp.age(self.began) > COARSEST_FILE_CLOCK;
            self.stamps.push((path.to_owned(), stamp));
        }
        Ok(metadata)
    }

    /// A second write in the same tick would keep a file's version, so read nothing until it is over.
    pub fn wait_for_tick(&self) {
        std::thread::sleep(FILE_CLOCK_TICK.saturating_sub(self.youngest));
    }

    pub fn is_current(&self) -> bool {
        let unchanged = |(path, stamp): &(PathBuf, Stamp)| {
            fs::metadata(path).is_ok_and(|metadata| Stamp::of(&metadata) == *stamp)
        };
        self.is_settled
            && self.notices.as_ref().is_none_or(notices::Notices::is_empty)
            && self.stamps.iter().all(unchanged)
    }
}

#[cfg(target_os = "linux")]
mod notices {
    use std::ffi::CString;
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    /// The file systems that only this machine writes to: ext4, XFS, Btrfs, ZFS, tmpfs and overlay.
    const LOCAL: [u32; 6] = [
        0xEF53,
        0x5846_5342,
        0x9123_683E,
        0x2FC1_2FC1,
        0x0102_1994,
        0x794C_7630,
    ];

    const CHANGES: u32 = libc::IN_MODIFY
        | libc::IN_ATTRIB
        | libc::IN_CLOSE_WRITE
        | libc::IN_CREATE
        | libc::IN_DELETE
        | libc::IN_MOVE
        | libc::IN_DELETE_SELF
        | libc::IN_MOVE_SELF;

    /// An inotify queue. It is never read, since one notice is enough to list the files again.
    pub struct Notices {
        queue: OwnedFd,
        device: u64,
    }

    impl Notices {
        pub fn on_device_of(path: &Path) -> Option<Self> {
            let (device, name) = (path.metadata().ok()?.dev(), c_path(path)?);
            // SAFETY: `statfs` is plain numbers, both pointers are valid, and the descriptor is new.
            unsafe {
                let mut system: libc::statfs = std::mem::zeroed();
                if libc::statfs(name.as_ptr(), &mut system) != 0
                    || !LOCAL.contains(&(system.f_type as u32))
                {
                    return None;
                }
                let queue = libc::inotify_init1(libc::IN_CLOEXEC);
                (queue >= 0).then(|| Self {
                    queue: OwnedFd::from_raw_fd(queue),
                    device,
                })
            }
        }

        /// The device that `path` must be on for its changes to be noticed, if they can be.
        pub fn add(&self, path: &Path) -> Option<u64> {
            let name = c_path(path)?;
            // SAFETY: the descriptor is open, and the name outlives the call.
            let watch =
                unsafe { libc::inotify_add_watch(self.queue.as_raw_fd(), name.as_ptr(), CHANGES) };
            (watch >= 0).then_some(self.device)
        }

        pub fn is_empty(&self) -> bool {
            let mut asked = libc::pollfd {
                fd: self.queue.as_raw_fd(),
                events: libc::POLLIN,
                revents: 0,
            };
            // SAFETY: the pointer is to the one entry that the call is told of.
            unsafe { libc::poll(&mut asked, 1, 0) == 0 }
        }
    }

    fn c_path(path: &Path) -> Option<CString> {
        CString::new(path.as_os_str().as_bytes()).ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod notices {
    use std::path::Path;

    pub enum Notices {}

    impl Notices {
        pub fn on_device_of(_: &Path) -> Option<Self> {
            None
        }

        pub fn add(&self, _: &Path) -> Option<u64> {
            match *self {}
        }

        pub fn is_empty(&self) -> bool {
            match *self {}
        }
    }
}
