//! From a password to what is stored of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, gen_salted_password};

use crate::catalog::Verifier;
use crate::types::{Result, SqlState, unsupported};

const KEY_BYTES: usize = 32;

pub fn new_verifier(password: &str) -> Verifier {
    derive(
        password,
        rand::random::<[u8; 16]>().to_vec(),
        SCRAM_ITERATIONS as u32,
    )
}

pub fn is_password(verifier: &Verifier, password: &str) -> bool {
    derive(password, verifier.salt.clone(), verifier.iterations) == *verifier
}

/// What `PASSWORD 'text'` stores. Clients such as psql send it hashed, as PostgreSQL keeps it.
pub(super) fn verifier_of(text: &str) -> Result<Verifier> {
    if text.is_empty() {
        return Err(SqlState::INVALID_PASSWORD
            .error("the password is empty")
            .hint("PASSWORD NULL takes a role's password away."));
    }
    let is_md5 = |digits: &str| digits.len() == 32 && hex::decode(digits).is_ok();
    if text.strip_prefix("md5").is_some_and(is_md5) {
        return Err(unsupported("a password hashed with MD5"));
    }
    Ok(hashed(text).unwrap_or_else(|| new_verifier(text)))
}

/// `SCRAM-SHA-256$iterations:salt$stored key:server key`.
fn hashed(text: &str) -> Option<Verifier> {
    let (salted, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
    let ((iterations, salt), (stored, server)) = (salted.split_once(':')?, keys.split_once(':')?);
    let key = |text| {
        STANDARD
            .decode(text)
            .ok()
            .filter(|key| key.len() == KEY_BYTES)
    };
    Some(Verifier {
        salt: STANDARD.decode(salt).ok()?,
        iterations: iterations.parse().ok().filter(|&count| count > 0)?,
        stored_key: key(stored)?,
        server_key: key(server)?,
    })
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
