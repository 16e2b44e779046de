//! The role that a session's statements run as.

use std::ops::Deref;
use std::sync::Arc;

use super::denied;
use crate::catalog::{Actor, Oid, Role, Snapshot};
use crate::exec::{Context, DATABASE, Database, Session};
use crate::sql::statement::RoleName;
use crate::types::{Privilege, Result, SqlState};

/// An actor, as one version of the rights has it.
pub struct Identity {
    actor: Actor,
    /// See [`Snapshot::standing`].
    pub standing: Vec<u8>,
    version: u64,
}

impl Identity {
    pub fn new(snapshot: &Snapshot, role: &Arc<Role>) -> Self {
        let actor = snapshot.actor(role);
        Self {
            standing: snapshot.standing(&actor),
            version: snapshot.rights_version(),
            actor,
        }
    }
}

impl Deref for Identity {
    type Target = Actor;

    fn deref(&self) -> &Actor {
        &self.actor
    }
}

pub fn find_role<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Arc<Role>> {
    let missing = || SqlState::UNDEFINED_OBJECT.error(format!("role \"{name}\" does not exist"));
    snapshot.role(name).ok_or_else(missing)
}

impl Database {
    /// Refuses a role that has shown its password, if it may not have a session.
    pub fn admit(&self, role: &Arc<Role>) -> Result<()> {
        let snapshot = self.snapshot();
        if !role.attributes.can_login
            || snapshot
                .role(&role.name)
                .is_none_or(|now| now.oid != role.oid)
        {
            return Err(SqlState::INVALID_AUTHORIZATION
                .error(format!("role \"{}\" is not permitted to log in", role.name)));
        }
        match snapshot.allows(&snapshot.actor(role), Privilege::Connect, Oid::DATABASE) {
            true => Ok(()),
            false => Err(denied(format!("for database \"{DATABASE}\""))
                .detail("The role does not have the CONNECT privilege.")),
        }
    }
}

impl Session {
    /// Brings the actor up to date with `SET ROLE` and with the catalog.
    pub(in crate::exec) fn identify(&mut self) -> Result<()> {
        let snapshot = self.transaction().snapshot.clone();
        let wanted = self.settings.current().role.as_deref();
        let is_same = wanted.map_or(self.actor.role.oid == self.login, |name| {
            name == self.actor.role.name
        });
        if !is_same || self.actor.version != snapshot.rights_version() {
            let login = snapshot.role_by_oid(self.login).ok_or_else(|| {
                SqlState::INVALID_AUTHORIZATION.error("the session's role has been dropped")
            })?;
            let role = wanted.map_or(Ok(login), |name| find_role(&snapshot, name))?;
            if !snapshot.may_become(login, role.oid) {
                return Err(denied(format!("to set role \"{}\"", role.name)));
            }
            self.actor = Arc::new(Identity::new(&snapshot, role));
        }
        self.settings.show_superuser(self.actor.is_superuser());
        Ok(())
    }
}

impl Context {
    pub(in crate::exec) fn role(&self, name: &RoleName) -> Result<&Arc<Role>> {
        let name = match name {
            RoleName::Named(name) => name,
            RoleName::Public => "public",
            RoleName::Current => &self.actor.role.name,
            RoleName::Session => self.settings.user(),
        };
        find_role(&self.snapshot, name)
    }

    /// The oids of roles, among which may be `PUBLIC`.
    pub(super) fn grantees(&self, names: &[RoleName]) -> Result<Vec<Oid>> {
        let oid = |name: &RoleName| match name {
            RoleName::Public => Ok(Oid::PUBLIC),
            _ => self.role(name).map(|role| role.oid),
        };
        names.iter().map(oid).collect()
    }
}
