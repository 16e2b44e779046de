//! `orthant demo`: builds cubes over generated data, and times queries with and without them.
//!
//! It is an ordinary client of the server that it starts, so whatever it prints can be typed in `psql`.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::util::pretty::pretty_format_batches;
use rand::distr::{Alphanumeric, SampleString};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::settings::DEFAULT_LISTEN;
use super::{Server, Settings};
use crate::generate::{Dataset, Scale};
use crate::types::{Error, Result, SqlState};

const ANY_PORT: &str = "127.0.0.1:0";

/// Executions of a query for each timing, of which the median is shown.
const EXECUTIONS: usize = 5;

const CUBES: [&str; 4] = [
    "CREATE CUBE sales FROM events
  DIMENSIONS (store_id, day, item_id, device)
  MEASURES (sum(clicks), sum(orders), sum(revenue))
  AGGREGATION GROUP (INCLUDES (store_id, day, item_id) MANDATORY (store_id, day))
  AGGREGATION GROUP (INCLUDES (day, device))
  SEGMENT BY day
  WITH (base_cuboid = false)",
    "BUILD CUBE sales",
    "CREATE CUBE visitors FROM events
  DIMENSIONS (day, device)
  MEASURES (count(DISTINCT user_id))
  SEGMENT BY day",
    "BUILD CUBE visitors",
];

const QUERIES: [&str; 3] = [
    "SELECT date_trunc('month', day)::date AS month, sum(orders) AS orders, sum(revenue) AS revenue
  FROM events GROUP BY 1 ORDER BY 1",
    "SELECT item_id, sum(clicks) AS clicks, sum(revenue) AS revenue FROM events
  WHERE store_id = 42 AND day BETWEEN '2026-02-01' AND '2026-02-28'
  GROUP BY item_id ORDER BY revenue DESC, item_id LIMIT 3",
    "SELECT device, count(DISTINCT user_id) AS visitors FROM events
  WHERE day >= '2026-03-01' GROUP BY device ORDER BY device",
];

/// How to run the demo.
#[derive(clap::Args)]
pub(super) struct Demo {
    /// Stop after the timings
    #[arg(long)]
    exit: bool,

    /// The size of the data; 1 is 30 million rows
    #[arg(long, value_name = "N", default_value = "0.1")]
    scale: Scale,

    /// Address for PostgreSQL clients [default: 127.0.0.1:5433, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

impl Demo {
    /// Everything is written to a temporary folder, which only a crash leaves behind.
    pub async fn run(self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (server, url) = tokio::select! {
            shown = self.show(folder.path()) => shown?,
            _ = tokio::signal::ctrl_c() => return Err(SqlState::QUERY_CANCELED.error("interrupted")),
        };
        if self.exit {
            return server.stop().await;
        }
        println!("Try your own queries, and EXPLAIN CUBE before one to see its route:\n");
        println!("  psql {url}\n");
        println!("Ctrl-C stops the server and deletes its data.");
        server.run_until_signal().await
    }

    /// Returns the server, still running, and the URL that logs in to it.
    async fn show(&self, folder: &Path) -> Result<(Server, String)> {
        println!("Generating the events of a marketplace...");
        let (scale, source) = (self.scale, folder.join("source"));
        let out = source.clone();
        let files = tokio::task::spawn_blocking(move || Dataset::Shop.generate(scale, 0, &out));
        let events = files.await.map_err(std::io::Error::from)??.remove(0);
        println!("{} rows\n", events.rows);

        let password = Alphanumeric.sample_string(&mut rand::rng(), 16);
        let server = Server::start(Settings {
            data: Some(folder.join("data")),
            listen: Some(self.address().into()),
            http: Some(ANY_PORT.into()),
            allow_path: vec![source],
            password: Some(password.clone()),
            ..Settings::default()
        })
        .await?;
        let url = format!("postgresql://admin:{password}@{}/orthant", server.address());
        let (client, connection) = tokio_postgres::connect(&url, NoTls).await.map_err(failed)?;
        tokio::spawn(connection);

        let location = events.path.to_string_lossy().replace('\'', "''");
        let table = format!("CREATE EXTERNAL TABLE events STORED AS PARQUET LOCATION '{location}'");
        for statement in [table.as_str()].into_iter().chain(CUBES) {
            println!("{statement};");
            let (time, _) = timed(&client, statement).await?;
            println!("-- {time:.1?}\n");
        }
        timed(&client, "SET orthant.result_cache = off").await?;
        for query in QUERIES {
            compare(&client, query).await?;
        }
        Ok((server, url))
    }

    fn address(&self) -> &str {
        match &self.listen {
            Some(address) => address,
            None if !self.exit && TcpListener::bind(DEFAULT_LISTEN).is_ok() => DEFAULT_LISTEN,
            None => ANY_PORT,
        }
    }
}

/// Prints a query's answer and its time by each route, or fails if the answers differ.
async fn compare(client: &Client, query: &str) -> Result<()> {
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

async fn timed(client: &Client, sql: &str) -> Result<(Duration, Vec<SimpleQueryMessage>)> {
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

fn failed(error: tokio_postgres::Error) -> Error {
    let cause = error.as_db_error().map(ToString::to_string);
    SqlState::INTERNAL.error(cause.unwrap_or_else(|| error.to_string()))
}
