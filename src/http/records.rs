//! The rows of the system views as records, which the API returns and the console draws.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Answer, Caller};
use super::cells::{Cells, write_json, write_separated};
use crate::sql::statement::quote;
use crate::types::{PgType, Result, SqlState, Tz};

/// A row of `orthant.cubes`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Cube {
    pub cube_name: String,
    pub fact_table: String,
    pub dimensions: String,
    pub cuboids: u64,
    pub segments: u64,
    pub row_count: u64,
    pub bytes: u64,
    pub hits: u64,
    pub enabled: bool,
}

/// A row of `orthant.cube_tables`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CubeTable {
    pub cube_name: String,
    pub table_number: usize,
    pub table_name: String,
    pub alias: String,
    pub join_type: Option<String>,
    pub joined_to: Option<usize>,
    pub join_condition: Option<String>,
    pub bytes: Option<u64>,
}

/// A row of `orthant.cuboids`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Cuboid {
    pub dimensions: String,
    pub positions: Vec<u8>,
    pub row_count: u64,
    pub bytes: u64,
    pub hits: u64,
}

/// A row of `orthant.segments`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Segment {
    pub cube_name: String,
    pub range_start: Option<String>,
    pub range_end: Option<String>,
    /// `ready` or `stale`.
    pub state: String,
    pub row_count: u64,
    pub bytes: u64,
    pub built_at: Option<String>,
    pub sealed: bool,
    pub complete: bool,
    pub parts: u64,
}

/// A row of `orthant.missing_ranges`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct MissingRange {
    pub cube_name: String,
    pub range_start: Option<String>,
    pub range_end: Option<String>,
    /// `not built` or `new rows`.
    pub cause: String,
}

/// A cube with all that the views say of it.
#[derive(Serialize, ToSchema)]
pub struct CubeDetail {
    pub cube: Cube,
    /// Its `CREATE CUBE`.
    pub statement: String,
    pub tables: Vec<CubeTable>,
    pub cuboids: Vec<Cuboid>,
    pub segments: Vec<Segment>,
    pub missing_ranges: Vec<MissingRange>,
}

/// A row of `orthant.jobs`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub job_id: u64,
    pub kind: String,
    pub cube_name: Option<String>,
    pub table_name: Option<String>,
    /// `queued`, `running`, `succeeded`, `failed` or `canceled`.
    pub state: String,
    /// From 0 to 1.
    pub progress: f64,
    pub attempts: u32,
    pub message: String,
    pub submitted_at: Option<String>,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
}

/// A row of `orthant.streams`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Stream {
    pub stream_name: String,
    pub table_name: Option<String>,
    pub topic: Option<String>,
    pub state: String,
    pub lag: Option<u64>,
    pub row_count: u64,
    pub rejected: u64,
    pub landed_at: Option<String>,
    pub error: Option<String>,
}

/// A row of `RECOMMEND CUBES`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Recommendation {
    pub ddl: String,
    pub queries: u64,
    pub seconds_saved: f64,
    pub estimated_bytes: u64,
}

impl Caller {
    /// The rows of one statement, whose columns are the fields of `T`. Times are in RFC 3339.
    pub async fn list<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<T>> {
        let parameters: Vec<_> = parameters.iter().copied().map(Some).collect();
        let answer = self.start_one(sql, &parameters, &[]).await?;
        self.records(answer).await
    }

    /// The same for a statement that has started.
    pub async fn records<T: DeserializeOwned>(&mut self, answer: Answer) -> Result<Vec<T>> {
        let objects = self.objects(answer).await?;
        let records = serde_json::Deserializer::from_slice(&objects).into_iter();
        let records: serde_json::Result<_> = records.collect();
        records
            .map_err(|error| SqlState::INTERNAL.error(format!("a row is not as expected: {error}")))
    }

    /// The row for a name, or an error that says which `kind` of thing is missing.
    pub async fn find<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        kind: &str,
        name: &str,
    ) -> Result<T> {
        let found = self.list(sql, &[name]).await?.into_iter().next();
        let message = || format!("{kind} \"{name}\" does not exist, or this role may not see it");
        found.ok_or_else(|| SqlState::UNDEFINED_OBJECT.error(message()))
    }

    pub async fn cube(&mut self, name: &str) -> Result<CubeDetail> {
        let of = |view: &str| format!("SELECT * FROM orthant.{view} WHERE cube_name = $1");
        let show = format!("SHOW CREATE CUBE {}", quote(name));
        Ok(CubeDetail {
            cube: self.find(&of("cubes"), "cube", name).await?,
            statement: self.value(&show).await?,
            tables: self.list(&of("cube_tables"), &[name]).await?,
            cuboids: self.list(&of("cuboids"), &[name]).await?,
            segments: self.list(&of("segments"), &[name]).await?,
            missing_ranges: self.list(&of("missing_ranges"), &[name]).await?,
        })
    }

    pub async fn cubes(&mut self) -> Result<Vec<Cube>> {
        self.list("SELECT * FROM orthant.cubes ORDER BY cube_name", &[])
            .await
    }

    pub async fn job(&mut self, id: &str) -> Result<Job> {
        self.find("SELECT * FROM orthant.jobs WHERE job_id = $1", "job", id)
            .await
    }

    /// Newest first. Empty text stands for any cube, or any state.
    pub async fn jobs(&mut self, cube: &str, state: &str) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM orthant.jobs
            WHERE ($1 = '' OR cube_name = $1) AND ($2 = '' OR state = $2) ORDER BY job_id DESC";
        self.list(sql, &[cube, state]).await
    }

    pub async fn streams(&mut self) -> Result<Vec<Stream>> {
        self.list("SELECT * FROM orthant.streams ORDER BY stream_name", &[])
            .await
    }

    /// The one value that a statement returns.
    pub async fn value(&mut self, sql: &str) -> Result<String> {
        let mut answer = self.start_one(sql, &[], &[]).await?;
        let value = self
            .cells(&mut answer)
            .await?
            .and_then(|(cells, _)| cells.first()?.text(0));
        self.commit().await.map(|()| value.unwrap_or_default())
    }

    async fn cells(&mut self, answer: &mut Answer) -> Result<Option<(Vec<Cells>, usize)>> {
        let Some(batch) = self.next(answer).await? else {
            return Ok(None);
        };
        Ok(Some((
            Cells::of_batch(&batch, answer.columns(), Tz::UTC)?,
            batch.num_rows(),
        )))
    }

    /// The rows as JSON objects, one after another.
    async fn objects(&mut self, mut answer: Answer) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        while let Some((batch, rows)) = self.cells(&mut answer).await? {
            for row in 0..rows {
                out.push(b'{');
                write_separated(
                    answer.columns().iter().zip(&batch),
                    &mut out,
                    |(column, cells), out| {
                        write_json(&column.name, out);
                        out.push(b':');
                        let standard = |text: String| text.replace(' ', "T").replace("+00", "Z");
                        match column.pg_type {
                            PgType::Timestamptz => write_json(&cells.text(row).map(standard), out),
                            _ => cells.write_json(row, out),
                        }
                    },
                );
                out.push(b'}');
            }
        }
        self.commit().await.map(|()| out)
    }
}
