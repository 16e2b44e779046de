//! Ballista's scheduler, with our codec. It keeps nothing over a restart.

use std::path::Path;
use std::sync::Arc;

use axum::routing::get;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;
use tonic::service::Routes;

use super::codec::{Codec, Scans};
use super::failure::lost;
use super::link::Link;
use crate::limits::{CLUSTER_SILENCE, MAX_CLUSTER_MESSAGE_BYTES};
use crate::sql;
use crate::types::Result;

/// The path that tells how many cores the workers have.
pub(super) const CORES: &str = "/cores";

/// A job is any plan of DataFusion's, and none is to read or write this machine's files.
pub(super) fn without_local_files(runtime: Arc<RuntimeEnv>) -> Result<Arc<RuntimeEnv>> {
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    Ok(runtime)
}

/// Serves until it fails or is dropped.
pub async fn schedule(listener: TcpListener, key: Option<&Path>) -> Result<()> {
    let (link, address) = (Link::new(key)?, listener.local_addr()?);
    let state = Arc::new(sql::session_state(without_local_files(Arc::default())?));
    let (session, base) = (link.session(state.config()), state.clone());
    let config = SchedulerConfig {
        // Workers ask for tasks, and so find a scheduler again by themselves.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_timeout_seconds: CLUSTER_SILENCE.as_secs(),
        no_executors_grace_period_seconds: CLUSTER_SILENCE.as_secs(),
        expire_dead_executor_interval_seconds: 1,
        finished_job_state_clean_up_interval_seconds: 360,
        override_physical_codec: Some(Arc::new(Codec::new(&state, Scans::None))),
        override_create_grpc_client_endpoint: Some(link.redial()),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_memory(
        config.scheduler_id.clone(),
        Arc::new(move |config| {
            Ok(SessionStateBuilder::new_from_existing((*base).clone())
                .with_config(config)
                .build())
        }),
        Arc::new(move || session.clone()),
    );
    let workers = cluster.cluster_state();
    let cores = async move || {
        let all = workers.registered_executor_metadata().await;
        all.iter()
            .map(|worker| worker.specification.vcores)
            .sum::<u32>()
            .to_string()
    };
    let scheduler =
        create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config));
    let service = SchedulerGrpcServer::new(scheduler.await.map_err(lost)?)
        .max_encoding_message_size(MAX_CLUSTER_MESSAGE_BYTES)
        .max_decoding_message_size(MAX_CLUSTER_MESSAGE_BYTES);
    let routes = Routes::new(service)
        .into_axum_router()
        .route(CORES, get(cores));
    let serving = link.serve(listener, routes.into())?;
    println!("Scheduler on {address}");
    serving.await
}
