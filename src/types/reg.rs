//! `regclass` and its kin: an object's number that prints as its name.
//!
//! A value is held as text: ten digits of the number, then the name. So it sorts and compares by
//! number, and can be printed without the catalog.

use serde::{Deserialize, Serialize};

const DIGITS: usize = 10;

/// The kind of object that a value names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reg {
    Class,
    Type,
    Proc,
    Namespace,
    Role,
}

impl Reg {
    /// The value for an object, which prints as its number if it has no name.
    pub fn hold(oid: u32, name: Option<&str>) -> String {
        match name {
            Some(name) => format!("{oid:0DIGITS$}{name}"),
            None if oid == 0 => format!("{oid:0DIGITS$}-"),
            None => format!("{oid:0DIGITS$}{oid}"),
        }
    }

    /// The number and the printed name in a value.
    pub fn parts(held: &str) -> (u32, &str) {
        let (digits, name) = held.split_at_checked(DIGITS).unwrap_or_default();
        (digits.parse().unwrap_or_default(), name)
    }

    pub(super) fn type_name(self) -> &'static str {
        match self {
            Self::Class => "regclass",
            Self::Type => "regtype",
            Self::Proc => "regproc",
            Self::Namespace => "regnamespace",
            Self::Role => "regrole",
        }
    }
}
