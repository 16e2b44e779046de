//! What both front ends do before a session starts: check a password, slow guesses, and count sessions.

mod credentials;
mod registry;
mod throttle;

pub(super) use credentials::Logins;
pub use registry::{CancelKey, Registration, Registry};
