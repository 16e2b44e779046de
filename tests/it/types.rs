//! The text and binary forms of every type.

use itertools::Itertools;

use crate::harness::Server;
use crate::raw::{Raw, cells, summary};

/// Sends a value as the parameter of `SELECT $1`, and returns it or the error.
fn echo(raw: &mut Raw, oid: u32, value: &[u8], formats: [u16; 2]) -> Result<Vec<u8>, String> {
    raw.parse("", "SELECT $1", &[oid])
        .bind("", "", &[value], formats)
        .execute("", 0)
        .sync();
    let mut result = Err("no row".to_owned());
    loop {
        match raw.receive().unwrap() {
            (b'D', body) => result = Ok(cells(&body)[0].to_vec()),
            (b'E', body) => result = Err(summary(b'E', &body)),
            (b'Z', _) => return result,
            _ => {}
        }
    }
}

#[test]
fn values_read_and_print_as_in_postgresql() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.query("SET timezone = 'America/New_York'").replies();
    let mut differences = Vec::new();
    for line in include_str!("types.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        let (oid, input, text, binary) = line.split('\t').collect_tuple().unwrap();
        let mut check = |input: &[u8], formats, expected: &str| {
            let actual = match echo(&mut raw, oid.parse().unwrap(), input, formats) {
                Ok(bytes) if formats[1] == 1 => hex::encode(bytes),
                Ok(bytes) => String::from_utf8(bytes).unwrap(),
                Err(error) => error,
            };
            if actual != expected {
                differences.push(format!("{line}: formats {formats:?} gave {actual}"));
            }
        };
        check(input.as_bytes(), [0, 0], text);
        if binary != "-" {
            check(input.as_bytes(), [0, 1], binary);
            check(&hex::decode(binary).unwrap(), [1, 0], text);
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn values_that_cannot_be_held_are_refused() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    let cases: [(u32, &[u8], u16, &str); 11] = [
        (1700, b"NaN", 0, "0A000"),
        (1700, b"1e38", 0, "22003"),
        (1700, b"1e-39", 0, "22003"),
        (1700, b"\0\x01\0\0\0\0\0\0\x27\x10", 1, "22P03"),
        (1082, b"infinity", 0, "0A000"),
        (1082, b"\x7f\xff\xff\xff", 1, "22008"),
        (1184, b"2026-07-01 12:00 IST", 0, "22007"),
        (1186, b"3000000 hours", 0, "22015"),
        (23, b"\0\0\0\0\x01", 1, "22P03"),
        (25, b"a\0b", 0, "22021"),
        (25, b"\xc3", 1, "22021"),
    ];
    for (oid, value, format, code) in cases {
        assert_eq!(
            echo(&mut raw, oid, value, [format, 0]),
            Err(format!("E({code})")),
            "{value:?}"
        );
    }
}

#[tokio::test]
async fn modifiers_round_and_bound_input() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (price numeric(5,2), code varchar(2))")
        .await;
    let copy = async |data| client.copy_in("COPY t FROM STDIN", data).await;
    copy("-1.005\tñé  \n0.004\t\n999.994\t\\N\n1e1\ta\n")
        .await
        .unwrap();
    assert_eq!(
        client.rows("SELECT * FROM t ORDER BY 1").await,
        ["-1.01|ñé", "0.00|", "10.00|a", "999.99|NULL"]
    );
    assert_eq!(
        copy("999.995\ta\n").await.unwrap_err().code().code(),
        "22003"
    );
    assert_eq!(copy("1\tabc\n").await.unwrap_err().code().code(), "22001");
}
