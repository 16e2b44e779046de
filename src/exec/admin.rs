//! The first user.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, gen_salted_password};
use rand::distr::{Alphanumeric, SampleString};

use crate::catalog::{Catalog, Change, PASSWORD_FILE, User, Verifier, sync_path};
use crate::types::{Result, SqlState};

/// The name of the first user.
pub const ADMIN: &str = "admin";

/// Creates the first user, unless an earlier start did.
///
/// A crash may leave a password file without its user, and the next start replaces it.
pub(super) fn ensure_admin(catalog: &Catalog, data: &Path, password: Option<&str>) -> Result<()> {
    if let Some(User { verifier, .. }) = catalog.snapshot().user(ADMIN) {
        let derived = |password| derive(password, verifier.salt.clone(), verifier.iterations);
        if password.is_some_and(|password| derived(password) != *verifier) {
            tracing::warn!("{ADMIN} keeps the password of the first start, not the one given now");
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
    let salt = rand::random::<[u8; 16]>().to_vec();
    catalog.commit(vec![Change::CreateUser(User {
        name: ADMIN.to_owned(),
        verifier: derive(&password, salt, SCRAM_ITERATIONS as u32),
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

fn derive(password: &str, salt: Vec<u8>, iterations: u32) -> Verifier {
    let salted = gen_salted_password(password, &salt, iterations as usize);
    match ScramSecret::verifier_from_salted_password(salt, salted, iterations as usize) {
        ScramSecret::Verifier {
            salt,
            stored_key,
            server_key,
            ..
        } => Verifier {
            salt,
            iterations,
            stored_key,
            server_key,
        },
        _ => unreachable!("the constructor makes a verifier"),
    }
}
