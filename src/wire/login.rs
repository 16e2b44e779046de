//! Everything before the first query: encryption, negotiation and startup options.

use std::net::IpAddr;

use bytes::BytesMut;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{
    BackendKeyData, GssEncRequest, NegotiateProtocolVersion, SecretKey, SslRequest, Startup,
};

use super::listener::Door;
use super::request::Body;
use super::scram::authenticate;
use super::socket::{Failure, Socket, Step};
use crate::exec::{CancelKey, Registration, Session};
use crate::tls::Tls;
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
    peer: IpAddr,
    door: &Door,
) -> Step<(Session, Registration)> {
    let (packet, tls) = startup_packet(socket, door).await?;
    if door.encryption.is_required && tls.is_none() {
        return Err(Failure::Fatal(
            SqlState::INVALID_AUTHORIZATION
                .error("the server takes only encrypted connections")
                .hint("Connect with sslmode=require or stricter."),
        ));
    }
    let Request {
        user,
        database: name,
        settings,
    } = negotiate(socket, Body(&packet[4..]))?;
    let role = authenticate(socket, door, (peer, tls), &user).await?;
    let name = if name.is_empty() { &user } else { &name };
    let (session, registration) = door.database.open_session(&role, name, &settings)?;
    let CancelKey { process, secret } = registration.key;
    socket.send(BackendKeyData::new(process, SecretKey::I32(secret)));
    Ok((session, registration))
}

/// Answers requests for encryption until the client sends something else. Also gives what was agreed.
async fn startup_packet<'a>(
    socket: &mut Socket,
    door: &'a Door,
) -> Step<(BytesMut, Option<&'a Tls>)> {
    let mut agreed = None;
    loop {
        let packet = socket.read_packet().await?;
        if CancelRequest::is_cancel_request_packet(&packet) {
            let mut body = Body(&packet[8..]);
            if let (Ok(process), Ok(secret), Ok(())) = (body.int32(), body.int32(), body.end()) {
                door.database.sessions.cancel(CancelKey { process, secret });
            }
            return Err(Failure::Closed);
        }
        let wants_tls = SslRequest::is_ssl_request_packet(&packet);
        if !wants_tls && !GssEncRequest::is_gss_enc_request_packet(&packet) {
            return Ok((packet, agreed));
        }
        let offered = door
            .encryption
            .tls
            .as_ref()
            .filter(|_| wants_tls && agreed.is_none());
        socket.encrypt(offered.map(|tls| &tls.acceptor)).await?;
        agreed = agreed.or(offered);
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
