//! Streams, from librdkafka's mock cluster on loopback.

mod access;
mod cluster;
mod connections;
mod dashboard;
mod definition;
mod gateway;
mod kills;
mod messages;
mod offsets;

use std::time::{Duration, Instant};

use cluster::Cluster;

use crate::harness::{Client, Server};

const TABLE: &str = "CREATE TABLE events (id int8, note text)";
const IDS: &str = "SELECT count(*), count(DISTINCT id), max(id) FROM events";
const STATE: &str = "SELECT state, lag FROM orthant.streams";
const FAILURE: &str = "SELECT state, error_code FROM orthant.streams";

/// A server on which the stream `s` fills `events`, which `setup` makes.
async fn streaming(cluster: &Cluster, setup: &str) -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(setup).await;
    client.run(&cluster.create("")).await;
    (server, client)
}

impl Client {
    /// Waits until `sql` gives these rows.
    async fn awaits(&self, sql: &str, expected: &[&str]) {
        let began = Instant::now();
        loop {
            let rows = self.rows(sql).await;
            if rows == expected {
                return;
            }
            if began.elapsed() > Duration::from_secs(90) {
                let streams = self.rows("SELECT * FROM orthant.streams").await;
                panic!("{sql}\ngives {rows:?}, not {expected:?}\n{streams:?}");
            }
            pause(50).await;
        }
    }

    /// Waits until `events` has each id from 0 up to `count` once.
    async fn awaits_ids(&self, count: u64) {
        self.awaits(IDS, &[&format!("{count}|{count}|{}", count - 1)])
            .await;
    }

    async fn stream_error(&self) -> String {
        self.rows("SELECT error FROM orthant.streams")
            .await
            .remove(0)
    }
}

async fn pause(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}
