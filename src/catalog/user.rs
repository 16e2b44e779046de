//! The records of those who may log in.

use serde::{Deserialize, Serialize};

/// Someone who may log in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub verifier: Verifier,
}

/// What SCRAM-SHA-256 needs to check a password, which is not enough to log in with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verifier {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}
