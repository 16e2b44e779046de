//! `COPY` from and to files on the server.

use std::fs;
use std::os::unix::fs::symlink;

use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::harness::Server;
use crate::tables::assert_refused;

#[tokio::test]
async fn every_format_reads_back_what_it_wrote() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            r#"CREATE TABLE t (id int, b bool, f float8, d numeric(9,3), n numeric, s text, c char(3), y bytea, day date, at timestamptz, j json);
            INSERT INTO t VALUES (1, true, 'NaN', 1.234, 0.1, E' a,"b"\n\t\\é', 'x', '\x00ff', '2024-02-01', '2024-01-01 10:00+02', '{"a": [1]}'),
                (2, false, 1e300, -5, 1234567890123456789012, '', 'xyz', '', '0001-01-01', '1999-12-31 23:59:59.999999', '"s"');
            INSERT INTO t (id) VALUES (3);
            CREATE TABLE u AS SELECT * FROM t; SET TimeZone = 'Asia/Kolkata'"#,
        )
        .await;
    let rows = client.rows("SELECT * FROM t ORDER BY id").await;
    let files: [(_, _, &[u8]); 11] = [
        ("a.txt", "", b"1\tt\tNaN"),
        ("a.csv", "", b"1,t,NaN"),
        ("b.csv", "(HEADER, DELIMITER ';')", b"id;b;"),
        ("a.jsonl", "", br#"{"id":1,"b":true,"f":"NaN","d":1.234,"#),
        ("a.parquet", "", b"PAR1"),
        ("a.bin", "(FORMAT binary)", b"PGCOPY"),
        ("a.csv.gz", "", b"\x1f\x8b"),
        ("a.json.zst", "", b"\x28\xb5\x2f\xfd"),
        ("a.txt.bz2", "", b"BZh"),
        ("a.csv.xz", "", b"\xfd7zXZ"),
        ("a.bin.gz", "(FORMAT binary)", b"\x1f\x8b"),
    ];
    for (name, options, start) in files {
        let path = server.allowed().join(name);
        let file = format!("'{}' {options}", path.display());
        assert_eq!(
            client
                .execute(&format!("COPY t TO {file}"), &[])
                .await
                .unwrap(),
            3
        );
        assert!(fs::read(&path).unwrap().starts_with(start), "{name}");
        client.run(&format!("TRUNCATE u; COPY u FROM {file}")).await;
        assert_eq!(
            client.rows("SELECT * FROM u ORDER BY id").await,
            rows,
            "{name}"
        );
    }
}

#[tokio::test]
async fn random_text_survives_every_dialect() {
    const PIECES: [&str; 14] = [
        "a",
        "é",
        " ",
        ",",
        ";",
        "\"",
        "'",
        "\\",
        "\n",
        "\r",
        "\t",
        "\\.",
        "\\N",
        "some longer words",
    ];
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (id int, a text, b text); CREATE TABLE u (id int, a text, b text)")
        .await;
    let mut random = SmallRng::seed_from_u64(5);
    let mut text = || {
        let text = (0..random.random_range(0..6))
            .map(|_| PIECES.choose(&mut random).unwrap())
            .join("");
        format!("nullif('{}', 'a')", text.replace('\'', "''"))
    };
    let values = (0..200)
        .map(|id| format!("({id}, {}, {})", text(), text()))
        .join(",");
    client.run(&format!("INSERT INTO t SELECT 200 * n + id, a || repeat(b, n), b FROM (VALUES {values}) v (id, a, b), generate_series(0, 49) n")).await;
    let rows = client.rows("SELECT * FROM t ORDER BY id").await;
    let path = server.allowed().join("rows");
    for options in [
        "FORMAT text",
        "FORMAT csv",
        r"FORMAT csv, HEADER, DELIMITER ';', QUOTE '''', ESCAPE '\'",
        "FORMAT json",
    ] {
        let file = format!("'{}' ({options})", path.display());
        client
            .run(&format!("TRUNCATE u; COPY t TO {file}; COPY u FROM {file}"))
            .await;
        assert!(
            client.rows("SELECT * FROM u ORDER BY id").await == rows,
            "{options}"
        );
        if options != "FORMAT json" {
            client.run("TRUNCATE u").await;
            let data = fs::read(&path).unwrap();
            assert!(data.len() > orthant::limits::COPY_CHUNK_BYTES);
            client
                .copy_in(&format!("COPY u FROM STDIN ({options})"), data)
                .await
                .unwrap();
            assert!(
                client.rows("SELECT * FROM u ORDER BY id").await == rows,
                "{options}"
            );
        }
    }
}

