//! What the data folder holds after a crash, and after the sweep.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use orthant::limits::SWEEP_INTERVAL;
use tempfile::TempDir;

use crate::harness::{Client, Process, Server, refusal, serve_command};
use crate::tables::assert_refused;

fn file_count(server: &Server) -> usize {
    fs::read_dir(server.dir().join("data/files"))
        .unwrap()
        .count()
}

pub async fn wait_for_file_count(server: &Server, count: usize) {
    for _ in 0..600 {
        if file_count(server) == count {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("{} files remain, not {count}", file_count(server));
}

#[tokio::test]
async fn a_crash_keeps_each_commit_and_nothing_else() {
    let mut server = Server::start();
    let client = server.connect().await;
    let long = "x".repeat(300_000);
    client
        .run("CREATE TABLE t (a int); CREATE TABLE gone AS SELECT 1 AS a")
        .await;
    client
        .run(&format!("CREATE VIEW long AS SELECT length('{long}') AS n"))
        .await;
    client
        .run(&format!(
            "CREATE VIEW short AS SELECT length('{long}') AS n"
        ))
        .await;
    client
        .run("CREATE OR REPLACE VIEW short AS SELECT 1 AS n; DROP TABLE gone")
        .await;
    for a in 1..=20 {
        client.run(&format!("INSERT INTO t VALUES ({a})")).await;
    }
    client
        .run("BEGIN; INSERT INTO t VALUES (1000); CREATE TABLE u AS SELECT * FROM t")
        .await;

    server.restart();
    let client = server.connect().await;
    assert_eq!(client.rows("SELECT * FROM long, short").await, ["300000|1"]);
    assert_refused(
        &client,
        &[
            ("SELECT * FROM u", "42P01"),
            ("SELECT * FROM gone", "42P01"),
        ],
    )
    .await;
    client.run("VACUUM t").await;
    wait_for_file_count(&server, 1).await;
    client.run("CREATE TABLE u AS SELECT 5 AS a").await;

    server.restart();
    let client = server.connect().await;
    assert_eq!(client.rows("SELECT sum(a) FROM t").await, ["210"]);
    assert_eq!(client.rows("SELECT a FROM u").await, ["5"]);
}

#[tokio::test]
async fn the_sweep_waits_for_readers_and_writers() {
    let server = Server::start();
    let (reader, writer) = (server.connect().await, server.connect().await);
    writer.run("CREATE TABLE old AS SELECT 1 AS a").await;
    reader
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    writer.run("DROP TABLE old; CREATE TABLE new (a int)").await;
    writer
        .run("BEGIN; INSERT INTO new VALUES (2); INSERT INTO new VALUES (1 + 2)")
        .await;
    tokio::time::sleep(SWEEP_INTERVAL * 2).await;
    assert_eq!(file_count(&server), 2);
    assert_eq!(reader.rows("SELECT a FROM old; COMMIT").await, ["1"]);
    writer.run("COMMIT").await;
    wait_for_file_count(&server, 1).await;
    assert_eq!(reader.rows("SELECT sum(a) FROM new").await, ["5"]);
}

#[test]
fn a_folder_in_use_is_refused() {
    let server = Server::start();
    let said = refusal(serve_command(server.dir()).args(["--data", "data"]));
    assert!(said.contains("in use by another server"), "{said}");
}

#[tokio::test]
async fn a_generated_password_is_for_the_owner_alone() {
    let dir = TempDir::new().unwrap();
    let mut command = serve_command(dir.path());
    let process = Process::spawn(command.env_remove("ORTHANT_PASSWORD"));
    let file = dir.path().join("orthant-data/admin-password");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let password = fs::read_to_string(file).unwrap();
    let client = Client::connect(process.config().password(password.trim())).await;
    assert_eq!(client.unwrap().rows("SELECT 1").await, ["1"]);
}
