//! Runs statements, and prints them with their times.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::util::pretty::pretty_format_batches;
use futures::{StreamExt, stream};
use tokio_postgres::{AsyncMessage, Client, NoTls, SimpleQueryMessage};

use crate::types::{Error, Result, SqlState};

/// Executions of a query for each timing, of which the median is shown.
const EXECUTIONS: usize = 5;

/// A session whose notices are printed, such as that one odd value has made a column `text`.
pub async fn connect(url: &str) -> Result<Client> {
    let (client, mut connection) = tokio_postgres::connect(url, NoTls).await.map_err(failed)?;
    tokio::spawn(async move {
        let mut messages = stream::poll_fn(move |context| connection.poll_message(context));
        while let Some(Ok(message)) = messages.next().await {
            if let AsyncMessage::Notice(notice) = message {
                let lines = [Some(notice.message()), notice.detail(), notice.hint()];
                lines
                    .into_iter()
                    .flatten()
                    .for_each(|line| println!("-- {line}"));
            }
        }
    });
    Ok(client)
}

/// Prints a statement, runs it and prints its time.
pub async fn show(client: &Client, statement: &str) -> Result<()> {
    println!("{statement};");
    let (time, _) = timed(client, statement).await?;
    println!("-- {time:.1?}\n");
    Ok(())
}

/// Prints a query's answer and its time by each route, or fails if the answers differ.
pub async fn compare(client: &Client, query: &str) -> Result<()> {
    println!("{query};");
    let (raw_time, raw_answer) = median(client, "off", query).await?;
    let (cube_time, cube_answer) = median(client, "required", query).await?;
    if raw_answer != cube_answer {
        return Err(SqlState::INTERNAL
            .error("the cube and the raw table disagree")
            .detail(format!("Raw:\n{raw_answer}\nCube:\n{cube_answer}")));
    }
    let ratio = raw_time.div_duration_f64(cube_time);
    println!("{cube_answer}");
    println!("-- raw {raw_time:.1?}, cube {cube_time:.1?}: {ratio:.0}x, and the same answer\n");
    Ok(())
}

/// The median time of a query, and its answer as a table.
async fn median(client: &Client, routing: &str, query: &str) -> Result<(Duration, String)> {
    timed(client, &format!("SET orthant.routing = {routing}")).await?;
    let mut runs = Vec::new();
    for _ in 0..EXECUTIONS {
        runs.push(timed(client, query).await?);
    }
    runs.sort_by_key(|(time, _)| *time);
    let (time, messages) = &runs[EXECUTIONS / 2];
    Ok((*time, table(messages)?))
}

pub async fn timed(client: &Client, sql: &str) -> Result<(Duration, Vec<SimpleQueryMessage>)> {
    let start = Instant::now();
    let messages = client.simple_query(sql).await.map_err(failed)?;
    Ok((start.elapsed(), messages))
}

fn table(messages: &[SimpleQueryMessage]) -> Result<String> {
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    let Some(first) = rows.clone().next() else {
        return Ok("(no rows)".into());
    };
    let columns = first.columns().iter().enumerate().map(|(index, column)| {
        let cells: StringArray = rows.clone().map(|row| row.get(index)).collect();
        (column.name(), Arc::new(cells) as ArrayRef)
    });
    Ok(pretty_format_batches(&[RecordBatch::try_from_iter(columns)?])?.to_string())
}

pub fn failed(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(cause) => Error {
            detail: cause.detail().map(String::from),
            hint: cause.hint().map(String::from),
            ..SqlState::INTERNAL.error(cause.message())
        },
        None => SqlState::INTERNAL.error(error.to_string()),
    }
}
