//! CSV as people save it, through both `COPY` and external tables.

use std::fmt::Write;
use std::fs;

use itertools::Itertools;
use tokio_postgres::error::DbError;

use crate::harness::{Client, Server};

const COLUMNS: &str = "id int, day date, name text, amount numeric(9,2)";
const CLEAN: &str = "id,day,name,amount\n1,2024-02-01,Zoë,1234.50\n2,2024-03-25,Bob,-7.25\n";
const ROWS: [&str; 2] = ["1|2024-02-01|Zoë|1234.50", "2|2024-03-25|Bob|-7.25"];

/// What `COPY`, a table with these columns and a table with inferred ones each make of a file.
async fn read(
    (server, client): &(Server, Client),
    columns: &str,
    data: &[u8],
    options: &[(&str, &str)],
) -> [Result<Vec<String>, DbError>; 3] {
    let path = server.allowed().join("rows.csv");
    fs::write(&path, data).unwrap();
    let with = |between: &str| match options {
        [] => String::new(),
        _ => format!(
            "WITH ({})",
            options
                .iter()
                .map(|(name, value)| format!("{name} {between} '{value}'"))
                .join(", ")
        ),
    };
    let (path, names) = (
        path.display(),
        columns
            .split(", ")
            .map(|column| column.split(' ').next().unwrap())
            .join(", "),
    );
    let external = |list| {
        format!(
            "CREATE EXTERNAL TABLE t {list} STORED AS CSV LOCATION '{path}' {}",
            with("=")
        )
    };
    let run = async |load: String| {
        client.run("DROP TABLE IF EXISTS t").await;
        client
            .try_rows(&format!("{load}; SELECT {names} FROM t ORDER BY id"))
            .await
    };
    [
        run(format!(
            "CREATE TABLE t ({columns}); COPY t FROM '{path}' {}",
            with("")
        ))
        .await,
        run(external(format!("({columns})"))).await,
        run(external(String::new())).await,
    ]
}

async fn start() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    (server, client)
}

#[track_caller]
fn assert_says(result: Result<Vec<String>, DbError>, parts: &[&str]) {
    let error = result.expect_err(parts[0]).to_string();
    assert!(
        parts.iter().all(|part| error.contains(part)),
        "{error}\nshould say {parts:?}"
    );
}

#[tokio::test]
async fn saved_forms_load_as_the_clean_file_does() {
    let semicolons = CLEAN.replace(',', ";");
    let dates = |first, second| {
        CLEAN
            .replace("2024-02-01", first)
            .replace("2024-03-25", second)
    };
    let amounts = |first, second| {
        semicolons
            .replace("1234.50", first)
            .replace("-7.25", second)
    };
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 2),
        semicolons.clone(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        format!("sep=:\r\n{}", CLEAN.replace(',', ":")),
        format!("\n{},,,\n \n", CLEAN.replace('\n', "\n\n")),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace("id,day,name,amount", " ID ,Day,\"NAME\",Amount "),
        format!("Sales for 2024,,,\nExported by,Ann,,\n,,,\n{CLEAN}"),
        format!("Sales, by day\n\n{semicolons}"),
        CLEAN
            .lines()
            .map(|line| line.split(',').rev().join(","))
            .join("\n"),
        CLEAN
            .lines()
            .map(|line| format!("\"{}\"", line.replace(',', "\",\"")))
            .join("\n"),
        CLEAN.lines().map(|line| format!("extra,{line}")).join("\n"),
        dates("01/02/2024", "25/03/2024"),
        dates("2/1/24", "3/25/24"),
        dates("1.2.2024", "25.3.2024"),
        dates("2024/02/01", "2024.03.25"),
        dates("1 Feb 2024", "\"March 25, 2024\""),
        CLEAN.replace("1234.50", "\"1,234.50\""),
        amounts("1234,50", "-7,25"),
        amounts("1.234,50", "−7,25"),
        amounts("1\u{a0}234,50", "(7,25)"),
        amounts("1'234.50", "7.25-"),
    ];
    let marked = format!("\u{feff}{CLEAN}");
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|bytes| marked.encode_utf16().flat_map(bytes).collect());
    let session = start().await;
    for data in texts.map(String::into_bytes).into_iter().chain(utf16) {
        for (way, result) in read(&session, COLUMNS, &data, &[])
            .await
            .into_iter()
            .enumerate()
        {
            let result = result.map_err(|error| error.to_string());
            assert_eq!(
                result,
                Ok(ROWS.map(String::from).to_vec()),
                "{way}: {}",
                String::from_utf8_lossy(&data)
            );
        }
    }
}

