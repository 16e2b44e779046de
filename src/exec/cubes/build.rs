//! `BUILD CUBE`. It changes no answer, so it works on committed data and commits by itself.

use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::find;
use crate::cube::{self, Progress, Request};
use crate::exec::{Database, Notifier, Outcome, Session};
use crate::limits::THREAD_STACK_BYTES;
use crate::sql::statement::BuildCube;
use crate::types::{Error, Result, SqlState, Tz};

/// Dropping the future stops the build, and nothing is published.
pub async fn build(session: &mut Session, statement: &BuildCube) -> Result<Outcome> {
    session.check_writable("BUILD CUBE")?;
    if session.has_changes() {
        return Err(SqlState::ACTIVE_TRANSACTION
            .error("BUILD CUBE cannot run in a transaction with uncommitted changes")
            .hint("COMMIT first. Statements that are sent in one message share a transaction."));
    }
    let (database, statement, zone) = (session.database.clone(), statement.clone(), session.zone());
    let watcher = Watcher {
        notifier: session.notifier(),
        cancelled: CancellationToken::new(),
    };
    let _cancel_on_drop = watcher.cancelled.clone().drop_guard();
    let turn = match database.building.clone().try_lock_owned() {
        Ok(turn) => turn,
        Err(_) => {
            watcher.report("waiting for another build to finish".into());
            database.building.clone().lock_owned().await
        }
    };
    let task = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        run(&database, &statement, zone, &watcher)
    });
    task.await
        .map_err(|failure| match failure.try_into_panic() {
            Ok(panic) => Error::from_panic(panic),
            Err(_) => SqlState::ADMIN_SHUTDOWN.error("the server is stopping"),
        })??;
    Ok(Outcome::done("BUILD CUBE"))
}

/// The files are synced before the one commit that names them, so a crash leaves all or none.
fn run(database: &Arc<Database>, statement: &BuildCube, zone: Tz, watcher: &Watcher) -> Result<()> {
    let (started, snapshot) = (Instant::now(), database.catalog.snapshot());
    let edition = database
        .cubes
        .edition(&snapshot, find(&snapshot, &statement.name)?)?;
    let request = Request::new(statement, &edition.model, zone)?;
    // Threads of its own keep the build's long tasks from holding up queries' short ones.
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(THREAD_STACK_BYTES)
        .thread_name(|at| format!("build-{at}"))
        .build();
    let threads = threads.map_err(std::io::Error::other)?;
    match threads
        .install(|| cube::build(&database.cubes, &edition, &snapshot, &request, watcher))?
    {
        Some(publication) => {
            watcher.check()?;
            database.catalog.commit(vec![publication.change])?;
            drop(publication.staging);
            watcher.report(format!(
                "{} in {:.2} s",
                publication.summary,
                started.elapsed().as_secs_f64()
            ));
        }
        None => watcher.report(format!("cube \"{}\" is up to date", statement.name)),
    }
    Ok(())
}

struct Watcher {
    notifier: Notifier,
    cancelled: CancellationToken,
}

impl Progress for Watcher {
    fn report(&self, message: String) {
        self.notifier.notice(message);
    }

    fn check(&self) -> Result<()> {
        match self.cancelled.is_cancelled() {
            true => Err(SqlState::QUERY_CANCELED.error("the build was canceled")),
            false => Ok(()),
        }
    }
}
