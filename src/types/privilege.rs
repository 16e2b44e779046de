//! What a role may be allowed to do to an object.

use serde::{Deserialize, Serialize};

/// In the order in which PostgreSQL lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Privilege {
    Insert,
    Select,
    Update,
    Delete,
    Truncate,
    References,
    Trigger,
    Maintain,
    Usage,
    Create,
    Temporary,
    Connect,
}

use Privilege::*;

impl Privilege {
    pub const OF_RELATION: &[Self] = &[
        Insert, Select, Update, Delete, Truncate, References, Trigger, Maintain,
    ];
    pub const OF_SCHEMA: &[Self] = &[Usage, Create];
    pub const OF_DATABASE: &[Self] = &[Create, Temporary, Connect];

    pub fn named(word: &str) -> Option<Self> {
        let all = [Self::OF_RELATION, Self::OF_SCHEMA, Self::OF_DATABASE].concat();
        let found = all
            .into_iter()
            .find(|own| own.name().eq_ignore_ascii_case(word));
        found.or(word.eq_ignore_ascii_case("temp").then_some(Temporary))
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    /// What stands for it in an access list.
    pub fn letter(self) -> char {
        b"arwdDxtmUCTc"[self as usize].into()
    }
}
