//! Data folders of older and newer formats.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::{Contents, contents, files_in, flip, name_of, orthant, serve, succeed, write_contents};
use crate::harness::{Client, Process, Server, refusal, serve_command};

pub const BY_CITY: &str = "SELECT * FROM by_city ORDER BY city";
pub const CITIES: [&str; 2] = ["Oslo|53|53.75|2", "Rome|74|72.00|2"];

/// What `made-by.sql` left in a data folder of format 1.
pub fn format_1() -> Contents {
    contents(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format1/data"))
}

fn copy_of_format_1() -> TempDir {
    let dir = TempDir::new().unwrap();
    write_contents(&dir.path().join("data"), &format_1());
    dir
}

pub async fn assert_whole(client: &Client) {
    assert_eq!(
        client.rows("SELECT * FROM sales ORDER BY qty").await,
        [
            "2026-01-05|1|ann|1|1.50",
            "2026-01-20|2|bob|2|NULL",
            "2026-02-01|1|ann|4|4.25",
            "2026-02-02|2|cy|8|8.00",
            "NULL|1|NULL|16|16.00",
            "2026-01-06|1|dee|32|32.00",
            "2026-01-07|2|bob|64|64.00",
        ]
    );
    let stores = "SELECT * FROM shop.stores ORDER BY 1";
    assert_eq!(
        client.rows(stores).await,
        ["1|Oslo|nobody", "2|Rome|nobody"]
    );
    let keys = "SELECT contype FROM pg_constraint WHERE contype IN ('f', 'p') ORDER BY 1";
    assert_eq!(client.rows(keys).await, ["f", "p"]);
    let comment = "SELECT obj_description('sales'::regclass, 'pg_class')";
    assert_eq!(client.rows(comment).await, ["one row for each sale"]);
    assert_eq!(client.routed("hybrid", BY_CITY).await, CITIES);
    let february = "SELECT sum(qty), count(DISTINCT buyer) FROM sales
                    WHERE day >= '2026-02-01' AND day < '2026-03-01'";
    assert_eq!(client.routed("cube", february).await, ["12|2"]);
}

#[tokio::test]
async fn format_1_opens_whole_and_goes_on() {
    let dir = copy_of_format_1();
    let (process, client) = serve(dir.path(), "data").await;
    assert_whole(&client).await;
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.routed("cube", BY_CITY).await, CITIES);
    // The key was declared and not enforced, and stays so.
    client
        .run("BEGIN; INSERT INTO shop.stores VALUES (1, 'Oslo'); ROLLBACK")
        .await;
    client.run("INSERT INTO sales VALUES ('2026-03-01', 2, 'ann', 128, 1), ('2026-03-01', 2, 'cy', 0, 0)").await;
    client.run("BUILD CUBE shop").await;

    drop(process);
    let (_process, client) = serve(dir.path(), "data").await;
    assert_eq!(
        client.routed("cube", BY_CITY).await,
        [CITIES[0], "Rome|202|73.00|3"]
    );
}

#[tokio::test]
async fn a_backup_of_format_1_does_not_migrate_it_and_has_checksums() {
    let dir = copy_of_format_1();
    succeed(&mut orthant(dir.path(), "backup --data data --out backup"));
    succeed(&mut orthant(dir.path(), "restore --from backup --data new"));
    let format = || fs::read_to_string(dir.path().join("new/format")).unwrap();
    assert_eq!(format().trim(), "1");
    let (_process, client) = serve(dir.path(), "new").await;
    assert_whole(&client).await;
    assert_eq!(format().trim(), "4");

    let file = &files_in(&dir.path().join("backup"))[0];
    flip(file, 0.02);
    let said = refusal(&mut orthant(
        dir.path(),
        "restore --from backup --data other",
    ));
    assert!(said.contains(name_of(file)), "{said}");
}

#[tokio::test]
async fn external_tables_of_format_2_open() {
    let dir = TempDir::new().unwrap();
    let made = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format2");
    write_contents(dir.path(), &contents(&made));
    let mut serve = serve_command(dir.path());
    let process = Process::spawn(serve.args(["--data", "data", "--allow-path", "lake"]));
    let client = Client::connect(&process.config()).await.unwrap();
    let both = "SELECT * FROM sales JOIN stores USING (store_id)";
    assert_eq!(client.rows(both).await, ["1|2.50|Oslo"]);
    fs::write(
        dir.path().join("lake/stores.csv"),
        "store_id;city\n1;Rome\n",
    )
    .unwrap();
    assert_eq!(client.rows(both).await, ["1|2.50|Oslo"]);
    client.run("REFRESH TABLE stores").await;
    assert_eq!(client.rows(both).await, ["1|2.50|Rome"]);
}

/// Two copies of the folder become two servers, and neither takes the other's bundle for its own.
#[tokio::test]
async fn tables_of_format_3_open_and_get_identities() {
    let (made, shared) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        TempDir::new().unwrap(),
    );
    let export = format!("EXPORT CUBE shop TO '{}'", shared.path().display());
    for is_first in [true, false] {
        let dir = TempDir::new().unwrap();
        write_contents(dir.path(), &contents(&made.join("tests/format3")));
        for _ in 0..2 {
            let mut serve = serve_command(dir.path());
            let serve = serve.args(["--data", "data", "--allow-path"]);
            let process = Process::spawn(serve.arg(shared.path()));
            let client = Client::connect(&process.config()).await.unwrap();
            assert_eq!(client.rows(BY_CITY).await, ["Oslo|5|1", "Rome|2|1"]);
            assert_eq!(client.route(BY_CITY).await, "cube");
            assert_eq!(
                client
                    .rows("SELECT qty FROM sales WHERE day >= '2026-02-01'")
                    .await,
                ["4"]
            );
            match is_first {
                true => client.run(&export).await,
                false => client.fails("55000", &export).await,
            }
        }
    }
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let mut server = Server::start();
    server.kill();
    let data = server.dir().join("data");
    fs::write(data.join("format"), "5\n").unwrap();
    let before = contents(&data);
    let mut serve = serve_command(server.dir());
    serve.args(["--data", "data"]);
    for command in [
        &mut serve,
        &mut orthant(server.dir(), "backup --data data --out backup"),
    ] {
        assert!(refusal(command).contains("newer version"));
        assert!(contents(&data) == before);
    }

    // The catalog has the last word. sled frees its lock late, so the server gets a copy of it.
    let scratch = TempDir::new().unwrap();
    let newer = sled::open(scratch.path()).unwrap();
    newer.insert("format", &5_u64.to_be_bytes()).unwrap();
    newer.flush().unwrap();
    fs::remove_file(data.join("format")).unwrap();
    fs::remove_dir_all(data.join("catalog")).unwrap();
    write_contents(&data.join("catalog"), &contents(scratch.path()));
    for _ in 0..2 {
        assert!(refusal(&mut serve).contains("has format 5"));
    }
}