#[tokio::test]
async fn an_ambiguous_form_is_an_error_until_an_option_settles_it() {
    type Case = (
        &'static str,
        &'static [u8],
        &'static str,
        (&'static str, &'static str),
        &'static str,
    );
    let cases: [Case; 9] = [
        (
            "v date",
            b"id,v\n1,01/02/2024\n",
            "line 2, column v",
            ("date_order", "dmy"),
            "1|2024-02-01",
        ),
        (
            "v date",
            b"id,v\n1,31/01/24\n",
            "line 2, column v",
            ("date_order", "dmy"),
            "1|2024-01-31",
        ),
        (
            "v timestamp",
            b"id,v\n\n1,1/2/2024 1:30 PM\n",
            "line 3, column v",
            ("date_order", "mdy"),
            "1|2024-01-02 13:30:00",
        ),
        (
            "v int",
            b"id;v\n1;1.234\n",
            "line 2, column v",
            ("decimal", ","),
            "1|1234",
        ),
        (
            "v int",
            b"id,v\n1,\"1,234\"\n",
            "line 2, column v",
            ("decimal", "."),
            "1|1234",
        ),
        (
            "v numeric(5,3)",
            b"id;v\n1;1.234\n",
            "line 2, column v",
            ("decimal", "."),
            "1|1.234",
        ),
        (
            "v numeric(5,3)",
            b"id\tv\n1\t1,234\n",
            "line 2, column v",
            ("decimal", ","),
            "1|1.234",
        ),
        (
            "v text",
            b"id,v\n1,caf\xe9 \x80\n",
            "line 2",
            ("encoding", "WIN1252"),
            "1|café €",
        ),
        (
            "v int",
            b"id,v\n1,5\nTotal,5\n\n",
            "line 3",
            ("footer", "true"),
            "1|5",
        ),
    ];
    let session = start().await;
    for (column, data, place, option, row) in cases {
        let columns = format!("id int, {column}");
        for result in read(&session, &columns, data, &[]).await {
            assert_says(result, &[place, &format!("option {}", option.0)]);
        }
        for result in read(&session, &columns, data, &[option]).await {
            assert_eq!(result.unwrap(), [row]);
        }
    }
    let [copied, ..] = read(&session, "id text, v text", b"a;1,5\nb;2,5\n", &[]).await;
    assert_says(copied, &["',' or ';'", "option delimiter"]);
    let [.., inferred] = read(&session, "id int", b"1,a\n2,b\n", &[]).await;
    assert_says(inferred, &["line 1", "option header"]);
}

#[tokio::test]
async fn values_that_can_be_read_in_one_way_settle_the_others() {
    let cases = [
        ("id,v,w\n1,1.234,\n", "1|1.234|NULL"),
        ("id;v;w\n1;1.234;0.5\n", "1|1.234|0.5"),
        ("id;v;w\n1;1,234;0,5\n", "1|1.234|0.5"),
        ("id,v,w\n1,1.234,\"1,234.5\"\n", "1|1.234|1234.5"),
    ];
    let session = start().await;
    let columns = "id int, v numeric(7,3), w numeric(5,1)";
    for (data, row) in cases {
        for result in read(&session, columns, data.as_bytes(), &[]).await {
            assert_eq!(result.unwrap(), [row], "{data}");
        }
    }
    for data in [
        "id,v,w\n1,1.234,\"0,5\"\n",
        "id,v,w\n1,1.234,\n2,1.5,\n3,\"2,5\",\n",
    ] {
        let [copied, declared, _] = read(&session, columns, data.as_bytes(), &[]).await;
        assert_says(copied, &["ambiguous", "line 2, column v"]);
        assert_says(declared, &["ambiguous", "line 2, column v"]);
    }
}

#[tokio::test]
async fn what_the_last_row_of_a_large_file_shows_holds_for_the_first() {
    let mut data = "id,day,amount,code,note\n".to_owned();
    for id in 1..=12_000 {
        writeln!(
            data,
            "{id},01/02/2024,1.234,{id},\"{}\n5\"\" nail\"",
            "x".repeat(150)
        )
        .unwrap();
    }
    let session = start().await;
    let columns = "id int, day date, amount numeric(8,1), code text";
    for result in read(
        &session,
        columns,
        format!("{data}12001,25/02/2024,\"0,5\",007,5\" nail\n").as_bytes(),
        &[],
    )
    .await
    {
        let rows = result.unwrap();
        assert_eq!(
            [&rows[0], &rows[12_000]],
            ["1|2024-02-01|1234.0|1", "12001|2024-02-25|0.5|007"]
        );
    }
    let data = data.replace("01/02", "13/02").replace("1.234", "1.5");
    for result in read(
        &session,
        columns,
        format!("{data}0,02/13/2024,1,1,\n").as_bytes(),
        &[],
    )
    .await
    {
        assert_says(result, &["line 24002, column day", "date_order"]);
    }
}

#[tokio::test]
async fn a_damaged_table_is_refused_rather_than_shifted() {
    let cases: [(&[u8], &[&str]); 6] = [
        (b"id,v,w\n1,2,\n2,1,234,\n3,4,\n", &["extra data", "line 3"]),
        (b"id,v,w\n1,2,3\n2,1\n3,4,5\n", &["missing data", "line 3"]),
        (b"id,v,w\n1,2,\"x\n2,1,y\n", &["unterminated", "line 2"]),
        (
            b"id,v,w\n1,2,\"x\n2,1,\"y\"\n",
            &["closing quote", "line 2"],
        ),
        (b"id,v,w,v\n1,2,3,4\n", &["\"v\"", "line 1"]),
        (b"id,v,w\n1,2,a\0\n", &["0x00", "line 2, column w"]),
    ];
    let session = start().await;
    let columns = "id int, v int, w text";
    for (data, parts) in cases {
        for result in read(&session, columns, data, &[]).await {
            assert_says(result, parts);
        }
    }
    for result in read(
        &session,
        columns,
        b"id,v,w\n1,2,\x83\x41\n2,3,\x83\n",
        &[("encoding", "sjis")],
    )
    .await
    {
        assert_says(result, &["line 3", "encoding"]);
    }
}

#[tokio::test]
async fn a_value_that_is_a_columns_name_is_not_a_header() {
    let session = start().await;
    let [copied, ..] = read(&session, "id text", b"a\nid\n b \n", &[]).await;
    assert_eq!(copied.unwrap(), [" b ", "a", "id"]);
}
