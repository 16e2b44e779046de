//! `POST /api/query` and `POST /api/explain`.

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use serde_json::json;

use super::{BY_DAY, Web, ann, shop};
use crate::harness::Server;

#[tokio::test]
async fn a_result_has_the_route_of_its_own_execution() {
    let (_server, client, web) = shop().await;
    let reply = web.query(BY_DAY);
    assert!(
        reply
            .body
            .contains(r#""rows":[["2026-01-05",14.50],["2026-02-01",7.25]]"#),
        "{reply:?}"
    );
    let result = reply.expect(200);
    assert_eq!(result["columns"], json!(["day", "sum"]));
    assert_eq!(
        [&result["route"], &result["cube_name"], &result["command"]],
        ["cube", "by_store", "SELECT 2"]
    );
    assert!(result["cuboid"].as_str().unwrap().contains("day"));

    let off = json!({"sql": BY_DAY, "settings": {"orthant.routing": "off"}});
    let raw = web.post("/api/query", off).expect(200);
    assert_eq!(
        (&raw["route"], &raw["rows"]),
        (&json!("raw"), &result["rows"])
    );
    let missed = web
        .query("SELECT item, sum(amount) FROM sales GROUP BY 1")
        .expect(200);
    assert!(
        missed["reason"]
            .as_str()
            .unwrap()
            .contains("ADD DIMENSION item"),
        "{missed}"
    );
    let late = format!("INSERT INTO sales VALUES ('2026-03-01', 1, 'tea', 1); {BY_DAY}");
    assert_eq!(web.query(&late).expect(200)["route"], "hybrid");
    assert_eq!(client.rows("SELECT count(*) FROM sales").await, ["4"]);
    assert!(web.query("SELECT 1").expect(200)["route"].is_null());

    let asked = json!({"sql": "SELECT sum(amount) FROM sales WHERE day < $1", "parameters": ["2026-02-01"]});
    assert_eq!(
        web.post("/api/explain", asked).expect(200)[0]["route"],
        "cube"
    );
    let two = json!({"sql": "SELECT 1; DROP TABLE sales CASCADE"});
    assert_eq!(web.post("/api/explain", two).failure(), "400 42601");
}

#[test]
fn values_keep_their_digits_and_stay_valid_json() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    let reply = web.query(
        r#"SELECT 9223372036854775807, 12345678901234567890123456789.012345678, '1e300'::float8,
            'NaN'::float8, '-Infinity'::float4, true, NULL::int, ARRAY[1, NULL], ARRAY['a"b'],
            E'a\n"\\', '{"a": 1}'::json, '\x01'::bytea, INTERVAL '-1 day'"#,
    );
    let expected = r#"[[9223372036854775807,12345678901234567890123456789.012345678,1e+300,"NaN","-Infinity",true,null,[1,null],["a\"b"],"a\n\"\\","{\"a\": 1}","\\x01","-1 days"]]"#;
    assert!(reply.body.contains(expected), "{}", reply.body);
    assert_eq!(reply.expect(200)["types"][0], "bigint");

    let body = r#"{"sql": "SELECT $1::numeric(38,9), $2::int, $3::text[], $4::bool, $5::date",
        "parameters": [12345678901234567890123456789.012345678, null, ["a\"", null, "NULL"], true, "2026-01-02"]}"#;
    let reply = web.send("POST", "/api/query", body);
    let expected =
        r#"[[12345678901234567890123456789.012345678,null,["a\"",null,"NULL"],true,"2026-01-02"]]"#;
    assert!(reply.body.contains(expected), "{}", reply.body);

    let sql = "SELECT DATE '2026-01-01' + $1, $2, $3, $4 LIMIT $1";
    let typed = web
        .post(
            "/api/query",
            json!({"sql": sql, "parameters": [7, 1_i64 << 40, -0.5, 1e300]}),
        )
        .expect(200);
    assert_eq!(
        typed["rows"],
        json!([["2026-01-08", 1_i64 << 40, -0.5, 1e300]])
    );
    assert_eq!(
        typed["types"],
        json!(["date", "bigint", "numeric", "double precision"])
    );
}

