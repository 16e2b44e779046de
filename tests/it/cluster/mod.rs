//! A server with a scheduler and workers, over a shared folder.

mod builds;
mod keys;
mod queries;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::harness::{Client, Process, Server, orthant_command, serve_command};

/// Three inserts, and so three files, with NULLs and dangling keys in each.
const SALES: &str = "
    CREATE TABLE stores (store_id int, city text);
    INSERT INTO stores SELECT n, 'a city with a long name ' || n % 7 FROM generate_series(1, 40) n;
    CREATE TABLE sales (day date, store_id int, buyer text, qty int, price numeric(8,2), at timestamptz)";

async fn add_sales(client: &Client, from: u32, to: u32) {
    let insert = format!(
        "INSERT INTO sales SELECT CASE WHEN n % 101 > 0 THEN date '2026-01-01' + n * 7 % 90 END, nullif(n % 43, 0),
             'buyer ' || nullif(n * 31 % 1009, 0), n % 10, nullif(n % 500, 7) / 4.0, timestamptz '2026-01-01' + n * interval '1 hour'
         FROM generate_series({from}, {to}) n"
    );
    client.run(&insert).await;
}

/// A scheduler or a worker, killed when dropped.
struct Member {
    child: Child,
    address: String,
}

impl Member {
    fn start(dir: &TempDir, args: &[&str]) -> Self {
        let mut command = orthant_command(dir.path());
        command
            .env("TMPDIR", dir.path())
            .args(args)
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next();
        let line = line.expect("it did not start").unwrap();
        Self {
            child,
            address: line.rsplit_once(" on ").unwrap().1.to_owned(),
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub struct Fleet {
    server: Process,
    workers: Vec<Member>,
    scheduler: Option<Member>,
    /// The flags that a server and a worker have in common.
    joining: Vec<String>,
    dir: TempDir,
}

impl Fleet {
    /// Two workers of one core, which get whatever has at least `task_rows` rows.
    pub fn start(task_rows: u32) -> Self {
        let mut fleet = Self::without_workers(TempDir::new().unwrap(), task_rows, &[]);
        fleet.add_worker(&[]);
        fleet.add_worker(&[]);
        fleet.wait_for_cores(2);
        fleet
    }

    fn without_workers(dir: TempDir, task_rows: u32, key: &[&str]) -> Self {
        let scheduler = Member::start(
            &dir,
            &[&["scheduler", "--listen", "127.0.0.1:0"], key].concat(),
        );
        let scheme = if key.is_empty() { "http" } else { "https" };
        let url = format!("{scheme}://{}", scheduler.address);
        let storage = format!("file://{}/storage", dir.path().display());
        let joining = [&["--scheduler", &url, "--storage", &storage], key].concat();
        let mut command = serve_command(dir.path());
        command
            .args(&joining)
            .args(["--task-rows", &task_rows.to_string()]);
        command.env("ORTHANT_LOG", "warn,orthant::cluster=info");
        command.stderr(std::fs::File::create(dir.path().join("log")).unwrap());
        Self {
            server: Process::spawn(&mut command),
            workers: Vec::new(),
            scheduler: Some(scheduler),
            joining: joining.into_iter().map(str::to_owned).collect(),
            dir,
        }
    }

    fn add_worker(&mut self, flags: &[&str]) {
        let mut args = vec!["worker", "--cores", "1"];
        args.extend(self.joining.iter().map(String::as_str));
        self.workers
            .push(Member::start(&self.dir, &[&args, flags].concat()));
    }

    /// What the server has logged.
    fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    fn wait_for_cores(&self, cores: usize) {
        for _ in 0..1200 {
            if self.log().contains(&format!("cores={cores}")) {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("{}", self.log());
    }

    async fn connect(&self) -> Client {
        let client = Client::connect(&self.server.config()).await.unwrap();
        client.run("SET orthant.result_cache = off").await;
        client
    }
}

impl std::ops::Deref for Fleet {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.server
    }
}

/// A query that the cluster fails runs in the server, which would hide the fault from its test.
impl Drop for Fleet {
    fn drop(&mut self) {
        if self.scheduler.is_some() && !std::thread::panicking() {
            assert!(!self.log().contains("runs in the server"), "{}", self.log());
        }
    }
}

async fn load_sales(client: &Client) {
    client.run(SALES).await;
    for file in 0..3 {
        add_sales(client, file * 2000 + 1, (file + 1) * 2000).await;
    }
}

/// One process with the same rows.
async fn alone() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    load_sales(&client).await;
    (server, client)
}
