//! `orthant backup` and `orthant restore`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tempfile::TempDir;

use super::{contents, eventually, files_in, flip, name_of, names_in, orthant, serve, succeed};
use crate::harness::{Client, Process, Server, refusal, serve_command};

const TOTALS: &str = "SELECT k, sum(n), count(DISTINCT n) FROM t GROUP BY k";

async fn with_cube() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t AS SELECT n % 2 AS k, n FROM generate_series(1, 4) AS s (n);
             CREATE CUBE c FROM t DIMENSIONS (k) MEASURES (sum(n), count(DISTINCT n))",
        )
        .await;
    client.run("BUILD CUBE c").await;
    (server, client)
}

#[tokio::test]
async fn a_running_and_a_stopped_server_come_back_whole() {
    let (mut server, client) = with_cube().await;
    let dir = &server.dir().to_owned();
    let lasting = names_in(&dir.join("data"));
    client
        .run("CREATE TEMPORARY TABLE scratch AS SELECT 1 AS a")
        .await;
    client
        .run("BEGIN; INSERT INTO t VALUES (0, 100); SELECT * FROM t")
        .await;
    succeed(&mut orthant(dir, "backup --data data --out running"));
    server.kill();
    succeed(orthant(dir, "backup --out deep/stopped").env("ORTHANT_DATA", "data"));

    fs::create_dir(dir.join("empty")).unwrap();
    for (backup, data) in [("running", "new"), ("deep/stopped", "empty")] {
        assert_eq!(names_in(&dir.join(backup)), lasting);
        succeed(&mut orthant(
            dir,
            &format!("restore --from {backup} --data {data}"),
        ));
        let (_process, client) = serve(dir, data).await;
        assert_eq!(client.routed("cube", TOTALS).await, ["0|6|2", "1|4|2"]);
        client
            .run("INSERT INTO t VALUES (0, 2); CREATE TABLE u (a int)")
            .await;
        client.run("BUILD CUBE c").await;
        assert_eq!(client.routed("cube", TOTALS).await, ["0|8|2", "1|4|2"]);
    }
    for path in [
        "running",
        "running/files",
        "running/manifest",
        "new",
        "empty/files",
        "empty/catalog",
    ] {
        let mode = dir.join(path).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path}");
    }
}

