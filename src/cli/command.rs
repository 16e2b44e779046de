//! Picks the subcommand, and runs it on a runtime fit for planning.

use std::process::ExitCode;

use clap::Parser;

use super::backup::{Backup, Restore};
use super::cluster::{Scheduler, Worker};
use super::demo::Demo;
use super::generate::Generate;
use super::logging::LogFormat;
use super::{Server, Settings};
use crate::limits::{SHUTDOWN_GRACE, THREAD_STACK_BYTES};
use crate::types::Result;

#[derive(Parser)]
#[command(name = "orthant", version, about)]
enum Command {
    /// Run the server
    Serve(Box<Settings>),
    /// Copy the data of a running or stopped server, as of one commit
    Backup(Backup),
    /// Make a new data folder from a backup
    Restore(Restore),
    /// Build cubes over generated data or your files, time queries with and without them, and keep serving
    Demo(Demo),
    /// Write benchmark data as Parquet
    Generate(Generate),
    /// Hand the builds and heavy queries of servers to workers
    Scheduler(Scheduler),
    /// Run a scheduler's tasks
    Worker(Worker),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let log_format = match &command {
        Command::Serve(settings) => settings.chosen_log_format(),
        Command::Scheduler(Scheduler { common, .. }) | Command::Worker(Worker { common, .. }) => {
            common.log_format
        }
        _ => LogFormat::Text,
    };
    log_format.start();
    let Err(error) = run(command) else {
        return ExitCode::SUCCESS;
    };
    if log_format == LogFormat::Json {
        let (code, detail, hint) = (error.state.code(), &error.detail, &error.hint);
        tracing::error!(code, %error, detail, hint, "server failed");
        return ExitCode::FAILURE;
    }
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
            Command::Serve(settings) => Server::start(*settings).await?.run_until_signal().await,
            Command::Backup(backup) => backup.run(),
            Command::Restore(restore) => restore.run(),
            Command::Demo(demo) => demo.run().await,
            Command::Generate(generate) => generate.run(),
            Command::Scheduler(scheduler) => scheduler.run().await,
            Command::Worker(worker) => worker.run().await,
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_GRACE);
    result
}
