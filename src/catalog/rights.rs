//! Decides what a role may do, from one snapshot's roles and grants.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::role::PREDEFINED;
use super::snapshot::unique;
use super::{Access, Grant, Oid, Role, Snapshot};
use crate::types::Privilege;

#[derive(Clone, Debug)]
pub(super) struct Rights {
    version: u64,
    pub(super) roles: BTreeMap<Oid, Arc<Role>>,
    pub(super) role_names: HashMap<String, Oid>,
    pub(super) objects: BTreeMap<Oid, Arc<Access>>,
}

impl Default for Rights {
    fn default() -> Self {
        Self {
            version: unique(),
            roles: PREDEFINED
                .map(|(oid, name)| (oid, Arc::new(Role::new(oid, name))))
                .into(),
            role_names: PREDEFINED
                .iter()
                .map(|&(oid, name)| (name.into(), oid))
                .collect(),
            objects: BTreeMap::new(),
        }
    }
}

/// A role, with the roles whose privileges it has.
#[derive(Debug)]
pub struct Actor {
    pub role: Arc<Role>,
    groups: Vec<Oid>,
}

impl Actor {
    pub fn is_superuser(&self) -> bool {
        self.role.attributes.is_superuser
    }

    /// Whether it is `role`, or inherits from it.
    pub fn is_in(&self, role: Oid) -> bool {
        self.groups.contains(&role)
    }

    pub fn acts_as(&self, role: Oid) -> bool {
        self.is_superuser() || self.is_in(role)
    }
}

impl Snapshot {
    /// Changes whenever a role, an owner, a grant or a policy does.
    pub fn rights_version(&self) -> u64 {
        self.rights.version
    }

    pub(super) fn rights_mut(&mut self) -> &mut Rights {
        let rights = Arc::make_mut(&mut self.rights);
        rights.version = unique();
        rights
    }

    pub fn role(&self, name: &str) -> Option<&Arc<Role>> {
        self.role_by_oid(*self.rights.role_names.get(name)?)
    }

    pub fn role_by_oid(&self, oid: Oid) -> Option<&Arc<Role>> {
        self.rights.roles.get(&oid)
    }

    /// Every role, oldest first.
    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.rights.roles.values()
    }

    pub fn access(&self, object: Oid) -> Cow<'_, Access> {
        match self.rights.objects.get(&object) {
            Some(access) => Cow::Borrowed(access),
            None => Cow::Owned(Access::initial(object)),
        }
    }

    /// The access of each object that has a record of it.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.rights.objects.values().map(AsRef::as_ref)
    }

    /// `role`, and the groups that it reaches through roles for which `follows` holds.
    fn groups(&self, role: Oid, follows: impl Fn(&Role) -> bool) -> Vec<Oid> {
        let (mut found, mut next) = (vec![role], 0);
        while let Some(&oid) = found.get(next) {
            let member = self.role_by_oid(oid).filter(|member| follows(member));
            for &group in member.into_iter().flat_map(|member| &member.member_of) {
                if !found.contains(&group) && self.role_by_oid(group).is_some() {
                    found.push(group);
                }
            }
            next += 1;
        }
        found
    }

    /// Whether `role` is `group` or is in it, at any depth.
    pub fn is_member(&self, role: Oid, group: Oid) -> bool {
        self.groups(role, |_| true).contains(&group)
    }

    /// Whether `role` may `SET ROLE` to `other`.
    pub fn may_become(&self, role: &Role, other: Oid) -> bool {
        role.attributes.is_superuser || self.is_member(role.oid, other)
    }

    pub fn actor(&self, role: &Arc<Role>) -> Actor {
        let mut groups = self.groups(role.oid, |member| !member.attributes.is_apart);
        groups.push(Oid::PUBLIC);
        groups.sort_unstable();
        Actor {
            role: role.clone(),
            groups,
        }
    }

    /// Bytes that are equal for two actors only if every check here comes out the same for both.
    pub fn standing(&self, actor: &Actor) -> Vec<u8> {
        let attributes = actor.role.attributes;
        let matters = |oid: &&Oid| {
            **oid <= Oid::WRITE_ALL || self.accesses().any(|access| access.mentions(**oid))
        };
        let groups = actor.groups.iter().filter(matters);
        let flags = [attributes.is_superuser, attributes.bypasses_policies].map(u8::from);
        let oids = groups.flat_map(|oid| oid.0.to_le_bytes());
        flags.into_iter().chain(oids).collect()
    }

    /// Only its own session can name what is temporary, so that belongs to whoever asks.
    pub fn owns(&self, actor: &Actor, object: Oid) -> bool {
        actor.is_superuser()
            || actor.is_in(self.access(object).owner)
            || self.temporary_schema_of(object).is_some()
    }

    pub fn allows(&self, actor: &Actor, privilege: Privilege, object: Oid) -> bool {
        use Privilege::{Delete, Insert, Select, Update, Usage};
        let is_granted = |&role: &Oid| {
            matches!(
                (role, privilege),
                (Oid::READ_ALL, Select | Usage)
                    | (Oid::WRITE_ALL, Insert | Update | Delete | Usage)
            ) || self
                .access(object)
                .grants
                .contains(&Grant { role, privilege })
        };
        self.owns(actor, object) || actor.groups.iter().any(is_granted)
    }

    /// Whether a table's policies hold for `actor`.
    pub fn restricts(&self, actor: &Actor, table: Oid) -> bool {
        let (access, attributes) = (self.access(table), actor.role.attributes);
        access.row_security
            && !attributes.is_superuser
            && !attributes.bypasses_policies
            && (access.binds_owner || !actor.is_in(access.owner))
    }

    /// Whether `actor` may read every row of a relation, and so learn anything that follows from them.
    pub fn reveals(&self, actor: &Actor, relation: Oid) -> bool {
        let schema = self.relation_by_oid(relation).map(|found| found.schema());
        schema.is_some_and(|schema| self.allows(actor, Privilege::Usage, schema))
            && self.allows(actor, Privilege::Select, relation)
            && !self.restricts(actor, relation)
    }
}
