//! Rows that have expired do not count again when they come back.

use std::fs;

use crate::harness::Server;
use crate::tables::assert_refused;

const CUBE: &str = "CREATE CUBE c FROM t DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day";
const EXPIRE: &str = "ALTER TABLE t EXPIRE ROWS BEFORE '2026-02-01'";
const TOTAL: &str = "SELECT sum(n) FROM t";

#[tokio::test]
async fn a_renamed_or_repacked_file_is_refused_and_a_late_one_counts() {
    let mut server = Server::start();
    let (client, folder) = (server.connect().await, server.allowed().to_owned());
    let write = |name: &str, rows: &[String]| {
        fs::write(folder.join(name), format!("day,n\n{}", rows.concat())).unwrap();
    };
    let rename = |from: &str, to: &str| fs::rename(folder.join(from), folder.join(to)).unwrap();
    let old: Vec<_> = (1..=20).map(|n| format!("2026-01-{n:02},{n}\n")).collect();
    let (new, late) = (
        ["2026-02-01,1000\n".to_owned()],
        ["2026-01-03,10000\n".to_owned()],
    );
    write("a.csv", &[&old[..], &new].concat());
    let location = folder.display();
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{location}'"
        ))
        .await;
    for step in [CUBE, EXPIRE, "ALTER TABLE t ADD COLUMN note text"] {
        client.run(step).await;
    }
    server.restart();
    let client = server.connect().await;
    let assert_doubted = async || {
        for step in [
            "SELECT 1",
            "BUILD CUBE c",
            EXPIRE,
            "ALTER CUBE c MERGE SEGMENTS",
        ] {
            client.run(step).await;
            let error = client.error(TOTAL).await;
            assert!(
                error.detail().unwrap().contains("renamed or repacked"),
                "{error:?}"
            );
        }
        let later = format!("{TOTAL} WHERE day >= '2026-02-01'");
        assert_eq!(client.rows(&later).await, ["1000"]);
    };

    rename("a.csv", "b.csv");
    assert_doubted().await;
    // As when logs are rotated.
    write("a.csv", &["2026-03-01,0\n".to_owned()]);
    assert_doubted().await;
    rename("b.csv", "a.csv");
    assert_eq!(client.rows(TOTAL).await, ["1210"]);

    fs::remove_file(folder.join("a.csv")).unwrap();
    write("c.csv", &[&old[10..], &new].concat());
    write("d.csv", &[&late, &old[..10]].concat());
    assert_doubted().await;
    write("c.csv", &new);
    write("d.csv", &late);
    for step in ["SELECT 1", "BUILD CUBE c"] {
        client.run(step).await;
        assert_eq!(client.rows(TOTAL).await, ["11210"]);
    }
}

#[tokio::test]
async fn a_table_with_a_key_takes_no_row_of_the_expired_times() {
    let server = Server::start();
    let (client, earlier) = (server.connect().await, server.connect().await);
    let again = "INSERT INTO t VALUES ('2026-01-05', 1)";
    for key in ["PRIMARY KEY (n)", "UNIQUE (day, n)"] {
        client
            .run(&format!(
                "CREATE TABLE t (day date, n int, CONSTRAINT k {key}); {again}"
            ))
            .await;
        client.run(CUBE).await;
        earlier
            .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t")
            .await;
        client.run(EXPIRE).await;
        assert!(earlier.try_rows(&format!("{again}; COMMIT")).await.is_err());
        earlier.run("ROLLBACK").await;
        for sql in [
            again,
            "INSERT INTO t SELECT date '2026-01-05', 1",
            &format!("{again} ON CONFLICT DO NOTHING"),
        ] {
            assert_refused(&client, &[(sql, "72000")]).await;
        }
        let copied = client
            .copy_in("COPY t FROM STDIN", "2026-02-05\t2\n2026-01-05\t1\n")
            .await;
        assert_eq!(copied.unwrap_err().code().code(), "72000");
        client
            .run("INSERT INTO t VALUES ('2026-02-05', 2), (NULL, 4)")
            .await;
        assert_eq!(client.rows(TOTAL).await, ["7"]);

        client.run(&format!("ALTER TABLE t DROP CONSTRAINT k; INSERT INTO t VALUES ('2026-01-06', 8); ALTER TABLE t ADD {key}")).await;
        assert_eq!(client.rows(TOTAL).await, ["15"]);
        client.run("DROP CUBE c FORCE; DROP TABLE t").await;
    }
}
