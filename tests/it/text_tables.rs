//! External tables over CSV and JSON Lines.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::harness::Server;
use crate::tables::assert_refused;

const TYPES: &str = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'e'::regclass AND attnum > 0 ORDER BY attnum";

fn create(columns: &str, format: &str, location: &Path) -> String {
    format!(
        "CREATE EXTERNAL TABLE e {columns} STORED AS {format} LOCATION '{}'",
        location.display()
    )
}

#[tokio::test]
async fn an_inferred_type_holds_every_value_unchanged() {
    let long = "0.12345678901234567890123456789";
    let huge = "9".repeat(50);
    let cases: &[(&[&str], &str)] = &[
        (&["1", "-9223372036854775808"], "bigint"),
        (&["1", "9223372036854775808"], "numeric(38,0)"),
        (&["1", &huge], "text"),
        (&["1.50", "-0.25"], "numeric(18,2)"),
        (&[long, long], "numeric(38,29)"),
        (&["1e-30", "NaN"], "double precision"),
        (&["1e-30", "12345678901234567891"], "text"),
        (&["12345", "01234"], "text"),
        (&["+4930123", "+4930124"], "text"),
        (&["192.168.100.200", "172.116.254.100"], "text"),
        (&["1.2.24", "1.3.24"], "text"),
        (&["1", "n/a"], "text"),
        (&["2024-02-29", "2023-02-29"], "text"),
        (&["2024-02-29", "1999-12-31"], "date"),
        (
            &["2024-02-29 10:00:00.5", "2024-03-01 00:00:00"],
            "timestamp without time zone",
        ),
        (
            &["2024-02-29 10:00:00+00", "2024-03-01 00:00:00+00"],
            "timestamp with time zone",
        ),
        (&["2024-02-29 10:00:00+02", "2024-03-01 00:00:00"], "text"),
        (&["10:00:00", "23:59:59"], "time without time zone"),
    ];
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.csv");
    let header = (0..cases.len()).map(|at| format!("C {at}")).join(",");
    let row = |at: usize| cases.iter().map(move |(values, _)| values[at]);
    fs::write(
        &file,
        format!("{header}\n{}\n{}\n", row(0).join(","), row(1).join(",")),
    )
    .unwrap();
    client.run(&create("", "CSV", &file)).await;
    assert_eq!(
        client.rows(TYPES).await,
        cases.iter().map(|(_, name)| *name).collect_vec()
    );
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY c_0 DESC").await,
        [row(0).join("|"), row(1).join("|")]
    );
}

#[tokio::test]
async fn a_notice_names_the_value_that_makes_a_column_text() {
    let server = Server::start();
    let mut client = server.connect().await;
    let file = server.allowed().join("a.csv");
    fs::write(&file, "s,n\na,1\n2,n/a\nb,3\n").unwrap();
    client.run(&create("", "CSV", &file)).await;
    let notices = client.notices();
    assert_eq!(notices.len(), 1);
    assert!(notices[0].contains("\"n\" is text because of \"n/a\" on line 3"));
    client
        .run(&format!(
            "DROP TABLE e; {} WITH (null = 'n/a')",
            create("", "CSV", &file)
        ))
        .await;
    assert_eq!(client.rows("SELECT sum(n) FROM e").await, ["4"]);
}

