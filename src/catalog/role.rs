//! The records of roles, which are both users and groups.

use serde::{Deserialize, Serialize};

use super::{Grant, Oid};

/// The record of the first user in format 1 has only a name and a verifier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Role {
    #[serde(default = "admin")]
    pub oid: Oid,
    pub name: String,
    pub verifier: Option<Verifier>,
    #[serde(default = "Attributes::of_admin")]
    pub attributes: Attributes,
    #[serde(default)]
    pub member_of: Vec<Oid>,
    /// What its sessions start with.
    #[serde(default)]
    pub settings: Vec<(String, String)>,
    /// What is granted on the tables and views that it creates, in one schema or in any.
    #[serde(default)]
    pub default_grants: Vec<(Option<Oid>, Grant)>,
}

fn admin() -> Oid {
    Oid::ADMIN
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Attributes {
    pub is_superuser: bool,
    pub can_login: bool,
    /// Whether it has the privileges of its groups only after `SET ROLE`.
    pub is_apart: bool,
    pub bypasses_policies: bool,
    pub connection_limit: Option<u32>,
    /// When its password expires, in microseconds since 1970.
    pub valid_until: Option<i64>,
}

impl Attributes {
    pub fn of_admin() -> Self {
        Self {
            is_superuser: true,
            can_login: true,
            bypasses_policies: true,
            ..Self::default()
        }
    }
}

/// The roles that have no record, with PostgreSQL's oids.
pub(super) const PREDEFINED: [(Oid, &str); 4] = [
    (Oid::READ_FILES, "pg_read_server_files"),
    (Oid::WRITE_FILES, "pg_write_server_files"),
    (Oid::READ_ALL, "pg_read_all_data"),
    (Oid::WRITE_ALL, "pg_write_all_data"),
];

impl Oid {
    /// Every role is a member of it.
    pub const PUBLIC: Self = Self(0);
    pub const DATABASE: Self = Self(5);
    /// The first user.
    pub const ADMIN: Self = Self(10);
    pub const PUBLIC_SCHEMA: Self = Self(2200);
    pub const READ_FILES: Self = Self(4569);
    pub const WRITE_FILES: Self = Self(4570);
    pub const READ_ALL: Self = Self(6181);
    pub const WRITE_ALL: Self = Self(6182);
}

impl Role {
    /// One that can do nothing.
    pub fn new(oid: Oid, name: &str) -> Self {
        Self {
            oid,
            name: name.to_owned(),
            verifier: None,
            attributes: Attributes::default(),
            member_of: Vec::new(),
            settings: Vec::new(),
            default_grants: Vec::new(),
        }
    }

    pub fn is_predefined(&self) -> bool {
        PREDEFINED.iter().any(|(oid, _)| *oid == self.oid)
    }
}

/// What SCRAM-SHA-256 needs to check a password, which is not enough to log in with.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verifier {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}
