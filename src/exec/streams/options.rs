//! Checks a stream's options, and restates them as the properties of a Kafka client.
//!
//! An error here never quotes a value, which may be a password in the wrong place.

use crate::catalog::StreamOptions;
use crate::exec::load::local_path;
use crate::storage::AllowedPaths;
use crate::storage::text::flag;
use crate::types::{Error, Result, SqlState};

const NAMES: [&str; 12] = [
    "brokers",
    "topic",
    "format",
    "start",
    "tls",
    "tls_ca",
    "tls_cert",
    "tls_key",
    "tls_key_password",
    "sasl_mechanism",
    "sasl_username",
    "sasl_password",
];

/// The options that name files, with their properties.
const FILES: [(&str, &str); 3] = [
    ("tls_ca", "ssl.ca.location"),
    ("tls_cert", "ssl.certificate.location"),
    ("tls_key", "ssl.key.location"),
];

/// The options that a client takes as they are, with their properties.
const PLAIN: [(&str, &str); 3] = [
    ("tls_key_password", "ssl.key.password"),
    ("sasl_username", "sasl.username"),
    ("sasl_password", "sasl.password"),
];

/// Each option with one that it needs.
const NEEDS: [(&str, &str); 6] = [
    ("tls_cert", "tls_key"),
    ("tls_key", "tls_cert"),
    ("tls_key_password", "tls_key"),
    ("sasl_mechanism", "sasl_username"),
    ("sasl_username", "sasl_password"),
    ("sasl_password", "sasl_mechanism"),
];

/// Kafka's own bound.
const TOPIC_BYTES: usize = 249;

/// A topic, and how to reach it.
pub struct Source {
    pub topic: String,
    /// By librdkafka's names.
    pub properties: Vec<(&'static str, String)>,
}

/// The options as they are stored, with files by their absolute paths.
pub fn settle(given: &[(String, String)]) -> Result<StreamOptions> {
    let mut options = StreamOptions(given.to_vec());
    for (name, value) in &mut options.0 {
        if !NAMES.contains(&name.as_str()) {
            return Err(invalid(format!("a stream has no option \"{name}\""))
                .hint(format!("Its options are {}.", NAMES.join(", "))));
        }
        if value.is_empty() || value.contains('\0') {
            return Err(bad_value(name, "a value that is not empty"));
        }
        if FILES.iter().any(|(file, _)| file == name) {
            *value = local_path(value)?.to_string_lossy().into_owned();
        }
    }
    let has = |name| options.get(name).is_some();
    if let Some((name, needed)) = NEEDS
        .iter()
        .find(|(name, needed)| has(name) && !has(needed))
    {
        return Err(invalid(format!(
            "option \"{name}\" needs option \"{needed}\""
        )));
    }
    let is_plain = options
        .get("sasl_mechanism")
        .is_some_and(|name| name.eq_ignore_ascii_case("plain"));
    if is_plain && !options.0.iter().any(|(name, _)| name.starts_with("tls")) {
        return Err(
            invalid("the mechanism 'plain' would send the password unencrypted")
                .hint("Add tls = true, or tls = false to accept that."),
        );
    }
    one_of(&options, "format", &["json"])?;
    Ok(options)
}

/// Whether a new stream leaves out the messages that the topic already has.
pub fn starts_at_end(options: &StreamOptions) -> Result<bool> {
    Ok(one_of(options, "start", &["earliest", "latest"])? == Some("latest"))
}

impl Source {
    /// The files are checked at each call, since the allowed folders may have changed.
    pub fn of(options: &StreamOptions, allowed: &AllowedPaths) -> Result<Self> {
        let required = |name| {
            let missing = || invalid(format!("a stream needs option \"{name}\""));
            options.get(name).ok_or_else(missing)
        };
        let (brokers, topic) = (required("brokers")?, required("topic")?);
        if !brokers.split(',').all(|broker| is_address(broker.trim())) {
            return Err(bad_value("brokers", "a list such as 'one:9092,two:9092'"));
        }
        if !is_name(topic) || topic.len() > TOPIC_BYTES {
            return Err(bad_value(
                "topic",
                "one name of letters, digits, '.', '_' and '-'",
            ));
        }
        let mut properties = vec![(
            "bootstrap.servers",
            brokers.replace(char::is_whitespace, ""),
        )];
        let tls = options
            .get("tls")
            .map(|value| flag("tls", value))
            .transpose()?;
        let mut is_encrypted = tls == Some(true);
        for (name, property) in FILES {
            let Some(path) = options.get(name) else {
                continue;
            };
            if tls == Some(false) {
                return Err(invalid(format!("option \"{name}\" needs TLS")));
            }
            let file = allowed.file(path.as_ref())?;
            properties.push((property, file.path.to_string_lossy().into_owned()));
            is_encrypted = true;
        }
        for (name, property) in PLAIN {
            properties.extend(options.get(name).map(|value| (property, value.to_owned())));
        }
        let mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
        let mechanism = one_of(options, "sasl_mechanism", &mechanisms)?;
        properties.extend(mechanism.map(|name| ("sasl.mechanisms", name.to_owned())));
        let protocol = match (mechanism, is_encrypted) {
            (None, false) => "plaintext",
            (None, true) => "ssl",
            (Some(_), false) => "sasl_plaintext",
            (Some(_), true) => "sasl_ssl",
        };
        properties.push(("security.protocol", protocol.to_owned()));
        Ok(Self {
            topic: topic.to_owned(),
            properties,
        })
    }
}

/// `host:port`, where an IPv6 address is in brackets.
fn is_address(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| {
        let is_host = match host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => is_name(host),
        };
        is_host && port.parse::<std::num::NonZeroU16>().is_ok()
    })
}

fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

fn one_of<'a>(options: &StreamOptions, name: &str, words: &[&'a str]) -> Result<Option<&'a str>> {
    let word = |value: &str| {
        let found = words.iter().find(|word| word.eq_ignore_ascii_case(value));
        found
            .copied()
            .ok_or_else(|| bad_value(name, &format!("'{}'", words.join("' or '"))))
    };
    options.get(name).map(word).transpose()
}

fn bad_value(name: &str, allowed: &str) -> Error {
    invalid(format!("invalid value for option \"{name}\"")).hint(format!("Use {allowed}."))
}

pub fn invalid(message: impl Into<String>) -> Error {
    SqlState::INVALID_PARAMETER_VALUE.error(message)
}