#[tokio::test]
async fn a_later_file_is_matched_by_name_and_never_rounded() {
    let server = Server::start();
    let client = server.connect().await;
    let folder = server.allowed();
    fs::write(folder.join("a.csv"), "n,price,day\n1,1.5,2024-01-01\n").unwrap();
    fs::write(folder.join("notes.txt"), "not rows").unwrap();
    client.run(&create("", "CSV", &folder)).await;
    client.run("ALTER TABLE e RENAME price TO cost").await;
    let later = folder.join("b.TSV");
    fs::write(&later, "Price\tN\tnew\n2,5\t2\tx\n").unwrap();
    fs::write(folder.join("empty.csv"), "").unwrap();
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY n").await,
        ["1|1.5|2024-01-01", "2|2.5|NULL"]
    );
    for (data, column) in [
        ("n,price\n2,2.25\n", "price"),
        ("n\n007\n", "n"),
        ("day\n2024-01-01 10:00\n", "day"),
    ] {
        fs::write(&later, data).unwrap();
        let error = client.error("SELECT count(*) FROM e").await;
        assert_eq!(error.code().code(), "42804", "{error}");
        assert!(
            error
                .detail()
                .unwrap()
                .contains(&format!("b.TSV\", line 2, column {column}")),
            "{error}"
        );
    }
    fs::write(&later, "other,things\n1,2\n").unwrap();
    assert_refused(&client, &[("SELECT count(*) FROM e", "42703")]).await;
}

#[tokio::test]
async fn options_describe_the_files() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.dat");
    fs::write(&file, "anything \"\nNA~'a~\\'b'~2024-07-01 12:00\n~~\n").unwrap();
    let options = r"WITH (header = false, skip = 1, delimiter = '~', quote = '''', escape = '\', null = 'NA', keep_blank_rows = true)";
    client.run("SET TimeZone = 'Europe/Paris'").await;
    client
        .run(&format!(
            "{} {options}",
            create("(n int, s text, at timestamptz)", "CSV", &file)
        ))
        .await;
    client
        .run("SET TimeZone = 'UTC'; ALTER TABLE e DROP n")
        .await;
    assert_eq!(
        client.rows("SELECT * FROM e").await,
        ["a~'b|2024-07-01 10:00:00+00", "|NULL"]
    );
    client
        .run(&format!(
            "DROP TABLE e; {} {options}",
            create("", "CSV", &file)
        ))
        .await;
    assert_eq!(
        client.rows("SELECT count(column3), count(*) FROM e").await,
        ["1|2"]
    );

    client.run("DROP TABLE e").await;
    fs::write(&file, "a,b\n1,2\n").unwrap();
    let with = |format, options| format!("{} WITH ({options})", create("", format, &file));
    let refused = [
        (&*with("CSV", "colour = 'red'"), "22023"),
        (&with("CSV", "encoding = 'martian'"), "22023"),
        (&with("CSV", "date_order = 'ydm'"), "22023"),
        (&with("JSON", "delimiter = ';'"), "22023"),
        (&create("", "AVRO", &file), "0A000"),
        (&create("(a int, c int)", "CSV", &file), "42703"),
        (&create("(a int DEFAULT 1)", "CSV", &file), "0A000"),
        (&create("", "CSV", &server.allowed()), "58P01"),
        ("SELECT * FROM e", "42P01"),
    ];
    assert_refused(&client, &refused).await;
}

#[tokio::test]
async fn json_lines_keep_their_digits_and_their_nesting() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.jsonl");
    let lines = [
        r#"{"ID": 12345678901234567890, "price": 0.10000000000000000001, "zip": "123", "tags": ["a", {"b": 1}]}"#,
        "  ",
        r#"{"tags": "x", "id": 2, "zip": "Zo\u00eb\n", "price": null, "day": "25.03.2024", "ok": true}"#,
        "{}",
    ];
    fs::write(&file, format!("\u{feff}{}", lines.join("\r\n"))).unwrap();
    client.run(&create("", "JSON", &file)).await;
    assert_eq!(
        client.rows(TYPES).await,
        [
            "numeric(38,0)",
            "numeric(38,20)",
            "text",
            "json",
            "date",
            "boolean"
        ]
    );
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY id").await,
        [
            "2|NULL|Zoë\n|\"x\"|2024-03-25|t",
            r#"12345678901234567890|0.10000000000000000001|123|["a", {"b": 1}]|NULL|NULL"#,
            "NULL|NULL|NULL|NULL|NULL|NULL",
        ]
    );
    client.run("DROP TABLE e").await;
    for (data, says) in [
        ("[{\"n\": 1}]", "line 1. It starts an array"),
        ("{\"n\": 1}\n{\"n\": 2,}", "line 2"),
        ("{\"n\": 1} {\"n\": 2}", "line 1"),
        ("{\"n\": 1}\n{\"n\": 2", "line 2"),
        ("{\"n\": 1, \"N\": 2}", "two keys"),
        ("{\"n\": 1}\n{\"n\": 1.5}", "line 2, column n"),
        ("{\"other\": 1}", "any of the columns"),
    ] {
        fs::write(&file, data).unwrap();
        let error = client
            .error(&create("(n int)", "JSON", &file))
            .await
            .to_string();
        assert!(error.contains(says), "{data}: {error}");
    }
}