#[tokio::test]
async fn a_compressed_file_is_read_whole_or_not_at_all() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t (n int)").await;
    for extension in ["gz", "zst", "bz2", "xz"] {
        let path = server.allowed().join(format!("a.csv.{extension}"));
        let load = format!("COPY t FROM '{}'", path.display());
        client
            .run(&format!(
                "TRUNCATE t; COPY (SELECT generate_series(1, 1000)) TO '{}'",
                path.display()
            ))
            .await;
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() - 3]).unwrap();
        assert!(client.error(&load).await.message().contains("a.csv"));
        fs::write(&path, whole.repeat(2)).unwrap();
        client.run(&load).await;
        assert_eq!(client.rows("SELECT count(*) FROM t").await, ["2000"]);
    }
    let folder = server.allowed();
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE e (n int) STORED AS CSV LOCATION '{}' WITH (header = false)",
            folder.display()
        ))
        .await;
    assert_eq!(client.rows("SELECT count(*) FROM e").await, ["8000"]);
}

#[tokio::test]
async fn a_file_fills_the_listed_columns_and_says_what_it_leaves_out() {
    let server = Server::start();
    let mut client = server.connect().await;
    client
        .run("CREATE TABLE t (id int NOT NULL, price numeric(4,1), s varchar(3) DEFAULT 'x')")
        .await;
    let path = server.allowed().join("a.csv");
    let copy = |columns, options| format!("COPY t {columns} FROM '{}' {options}", path.display());
    fs::write(&path, "Prices\nPrice,Note,Id\n1.25,a,1\n,,\n").unwrap();
    client.run(&copy("(id, price)", "")).await;
    assert_eq!(client.notices().len(), 3);
    assert_refused(
        &client,
        &[
            (&copy("", "(HEADER)"), "42703"),
            (&copy("(id, price)", "(KEEP_BLANK_ROWS)"), "23502"),
        ],
    )
    .await;
    fs::write(&path, "id,cost\n2,3\n").unwrap();
    assert_refused(
        &client,
        &[(&copy("(id, price)", "(HEADER MATCH)"), "42703")],
    )
    .await;
    client.run(&copy("(id, price)", "(HEADER)")).await;
    assert!(client.notices()[0].contains("in order"));

    let parquet = server.allowed().join("a.parquet").display().to_string();
    let through = |query| format!("COPY ({query}) TO '{parquet}'; COPY t FROM '{parquet}'");
    client
        .run(&through(
            "SELECT 'abc' AS \"S\", 3::int8 AS id, 2.55 AS price",
        ))
        .await;
    let refused = [
        (
            &*through("SELECT 'abcd' AS s, 4 AS id, 1 AS price"),
            "22001",
        ),
        (&through("SELECT 'a' AS s, 4.5 AS id, 1 AS price"), "22P02"),
        (&through("SELECT 4 AS id"), "42703"),
    ];
    assert_refused(&client, &refused).await;
    assert_eq!(
        client.rows("SELECT * FROM t ORDER BY id").await,
        ["1|1.3|x", "2|3.0|x", "3|2.6|abc"]
    );
}

