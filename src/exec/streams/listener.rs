//! Turns librdkafka's codes and remarks into errors that say why.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::types::{Error, SqlState};

/// Keeps what librdkafka says of its errors, since its calls return only a code.
pub struct Listener {
    passwords: Vec<String>,
    last: Mutex<Option<(Code, String)>>,
}

impl Listener {
    pub fn new(properties: &[(&str, String)]) -> Self {
        let passwords = properties
            .iter()
            .filter(|(name, _)| name.ends_with(".password"));
        Self {
            passwords: passwords.map(|(_, value)| value.clone()).collect(),
            last: Mutex::default(),
        }
    }

    /// The error of a question that got no answer. The last failure of a connection tells why.
    pub fn unreachable(&self, topic: &str, code: Code) -> Error {
        let last = self.last.lock().clone();
        match last.filter(|(cause, _)| is_about_connection(code) && is_about_connection(*cause)) {
            Some((cause, reason)) => error_of(topic, cause, &reason),
            None => error_of(topic, code, &code.to_string()),
        }
    }

    pub fn unreadable(&self, topic: &str, code: Code) -> Error {
        let last = self.last.lock().take();
        let reason = last
            .filter(|(cause, _)| *cause == code)
            .map(|(_, reason)| reason);
        error_of(topic, code, &reason.unwrap_or_else(|| code.to_string()))
    }

    /// A broker's own words could quote a password.
    pub fn censor(&self, text: &str) -> String {
        let hide = |text: String, password: &String| text.replace(password, "***");
        self.passwords.iter().fold(text.to_owned(), hide)
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility} {}", self.censor(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (code, mut last) = (code_of(&error), self.last.lock());
        // That all brokers are down says less than why the last of them is.
        if code != Code::AllBrokersDown || last.is_none() {
            *last = Some((code, self.censor(reason)));
        }
    }
}

impl ConsumerContext for Listener {}

fn error_of(topic: &str, code: Code, reason: &str) -> Error {
    let error =
            match code {
                Code::UnknownTopic | Code::UnknownTopicOrPartition => SqlState::UNDEFINED_OBJECT
                    .error(format!("the brokers have no topic \"{topic}\"")),
                Code::Authentication | Code::SaslAuthenticationFailed => {
                    SqlState::INVALID_AUTHORIZATION.error("the brokers refuse the stream's login")
                }
                Code::TopicAuthorizationFailed => SqlState::INSUFFICIENT_PRIVILEGE
                    .error(format!("the brokers refuse access to topic \"{topic}\"")),
                Code::AutoOffsetReset => SqlState::SNAPSHOT_TOO_OLD.error(format!(
                    "topic \"{topic}\" does not have the stream's next message"
                )),
                Code::BadMessage | Code::BadCompression => SqlState::DATA_CORRUPTED
                    .error(format!("messages of topic \"{topic}\" are damaged"))
.hint("To go on without them, delete the partition's records up to the end of that batch on the brokers, and run ALTER STREAM ... SKIP MISSING."),
                _ if is_about_connection(code) => SqlState::IO_ERROR.error(format!(
                    "the brokers of topic \"{topic}\" cannot be reached"
                )),
                _ => SqlState::IO_ERROR.error(format!("topic \"{topic}\" cannot be read")),
            };
    error.detail(format!("{}.", reason.trim_end_matches('.')))
}

/// Whether the client loses no message by it, and connects again by itself.
pub fn is_about_connection(code: Code) -> bool {
    matches!(
        code,
        Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::LeaderNotAvailable
            | Code::DestroyBroker
            | Code::Resolve
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::SSL
            | Code::Authentication
    )
}

pub fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}
