//! Checks a client's password with SCRAM-SHA-256, bound to the TLS channel if the client can.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::BytesMut;
use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth};
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::error::PgWireError;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};

use super::listener::Door;
use super::socket::{Failure, Socket, Step};
use crate::catalog::Role;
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
    let (role, verifier) = door.database.claimed(user);
    let secret = ScramSecret::Verifier {
        salt: verifier.salt,
        iterations: verifier.iterations as usize,
        stored_key: verifier.stored_key,
        server_key: verifier.server_key,
    };
    let (reply, exchange) = server
        .on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret)
        .map_err(malformed)?;
    let proof = challenge(socket, Authentication::SASLContinue(reply.into())).await?;
    let signature = match exchange.on_client_final_message(&proof) {
        Err(PgWireError::InvalidPassword(_)) => None,
        other => Some(other.map_err(malformed)?),
    };
    let proven = role.zip(signature);
    let (role, signature) = door.database.judge(peer, user, proven).await?;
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
