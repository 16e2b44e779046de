//! The first user.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rand::distr::{Alphanumeric, SampleString};

use super::access::{is_password, new_verifier};
use crate::backend::sync_path;
use crate::catalog::{Attributes, Catalog, Change, Oid, PASSWORD_FILE, Role};
use crate::types::{Result, SqlState};

/// The name of the first user.
pub const ADMIN: &str = "admin";

/// Creates the first user, unless an earlier start did.
///
/// A crash may leave a password file without its user, and the next start replaces it.
pub(super) fn ensure_admin(catalog: &Catalog, data: &Path, password: Option<&str>) -> Result<()> {
    if let Some(admin) = catalog.snapshot().role(ADMIN) {
        let is_kept = |password| {
            admin
                .verifier
                .as_ref()
                .is_some_and(|own| is_password(own, password))
        };
        if password.is_some_and(|password| !is_kept(password)) {
            tracing::warn!("{ADMIN} keeps the password that it has, not the one given now");
        }
        return Ok(());
    }
    let password = match password {
        Some("") => {
            return Err(SqlState::INVALID_PASSWORD
                .error("the password is empty")
                .hint("Set ORTHANT_PASSWORD to a password, or unset it to have one generated."));
        }
        Some(password) => password.to_owned(),
        None => generate(data)?,
    };
    catalog.commit(vec![Change::CreateRole(Role {
        verifier: Some(new_verifier(&password)),
        attributes: Attributes::of_admin(),
        ..Role::new(Oid::ADMIN, ADMIN)
    })])?;
    Ok(())
}

fn generate(data: &Path) -> Result<String> {
    let password = Alphanumeric.sample_string(&mut rand::rng(), 24);
    let mut options = OpenOptions::new();
    let options = options.write(true).create(true).truncate(true).mode(0o600);
    let mut file = options.open(data.join(PASSWORD_FILE))?;
    writeln!(file, "{password}")?;
    file.sync_all()?;
    sync_path(data)?;
    Ok(password)
}
