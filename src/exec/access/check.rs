//! Refuses what a statement's role may not do.

use std::sync::Arc;

use crate::catalog::{Actor, Cube, Oid, Table, Task};
use crate::exec::Context;
use crate::exec::ddl::kind_and_name;
use crate::ops::RawTable;
use crate::storage::FileList;
use crate::types::{Error, Privilege, Result, SqlState};

/// What a statement needs of an object.
#[derive(Clone, Copy)]
pub enum Need {
    Privilege(Privilege),
    Ownership,
    /// Its own, or that of its schema.
    ToDrop,
}

impl From<Privilege> for Need {
    fn from(privilege: Privilege) -> Self {
        Self::Privilege(privilege)
    }
}

pub fn denied(what: impl std::fmt::Display) -> Error {
    SqlState::INSUFFICIENT_PRIVILEGE.error(format!("permission denied {what}"))
}

impl Context {
    pub(in crate::exec) fn allows(&self, privilege: Privilege, object: Oid) -> bool {
        self.snapshot.allows(&self.actor, privilege, object)
    }

    /// Whether the role may read every row of a relation.
    pub(in crate::exec) fn reveals(&self, relation: Oid) -> bool {
        self.snapshot.reveals(&self.actor, relation)
    }

    pub(in crate::exec) fn check(&self, need: impl Into<Need>, object: Oid) -> Result<()> {
        self.check_for(&self.actor, need.into(), object)
    }

    pub(in crate::exec) fn check_for(&self, actor: &Actor, need: Need, object: Oid) -> Result<()> {
        let snapshot = &self.snapshot;
        let owns = |object| snapshot.owns(actor, object);
        let is_met = match need {
            Need::Privilege(privilege) => snapshot.allows(actor, privilege, object),
            Need::Ownership => owns(object),
            Need::ToDrop => {
                owns(object)
                    || snapshot
                        .relation_by_oid(object)
                        .is_some_and(|own| owns(own.schema()))
            }
        };
        if is_met {
            return Ok(());
        }
        let (kind, name) = kind_and_name(snapshot, object);
        Err(match need {
            Need::Privilege(_) => denied(format!("for {kind} {name}")),
            _ => SqlState::INSUFFICIENT_PRIVILEGE.error(format!("must be owner of {kind} {name}")),
        })
    }

    /// Refuses to look into a schema.
    pub(in crate::exec) fn check_schema(&self, schema: Oid) -> Result<()> {
        self.check(Privilege::Usage, schema)
    }

    pub(in crate::exec) fn check_superuser(&self, action: &str) -> Result<()> {
        match self.actor.is_superuser() {
            true => Ok(()),
            false => Err(denied(format!("to {action}")).detail("Only a superuser may.")),
        }
    }

    /// Refuses to name a file on the server.
    pub(in crate::exec) fn check_files(&self, to_write: bool) -> Result<()> {
        let (role, verb) = match to_write {
            true => (Oid::WRITE_FILES, "write"),
            false => (Oid::READ_FILES, "read"),
        };
        match self.actor.acts_as(role) {
            true => Ok(()),
            false => Err(denied(format!("to {verb} a file on the server"))
                .detail(format!(
                    "Only roles with the privileges of pg_{verb}_server_files may."
                ))
                .hint("Anyone can COPY from STDIN or to STDOUT, as psql's \\copy does.")),
        }
    }

    /// Refuses to define, alter or build a cube of these tables. It belongs to the owner of the
    /// first, and a build's errors tell of any row of the others.
    pub(in crate::exec) fn check_cube(&self, tables: &[Oid]) -> Result<()> {
        self.check(Need::Ownership, tables[0])?;
        for &lookup in &tables[1..] {
            if !self.snapshot.owns(&self.actor, lookup) && !self.reveals(lookup) {
                let (_, name) = kind_and_name(&self.snapshot, lookup);
                return Err(denied(format!("for table {name}"))
                    .detail("A cube's owner must be able to read every row of its lookups."));
            }
        }
        Ok(())
    }

    /// Whether the role may see a cube's sizes and segments.
    pub(in crate::exec) fn sees_cube(&self, cube: &Cube) -> bool {
        self.check_cube(&cube.tables).is_ok() || cube.tables.iter().all(|&own| self.reveals(own))
    }

    /// Whether the role may see, cancel and retry a job.
    pub(in crate::exec) fn owns_task(&self, task: Task) -> bool {
        let owns = |cube: &Arc<Cube>| self.check_cube(&cube.tables).is_ok();
        self.actor.is_superuser()
            || match task {
                Task::Cube(cube, _) => self.snapshot.cube_by_oid(cube).is_some_and(owns),
                Task::Table(table, _) => {
                    self.snapshot.owns(&self.actor, table)
                        && self.snapshot.cubes_on(table).all(owns)
                }
            }
    }

    /// A table's files. The error for a bad one may quote any of its rows.
    pub(in crate::exec) fn files_of(&self, table: &Table) -> Result<Arc<FileList>> {
        let files = self.database.store.list(&self.snapshot, table);
        files.map_err(|error| match self.reveals(table.oid) {
            true => error,
            false => RawTable::unreadable(table, error),
        })
    }
}
