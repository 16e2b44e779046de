//! The statements on roles, privileges and row policies.

use super::RelationName;
use crate::types::Privilege;

#[derive(Clone, Debug, PartialEq)]
pub enum AccessStatement {
    CreateRole {
        name: String,
        options: Vec<RoleOption>,
        groups: Vec<RoleName>,
    },
    AlterRole(RoleName, RoleChange),
    DropRoles {
        names: Vec<String>,
        if_exists: bool,
    },
    /// `GRANT` or `REVOKE` of roles.
    Membership {
        is_grant: bool,
        groups: Vec<RoleName>,
        members: Vec<RoleName>,
    },
    /// `GRANT` or `REVOKE` of privileges. None stands for all.
    Privileges {
        is_grant: bool,
        privileges: Option<Vec<Privilege>>,
        on: Securable,
        roles: Vec<RoleName>,
    },
    ReassignOwned(Vec<RoleName>, RoleName),
    DropOwned {
        roles: Vec<RoleName>,
        cascade: bool,
    },
    Policy {
        name: String,
        table: RelationName,
        statement: PolicyStatement,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleName {
    Named(String),
    Public,
    Current,
    Session,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleOption {
    Superuser(bool),
    Login(bool),
    Inherit(bool),
    BypassPolicies(bool),
    ConnectionLimit(Option<u32>),
    Password(Option<String>),
    /// As it was written.
    ValidUntil(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleChange {
    Options(Vec<RoleOption>),
    Rename(String),
    /// With no values, it resets the setting.
    Set(String, Vec<String>),
    ResetAll,
}

/// What privileges are granted on.
#[derive(Clone, Debug, PartialEq)]
pub enum Securable {
    Relations(Vec<RelationName>),
    /// The tables and views that these schemas have now.
    RelationsIn(Vec<String>),
    /// Those that these roles will create in these schemas. By default: the current role, anywhere.
    NewRelations(Vec<RoleName>, Vec<String>),
    Schemas(Vec<String>),
    Databases(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PolicyStatement {
    Create {
        is_permissive: bool,
        /// None for all.
        command: Option<Privilege>,
        definition: PolicyDef,
    },
    Alter(PolicyDef),
    Rename(String),
    Drop {
        if_exists: bool,
    },
}

/// The clauses that were given. Expressions are as they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyDef {
    pub roles: Option<Vec<RoleName>>,
    pub using: Option<String>,
    pub check: Option<String>,
}

impl AccessStatement {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::CreateRole { .. } => "CREATE ROLE",
            Self::AlterRole(..) => "ALTER ROLE",
            Self::DropRoles { .. } => "DROP ROLE",
            Self::Membership { is_grant: true, .. } => "GRANT ROLE",
            Self::Membership { .. } => "REVOKE ROLE",
            Self::Privileges {
                on: Securable::NewRelations(..),
                ..
            } => "ALTER DEFAULT PRIVILEGES",
            Self::Privileges { is_grant: true, .. } => "GRANT",
            Self::Privileges { .. } => "REVOKE",
            Self::ReassignOwned(..) => "REASSIGN OWNED",
            Self::DropOwned { .. } => "DROP OWNED",
            Self::Policy { statement, .. } => match statement {
                PolicyStatement::Create { .. } => "CREATE POLICY",
                PolicyStatement::Alter(_) | PolicyStatement::Rename(_) => "ALTER POLICY",
                PolicyStatement::Drop { .. } => "DROP POLICY",
            },
        }
    }
}
