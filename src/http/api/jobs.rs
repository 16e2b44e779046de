//! The work that goes on in the background: jobs and streams.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::catalog::JobState;
use crate::http::failure::Failure;
use crate::http::input::{Asked, Basic, Named};
use crate::http::records::{Job, Stream};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct JobId {
    #[param(example = 1)]
    id: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct JobFilter {
    /// Only the jobs of this cube.
    #[serde(default)]
    cube: String,
    /// Only the jobs in this state.
    #[param(value_type = Option<String>, pattern = "^(queued|running|succeeded|failed|canceled)$")]
    state: Option<JobState>,
}

/// Lists the jobs that the role may see
#[utoipa::path(get, path = "/api/jobs", tag = "jobs", params(JobFilter),
    responses((status = 200, description = "Newest first", body = Vec<Job>), Failure))]
pub async fn list_jobs(
    Basic(user): Basic,
    Asked(only): Asked<JobFilter>,
) -> Result<Json<Vec<Job>>, Failure> {
    let state = only.state.map_or("", JobState::name);
    Ok(Json(user.session()?.jobs(&only.cube, state).await?))
}

/// Gives a job's state and progress
#[utoipa::path(get, path = "/api/jobs/{id}", tag = "jobs", params(JobId),
    responses((status = 200, description = "The job", body = Job), Failure))]
pub async fn get_job(Basic(user): Basic, Named(job): Named<JobId>) -> Result<Json<Job>, Failure> {
    let job = user.session()?.job(&job.id.to_string()).await;
    job.map(Json).map_err(Failure::of_named)
}

/// Cancels a job, and waits until it has stopped
#[utoipa::path(post, path = "/api/jobs/{id}/cancel", tag = "jobs", params(JobId),
    responses((status = 200, description = "The job, which may have ended by itself", body = Job), Failure))]
pub async fn cancel_job(
    Basic(user): Basic,
    Named(job): Named<JobId>,
) -> Result<Json<Job>, Failure> {
    let job = user.session()?.cancel(job.id).await;
    job.map(Json).map_err(Failure::of_named)
}

/// Queues a failed or canceled job again
#[utoipa::path(post, path = "/api/jobs/{id}/retry", tag = "jobs", params(JobId),
    responses((status = 200, description = "The job", body = Job), Failure))]
pub async fn retry_job(Basic(user): Basic, Named(job): Named<JobId>) -> Result<Json<Job>, Failure> {
    let job = user.session()?.retry(job.id).await;
    job.map(Json).map_err(Failure::of_named)
}

/// Lists the streams that the role may see
#[utoipa::path(get, path = "/api/streams", tag = "jobs",
    responses((status = 200, description = "By name", body = Vec<Stream>), Failure))]
pub async fn list_streams(Basic(user): Basic) -> Result<Json<Vec<Stream>>, Failure> {
    Ok(Json(user.session()?.streams().await?))
}
