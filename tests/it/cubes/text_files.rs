//! Cubes over external tables of text files.

use std::fs;

use crate::harness::Server;

const TOTAL: &str = "SELECT sum(qty) FROM sales";

#[tokio::test]
async fn a_cube_follows_csv_files_and_stays_fresh_over_a_restart() {
    let mut server = Server::start();
    let client = server.connect().await;
    let folder = server.allowed();
    let write = |name, row| fs::write(folder.join(name), format!("Day;Qty\n{row}\n")).unwrap();
    write("a.csv", "2026-01-05;1");
    write("b.csv", "2026-02-05;10");
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE sales STORED AS CSV LOCATION '{}';
             CREATE CUBE c FROM sales DIMENSIONS (day) MEASURES (sum(qty)) SEGMENT BY day",
            folder.display()
        ))
        .await;
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", TOTAL).await, ["11"]);

    // The copies can be made again, and the cube does not depend on them.
    server.kill();
    fs::remove_dir_all(server.dir().join("data/converted")).unwrap();
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.routed("cube", TOTAL).await, ["11"]);

    write("c.csv", "25.03.2026;100");
    assert_eq!(client.routed("hybrid", TOTAL).await, ["111"]);
    write("b.csv", "2026-02-05;20");
    assert_eq!(client.routed("hybrid", TOTAL).await, ["121"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", TOTAL).await, ["121"]);
    fs::remove_file(folder.join("a.csv")).unwrap();
    assert_eq!(client.same_as_raw(TOTAL).await, ["120"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", TOTAL).await, ["120"]);
}