#[tokio::test]
async fn a_failure_leaves_the_file_and_the_table_as_they_were() {
    let server = Server::start();
    let client = server.connect().await;
    let path = server.allowed().join("a.csv");
    let export = |query| {
        format!(
            "COPY ({query} FROM generate_series(1, 30000) n ORDER BY n) TO '{}'",
            path.display()
        )
    };
    client
        .run(&export("SELECT n + 2768, repeat('x', 100)"))
        .await;
    let before = fs::read(&path).unwrap();
    assert_refused(&client, &[(&export("SELECT 1 / (n - 29000)"), "22012")]).await;
    assert!(fs::read(&path).unwrap() == before);
    assert_eq!(fs::read_dir(server.allowed()).unwrap().count(), 1);

    client.run("CREATE TABLE t (n smallint, s text)").await;
    let error = client
        .error(&format!("COPY t FROM '{}'", path.display()))
        .await;
    assert_eq!(error.detail(), Some("COPY t, line 30000, column n."));
    assert_eq!(client.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn only_allowed_folders_are_read_and_written() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT 1 AS n").await;
    let (allowed, outside) = (server.allowed(), server.dir().join("outside"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("a.csv"), "2\n").unwrap();
    symlink(&outside, allowed.join("folder")).unwrap();
    symlink(outside.join("a.csv"), allowed.join("link.csv")).unwrap();
    symlink(outside.join("new.csv"), allowed.join("dangling.csv")).unwrap();
    for (path, state) in [
        ("../outside/a.csv", "42501"),
        ("../outside/new.csv", "42501"),
        ("folder/new.csv", "42501"),
        ("link.csv", "42501"),
        ("dangling.csv", "58P01"),
        ("missing/../../outside/new.csv", "58P01"),
        ("", "42809"),
    ] {
        for way in ["FROM", "TO"] {
            let sql = format!("COPY t {way} '{}'", allowed.join(path).display());
            assert_refused(&client, &[(&sql, state)]).await;
        }
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read(outside.join("a.csv")).unwrap(), b"2\n");
}

#[tokio::test]
async fn the_data_folder_is_closed_even_inside_an_allowed_one() {
    let server = Server::start_with(&["--allow-path", "."]);
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT 1 AS n").await;
    let stored = fs::read_dir(server.dir().join("data/files"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let refused = [
        ("COPY t TO 'data/a.csv'", "42501"),
        (&format!("COPY t TO '{}'", stored.display()), "42501"),
        (&format!("COPY t FROM '{}'", stored.display()), "42501"),
    ];
    assert_refused(&client, &refused).await;
    client
        .run("COPY t TO 'a.parquet'; CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '.'")
        .await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["1"]);
}

#[tokio::test]
async fn rows_that_look_like_padding_or_a_header_come_back_or_are_refused() {
    let server = Server::start();
    let client = server.connect().await;
    let file = format!("'{}'", server.allowed().join("a.csv").display());
    let export = |columns: &str, rows: &str| {
        format!(
            "DROP TABLE IF EXISTS t, u; CREATE TABLE t ({columns}); CREATE TABLE u ({columns}); INSERT INTO t VALUES {rows}; COPY t TO {file}"
        )
    };
    for (columns, rows) in [
        ("a text, b text", "('x', 'y'), ('', ''), (' ', NULL)"),
        (
            "name text, type text, n int",
            "('Name', 'type', 1), ('a', 'b', 2)",
        ),
        ("a text, b text", "('\u{feff}x', 'y')"),
    ] {
        client.run(&export(columns, rows)).await;
        client.run(&format!("COPY u FROM {file}")).await;
        assert_eq!(
            client.rows("SELECT * FROM u").await,
            client.rows("SELECT * FROM t").await
        );
    }
    client
        .run(&export("a text, b text", "('a;b;c', 'x'), ('d;e;f', 'y')"))
        .await;
    assert_refused(&client, &[(&format!("COPY u FROM {file}"), "22P04")]).await;
}
