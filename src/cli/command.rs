//! Picks the subcommand, and runs it on a runtime fit for planning.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use super::backup::{Backup, Restore};
use super::demo::Demo;
use super::generate::Generate;
use super::{Server, Settings};
use crate::limits::{SHUTDOWN_GRACE, THREAD_STACK_BYTES};
use crate::types::Result;

#[derive(Parser)]
#[command(name = "orthant", version, about)]
enum Command {
    /// Run the server
    Serve(Settings),
    /// Copy the data of a running or stopped server, as of one commit
    Backup(Backup),
    /// Make a new data folder from a backup
    Restore(Restore),
    /// Build cubes over generated data or your files, time queries with and without them, and keep serving
    Demo(Demo),
    /// Write benchmark data as Parquet
    Generate(Generate),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("ORTHANT_LOG").unwrap_or_else(|_| "warn".into()))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    let Err(error) = run(command) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    for line in error.detail.iter().chain(&error.hint) {
        eprintln!("{line}");
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(THREAD_STACK_BYTES)
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(settings) => Server::start(settings).await?.run_until_signal().await,
            Command::Backup(backup) => backup.run(),
            Command::Restore(restore) => restore.run(),
            Command::Demo(demo) => demo.run().await,
            Command::Generate(generate) => generate.run(),
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_GRACE);
    result
}
