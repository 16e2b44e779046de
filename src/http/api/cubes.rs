//! Cubes: listing, defining, building and dropping them.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::http::actions::Bounds;
use crate::http::failure::Failure;
use crate::http::input::{Basic, Named, Sent, malformed};
use crate::http::records::{Cube, CubeDetail, Job, Recommendation};
use crate::types::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct CubeName {
    /// The cube's name as it is, with no quotes.
    #[param(example = "sales")]
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// A `CREATE CUBE`, or `ALTER CUBE`s of one cube, such as the `ddl` of a recommendation.
    #[schema(example = "CREATE CUBE by_day FROM sales DIMENSIONS (day) MEASURES (sum(amount))")]
    sql: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// The start of a segment. Without a range, whatever is missing or stale is built.
    #[schema(example = "2026-01-01")]
    from: Option<String>,
    /// Its end, which is not included.
    #[schema(example = "2026-02-01")]
    to: Option<String>,
    /// Build what is ready again too.
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The start of the range. Without one, all segments are merged that can be.
    from: Option<String>,
    to: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Merged {
    message: String,
}

fn bounds<'a>(from: &'a Option<String>, to: &'a Option<String>) -> Result<Bounds<'a>> {
    match from.is_some() == to.is_some() {
        true => Ok(from.as_deref().zip(to.as_deref())),
        false => Err(malformed("The fields from and to go together.")),
    }
}

/// Lists the cubes that the role may see
#[utoipa::path(get, path = "/api/cubes", tag = "cubes",
    responses((status = 200, description = "By name", body = Vec<Cube>), Failure))]
pub async fn list_cubes(Basic(user): Basic) -> Result<Json<Vec<Cube>>, Failure> {
    Ok(Json(user.session()?.cubes().await?))
}

/// Creates or alters a cube, without building it
#[utoipa::path(post, path = "/api/cubes", tag = "cubes", request_body = Definition,
    responses((status = 201, description = "The cube", body = CubeDetail), Failure))]
pub async fn define_cube(
    Basic(user): Basic,
    Sent(definition): Sent<Definition>,
) -> Result<(StatusCode, Json<CubeDetail>), Failure> {
    let mut caller = user.session()?;
    let name = caller.define(&definition.sql).await?;
    Ok((StatusCode::CREATED, Json(caller.cube(&name).await?)))
}

/// Gives a cube's definition, tables, cuboids, segments and missing ranges
#[utoipa::path(get, path = "/api/cubes/{name}", tag = "cubes", params(CubeName),
    responses((status = 200, description = "The cube", body = CubeDetail), Failure))]
pub async fn get_cube(
    Basic(user): Basic,
    Named(cube): Named<CubeName>,
) -> Result<Json<CubeDetail>, Failure> {
    let found = user.session()?.cube(&cube.name).await;
    found.map(Json).map_err(Failure::of_named)
}

/// Drops a cube, unless it has sealed segments
#[utoipa::path(delete, path = "/api/cubes/{name}", tag = "cubes", params(CubeName),
    responses((status = 204, description = "It is gone"), Failure))]
pub async fn drop_cube(
    Basic(user): Basic,
    Named(cube): Named<CubeName>,
) -> Result<StatusCode, Failure> {
    let dropped = user.session()?.drop_cube(&cube.name).await;
    dropped
        .map(|()| StatusCode::NO_CONTENT)
        .map_err(Failure::of_named)
}

/// Starts a build, which is safe to repeat
#[utoipa::path(post, path = "/api/cubes/{name}/build", tag = "cubes", params(CubeName), request_body = Option<Build>,
    responses((status = 202, description = "The job, to poll", body = Job), Failure))]
pub async fn build_cube(
    Basic(user): Basic,
    Named(cube): Named<CubeName>,
    Sent(build): Sent<Build>,
) -> Result<(StatusCode, Json<Job>), Failure> {
    let range = bounds(&build.from, &build.to)?;
    let job = user.session()?.build(&cube.name, range, build.force).await;
    Ok((StatusCode::ACCEPTED, Json(job.map_err(Failure::of_named)?)))
}

/// Merges segments, and waits for that
#[utoipa::path(post, path = "/api/cubes/{name}/merge", tag = "cubes", params(CubeName), request_body = Option<Merge>,
    responses((status = 200, description = "What was done", body = Merged), Failure))]
pub async fn merge_segments(
    Basic(user): Basic,
    Named(cube): Named<CubeName>,
    Sent(merge): Sent<Merge>,
) -> Result<Json<Merged>, Failure> {
    let range = bounds(&merge.from, &merge.to)?;
    let message = user.session()?.merge(&cube.name, range).await;
    let message = message.map_err(Failure::of_named)?;
    Ok(Json(Merged { message }))
}

/// Starts a job that chooses the cuboids again, from the query log
#[utoipa::path(post, path = "/api/cubes/{name}/optimize", tag = "cubes", params(CubeName),
    responses((status = 202, description = "The job, to poll", body = Job), Failure))]
pub async fn optimize_cube(
    Basic(user): Basic,
    Named(cube): Named<CubeName>,
) -> Result<(StatusCode, Json<Job>), Failure> {
    let job = user.session()?.optimize(&cube.name).await;
    Ok((StatusCode::ACCEPTED, Json(job.map_err(Failure::of_named)?)))
}

/// Recommends cubes for the logged queries that were read raw
#[utoipa::path(get, path = "/api/recommendations", tag = "cubes",
    responses((status = 200, description = "Best first", body = Vec<Recommendation>), Failure))]
pub async fn recommend_cubes(Basic(user): Basic) -> Result<Json<Vec<Recommendation>>, Failure> {
    Ok(Json(user.session()?.list("RECOMMEND CUBES", &[]).await?))
}
