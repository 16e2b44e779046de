//! A server's end of the cluster: it knows how many cores there are, and submits jobs.

use std::sync::{Arc, Weak};

use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, ExecuteQueryParams, KeyValuePair, PartitionLocation,
};
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::transport::Channel;
use tower::ServiceExt;

use super::Membership;
use super::codec::{Codec, Operators, Scans, from_json};
use super::failure::{lost, of_job, unreachable};
use super::link::Link;
use super::scheduler::CORES;
use super::split_query::planning_state;
use crate::limits::{CLUSTER_SILENCE, CLUSTER_TICK, MAX_CLUSTER_MESSAGE_BYTES, TASK_ROWS_SPAN};
use crate::storage::Store;
use crate::types::Result;

/// Partitions of a result that are asked for at once.
const FETCHES_AT_ONCE: usize = 8;

pub struct Cluster {
    link: Link,
    scheduler: Channel,
    task_rows: u64,
    /// Those of all the workers at the last look, or why there are none.
    pub(super) cores: watch::Sender<Result<usize>>,
    pub(super) state: Arc<SessionState>,
    pub(super) store: Arc<Store>,
    pub(super) runtime: Handle,
}

impl Cluster {
    /// The scheduler need not be there yet. `state` is one that keeps the order of joins.
    pub fn join(
        membership: Membership,
        task_rows: u64,
        state: &SessionState,
        store: Arc<Store>,
    ) -> Arc<Self> {
        let Membership { link, scheduler } = membership;
        let cluster = Arc::new(Self {
            scheduler,
            cores: watch::Sender::new(Err(lost("the scheduler has not answered"))),
            state: Arc::new(planning_state(state)),
            runtime: Handle::current(),
            link,
            task_rows,
            store,
        });
        tokio::spawn(follow(Arc::downgrade(&cluster), cluster.scheduler.clone()));
        cluster
    }

    pub(super) fn is_worth_sending(&self, rows: u64) -> bool {
        rows >= self.task_rows
    }

    /// A share for each core, or several if the rows are very many.
    pub(super) fn share_count(&self, rows: u64, cores: usize) -> usize {
        let rounds = rows.div_ceil(self.task_rows.saturating_mul(TASK_ROWS_SPAN * cores as u64));
        (rows / self.task_rows).min(rounds * cores as u64).max(1) as usize
    }

    pub(super) fn encode(&self, plan: Operators) -> Result<Vec<u8>> {
        Ok(Codec::new(&self.state, Scans::None).encode(plan)?.into())
    }

    /// Runs a plan to its end, and then gives its rows in no order. Dropping this cancels the job.
    pub(super) async fn submit(
        &self,
        plan: Vec<u8>,
        partitions: usize,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut cores = self.cores.subscribe();
        let locations = tokio::select! {
            locations = self.finish(plan, partitions) => locations?,
            Ok(gone) = cores.wait_for(Result::is_err) => gone.clone().map(|_| Vec::new())?,
        };
        let link = self.link.clone();
        let partitions = stream::iter(locations).map(move |location| fetch(link.clone(), location));
        Ok(partitions.buffered(FETCHES_AT_ONCE).try_flatten().boxed())
    }

    async fn finish(&self, plan: Vec<u8>, partitions: usize) -> Result<Vec<PartitionLocation>> {
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(plan)),
            settings: vec![KeyValuePair {
                key: "datafusion.execution.target_partitions".into(),
                value: Some(partitions.to_string()),
            }],
            ..ExecuteQueryParams::default()
        });
        ballista_core::version::insert_version_header(request.metadata_mut());
        let mut job = Job {
            scheduler: scheduler_client(self.scheduler.clone()),
            id: None,
            runtime: self.runtime.clone(),
        };
        let mut news = job
            .scheduler
            .execute_query_push(request)
            .await
            .map_err(unreachable)?
            .into_inner();
        while let Some(news) = news.message().await.map_err(unreachable)? {
            let news = news.status.unwrap_or_default();
            job.id = None;
            match news.status {
                Some(Status::Successful(done)) => return Ok(done.partition_location),
                Some(Status::Failed(failed)) => return Err(of_job(&failed.error)),
                _ => job.id = Some(news.job_id),
            }
        }
        Err(lost("the scheduler hung up"))
    }
}

pub(super) fn scheduler_client<S>(channel: S) -> SchedulerGrpcClient<S>
where
    S: tonic::client::GrpcService<
            tonic::body::Body,
            ResponseBody = tonic::body::Body,
            Error = tonic::transport::Error,
        >,
{
    SchedulerGrpcClient::new(channel)
        .max_encoding_message_size(MAX_CLUSTER_MESSAGE_BYTES)
        .max_decoding_message_size(MAX_CLUSTER_MESSAGE_BYTES)
}

struct Job {
    scheduler: SchedulerGrpcClient<Channel>,
    /// While it runs.
    id: Option<String>,
    runtime: Handle,
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(job_id) = self.id.take() {
            let mut scheduler = self.scheduler.clone();
            self.runtime
                .spawn(async move { scheduler.cancel_job(CancelJobParams { job_id }).await });
        }
    }
}

async fn fetch(
    link: Link,
    location: PartitionLocation,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let layout = location.layout();
    let (worker, partition) = location
        .executor_meta
        .zip(location.partition_id)
        .ok_or_else(|| lost("a result is nowhere"))?;
    let redial = Some(Arc::new(BallistaConfigGrpcEndpoint::new(link.redial())));
    let client = BallistaClient::try_new(
        &worker.host,
        worker.port as u16,
        MAX_CLUSTER_MESSAGE_BYTES,
        false,
        redial,
        1,
        0,
        0,
        0,
    );
    let (mut client, partition) = (client.await.map_err(lost)?, partition.into());
    let batches = client.fetch_partition(&worker.id, &partition, location.file_id, layout, true);
    Ok(batches.await.map_err(lost)?.map_err(lost).boxed())
}

async fn count_cores(scheduler: Channel) -> Result<usize> {
    let request = axum::http::Request::get(CORES)
        .body(tonic::body::Body::empty())
        .map_err(lost)?;
    let reply = scheduler.oneshot(request).await.map_err(unreachable)?;
    let body = axum::body::to_bytes(axum::body::Body::new(reply.into_body()), 64)
        .await
        .map_err(unreachable)?;
    match from_json(&body)? {
        0 => Err(lost("the scheduler has no worker")),
        cores => Ok(cores),
    }
}

async fn follow(cluster: Weak<Cluster>, scheduler: Channel) {
    loop {
        let cores = tokio::time::timeout(CLUSTER_SILENCE, count_cores(scheduler.clone())).await;
        let cores = cores
            .map_err(|_| lost("the scheduler does not answer"))
            .flatten();
        let Some(cluster) = cluster.upgrade() else {
            return;
        };
        match (cluster.cores.send_replace(cores.clone()), cores) {
            (Err(old), Err(new)) if old.message == new.message => {}
            (_, Err(new)) => tracing::warn!("{new}"),
            (Ok(old), Ok(new)) if old == new => {}
            (_, Ok(cores)) => tracing::info!(cores, "the cluster has workers"),
        }
        drop(cluster);
        tokio::time::sleep(CLUSTER_TICK).await;
    }
}
