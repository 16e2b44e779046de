//! `COPY ... FROM STDIN`.

use std::fmt::Write;
use std::pin::pin;

use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

use crate::harness::Server;
use crate::tables::assert_refused;

const TABLE: &str = "DROP TABLE IF EXISTS t; CREATE TABLE t (id int NOT NULL, s text)";

#[tokio::test]
async fn text_and_csv_follow_postgresql() {
    let cases: &[(&str, &str, &[&str])] = &[
        (
            "",
            "1\ta\n2\t\\N\n3\t\n4\t\\\\N",
            &["1|a", "2|NULL", "3|", "4|\\N"],
        ),
        ("", "1\t\\t\\101\\x41\\q\\\t\\\nz\n\\.\n", &["1|\tAAq\t\nz"]),
        (
            "WITH DELIMITER AS ';' NULL AS ''",
            "1;\r\n2;é\r\n",
            &["1|NULL", "2|é"],
        ),
        (
            "CSV",
            "1,\n2,\"\"\n3,\"a,\"\"b\"\"\nc\"\n4,x\"y,\"z",
            &["1|NULL", "2|", "3|a,\"b\"\nc", "4|xy,z"],
        ),
        ("CSV", "\u{feff}1, a \r2,\\N\r", &["1| a ", "2|\\N"]),
        ("DELIMITER ';' CSV HEADER", "id;\"s\ns\"\n1;a\n", &["1|a"]),
        (
            "(FORMAT csv, HEADER, NULL 'NA')",
            "id,s\n1,NA\n2,\"NA\"\n",
            &["1|NULL", "2|NA"],
        ),
        (
            "(FORMAT csv, QUOTE '''', ESCAPE '\\')",
            r"1,'a\'\\\b'",
            &[r"1|a'\\b"],
        ),
        ("(FORMAT csv, FORCE_NULL (s))", "1,\"\"\n", &["1|NULL"]),
        ("(FORMAT csv, FORCE_NOT_NULL (s))", "1,\n", &["1|"]),
        ("CSV HEADER", "", &[]),
    ];
    let server = Server::start();
    let client = server.connect().await;
    for (options, data, rows) in cases {
        client.run(TABLE).await;
        let sql = format!("COPY t FROM STDIN {options}");
        assert_eq!(
            client.copy_in(&sql, data).await.expect(data),
            rows.len() as u64
        );
        assert_eq!(client.rows("SELECT * FROM t ORDER BY id").await, *rows);
    }
}

#[tokio::test]
async fn a_failed_load_says_where_and_adds_nothing() {
    let cases: &[(&[u8], &str, &str)] = &[
        (b"1,\"a\nb\"\nx,c\n", "22P02", "line 3, column id"),
        (b"1,a\n,b\n", "23502", "line 2, column id"),
        (b"1,a\n2\n", "22P04", "line 2"),
        (b"1,a\n\n2,b\n", "22P04", "line 2"),
        (b"1,a\n\"1,000\",b\n", "22P02", "line 2, column id"),
        (b"1,a\0\nx,b\n3\n", "22021", "line 1, column s"),
        (b"1,a,b\n", "22P04", "line 1"),
        (b"1,a\n2,\"b\n3,c\n", "22P04", "line 2"),
        (b"1,a\n2,b\r\n", "22P04", "line 2"),
        (b"1,caf\xe9\n", "22021", "line 1"),
        (b"1,a\0\n", "22021", "line 1"),
    ];
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLE).await;
    for (data, state, place) in cases {
        let error = client
            .copy_in("COPY t FROM STDIN CSV", data)
            .await
            .unwrap_err();
        assert_eq!(error.code().code(), *state, "{error}");
        assert!(error.detail().unwrap().contains(place), "{error}");
    }
    let refused = [
        ("COPY t FROM STDIN (FORMAT xml)", "22023"),
        ("COPY t FROM STDIN (QUOTE '\"')", "0A000"),
        ("COPY t FROM STDIN (ENCODING 'latin1')", "0A000"),
        ("COPY t FROM STDIN (FORMAT csv, FORMAT text)", "42601"),
        ("COPY t FROM STDIN (FORMAT csv, DELIMITER '\"')", "22023"),
        ("COPY t (nope) FROM STDIN", "42703"),
        ("COPY t FROM PROGRAM 'true'", "0A000"),
        ("COPY t FROM STDIN (FORMAT json)", "0A000"),
        ("COPY t FROM STDIN (FORMAT csv, DATE_ORDER 'dmy')", "0A000"),
    ];
    assert_refused(&client, &refused).await;
    assert_eq!(client.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn rows_may_straddle_the_chunks_of_a_large_load() {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLE).await;
    let mut data = format!("\"{}\",0\r\n", "long\n".repeat(500_000));
    for id in 1..=100_000 {
        write!(data, "\"é\r\n\"\"{id}\"\"\",{id}\r\n").unwrap();
    }
    let sql = "COPY t (s, id) FROM STDIN CSV";
    let error = client
        .copy_in(sql, format!("{data}a,b\r\n"))
        .await
        .unwrap_err();
    assert!(error.detail().unwrap().contains("line 700002,"), "{error}");
    assert_eq!(client.copy_in(sql, data).await.unwrap(), 100_001);
    let intact = "SELECT count(*), sum(id) FROM t WHERE s = 'é\r\n\"' || id::text || '\"'";
    assert_eq!(client.rows(intact).await, ["100000|5000050000"]);
    assert_eq!(
        client.rows("SELECT length(s) FROM t WHERE id = 0").await,
        ["2500000"]
    );
}

#[tokio::test]
async fn the_binary_format_loads() {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLE).await;
    let sink = client
        .inner
        .copy_in("COPY t FROM STDIN BINARY")
        .await
        .unwrap();
    let mut writer = pin!(BinaryCopyInWriter::new(sink, &[Type::INT4, Type::TEXT]));
    for id in 0..100_000 {
        let text = (id % 2 == 0).then_some("even");
        writer.as_mut().write(&[&id, &text]).await.unwrap();
    }
    assert_eq!(writer.finish().await.unwrap(), 100_000);
    assert_eq!(
        client.rows("SELECT sum(id), count(s), min(s) FROM t").await,
        ["4999950000|50000|even"]
    );
    let error = client
        .copy_in("COPY t FROM STDIN BINARY", "1,a\n")
        .await
        .unwrap_err();
    assert_eq!(error.code().code(), "22P04");
}
