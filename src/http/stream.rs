//! Sends a result of any size in bounded memory, and a small one in a single write.

use std::io;
use std::ops::Range;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::task::yield_now;
use utoipa::ToSchema;

use super::caller::{Answer, Caller};
use super::cells::{Cells, write_csv, write_json, write_list, write_separated};
use super::failure::Problem;
use crate::exec::Provenance;
use crate::limits::HTTP_CHUNK_BYTES;
use crate::types::Result;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResultFormat {
    #[default]
    Json,
    Csv,
}

/// What follows the rows.
#[derive(Serialize, ToSchema)]
pub struct Summary {
    /// `cube`, `hybrid` or `raw`, or null if the statement is no query on tables.
    route: Option<String>,
    /// The cubes that were read, or else those that came closest.
    cube_name: Option<String>,
    cuboid: Option<String>,
    /// Why rows were read raw.
    reason: Option<String>,
    /// PostgreSQL's command tag, such as `INSERT 0 2`.
    command: String,
    notices: Vec<String>,
}

struct Writer {
    caller: Caller,
    answer: Answer,
    format: ResultFormat,
    batch: Vec<Cells>,
    /// The rows of `batch` that are still to write.
    left: Range<usize>,
    is_first: bool,
}

/// The response for `answer`, whose body starts with `out`.
pub async fn respond(
    caller: Caller,
    answer: Answer,
    format: ResultFormat,
    mut out: Vec<u8>,
) -> Result<Response> {
    let mut writer = Writer {
        caller,
        answer,
        format,
        batch: Vec::new(),
        left: 0..0,
        is_first: true,
    };
    writer.begin(&mut out);
    let body = match writer.fill(&mut out).await? {
        true => Body::from(out),
        false => Body::from_stream(stream::iter([Ok(out)]).chain(writer.rest())),
    };
    let content_type = match format {
        ResultFormat::Json => "application/json",
        ResultFormat::Csv => "text/csv; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, content_type)], body).into_response())
}

/// How far a body has come that did not fit in one chunk.
enum Progress {
    Writing(Box<Writer>),
    Failed,
    Ended,
}

impl Writer {
    /// The status has been sent. So an error is a last line, after which the transfer is broken off.
    fn rest(self) -> impl stream::Stream<Item = io::Result<Vec<u8>>> {
        stream::unfold(Progress::Writing(Box::new(self)), |progress| async move {
            let mut writer = match progress {
                Progress::Writing(writer) => writer,
                Progress::Ended => return None,
                Progress::Failed => {
                    // This lets that line be sent.
                    yield_now().await;
                    return Some((Err(io::ErrorKind::Interrupted.into()), Progress::Ended));
                }
            };
            let mut out = Vec::with_capacity(HTTP_CHUNK_BYTES + HTTP_CHUNK_BYTES / 8);
            let progress = match writer.fill(&mut out).await {
                Ok(true) => Progress::Ended,
                Ok(false) => Progress::Writing(writer),
                Err(error) => {
                    out = vec![b'\n'];
                    write_json(&Problem::from(error), &mut out);
                    Progress::Failed
                }
            };
            Some((Ok(out), progress))
        })
    }

    fn begin(&self, out: &mut Vec<u8>) {
        let columns = self.answer.columns();
        match self.format {
            ResultFormat::Json => {
                out.extend_from_slice(br#"{"columns":"#);
                write_list(columns, out, |column, out| write_json(&column.name, out));
                out.extend_from_slice(br#","types":"#);
                write_list(columns, out, |column, out| {
                    write_json(&column.pg_type.to_string(), out)
                });
                out.extend_from_slice(br#","rows":["#);
            }
            ResultFormat::Csv if columns.is_empty() => {}
            ResultFormat::Csv => {
                write_separated(columns, out, |column, out| write_csv(&column.name, out));
                out.extend_from_slice(b"\r\n");
            }
        }
    }

    /// Writes about a chunk. Returns whether that was the last, which is written only once committed.
    async fn fill(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        loop {
            while out.len() < HTTP_CHUNK_BYTES
                && let Some(row) = self.left.next()
            {
                self.write_row(row, out);
            }
            if out.len() >= HTTP_CHUNK_BYTES {
                return Ok(false);
            }
            let Some(batch) = self.caller.next(&mut self.answer).await? else {
                break;
            };
            self.batch = Cells::of_batch(&batch, self.answer.columns(), self.caller.zone())?;
            self.left = 0..batch.num_rows();
        }
        self.caller.commit().await?;
        if self.format == ResultFormat::Json {
            out.push(b']');
            let brace = out.len();
            write_json(&self.summary(), out);
            out[brace] = b',';
        }
        Ok(true)
    }

    fn write_row(&mut self, row: usize, out: &mut Vec<u8>) {
        if self.format == ResultFormat::Csv {
            write_separated(&self.batch, out, |cells, out| cells.write_csv(row, out));
            return out.extend_from_slice(b"\r\n");
        }
        if !std::mem::take(&mut self.is_first) {
            out.push(b',');
        }
        write_list(&self.batch, out, |cells, out| cells.write_json(row, out));
    }

    fn summary(&mut self) -> Summary {
        let read = self.answer.provenance();
        Summary {
            route: read.map(|read| read.route().into()),
            cube_name: read.and_then(Provenance::cube_name),
            cuboid: read.and_then(Provenance::cuboid).map(Into::into),
            reason: read.and_then(Provenance::reason).map(Into::into),
            command: self.answer.command(),
            notices: self.caller.notices(),
        }
    }
}
