//! Runs a build's errands as Ballista jobs, until each has an outcome.

use std::sync::Arc;

use futures::StreamExt;

use super::Cluster;
use super::codec::to_json;
use super::failure::lost;
use super::tasks::{Kind, TasksExec, Work, packed_schema, unpacked};
use crate::cube::{Brief, Done, Errand, Progress};
use crate::limits::{CLUSTER_ATTEMPTS, CLUSTER_PATIENCE, CLUSTER_TICK};
use crate::types::{Result, SqlState};

impl Cluster {
    /// Blocks until `work` is done, or the build is no longer wanted.
    fn wait<T>(&self, progress: &dyn Progress, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                progress.check()?;
                if let Ok(outcome) = tokio::time::timeout(CLUSTER_TICK / 10, &mut work).await {
                    return outcome;
                }
            }
        })
    }

    async fn wait_for_cores(&self, progress: &dyn Progress) -> Result<usize> {
        let mut cores = self.cores.subscribe();
        if let Err(cause) = &*cores.borrow() {
            progress.report(format!("waiting for workers, since {cause}"));
        }
        let _ = tokio::time::timeout(CLUSTER_PATIENCE, cores.wait_for(Result::is_ok)).await;
        let cores = cores.borrow().clone();
        cores.map_err(|error| {
            error.hint("Start the scheduler and a worker, or start the server without --scheduler.")
        })
    }

    /// Tries the errands that have no outcome yet. Those that arrive before a failure are kept.
    async fn attempt(
        &self,
        work: &Arc<Work>,
        errands: &[Errand],
        outcomes: &mut [Option<Done>],
    ) -> Result<()> {
        let open = errands
            .iter()
            .enumerate()
            .filter(|(number, _)| outcomes[*number].is_none());
        let plan = self.encode(Arc::new(TasksExec::of(
            work.clone(),
            packed_schema(),
            open,
        )?))?;
        let (mut rows, mut failure) = (self.submit(plan, 1).await?, None);
        while let Some(row) = rows.next().await {
            match row {
                Ok(row) => {
                    let (number, done): (usize, Done) = unpacked(&row)?;
                    outcomes[number] = Some(done);
                }
                Err(error) => failure = Some(error),
            }
        }
        match outcomes.iter().all(Option::is_some) {
            true => Ok(()),
            false => Err(failure.unwrap_or_else(|| lost("a task gave no result"))),
        }
    }

    /// The cores of all workers. This blocks for a while if there are none.
    pub(super) fn awaited_cores(&self, progress: &dyn Progress) -> Result<usize> {
        self.wait(progress, self.wait_for_cores(progress))
    }

    /// The outcome of exactly one attempt at each errand, in their order.
    pub(super) fn run_errands(
        &self,
        brief: &Brief,
        errands: Vec<Errand>,
        progress: &dyn Progress,
    ) -> Result<Vec<Done>> {
        let work = Arc::new(Work::new(Kind::Build, &to_json(brief)?));
        let mut outcomes: Vec<Option<Done>> = errands.iter().map(|_| None).collect();
        self.wait(progress, async {
            let mut attempts = 1;
            loop {
                self.wait_for_cores(progress).await?;
                match self.attempt(&work, &errands, &mut outcomes).await {
                    Err(error)
                        if error.state == SqlState::CONNECTION_FAILURE
                            && attempts < CLUSTER_ATTEMPTS =>
                    {
                        progress.report(format!("trying again, since {error}"));
                        tokio::time::sleep(2 * CLUSTER_TICK).await;
                        attempts += 1;
                    }
                    ended => return ended,
                }
            }
        })?;
        Ok(outcomes.into_iter().flatten().collect())
    }
}
