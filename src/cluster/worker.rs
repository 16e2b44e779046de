//! Ballista's executor, with our codec, storage, cache and memory budget.

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::executor_grpc_server::{ExecutorGrpc, ExecutorGrpcServer};
use ballista_core::serde::protobuf::{self as wire, executor_resource::Resource};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tonic::service::Routes;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};
use tower::ServiceExt;

use super::client::scheduler_client;
use super::codec::Codec;
use super::failure::Marking;
use super::scheduler::without_local_files;
use super::tasks::Bench;
use super::{Membership, WorkerConfig};
use crate::cube::Cubes;
use crate::limits::{CLUSTER_TICK, MAX_CLUSTER_MESSAGE_BYTES};
use crate::storage::Store;
use crate::types::Result;

/// Serves until it fails or is dropped. The scheduler need not be there yet.
pub async fn work(listener: TcpListener, config: WorkerConfig) -> Result<()> {
    let (Membership { link, scheduler }, address) = (config.membership, listener.local_addr()?);
    let store = Arc::new(Store::attach(&config.storage, &config.scratch)?);
    let spill = config.scratch.join("spill");
    let mut cubes = Cubes::new(
        store.clone(),
        config.memory_limit,
        config.cache_size,
        &spill,
    )?;
    cubes.builds_at_once = config.cores;
    let state = Arc::new(cubes.state.clone());
    let runtime = without_local_files(state.runtime_env().clone())?;
    let bench = Bench {
        store,
        cubes,
        state: state.clone(),
    };
    let session = link.session(state.config()).with_extension(Arc::new(bench));

    let shuffle = config
        .scratch
        .join("shuffle")
        .to_string_lossy()
        .into_owned();
    let executor = Executor::new(
        registration(address, config.cores),
        &shuffle,
        Arc::new(move |_| Ok(runtime.clone())),
        Arc::new(move || session.clone()),
        Arc::new((&*state).into()),
        Arc::new(LoggingMetricsCollector::default()),
        config.cores,
        Arc::new(Marking),
    );
    let current = Arc::new(Current::default());
    let results = FlightServiceServer::new(BallistaFlightService::new(shuffle))
        .max_encoding_message_size(MAX_CLUSTER_MESSAGE_BYTES);
    let routes = Routes::new(results).add_service(ExecutorGrpcServer::from_arc(current.clone()));
    let serving = link.serve(listener, routes)?;
    println!("Worker on {address}");
    let polling = async {
        loop {
            take_tasks(
                &executor,
                &current,
                scheduler.clone(),
                Codec::for_ballista(&state),
            )
            .await;
            // No job can use what the last identity has shuffled.
            let _ = tokio::fs::remove_dir_all(&executor.work_dir).await;
            tokio::time::sleep(2 * CLUSTER_TICK).await;
        }
    };
    tokio::select! {
        ended = serving => ended,
        ended = polling => ended,
    }
}

fn registration(address: SocketAddr, cores: usize) -> wire::ExecutorRegistration {
    let host = match address {
        _ if address.ip().is_unspecified() => sysinfo::System::host_name().unwrap_or_default(),
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    };
    let resources = vec![wire::ExecutorResource {
        resource: Some(Resource::Vcores(cores as u32)),
    }];
    wire::ExecutorRegistration {
        id: String::new(),
        host: Some(host),
        port: address.port().into(),
        grpc_port: address.port().into(),
        specification: Some(wire::ExecutorSpecification { resources }),
        os_info: Some(Default::default()),
        ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
    }
}

/// Works under a new identity until a call to the scheduler fails. Such a call may have carried
/// tasks or their outcomes, which the scheduler gives to others only once that identity is silent.
async fn take_tasks(
    pattern: &Executor,
    current: &Current,
    scheduler: Channel,
    codec: ballista_core::serde::BallistaCodec,
) {
    let mut executor = pattern.clone();
    executor.metadata.id = ballista_core::ids::new_instance_id();
    let executor = Arc::new(executor);
    current.0.store(Some(executor.clone()));
    let failed = Arc::new(Notify::new());
    let failing = failed.clone();
    let scheduler = scheduler.map_err(move |error| {
        failing.notify_one();
        error
    });
    let polling = poll_loop(
        scheduler_client(scheduler),
        executor,
        codec,
        None,
        None,
        ExecutorHealth::new(),
    );
    tokio::select! {
        biased;
        () = failed.notified() => {}
        _ = polling => {}
    }
}

/// Takes the one call that a scheduler makes to a worker which asks for its tasks.
#[derive(Default)]
struct Current(ArcSwapOption<Executor>);

type Reply<T> = Result<Response<T>, Status>;

fn not_pushed<T>() -> Reply<T> {
    Err(Status::unimplemented("this worker asks for its tasks"))
}

#[tonic::async_trait]
impl ExecutorGrpc for Current {
    async fn cancel_tasks(
        &self,
        request: Request<wire::CancelTasksParams>,
    ) -> Reply<wire::CancelTasksResult> {
        if let Some(executor) = self.0.load_full() {
            for task in request.into_inner().task_infos {
                let canceling = executor.cancel_task(
                    task.job_id.into(),
                    task.stage_id as usize,
                    task.task_id as usize,
                );
                canceling
                    .await
                    .map_err(|error| Status::internal(error.to_string()))?;
            }
        }
        Ok(Response::new(wire::CancelTasksResult { cancelled: true }))
    }

    async fn launch_task(
        &self,
        _: Request<wire::LaunchTaskParams>,
    ) -> Reply<wire::LaunchTaskResult> {
        not_pushed()
    }

    async fn launch_multi_task(
        &self,
        _: Request<wire::LaunchMultiTaskParams>,
    ) -> Reply<wire::LaunchMultiTaskResult> {
        not_pushed()
    }

    /// It is about an identity that has been given up.
    async fn stop_executor(
        &self,
        _: Request<wire::StopExecutorParams>,
    ) -> Reply<wire::StopExecutorResult> {
        Ok(Response::new(wire::StopExecutorResult {}))
    }

    async fn remove_job_data(
        &self,
        _: Request<wire::RemoveJobDataParams>,
    ) -> Reply<wire::RemoveJobDataResult> {
        not_pushed()
    }
}
