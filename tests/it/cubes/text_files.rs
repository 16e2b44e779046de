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

#[tokio::test]
async fn a_view_of_cubes_looks_only_at_those_that_the_query_names() {
    let server = Server::start();
    let client = server.connect().await;
    let write = |name| fs::write(server.allowed().join(name), "qty\n1\n").unwrap();
    write("a.csv");
    client.run(&format!(
"CREATE EXTERNAL TABLE sales STORED AS CSV LOCATION '{}';
             CREATE TABLE own AS SELECT 1 AS qty;
             CREATE CUBE far FROM sales DIMENSIONS (qty) MEASURES (count(*)) WITH (auto_refresh = 'off');
             CREATE CUBE near FROM own DIMENSIONS (qty) MEASURES (count(*)) WITH (auto_refresh = 'off')",
server.allowed().display()
)).await;
    // Whatever looks at `far` now has to convert this file.
    write("b.csv");
    let copies = || {
        fs::read_dir(server.dir().join("data/converted"))
            .unwrap()
            .count()
    };
    let before = copies();
    for view in ["cube_tables", "missing_ranges"] {
        for condition in [
            "= 'near'",
            "= ANY ('{near,gone}'::text[])",
            "LIKE 'n%'",
            "<> 'far'",
        ] {
            let sql =
                format!("SELECT v.cube_name FROM orthant.{view} v WHERE cube_name {condition}");
            assert_eq!(client.rows(&sql).await, ["near"], "{sql}");
            assert_eq!(copies(), before, "{sql}");
        }
    }
    let either = "SELECT cube_name FROM orthant.cube_tables
        WHERE cube_name = 'near' OR table_name = 'sales' ORDER BY 1";
    assert_eq!(client.rows(either).await, ["far", "near"]);
    assert!(copies() > before);
}
