//! Starts the demo's server, and takes it through its steps.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use rand::distr::{Alphanumeric, SampleString};

use super::client::{compare, connect, show, timed};
use super::files::Source;
use super::propose::{Proposal, propose};
use super::shop;
use crate::cli::resolve::{DEFAULT_HTTP, DEFAULT_LISTEN};
use crate::cli::{Server, Settings};
use crate::generate::{Dataset, Scale};
use crate::types::{Error, Result, SqlState};

const ANY_PORT: &str = "127.0.0.1:0";

/// How to run the demo.
#[derive(clap::Args)]
pub struct Demo {
    /// Parquet, CSV or JSON Lines files to propose a cube for: the facts, and any lookups.
    /// Each may be followed by its options, such as encoding=windows-1252 or date_order=dmy
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Stop after the timings
    #[arg(long)]
    exit: bool,

    /// The size of the generated data; 1 is 30 million rows
    #[arg(
        long,
        value_name = "N",
        default_value = "0.1",
        conflicts_with = "files"
    )]
    scale: Scale,

    /// Address for PostgreSQL clients [default: 127.0.0.1:5433, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,

    /// Address for the console [default: 127.0.0.1:7070, or a free port if that is taken or --listen is given]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
}

impl Demo {
    /// Everything is written to a temporary folder, which only a crash leaves behind.
    pub async fn run(self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let password = Alphanumeric.sample_string(&mut rand::rng(), 16);
        let (server, url) = tokio::select! {
            shown = self.show(folder.path(), &password) => shown?,
            _ = tokio::signal::ctrl_c() => return Err(SqlState::QUERY_CANCELED.error("interrupted")),
        };
        if self.exit {
            return server.stop().await;
        }
        println!("Open the console, and log in as admin with the password {password}:\n");
        println!("  http://{}/\n", server.http_address());
        println!("Or try your own queries, and EXPLAIN CUBE before one to see its route:\n");
        println!("  psql {url}\n");
        println!("Ctrl-C stops the server and deletes its data.");
        server.run_until_signal().await
    }

    /// Returns the server, still running, and the URL that logs in to it.
    async fn show(&self, folder: &Path, password: &str) -> Result<(Server, String)> {
        let sources = match self.files.is_empty() {
            true => Source::all(&[self.generate(folder).await?])?,
            false => Source::all(&self.files)?,
        };
        let server = Server::start(Settings {
            data: Some(folder.join("data")),
            listen: Some(self.address(&self.listen, DEFAULT_LISTEN)),
            http: Some(self.address(&self.http, DEFAULT_HTTP)),
            allow_path: sources
                .iter()
                .filter_map(|source| Some(source.path.parent()?.into()))
                .collect(),
            password: Some(password.into()),
            ..Settings::default()
        })
        .await?;
        let url = format!("postgresql://admin:{password}@{}/orthant", server.address());
        let client = connect(&url).await?;

        for source in &sources {
            show(&client, &source.statement())
                .await
                .map_err(with_usage)?;
        }
        show(&client, "ANALYZE").await?;
        let Proposal {
            statements,
            queries,
        } = if self.files.is_empty() {
            Proposal {
                statements: shop::CUBES.map(String::from).into(),
                queries: shop::QUERIES.map(String::from).into(),
            }
        } else {
            propose(&client).await?
        };
        for statement in &statements {
            show(&client, statement).await?;
        }
        timed(&client, "SET orthant.result_cache = off").await?;
        for query in &queries {
            compare(&client, query).await?;
        }
        Ok((server, url))
    }

    /// Returns the file of events.
    async fn generate(&self, folder: &Path) -> Result<PathBuf> {
        println!("Generating the events of a marketplace...");
        let (scale, out) = (self.scale, folder.join("source"));
        let files = tokio::task::spawn_blocking(move || Dataset::Shop.generate(scale, 0, &out));
        let events = files.await.map_err(std::io::Error::from)??.remove(0);
        println!("{} rows\n", events.rows);
        Ok(events.path)
    }

    fn address(&self, given: &Option<String>, usual: &str) -> String {
        let is_usual = || !self.exit && self.listen.is_none() && TcpListener::bind(usual).is_ok();
        let default = || if is_usual() { usual } else { ANY_PORT }.into();
        given.clone().unwrap_or_else(default)
    }
}

/// Adds how an option is given here, to a hint that names one.
fn with_usage(mut error: Error) -> Error {
    if let Some(hint) = error.hint.as_mut().filter(|hint| hint.contains("option")) {
        hint.push_str("\nAn option follows its file, as in: orthant demo FILE NAME=VALUE");
    }
    error
}