#[test]
fn any_text_comes_back_as_it_went() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    let config = Config {
        cases: 60,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner = TestRunner::new_with_rng(config, TestRunner::deterministic().new_rng());
    let outcome = runner.run(&"[\\x01-\\x7f\\u{2028}é😀]{0,20}", |text| {
        let asked = json!({"sql": "SELECT $1::text, $2::text[]", "parameters": [text, [text]]});
        prop_assert_eq!(
            &web.post("/api/query", asked).expect(200)["rows"],
            &json!([[text, [text]]])
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn csv_keeps_text_from_running_as_a_formula() {
    let server = Server::start();
    let sql = r#"SELECT -1.5 AS "=a", '=1+1' AS b, '-5' AS c, '-2+3' AS d, ' @x' AS e, 'a,"b' AS f,
        '' AS g, NULL AS h, E'\t1' AS i, 'x;=1' AS j, 'plain' AS k"#;
    let reply =
        Web::admin(server.http_address).post("/api/query", json!({"sql": sql, "format": "csv"}));
    let expected = "\"'=a\",b,c,d,e,f,g,h,i,j,k\r\n\
        -1.5,\"'=1+1\",-5,\"'-2+3\",\"' @x\",\"a,\"\"b\",\"\",,\"'\t1\",\"x;=1\",plain\r\n";
    assert_eq!(reply.text(200), expected);
}

#[tokio::test]
async fn nothing_carries_over_to_the_next_request() {
    let (_server, client, web) = shop().await;
    web.rows("SET app.store = 2; SET TimeZone = 'Asia/Tokyo'; CREATE TEMP TABLE mine (a int); SET ROLE ann");
    let settings =
        "SELECT current_user, current_setting('TimeZone'), current_setting('app.store', true)";
    assert_eq!(web.rows(settings), json!([["admin", "UTC", null]]));
    assert_eq!(web.query("SELECT * FROM mine").failure(), "400 42P01");

    assert_eq!(web.query("BEGIN; DELETE FROM sales").failure(), "400 25001");
    assert_eq!(
        web.query(
            "DELETE FROM sales; SELECT 1 / (amount - amount) FROM (VALUES (1)) v (amount); SELECT 1"
        )
        .failure(),
        "400 22012"
    );
    assert_eq!(client.rows("SELECT count(*) FROM sales").await, ["3"]);
    let deleted = web
        .query("BEGIN; DELETE FROM sales WHERE store = 2; COMMIT")
        .expect(200);
    assert_eq!(deleted["command"], "COMMIT");
    assert_eq!(
        web.rows("UPDATE sales SET store = 3 RETURNING store"),
        json!([[3], [3]])
    );
    assert_eq!(client.rows("SELECT sum(store) FROM sales").await, ["6"]);
}

#[tokio::test]
async fn privileges_and_policies_hold() {
    let (server, _client, web) = shop().await;
    let ann = ann(&server);
    web.rows(BY_DAY);
    let own = ann.query(BY_DAY).expect(200);
    assert_eq!(
        (&own["rows"][0][1], &own["route"]),
        (&json!(10.5), &json!("cube"))
    );
    let missed = ann
        .query("SELECT item, sum(amount) FROM sales GROUP BY 1")
        .expect(200);
    assert_eq!(missed["reason"], orthant::cube::HIDDEN_REASON);
    assert_eq!(ann.query("DELETE FROM sales").failure(), "403 42501");
    let as_admin = json!({"sql": BY_DAY, "settings": {"role": "admin"}});
    assert_eq!(ann.post("/api/query", as_admin).failure(), "403 42501");
    assert_eq!(
        ann.rows("SELECT count(*), count(example) FROM orthant.query_shapes"),
        json!([[2, 0]])
    );
}

#[test]
fn a_wrong_method_or_filter_is_an_error_in_json() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    let reply = web.get("/api/query");
    assert_eq!(reply.failure(), "405 08P01");
    assert_eq!(reply.header("allow"), Some("POST"));
    assert_eq!(web.get("/api/jobs?state=cancelled").failure(), "400 08P01");
    assert_eq!(web.get("/api/jobs?state=canceled").expect(200), json!([]));
}

#[test]
fn a_bad_request_gets_its_status_and_sqlstate() {
    let server = Server::start();
    let web = Web::admin(server.http_address);
    for (body, expected) in [
        (r#"{"sql": "SELEC 1"}"#, "400 42601"),
        (r#"{"sql": "SELECT '\u0000'"}"#, "400 22021"),
        (
            r#"{"sql": "SELECT $1::int", "parameters": ["x"]}"#,
            "400 22P02",
        ),
        (
            r#"{"sql": "SELECT $1::int, $2::int", "parameters": [1]}"#,
            "400 08P01",
        ),
        (
            r#"{"sql": "SELECT 1", "settings": {"nothing": "1"}}"#,
            "400 42704",
        ),
        (r#"{"sql": "SELECT 1", "limit": 5}"#, "400 08P01"),
        (r#"{"sql": "COPY (SELECT 1) TO STDOUT"}"#, "400 0A000"),
        (r#"["SELECT 1"]"#, "400 08P01"),
        ("SELECT 1", "400 08P01"),
        ("", "400 08P01"),
    ] {
        assert_eq!(
            web.send("POST", "/api/query", body).failure(),
            expected,
            "{body}"
        );
    }
    assert_eq!(web.get("/api/query").status, 405);
    assert_eq!(web.get("/api/nothing").failure(), "404 42704");
}