#[tokio::test]
async fn backups_are_consistent_while_writes_and_builds_go_on() {
    let (server, writer) = with_cube().await;
    writer.run("CREATE TABLE copy AS SELECT * FROM t").await;
    let (commits, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let write = async {
        while !is_done.load(Ordering::SeqCst) {
            writer
                .run("INSERT INTO t VALUES (2, 1); TRUNCATE copy; INSERT INTO copy SELECT * FROM t")
                .await;
            commits.fetch_add(1, Ordering::SeqCst);
            writer.run("BUILD CUBE c").await;
        }
    };
    let back_up = async {
        let mut least = Vec::new();
        for n in 0..3 {
            eventually("the writer went on", || commits.load(Ordering::SeqCst) > n).await;
            least.push(commits.load(Ordering::SeqCst));
            let mut command = orthant(server.dir(), &format!("backup --data data --out backup{n}"));
            tokio::task::spawn_blocking(move || succeed(&mut command))
                .await
                .unwrap();
        }
        is_done.store(true, Ordering::SeqCst);
        least
    };
    for (n, least) in tokio::join!(write, back_up).1.into_iter().enumerate() {
        succeed(&mut orthant(
            server.dir(),
            &format!("restore --from backup{n} --data new{n}"),
        ));
        let (_process, client) = serve(server.dir(), &format!("new{n}")).await;
        let copied = client
            .rows("SELECT k, sum(n), count(DISTINCT n) FROM copy GROUP BY k ORDER BY k")
            .await;
        assert_eq!(client.same_as_raw(TOTALS).await, copied);
        let enough = format!("SELECT count(*) >= {least} FROM t WHERE k = 2");
        assert_eq!(client.rows(&enough).await, ["t"]);
    }
}

#[tokio::test]
async fn a_backup_keeps_its_files_from_the_sweep_until_it_hangs_up() {
    let (server, client) = with_cube().await;
    let data = server.dir().join("data");
    let held = names_in(&data);
    let mut backup = BufReader::new(UnixStream::connect(data.join("backup.sock")).unwrap());
    backup.read_line(&mut String::new()).unwrap();
    client.run("CREATE TABLE later AS SELECT 1 AS a").await;
    client.run("DROP CUBE c; DROP TABLE t, later").await;
    eventually("only the later file went", || names_in(&data) == held).await;
    drop(backup);
    eventually("every file went", || names_in(&data).is_empty()).await;
}

#[tokio::test]
async fn damage_fails_a_backup_or_restore_and_leaves_nothing() {
    let (server, _client) = with_cube().await;
    let dir = server.dir();
    succeed(&mut orthant(dir, "backup --data data --out backup"));
    let refused = |args: &str, why: &str| {
        let said = refusal(&mut orthant(dir, args));
        assert!(said.contains(why), "{args}: {said}");
        assert!(!dir.join("new").exists());
    };
    let restore = "restore --from backup --data new";
    let mut files = files_in(&dir.join("backup"));
    files.push(dir.join("backup/manifest"));
    for file in &files {
        let whole = fs::read(file).unwrap();
        flip(file, 0.1);
        refused(restore, name_of(file));
        fs::remove_file(file).unwrap();
        refused(restore, name_of(file));
        fs::write(file, whole).unwrap();
    }

    let file = &files_in(&dir.join("data"))[0];
    flip(file, 0.1);
    let named = format!("{}\" of table \"t\" is damaged", name_of(file));
    refused("backup --data data --out new", &named);
}

#[tokio::test]
async fn nothing_is_overwritten_or_taken_for_what_it_is_not() {
    let (mut server, _client) = with_cube().await;
    server.kill();
    let dir = server.dir();
    succeed(&mut orthant(dir, "backup --data data --out backup"));
    let (backup, files) = (contents(&dir.join("backup")), names_in(&dir.join("data")));
    for (args, why) in [
        ("backup --data data --out backup", "is not empty"),
        ("restore --from backup --data data", "is not empty"),
        ("backup --data absent --out new", "is not a data folder"),
        (
            "backup --data data --out data/spill/new",
            "inside the data folder",
        ),
        ("backup --data backup --out new", "is not a data folder"),
        ("restore --from data --data new", "is not a whole backup"),
    ] {
        let said = refusal(&mut orthant(dir, args));
        assert!(said.contains(why), "{args}: {said}");
    }
    let said = refusal(serve_command(dir).args(["--data", "backup"]));
    assert!(said.contains("orthant restore"), "{said}");
    assert!(contents(&dir.join("backup")) == backup);
    assert_eq!(names_in(&dir.join("data")), files);
    assert!(!dir.join("absent").exists() && !dir.join("new").exists());
}

#[tokio::test]
async fn a_deep_folder_and_a_generated_password_are_backed_up() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    fs::write(
        dir.join("settings.toml"),
        format!("data = '{}'", "d".repeat(200)),
    )
    .unwrap();
    let start = |args: [&str; 2]| {
        Process::spawn(serve_command(dir).args(args).env_remove("ORTHANT_PASSWORD"))
    };
    let _running = start(["--config", "settings.toml"]);
    succeed(&mut orthant(
        dir,
        "backup --config settings.toml --out backup",
    ));
    succeed(&mut orthant(dir, "restore --from backup --data new"));
    let restored = start(["--data", "new"]);
    let password = fs::read_to_string(dir.join("new/admin-password")).unwrap();
    let client = Client::connect(restored.config().password(password.trim())).await;
    assert_eq!(client.unwrap().rows("SELECT 1").await, ["1"]);
}
