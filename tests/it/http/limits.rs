//! Large results, slow and vanished clients, and the limits on requests.

use std::io::{Read, Write};
use std::net::TcpStream;

use orthant::limits::{MAX_HTTP_BODY_BYTES, MAX_HTTP_CONNECTIONS, MAX_HTTP_HEAD_BYTES};
use serde_json::json;

use super::client::Reply;
use super::{Web, ann, eventually, shop};
use crate::harness::Server;

/// Gives no row for hours.
const ENDLESS: &str = "SELECT sum(n % 7) FROM generate_series(1, 100000000000000) AS n";
const FLOOD: &str = "SELECT n, repeat('x', 100) FROM generate_series(1, 100000000000000) AS n";

fn await_sessions(server: &Server, count: f64) {
    let nobody = Web::new(server.http_address);
    eventually("the count of sessions", || {
        nobody.metric("orthant_sessions") == Some(count)
    });
}

#[test]
fn a_large_result_streams_and_a_late_error_breaks_it_off() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    assert!(web.query("SELECT 1").header("content-length").is_some());
    let whole = web.query("SELECT n FROM generate_series(1, 100000) AS n");
    assert_eq!(whole.header("transfer-encoding"), Some("chunked"));
    assert_eq!(whole.expect(200)["rows"].as_array().unwrap().len(), 100_000);

    let sql = "SELECT n, 1 / (400000 - n) FROM generate_series(1, 400000) AS n";
    for format in ["json", "csv"] {
        let broken = web.post("/api/query", json!({"sql": sql, "format": format}));
        assert!(
            !broken.is_whole
                && serde_json::from_str::<serde_json::Value>(broken.text(200)).is_err()
        );
    }
    let early = web.query("SELECT n, 1 / (9000 - n) FROM generate_series(1, 9000) AS n");
    assert_eq!(early.failure(), "400 22012");
}

#[test]
fn a_statement_ends_with_its_client_or_its_time() {
    let mut server = Server::start();
    let web = Web::admin(server.http_address);
    let begin = |sql: &str| web.begin("POST", "/api/query", &json!({ "sql": sql }).to_string());
    for sql in [ENDLESS, FLOOD, &format!("{FLOOD}; SELECT 1")] {
        let stream = begin(sql);
        await_sessions(&server, 1.0);
        drop(stream);
        await_sessions(&server, 0.0);
    }
    let timed = web.query(&format!("SET statement_timeout = 50; {ENDLESS}"));
    assert_eq!(timed.failure(), "400 57014");

    let mut stalled = begin(&format!("SET orthant.client_timeout = 100; {FLOOD}"));
    stalled.read_exact(&mut [0; 100]).unwrap();
    await_sessions(&server, 0.0);

    let running = begin(ENDLESS);
    await_sessions(&server, 1.0);
    assert!(server.signal("TERM").success());
    assert_eq!(Reply::read(running).failure(), "503 57P01");
}

#[tokio::test]
async fn a_request_counts_as_a_session() {
    let (server, client, _) = shop().await;
    client.run("ALTER ROLE ann CONNECTION LIMIT 1").await;
    let ann = ann(&server);
    let running = ann.begin("POST", "/api/query", &json!({ "sql": ENDLESS }).to_string());
    await_sessions(&server, 2.0);
    assert_eq!(ann.query("SELECT 1").failure(), "429 53300");
    drop(running);
    await_sessions(&server, 1.0);
    ann.rows("SELECT 1");
}

#[test]
fn bodies_heads_and_connections_are_bounded() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    let padded = |length: usize| format!(r#"{{"sql": "SELECT 1"}}{}"#, " ".repeat(length - 19));
    web.send("POST", "/api/query", &padded(MAX_HTTP_BODY_BYTES))
        .expect(200);
    assert_eq!(
        web.send("POST", "/api/query", &padded(MAX_HTTP_BODY_BYTES + 1))
            .failure(),
        "413 54000"
    );
    assert_eq!(web.send("POST", "/login", &padded(20_000)).status, 413);
    assert_eq!(
        web.with("Padding", &"x".repeat(2 * MAX_HTTP_HEAD_BYTES))
            .get("/health")
            .status,
        431
    );

    let settings: serde_json::Map<_, _> = (0..101)
        .map(|at| (format!("app.s{at}"), "1".into()))
        .collect();
    for (field, value) in [
        ("settings", json!(settings)),
        ("parameters", json!(vec![1; 65_536])),
    ] {
        let refused = web.post("/api/query", json!({"sql": "SELECT 1", field: value}));
        assert_eq!(refused.failure(), "400 54000");
    }

    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let is_served = || {
        let mut stream = TcpStream::connect(web.address).unwrap();
        let _ = stream.write_all(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n");
        stream.read_exact(&mut [0; 12]).is_ok().then_some(stream)
    };
    let mut open: Vec<_> = std::iter::from_fn(is_served)
        .take(MAX_HTTP_CONNECTIONS + 1)
        .collect();
    // Those of the requests above may not all have been let go at first.
    assert!((MAX_HTTP_CONNECTIONS - 4..=MAX_HTTP_CONNECTIONS).contains(&open.len()));
    open.clear();
    eventually("a free place", || is_served().is_some());
}
