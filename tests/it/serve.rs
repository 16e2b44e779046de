//! Starting, configuring and stopping the server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Client, Process, Server, refusal, serve_command};
use crate::raw::Raw;

#[test]
fn health_answers() {
    let server = Server::start_with(&["--memory-limit", "1GiB", "--cache-size", "64MiB"]);
    let mut stream = TcpStream::connect(server.http_address).unwrap();
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert!(
        response.starts_with("HTTP/1.0 200") && response.ends_with("ok\n"),
        "{response}"
    );
}

#[tokio::test]
async fn a_second_server_on_one_folder_is_refused() {
    let server = Server::start();
    let message = refusal(serve_command(server.dir()).args(["--data", "data"]));
    assert!(message.contains("in use"), "{message}");
    assert_eq!(server.connect().await.rows("SELECT 1").await, ["1"]);
}

#[tokio::test]
async fn a_signal_stops_the_server_and_keeps_only_commits() {
    let mut server = Server::start();
    server
        .connect()
        .await
        .run("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
        .await;
    for signal in ["TERM", "INT"] {
        let (mut open, mut busy) = (Raw::login(&server), Raw::login(&server));
        open.query("BEGIN; INSERT INTO t VALUES (2)").replies();
        busy.query("SELECT max(n) FROM generate_series(1, 1000000000000) AS series (n)");
        assert!(server.signal(signal).success());
        assert_eq!(open.replies(), "E(57P01)");
        server.restart();
        assert_eq!(server.connect().await.rows("SELECT n FROM t").await, ["1"]);
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let dir = TempDir::new().unwrap();
    std::fs::write(
        dir.path().join("orthant.toml"),
        "data = 'file'\nmemory-limit = '1GiB'",
    )
    .unwrap();
    let mut command = serve_command(dir.path());
    let check = |command: &mut Command, used: &str| {
        assert!(!dir.path().join(used).exists());
        drop(Process::spawn(command));
        assert!(dir.path().join(used).exists(), "{used}");
    };
    check(&mut command, "orthant-data");
    check(command.args(["--config", "orthant.toml"]), "file");
    check(command.env("ORTHANT_DATA", "variable"), "variable");
    check(command.args(["--data", "flag"]), "flag");
}

#[test]
fn bad_settings_are_named() {
    let dir = TempDir::new().unwrap();
    std::fs::write(dir.path().join("orthant.toml"), "colour = 'red'").unwrap();
    assert!(
        refusal(serve_command(dir.path()).args(["--config", "orthant.toml"])).contains("colour")
    );
    assert!(
        refusal(serve_command(dir.path()).args(["--memory-limit", "lots"]))
            .contains("--memory-limit")
    );
}

#[tokio::test]
async fn a_generated_password_is_private_and_works() {
    let dir = TempDir::new().unwrap();
    let process = Process::spawn(serve_command(dir.path()).env_remove("ORTHANT_PASSWORD"));
    let file = dir.path().join("orthant-data/admin-password");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let password = std::fs::read_to_string(file).unwrap();
    let client = Client::connect(process.config().password(password.trim()))
        .await
        .unwrap();
    assert_eq!(client.rows("SELECT 1").await, ["1"]);
}
