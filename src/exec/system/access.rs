//! The relations that describe roles, privileges and row policies.

use itertools::Itertools;

use super::cell::{array, instant};
use super::inventory::Inventory;
use super::view::{Definition, Row, Rows::Kept};
use crate::catalog::{Condition, Oid, Policy, Role};
use crate::sql::quote_ident;
use crate::types::Privilege;

pub const VIEWS: &[Definition] = &[
    Definition(
        12_020,
        "pg_roles",
        "rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool,
        rolcanlogin bool, rolreplication bool, rolconnlimit int4, rolpassword text ********,
        rolvaliduntil timestamptz, rolbypassrls bool, rolconfig _text, oid oid",
        Kept(|all| all.roles.values().map(|own| role(all, own)).collect()),
    ),
    Definition(
        12_021,
        "pg_user",
        "usename name, usesysid oid, usecreatedb bool, usesuper bool, userepl bool,
        usebypassrls bool, passwd text ********, valuntil timestamptz, useconfig _text",
        Kept(users),
    ),
    Definition(
        1261,
        "pg_auth_members",
        "oid oid, roleid oid, member oid, grantor oid 10, admin_option bool, inherit_option bool,
        set_option bool t",
        Kept(members),
    ),
    Definition(
        3256,
        "pg_policy",
        "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles _oid,
        polqual text, polwithcheck text",
        Kept(policy_records),
    ),
    Definition(
        12_025,
        "pg_policies",
        "schemaname name, tablename name, policyname name, permissive text, roles _name, cmd text,
        qual text, with_check text",
        Kept(policies),
    ),
];

const GRANTS: &str = "grantor name, grantee name, table_catalog name orthant, table_schema name,
    table_name name, privilege_type varchar, is_grantable varchar";

pub const STANDARD_VIEWS: &[Definition] = &[
    Definition(13_018, "table_privileges", GRANTS, Kept(grants)),
    Definition(13_019, "role_table_grants", GRANTS, Kept(grants)),
];

/// An object's access list, unless nothing is granted on it.
pub fn access_list(all: &Inventory, object: u32, possible: &[Privilege]) -> Option<String> {
    let access = all.access(object);
    let name = |role| match all.role_name(role) {
        "" => "".into(),
        name => quote_ident(name),
    };
    let entry = |role, letters: String| format!("{}={letters}/{}", name(role), name(access.owner));
    let owner = entry(
        access.owner,
        possible.iter().map(|own| own.letter()).collect(),
    );
    let by_role = access.grants.iter().chunk_by(|grant| grant.role);
    let others = by_role
        .into_iter()
        .map(|(role, grants)| entry(role, grants.map(|grant| grant.privilege.letter()).collect()));
    (!access.grants.is_empty()).then(|| array([owner].into_iter().chain(others)))
}

/// A role's own settings may say which tenant it is, so only it and superusers see them.
fn settings(all: &Inventory, role: &Role) -> Option<String> {
    let each = role
        .settings
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    (!role.settings.is_empty() && all.actor.acts_as(role.oid)).then(|| array(each))
}

fn role(all: &Inventory, role: &Role) -> Row {
    let attributes = role.attributes;
    row![
        oid = role.oid,
        rolname = role.name,
        rolsuper = attributes.is_superuser,
        rolinherit = !attributes.is_apart,
        rolcreaterole = attributes.is_superuser,
        rolcreatedb = role.oid == Oid::ADMIN,
        rolreplication = role.oid == Oid::ADMIN,
        rolcanlogin = attributes.can_login,
        rolconnlimit = attributes.connection_limit.map_or(-1, |limit| limit as i32),
        rolvaliduntil = attributes.valid_until.and_then(instant),
        rolbypassrls = attributes.bypasses_policies,
        rolconfig = settings(all, role),
    ]
}

fn users(all: &Inventory) -> Vec<Row> {
    let users = all.roles.values().filter(|role| role.attributes.can_login);
    let rows = users.map(|role| {
        row![
            usesysid = role.oid,
            usename = role.name,
            usesuper = role.attributes.is_superuser,
            usecreatedb = role.oid == Oid::ADMIN,
            userepl = role.oid == Oid::ADMIN,
            usebypassrls = role.attributes.bypasses_policies,
            valuntil = role.attributes.valid_until.and_then(instant),
            useconfig = settings(all, role),
        ]
    });
    rows.collect()
}

fn members(all: &Inventory) -> Vec<Row> {
    let rows = all.roles.values().flat_map(|role| {
        let groups = role
            .member_of
            .iter()
            .filter(|group| all.roles.contains_key(group));
        groups.map(|group| {
            row![
                roleid = group,
                member = role.oid,
                inherit_option = !role.attributes.is_apart
            ]
        })
    });
    rows.collect()
}

fn each_policy(all: &Inventory, row: impl Fn(u32, &Policy) -> Row) -> Vec<Row> {
    let of_table = |&table: &u32| {
        all.access(table)
            .policies
            .iter()
            .map(|own| row(table, own))
            .collect_vec()
    };
    let tables = all.classes.values().filter(|class| class.table().is_some());
    tables.map(|class| &class.oid).flat_map(of_table).collect()
}

fn text(condition: &Option<Condition>) -> Option<String> {
    condition.as_ref().map(|own| format!("({})", own.text))
}

fn policy_records(all: &Inventory) -> Vec<Row> {
    each_policy(all, |table, policy| {
        row![
            oid = policy.oid,
            polname = policy.name,
            polrelid = table,
            polcmd = policy.command.map_or('*', Privilege::letter),
            polpermissive = policy.is_permissive,
            polroles = array(policy.roles.iter().map(|role| role.0.to_string())),
            polqual = text(&policy.using),
            polwithcheck = text(&policy.check),
        ]
    })
}

fn policies(all: &Inventory) -> Vec<Row> {
    let name = |&role: &Oid| {
        if role == Oid::PUBLIC {
            "public"
        } else {
            all.role_name(role)
        }
    };
    each_policy(all, |table, policy| {
        row![
            schemaname = all.schema_of(&all.classes[&table]),
            tablename = all.classes[&table].name,
            policyname = policy.name,
            permissive = if policy.is_permissive {
                "PERMISSIVE"
            } else {
                "RESTRICTIVE"
            },
            roles = array(policy.roles.iter().map(name)),
            cmd = policy.command.map_or("ALL".into(), Privilege::name),
            qual = text(&policy.using),
            with_check = text(&policy.check),
        ]
    })
}

/// Those that the role has given or been given.
fn grants(all: &Inventory) -> Vec<Row> {
    let mut rows = Vec::new();
    for class in all.classes.values().filter(|class| class.is_own_relation()) {
        let access = all.access(class.oid);
        let of_owner = Privilege::OF_RELATION
            .iter()
            .map(|&own| (access.owner, own));
        let given = access
            .grants
            .iter()
            .map(|grant| (grant.role, grant.privilege));
        let listed = of_owner.chain(given).filter(|&(role, privilege)| {
            privilege != Privilege::Maintain
                && (all.actor.acts_as(access.owner) || all.actor.is_in(role))
        });
        rows.extend(listed.map(|(role, privilege)| {
            row![
                grantor = all.role_name(access.owner),
                grantee = if role == Oid::PUBLIC {
                    "PUBLIC"
                } else {
                    all.role_name(role)
                },
                table_schema = all.schema_of(class),
                table_name = class.name,
                privilege_type = privilege.name(),
                is_grantable = if role == access.owner { "YES" } else { "NO" },
            ]
        }));
    }
    rows
}
