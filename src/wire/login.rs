//! Everything before the first query: negotiation, startup options and SCRAM.

use std::sync::{Arc, LazyLock};

use bytes::BytesMut;
use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password,
};
use pgwire::error::PgWireError;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{
    Authentication, BackendKeyData, GssEncRequest, NegotiateProtocolVersion, PasswordMessageFamily,
    SecretKey, SslRequest, Startup,
};

use super::cancel::{CancelKey, Registration, Registry};
use super::request::Body;
use super::socket::{Failure, Socket, Step};
use crate::exec::{Database, Session};
use crate::limits::MAX_LOGIN_MESSAGE_BYTES;
use crate::types::{Result, SqlState};

/// What a startup packet asks for.
#[derive(Default)]
struct Request {
    user: String,
    database: String,
    settings: Vec<(String, String)>,
}

/// Opens a session, or serves a cancel request and reports the connection closed.
pub async fn login(
    socket: &mut Socket,
    database: &Arc<Database>,
    registry: &Registry,
) -> Step<(Session, Registration)> {
    let packet = startup_packet(socket, registry).await?;
    let Request {
        user,
        database: name,
        settings,
    } = negotiate(socket, Body(&packet[4..]))?;
    authenticate(socket, database, &user).await?;
    let name = if name.is_empty() { &user } else { &name };
    let registration = registry.register()?;
    let CancelKey { process, secret } = registration.key;
    let session = Session::new(database.clone(), &user, name, &settings, process)?;
    socket.send(BackendKeyData::new(process, SecretKey::I32(secret)));
    Ok((session, registration))
}

/// Declines encryption until the client sends something else.
async fn startup_packet(socket: &mut Socket, registry: &Registry) -> Step<BytesMut> {
    loop {
        let packet = socket.read_packet().await?;
        if CancelRequest::is_cancel_request_packet(&packet) {
            let mut body = Body(&packet[8..]);
            if let (Ok(process), Ok(secret), Ok(())) = (body.int32(), body.int32(), body.end()) {
                registry.cancel(CancelKey { process, secret });
            }
            return Err(Failure::Closed);
        }
        if !SslRequest::is_ssl_request_packet(&packet)
            && !GssEncRequest::is_gss_enc_request_packet(&packet)
        {
            return Ok(packet);
        }
        socket.decline();
        socket.flush().await?;
    }
}

/// Reads a startup packet, and steers a newer client down to protocol 3.0.
fn negotiate(socket: &mut Socket, mut body: Body) -> Result<Request> {
    let version = body.int32()?;
    if version >> 16 != 3 {
        let message = format!(
            "unsupported frontend protocol {}.{}",
            version >> 16,
            version & 0xffff
        );
        return Err(SqlState::FEATURE_NOT_SUPPORTED
            .error(message)
            .detail("The server speaks 3.0."));
    }
    let mut request = Request::default();
    let mut extensions = Vec::new();
    loop {
        let name = body.string()?;
        if name.is_empty() {
            break;
        }
        let value = body.string()?.to_owned();
        match name {
            "user" => request.user = value,
            "database" => request.database = value,
            // Settings given by name come later, and so win.
            "options" => drop(request.settings.splice(..0, command_line(&value)?)),
            _ if name.starts_with("_pq_.") => extensions.push(name.to_owned()),
            _ => request.settings.push((name.to_owned(), value)),
        }
    }
    body.end()?;
    if version != Startup::PROTOCOL_VERSION_3_0 || !extensions.is_empty() {
        socket.send(NegotiateProtocolVersion::new(
            Startup::PROTOCOL_VERSION_3_0,
            extensions,
        ));
    }
    if request.user.is_empty() {
        return Err(
            SqlState::INVALID_AUTHORIZATION.error("no user name specified in startup packet")
        );
    }
    Ok(request)
}

/// Reads `-c name=value` and `--name=value`. A backslash escapes the next character.
fn command_line(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        match (character, words.last_mut()) {
            ('\\', Some(word)) => word.extend(characters.next()),
            (_, Some(word)) if !character.is_ascii_whitespace() => word.push(character),
            _ => words.push(String::new()),
        }
    }
    let mut words = words
        .iter()
        .map(String::as_str)
        .filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let setting = match word {
            "-c" => words.next(),
            _ => word.strip_prefix("-c").or(word.strip_prefix("--")),
        };
        let (name, value) = setting
            .and_then(|setting| setting.split_once('='))
            .ok_or_else(|| {
                SqlState::SYNTAX_ERROR
                    .error(format!("invalid startup option \"{word}\""))
                    .hint("Write each as -c name=value.")
            })?;
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

async fn authenticate(socket: &mut Socket, database: &Database, user: &str) -> Step {
    let refuse = |error| match error {
        PgWireError::InvalidPassword(_) => Failure::Fatal(SqlState::INVALID_PASSWORD.error(
            format!("password authentication failed for user \"{user}\""),
        )),
        other => Failure::Fatal(
            SqlState::PROTOCOL_VIOLATION
                .error("malformed SCRAM message")
                .detail(other.to_string()),
        ),
    };
    let first = challenge(
        socket,
        Authentication::SASL(vec![SCRAM_SHA_256_METHOD.to_owned()]),
    )
    .await?;
    let first = PasswordMessageFamily::Raw(first)
        .into_sasl_initial_response()
        .map_err(refuse)?;
    if first.auth_method != SCRAM_SHA_256_METHOD {
        return Err(Failure::violation(
            "client selected an invalid SASL mechanism",
        ));
    }
    let (reply, exchange) = ScramServerAuth::new()
        .on_client_first_message_with_secret(
            &first.data.unwrap_or_default(),
            secret(database, user),
        )
        .map_err(refuse)?;
    let proof = challenge(socket, Authentication::SASLContinue(reply.into())).await?;
    let signature = exchange.on_client_final_message(&proof).map_err(refuse)?;
    socket.send(Authentication::SASLFinal(signature.into()));
    socket.send(Authentication::Ok);
    Ok(())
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
fn secret(database: &Database, user: &str) -> ScramSecret {
    static DECOY_KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
    let decoy_salt = gen_salted_password(user, &*DECOY_KEY, 1)[..16].to_vec();
    match database.verifier(user) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_take_each_spelling() {
        let settings = command_line(r" -c a=1  -cb=x\ y --c-d=\\=").unwrap();
        let expected = [("a", "1"), ("b", "x y"), ("c_d", r"\=")];
        assert_eq!(
            settings,
            expected.map(|(name, value)| (name.to_owned(), value.to_owned()))
        );
        for bad in ["-c", "-c a", "-x a=1", "a=1"] {
            assert!(command_line(bad).is_err(), "{bad}");
        }
    }
}
