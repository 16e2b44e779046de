//! The records of who owns an object, who may use it, and which of its rows they see.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Oid, Use};
use crate::types::Privilege;

/// Of the database, a schema, a table or a view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub object: Oid,
    /// It has every privilege.
    pub owner: Oid,
    pub grants: BTreeSet<Grant>,
    /// Whether the policies are in force.
    pub row_security: bool,
    /// Whether they then hold for the owner too.
    pub binds_owner: bool,
    pub policies: Vec<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    pub role: Oid,
    pub privilege: Privilege,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub oid: Oid,
    pub name: String,
    /// None for all commands.
    pub command: Option<Privilege>,
    /// A row must pass one permissive policy, and all of the others.
    pub is_permissive: bool,
    pub roles: Vec<Oid>,
    /// On the rows that are there.
    pub using: Option<Condition>,
    /// On new rows.
    pub check: Option<Condition>,
}

/// An expression whose names keep their meaning, as a view's do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    pub text: String,
    /// The policy's own table.
    pub table: Use,
    /// What its subqueries read.
    pub uses: Vec<Use>,
    /// The time zone that its literals are read in.
    pub zone: String,
}

impl Access {
    /// That of an object which has no record.
    pub fn initial(object: Oid) -> Self {
        let open: &[Privilege] = match object {
            Oid::DATABASE => &[Privilege::Connect, Privilege::Temporary],
            Oid::PUBLIC_SCHEMA => &[Privilege::Usage],
            _ => &[],
        };
        let grant = |&privilege| Grant {
            role: Oid::PUBLIC,
            privilege,
        };
        Self {
            object,
            owner: Oid::ADMIN,
            grants: open.iter().map(grant).collect(),
            row_security: false,
            binds_owner: false,
            policies: Vec::new(),
        }
    }

    /// Whether it says anything of `role`.
    pub fn mentions(&self, role: Oid) -> bool {
        self.owner == role
            || self.grants.iter().any(|grant| grant.role == role)
            || self.policies.iter().any(|own| own.roles.contains(&role))
    }
}

impl Policy {
    /// Whether it reads `relation`, or only that `column` of it.
    pub fn reads(&self, relation: Oid, column: Option<i16>) -> bool {
        let conditions = self.using.iter().chain(&self.check);
        let uses = conditions.flat_map(|own| own.uses.iter().chain([&own.table]));
        uses.filter(|used| used.oid == relation).any(|used| {
            let mut read = used.columns.iter().filter(|own| own.read);
            column.is_none_or(|number| read.any(|own| own.number == number))
        })
    }
}
