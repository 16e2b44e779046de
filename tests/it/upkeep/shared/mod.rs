//! Servers that share storage on a file system. `tests/external` has the same on S3.

mod faults;
mod folders;
mod promotion;
mod replicas;
mod shipping;

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::{eventually, files_in};
use crate::harness::{Client, Process, serve_command};

const SALES: &str = "
    CREATE TABLE sales (day date, shop int, qty int);
    INSERT INTO sales SELECT DATE '2026-01-01' + n % 60, n % 3, 1 FROM generate_series(1, 600) n;
    CREATE CUBE c FROM sales DIMENSIONS (day, shop) MEASURES (sum(qty), count(DISTINCT day))
    SEGMENT BY day WITH (auto_refresh = 'off', auto_merge = false)";
const BY_SHOP: &str = "SELECT shop, sum(qty) FROM sales GROUP BY 1 ORDER BY 1";
const SHOPS: [&str; 3] = ["0|200", "1|200", "2|200"];
const COMMIT: &str = "SELECT last_commit FROM orthant.servers WHERE is_self";
const ROLE: &str = "SELECT role FROM orthant.servers WHERE is_self";

/// A folder with the storage in `shared`, and a data folder for each server.
struct Site(TempDir);

/// A server, and a session on it.
struct Node {
    process: Process,
    client: Client,
}

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn url(&self) -> String {
        format!("file://{}", self.path("shared").display())
    }

    /// `orthant serve` on the data folder `name`.
    fn command(&self, name: &str, flags: &str) -> Command {
        let mut command = serve_command(self.0.path());
        command.args(["--data", name, "--storage", &self.url()]);
        command.args(flags.split_whitespace());
        command
    }

    async fn start(&self, name: &str, flags: &str) -> Node {
        Node::of(Process::spawn(&mut self.command(name, flags))).await
    }

    async fn primary(&self, name: &str) -> Node {
        self.start(name, "").await
    }

    async fn replica(&self, name: &str) -> Node {
        self.start(name, "--role replica").await
    }

    fn files(&self) -> Vec<PathBuf> {
        files_in(&self.path("shared"))
    }

    /// Has `primary` commit until a checkpoint has trimmed the entry `commit` from the log.
    async fn trim(&self, primary: &Client, commit: u64) {
        for n in 0..300 {
            primary
                .run(&format!("COMMENT ON SCHEMA public IS '{n}'"))
                .await;
        }
        let entry = self.path(&format!("shared/log/{commit:020}"));
        for _ in 0..600 {
            if !entry.exists() {
                return;
            }
            primary.run("COMMENT ON SCHEMA public IS 'more'").await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("the log was never trimmed");
    }

    /// Waits until a file that no snapshot names has been removed.
    async fn sweep(&self, primary: &Client) {
        let stray = self.path("shared/files/stray.parquet");
        fs::write(&stray, "").unwrap();
        primary.run("COMMENT ON SCHEMA public IS 'swept'").await;
        eventually("the sweep ran", || !stray.exists()).await;
    }
}

impl Node {
    async fn of(process: Process) -> Self {
        let client = Client::connect(&process.config()).await.unwrap();
        Self { process, client }
    }

    async fn connect(&self) -> Client {
        Client::connect(&self.process.config()).await.unwrap()
    }

    async fn commit(&self) -> u64 {
        self.rows(COMMIT).await[0].parse().unwrap()
    }

    /// Waits until it answers, with all that `primary` has now.
    async fn reach(&self, primary: &Node) {
        self.reach_commit(primary.commit().await).await;
    }

    async fn reach_commit(&self, commit: u64) {
        let sql = format!("SELECT last_commit >= {commit} FROM orthant.servers WHERE is_self");
        for _ in 0..1200 {
            match self.try_rows(&sql).await {
                Ok(rows) if rows == ["t"] => return,
                Err(error) => assert_eq!(error.code().code(), "57P03"),
                Ok(_) => {}
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("the replica never caught up");
    }
}

impl Deref for Node {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

async fn code(client: &Client, sql: &str) -> String {
    client.error(sql).await.code().code().to_owned()
}
