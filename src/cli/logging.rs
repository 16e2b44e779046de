//! Sends the server's log to standard error.

use std::io::IsTerminal;

use serde::Deserialize;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    /// An object on each line
    Json,
}

impl LogFormat {
    pub(super) fn start(self) {
        let filter = |default: &str| {
            EnvFilter::try_from_env("ORTHANT_LOG").unwrap_or_else(|_| default.into())
        };
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
        match self {
            Self::Text => log
                .with_env_filter(filter("warn"))
                .with_ansi(std::io::stderr().is_terminal())
                .init(),
            Self::Json => {
                let log = log.with_env_filter(filter("warn,orthant=info"));
                log.json().flatten_event(true).init();
                std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panic")));
            }
        }
    }
}
