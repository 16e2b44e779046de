//! Running SQL, and asking how it would be routed.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::Response;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::http::caller::{Answer, Caller, User};
use crate::http::failure::Failure;
use crate::http::input::{Basic, Sent, malformed};
use crate::http::stream::{ResultFormat, Summary, respond};
use crate::limits::{MAX_HTTP_PARAMETERS, MAX_HTTP_SETTINGS};
use crate::types::{PgType, Result, SqlState, array_text, unsupported};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// Without parameters it may be several statements, which share a transaction. The result is the last one's.
    #[schema(example = "SELECT 1 AS one")]
    sql: String,
    /// The values of `$1`, `$2` and so on. A number has the type of its literal, and a string takes the type that is needed.
    #[serde(default, alias = "params")]
    #[schema(value_type = Vec<Value>)]
    parameters: Vec<Box<RawValue>>,
    /// Settings for this request alone, such as `TimeZone` or `orthant.routing`.
    #[serde(default)]
    settings: BTreeMap<String, String>,
    #[serde(default)]
    format: ResultFormat,
}

/// A statement's result. It is written a row at a time, in this order.
#[derive(Serialize, ToSchema)]
struct QueryResult {
    columns: Vec<String>,
    /// PostgreSQL's name for each column's type.
    types: Vec<String>,
    /// Numbers have all their digits. NaN, infinities and other types are PostgreSQL's text.
    rows: Vec<Vec<Value>>,
    #[serde(flatten)]
    summary: Summary,
}

/// A row of `EXPLAIN CUBE`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FactRead {
    route: String,
    cube_name: Option<String>,
    cuboid: Option<String>,
    segments: Option<String>,
    reason: Option<String>,
}

impl Statement {
    fn session(&self, user: &User) -> Result<Caller> {
        if self.parameters.len() > MAX_HTTP_PARAMETERS || self.settings.len() > MAX_HTTP_SETTINGS {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!(
                "a request can have at most {MAX_HTTP_PARAMETERS} parameters and {MAX_HTTP_SETTINGS} settings"
            )));
        }
        user.session_with(&self.settings.clone().into_iter().collect_vec())
    }

    /// Starts `sql` as one statement with these parameters.
    async fn start_one(&self, caller: &mut Caller, sql: &str) -> Result<Answer> {
        let given = || self.parameters.iter();
        let texts: Vec<_> = given().map(|value| text_of(value, true)).try_collect()?;
        let types = given().map(|value| type_of(value.get())).collect_vec();
        let texts = texts.iter().map(Option::as_deref).collect_vec();
        caller.start_one(sql, &texts, &types).await
    }
}

/// A number has the type that it would have in SQL. Inference could make `day + 7` add 7 seconds.
fn type_of(json: &str) -> Option<PgType> {
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    is_number.then(|| match json.parse::<i64>() {
        Ok(whole) if i32::try_from(whole).is_ok() => PgType::Int4,
        Ok(_) => PgType::Int8,
        Err(_) if json.contains(['e', 'E']) => PgType::Float8,
        Err(_) => PgType::AnyNumeric,
    })
}

/// The text that PostgreSQL would take for a value. A number is never read as a float on the way.
fn text_of(value: &RawValue, may_be_array: bool) -> Result<Option<String>> {
    let json = value.get();
    Ok(Some(match json.as_bytes() {
        b"null" => return Ok(None),
        [b'"', ..] => serde_json::from_str(json).map_err(malformed)?,
        [b'[', ..] if may_be_array => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).map_err(malformed)?;
            let texts: Vec<_> = elements
                .iter()
                .map(|own| text_of(own, false))
                .try_collect()?;
            array_text(texts.iter().map(Option::as_deref))
        }
        _ => json.to_owned(),
    }))
}

/// Runs SQL
///
/// A result of over 256 KiB is streamed. If it then fails, the transfer is broken off after a line with the error.
#[utoipa::path(post, path = "/api/query", tag = "queries", request_body = Statement, responses(
    (status = 200, description = "The result", content((QueryResult = "application/json"), (String = "text/csv"))),
    Failure,
))]
pub async fn query(
    Basic(user): Basic,
    Sent(statement): Sent<Statement>,
) -> Result<Response, Failure> {
    let mut caller = statement.session(&user)?;
    let answer = match statement.parameters.is_empty() {
        true => caller.start(&statement.sql).await?,
        false => statement.start_one(&mut caller, &statement.sql).await?,
    };
    Ok(respond(caller, answer, statement.format, Vec::with_capacity(2048)).await?)
}

/// Tells how a query would read each fact table, and why, without running it
#[utoipa::path(post, path = "/api/explain", tag = "queries", request_body = Statement,
    responses((status = 200, description = "One for each read", body = Vec<FactRead>), Failure))]
pub async fn explain(
    Basic(user): Basic,
    Sent(statement): Sent<Statement>,
) -> Result<Json<Vec<FactRead>>, Failure> {
    if statement.format != ResultFormat::Json {
        return Err(unsupported("an explanation in CSV").into());
    }
    let (mut caller, sql) = (
        statement.session(&user)?,
        format!("EXPLAIN CUBE {}", statement.sql),
    );
    let answer = statement.start_one(&mut caller, &sql).await?;
    Ok(Json(caller.records(answer).await?))
}
