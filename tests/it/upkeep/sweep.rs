//! A file goes once no snapshot needs it, and no sooner.

use std::fs;

use super::{eventually, files_in};
use crate::harness::{Client, Server};

/// Waits until a whole sweep has run: two files that no snapshot ever named go, one after the other.
async fn wait_for_sweep(server: &Server, client: &Client) {
    for _ in 0..2 {
        let stray = server.dir().join("data/files/stray.parquet");
        fs::write(&stray, "").unwrap();
        client
            .run("BEGIN; CREATE TABLE undone AS SELECT 1 AS a; ROLLBACK")
            .await;
        eventually("the sweep ran", || !stray.exists()).await;
    }
}

#[tokio::test]
async fn cursors_and_transactions_keep_their_files() {
    let server = Server::start();
    let (writer, reader, holder) = (
        server.connect().await,
        server.connect().await,
        server.connect().await,
    );
    writer
        .run("CREATE TABLE held (n int); CREATE TABLE facts AS SELECT 1 AS k, 5 AS n")
        .await;
    // The cursor cannot have opened all of these by its first row.
    for _ in 0..12 {
        writer
            .run("INSERT INTO held SELECT * FROM generate_series(1, 20000)")
            .await;
    }
    holder
        .run("BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT n FROM held; FETCH 1 FROM c; COMMIT")
        .await;
    writer
        .run("DROP TABLE held; CREATE CUBE c FROM facts DIMENSIONS (k) MEASURES (sum(n))")
        .await;
    writer.run("BUILD CUBE c").await;
    reader
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    writer.run("DROP CUBE c; DROP TABLE facts").await;
    wait_for_sweep(&server, &writer).await;

    assert_eq!(
        holder.execute("MOVE ALL IN c", &[]).await.unwrap(),
        12 * 20000 - 1
    );
    let sum = "SELECT k, sum(n) FROM facts GROUP BY k";
    assert_eq!(reader.routed("cube", sum).await, ["1|5"]);
    holder.run("CLOSE c").await;
    reader.run("COMMIT").await;
    let data = server.dir().join("data");
    eventually("every file went", || files_in(&data).is_empty()).await;
}

#[tokio::test]
async fn a_file_that_cannot_be_removed_does_not_keep_the_rest() {
    let mut server = Server::start();
    server.kill();
    let data = server.dir().join("data");
    for n in 0..20 {
        fs::write(data.join(format!("files/{n}.parquet")), "").unwrap();
    }
    let stuck = data.join("files/folder.parquet");
    fs::create_dir(&stuck).unwrap();
    server.restart();
    eventually("the rest went", || files_in(&data).len() == 1).await;
    fs::remove_dir(&stuck).unwrap();
    fs::write(&stuck, "").unwrap();
    eventually("the sweep tried again", || files_in(&data).is_empty()).await;
}
