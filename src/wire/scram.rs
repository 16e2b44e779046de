//! Checks a client's password with SCRAM-SHA-256, bound to the TLS channel if the client can.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use bytes::BytesMut;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password,
};
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::error::PgWireError;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};

use super::listener::Door;
use super::socket::{Failure, Socket, Step};
use crate::catalog::{Role, Verifier};
use crate::limits::MAX_LOGIN_MESSAGE_BYTES;
use crate::tls::Tls;
use crate::types::SqlState;

/// The role whose password the client knows. `tls` is what the connection uses.
pub async fn authenticate(
    socket: &mut Socket,
    door: &Door,
    (peer, tls): (IpAddr, Option<&Tls>),
    user: &str,
) -> Step<Arc<Role>> {
    let malformed = |error: PgWireError| {
        Failure::Fatal(
            SqlState::PROTOCOL_VIOLATION
                .error("malformed SCRAM message")
                .detail(error.to_string()),
        )
    };
    let (mut server, mut methods) = (
        ScramServerAuth::new(),
        vec![SCRAM_SHA_256_METHOD.to_owned()],
    );
    if let Some(tls) = tls {
        server
            .configure_certificate(&tls.chain)
            .map_err(malformed)?;
        methods.insert(0, SCRAM_SHA_256_PLUS_METHOD.to_owned());
    }
    let first = challenge(socket, Authentication::SASL(methods.clone())).await?;
    let first = PasswordMessageFamily::Raw(first)
        .into_sasl_initial_response()
        .map_err(malformed)?;
    if !methods.contains(&first.auth_method) {
        return Err(Failure::violation(
            "client selected an invalid SASL mechanism",
        ));
    }
    let now = chrono::Utc::now().timestamp_micros();
    let role = door.database.snapshot().role(user).cloned();
    let role = role.filter(|role| role.attributes.valid_until.is_none_or(|end| now < end));
    let secret = secret(user, role.as_ref().and_then(|role| role.verifier.clone()));
    let (reply, exchange) = server
        .on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret)
        .map_err(malformed)?;
    let proof = challenge(socket, Authentication::SASLContinue(reply.into())).await?;
    let signature = match exchange.on_client_final_message(&proof) {
        Err(PgWireError::InvalidPassword(_)) => None,
        other => Some(other.map_err(malformed)?),
    };
    door.throttle.judge(peer, user, signature.is_some()).await?;
    let Some((role, signature)) = role.zip(signature) else {
        tracing::info!("a login from {peer} has failed");
        let message = format!("password authentication failed for user \"{user}\"");
        return Err(Failure::Fatal(SqlState::INVALID_PASSWORD.error(message)));
    };
    socket.send(Authentication::SASLFinal(signature.into()));
    socket.send(Authentication::Ok);
    Ok(role)
}

async fn challenge(socket: &mut Socket, message: Authentication) -> Step<BytesMut> {
    socket.send(message);
    socket.flush().await?;
    match socket.read(MAX_LOGIN_MESSAGE_BYTES).await? {
        (b'p', body) => Ok(body),
        (b'X', _) => Err(Failure::Closed),
        (tag, _) => Err(Failure::violation(format!(
            "expected a SASL response, got message type {tag:#04x}"
        ))),
    }
}

/// An unknown user gets a steady salt and keys that no password matches, so that the exchange
/// does not tell which users exist.
fn secret(user: &str, verifier: Option<Verifier>) -> ScramSecret {
    static DECOY_KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
    let decoy_salt = gen_salted_password(user, &*DECOY_KEY, 1)[..16].to_vec();
    match verifier {
        Some(verifier) => ScramSecret::Verifier {
            salt: verifier.salt,
            iterations: verifier.iterations as usize,
            stored_key: verifier.stored_key,
            server_key: verifier.server_key,
        },
        None => ScramSecret::Verifier {
            salt: decoy_salt,
            iterations: SCRAM_ITERATIONS,
            stored_key: rand::random::<[u8; 32]>().to_vec(),
            server_key: Vec::new(),
        },
    }
}
