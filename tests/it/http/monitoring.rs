//! Readiness, metrics, the history and the log.

use std::fs;

use serde_json::{Value, json};

use super::{BY_DAY, Web, ann, eventually, shop};
use crate::harness::{PASSWORD, Process, Server, serve_command};

#[tokio::test]
async fn metrics_count_both_ports_and_name_only_what_the_role_may_see() {
    let (server, client, web) = shop().await;
    let nobody = Web::new(server.http_address);
    web.rows(BY_DAY);
    client.run(BY_DAY).await;
    client.run("SELECT * FROM sales").await;
    client.error("SELEC").await;
    web.query("SELEC");
    for (series, expected) in [
        (r#"orthant_query_duration_seconds_count{route="cube"}"#, 2.0),
        (
            r#"orthant_query_duration_seconds_count{route="hybrid"}"#,
            0.0,
        ),
        (r#"orthant_query_duration_seconds_count{route="raw"}"#, 1.0),
        (r#"orthant_statement_errors_total{class="42"}"#, 2.0),
        (r#"orthant_jobs_ended_total{state="succeeded"}"#, 1.0),
        ("orthant_cubes", 1.0),
    ] {
        assert_eq!(nobody.metric(series), Some(expected), "{series}");
    }
    let totals = "SELECT sum(cube_queries), sum(raw_queries) FROM orthant.history";
    assert_eq!(client.rows(totals).await, ["2|1"]);

    assert_eq!(
        web.metric(r#"orthant_cube_hits{cube="by_store"}"#),
        Some(2.0)
    );
    for other in [&nobody, &ann(&server)] {
        let text = other.get("/metrics");
        let mut lines = text.text(200).lines();
        assert!(lines.all(|line| line.starts_with("# ") || line.starts_with("orthant_")));
        assert!(!text.body.contains("by_store") && !text.body.contains("sales"));
    }
    assert_eq!(nobody.basic("ann", "wrong").get("/metrics").status, 401);
    let spec = nobody.get("/api/openapi.json").expect(200);
    assert!(spec["paths"]["/api/query"]["post"]["responses"]["400"].is_object());
}

#[test]
fn the_log_in_json_has_events_and_no_secrets() {
    let dir = tempfile::tempdir().unwrap();
    let (path, mut command) = (dir.path().join("log"), serve_command(dir.path()));
    fs::write(dir.path().join("orthant.toml"), "log-format = 'json'").unwrap();
    command
        .args(["--config", "orthant.toml"])
        .stderr(fs::File::create(&path).unwrap());
    let process = Process::spawn(&mut command);
    let (web, nobody) = (
        Web::admin(process.http_address),
        Web::new(process.http_address),
    );
    web.rows(
        "CREATE TABLE t AS SELECT 1 AS a; CREATE CUBE c FROM t DIMENSIONS (a) MEASURES (count(*))",
    );
    web.rows("BUILD CUBE c");
    web.query("CREATE USER ann PASSWORD 'hunter2' 'hunter2'");
    nobody.basic("admin", "hunter2").query("SELECT 1");
    nobody.basic("hunter2", "x").query("SELECT 1");
    web.query(
        "SET statement_timeout = 1500;
        SELECT sum(n % 7) FROM t, generate_series(1, 100000000000000) AS n WHERE a::text <> 'hunter2'",
    );
    let expected = [
        json!({"message": "server started", "http_address": process.http_address.to_string()}),
        json!({"message": "job succeeded", "id": 1, "kind": "build", "name": "c"}),
        json!({"message": "statement failed", "user": "admin", "code": "0A000"}),
        json!({"message": "login refused", "level": "WARN", "user": "admin", "peer": "127.0.0.1"}),
        json!({"message": "slow query", "user": "admin", "rows": 0}),
    ];
    let log = || fs::read_to_string(&path).unwrap();
    eventually("the last event", || {
        log().contains("slow query") && log().ends_with('\n')
    });
    let events: Vec<Value> = log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    for fields in expected {
        let has_all = |event: &Value| {
            fields
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| event[key] == *value)
        };
        assert!(events.iter().any(has_all), "{fields} is not in {}", log());
    }
    assert!(
        !log().contains("hunter2") && !log().contains(PASSWORD),
        "{}",
        log()
    );
}

#[test]
fn a_replica_refuses_changes_and_is_ready_only_while_it_can_follow() {
    let dir = tempfile::tempdir().unwrap();
    let (shared, away) = (dir.path().join("shared"), dir.path().join("away"));
    fs::create_dir(&shared).unwrap();
    let url = format!("file://{}", shared.display());
    let primary = Server::start_with(&["--storage", &url]);
    let at_primary = Web::admin(primary.http_address);
    at_primary
        .rows("CREATE TABLE t (a int); CREATE CUBE c FROM t DIMENSIONS (a) MEASURES (count(*))");
    let replica = Server::start_with(&["--storage", &url, "--role", "replica", "--max-lag", "4"]);
    let (web, nobody) = (
        Web::admin(replica.http_address),
        Web::new(replica.http_address),
    );
    assert_eq!(at_primary.get("/ready").text(200), "primary\n");
    assert_eq!(nobody.get("/ready").text(200), "replica\n");
    assert_eq!(
        [&at_primary, &nobody].map(|own| own.metric("orthant_primary")),
        [Some(1.0), Some(0.0)]
    );
    assert_eq!(
        web.send("POST", "/api/cubes/c/build", "").failure(),
        "400 25006"
    );
    let browser = web.logged_in("admin", PASSWORD).at_home();
    assert!(browser.get("/cubes/c").text(200).contains(">Replica<"));
    assert!(
        browser
            .form("/cubes/c/drop", &[])
            .text(400)
            .contains("Connect to the primary.")
    );

    fs::rename(&shared, &away).unwrap();
    eventually("the lag", || nobody.get("/ready").status == 503);
    assert!(!nobody.get("/ready").body.contains("shared"));
    assert_eq!(nobody.get("/health").status, 200);
    assert_eq!(web.query("SELECT * FROM t").failure(), "503 57P03");
    assert!(web.metric("orthant_lag_seconds").unwrap() > 4.0);
    fs::rename(&away, &shared).unwrap();
    eventually("the recovery", || nobody.get("/ready").status == 200);
}
