//! Who may do what: roles, privileges and row policies.
//!
//! A name is resolved together with what the statement needs of it, and a relation comes to the
//! planner with its policies already applied. So nothing after planning knows of roles, and a kept
//! plan is good for any role of the same standing until the catalog's definitions change.

mod check;
mod grants;
mod identity;
mod ownership;
mod password;
mod policies;
mod roles;
mod row_security;
mod statements;

pub(super) use check::{Need, denied};
pub(super) use identity::{Identity, find_role};
pub(super) use ownership::{first_access, set_owner};
pub(super) use password::{is_password, new_verifier};
pub(super) use row_security::Test;
pub(super) use statements::run;