#[tokio::test]
async fn a_manual_table_keeps_its_rows_until_it_is_refreshed() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.csv");
    fs::write(&file, "n\n1\n").unwrap();
    client
        .run(&format!(
            "{} WITH (refresh = 'manual')",
            create("", "CSV", &file)
        ))
        .await;
    fs::write(&file, "n\nbad\n").unwrap();
    assert_refused(&client, &[("REFRESH TABLE e", "22P02")]).await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["1"]);
    fs::write(&file, "n\n2\n").unwrap();
    client.run("REFRESH TABLE e").await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["2"]);
}

#[tokio::test]
async fn copies_outlast_a_restart_but_not_their_files() {
    let mut server = Server::start();
    let client = server.connect().await;
    let (file, folder) = (
        server.allowed().join("a.csv"),
        server.dir().join("data/converted"),
    );
    let copies = || {
        let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        entries
            .map(|entry| (entry.path(), entry.metadata().unwrap().modified().unwrap()))
            .collect_vec()
    };
    client
        .run(&create("(n int)", "CSV", &server.allowed()))
        .await;
    for n in ["1", "2", "3"] {
        fs::write(&file, format!("n\n{n}\n")).unwrap();
        assert_eq!(client.rows("SELECT n FROM e").await, [n]);
    }
    server.signal("TERM");
    let kept = copies();
    assert_eq!(kept.len(), 1);

    fs::write(folder.join(".unfinished"), "").unwrap();
    server.restart();
    assert_eq!(server.connect().await.rows("SELECT n FROM e").await, ["3"]);
    assert_eq!(copies(), kept);

    fs::write(&kept[0].0, "cut short").unwrap();
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["3"]);
    client.run("DROP TABLE e").await;
    server.signal("TERM");
    assert_eq!(copies(), []);
}

#[tokio::test]
async fn a_short_header_is_not_taken_for_a_title() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.csv");
    fs::write(&file, "name,city\nal,x,y\nbob,z,w\n").unwrap();
    let sql = format!("{}; SELECT * FROM e", create("", "CSV", &file));
    assert_refused(&client, &[(&sql, "22P04")]).await;
}

#[tokio::test]
async fn files_with_too_many_columns_are_refused_unless_some_are_declared() {
    let server = Server::start();
    let (client, path) = (server.connect().await, server.allowed().join("wide"));
    let names = || (0..20_000).map(|at| format!("c{at}"));
    let csv = format!("{}\n{}\n", names().join(","), names().map(|_| 7).join(","));
    let json = format!("{{\"{}\": 7}}\n", names().join("\": 7, \""));
    for (format, text) in [("CSV", csv), ("JSON", json)] {
        fs::write(&path, text).unwrap();
        let error = client.error(&create("", format, &path)).await;
        assert_eq!(error.code().code(), "54000");
        assert_eq!(error.hint(), Some("Declare the columns to read."));
        client.run(&create("(c1 int)", format, &path)).await;
        assert_eq!(client.rows("SELECT * FROM e; DROP TABLE e").await, ["7"]);
    }

    // Delimiters at the ends of the lines are not columns.
    let padding = ",".repeat(2000);
    fs::write(&path, format!("c1{padding}\n7{padding}\n")).unwrap();
    client.run(&create("", "CSV", &path)).await;
    assert_eq!(client.rows("SELECT * FROM e").await, ["7"]);
}
