//! Cubes and jobs, as a scheduler would drive them.

use serde_json::{Value, json};

use super::{BY_DAY, Web, ann, eventually, shop};

/// Waits for the job that a reply has started.
fn finish(web: &Web, job: Value) {
    let state = || web.get(&format!("/api/jobs/{}", job["job_id"])).expect(200)["state"].take();
    eventually("the job's end", || {
        !["queued", "running"].contains(&state().as_str().unwrap())
    });
    assert_eq!(state(), "succeeded");
}

#[tokio::test]
async fn a_cube_goes_from_its_definition_to_its_drop() {
    let (_server, client, web) = shop().await;
    client.run("CREATE TABLE stores AS SELECT 1 AS id, 7 AS town; CREATE TABLE towns AS SELECT 7 AS id, 'Ely' AS name").await;
    let sql = r#"CREATE CUBE "a/b ""c""" FROM sales s JOIN stores ON store = stores.id LEFT JOIN towns t ON town = t.id
        DIMENSIONS (item, name) MEASURES (sum(amount)) AGGREGATION GROUP (INCLUDES (name))
        SEGMENT BY day WITH (auto_refresh = 'off')"#;
    let (made, path) = (
        web.post("/api/cubes", json!({ "sql": sql })).expect(201),
        "/api/cubes/a%2Fb%20%22c%22",
    );
    let column = |rows: &Value, name: &str| -> Value {
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row[name].clone())
            .collect()
    };
    assert_eq!(column(&made["tables"], "joined_to"), json!([null, 0, 1]));
    assert_eq!(
        column(&made["tables"], "join_type"),
        json!([null, "inner", "left"])
    );
    assert!(
        column(&made["cuboids"], "positions")
            .as_array()
            .unwrap()
            .contains(&json!([2]))
    );
    assert_eq!(
        column(&made["missing_ranges"], "range_end"),
        json!(["2026-03-01"])
    );

    let build = format!("{path}/build");
    finish(
        &web,
        web.post(&build, json!({"from": "2026-01-01", "to": "2026-02-01"}))
            .expect(202),
    );
    client
        .run("INSERT INTO sales VALUES ('2026-01-09', 1, 'tea', 1)")
        .await;
    let missing = web.get(path).expect(200)["missing_ranges"].take();
    assert_eq!(
        column(&missing, "range_start"),
        json!(["2026-02-01", "2026-01-01"])
    );
    assert_eq!(column(&missing, "cause"), json!(["not built", "new rows"]));
    finish(&web, web.send("POST", &build, "").expect(202));
    let by_item = "SELECT item, sum(amount) FROM sales GROUP BY 1";
    assert_eq!(web.query(by_item).expect(200)["route"], "cube");
    web.post(&format!("{path}/merge"), json!({})).expect(200);
    finish(
        &web,
        web.send("POST", &format!("{path}/optimize"), "")
            .expect(202),
    );
    let built = web.get(path).expect(200);
    assert_eq!(
        (&built["cube"]["segments"], &built["missing_ranges"]),
        (&json!(1), &json!([]))
    );
    chrono::DateTime::parse_from_rfc3339(built["segments"][0]["built_at"].as_str().unwrap())
        .unwrap();

    let jobs = web
        .get("/api/jobs?cube=by_store&state=succeeded")
        .expect(200);
    assert_eq!(column(&jobs, "job_id"), json!([1]));
    assert_eq!(
        web.send("POST", "/api/jobs/1/cancel", "").expect(200)["state"],
        "succeeded"
    );
    assert_eq!(
        web.send("POST", "/api/jobs/1/retry", "").failure(),
        "400 55000"
    );
    assert_eq!(web.send("DELETE", path, "").status, 204);
    assert_eq!(
        column(&web.get("/api/cubes").expect(200), "cube_name"),
        json!(["by_store"])
    );
}

#[tokio::test]
async fn a_failed_job_can_be_retried() {
    let (_server, client, web) = shop().await;
    client
        .run("CREATE CUBE odd FROM sales DIMENSIONS (10 / (store - 2)) MEASURES (count(*))")
        .await;
    let id = web.send("POST", "/api/cubes/odd/build", "").expect(202)["job_id"].take();
    eventually("the failure", || {
        web.get(&format!("/api/jobs/{id}")).expect(200)["state"] == "failed"
    });
    client.run("DELETE FROM sales WHERE store = 2").await;
    finish(
        &web,
        web.send("POST", &format!("/api/jobs/{id}/retry"), "")
            .expect(200),
    );
}

#[tokio::test]
async fn names_and_bounds_stay_values() {
    let (server, client, web) = shop().await;
    let injected = "/api/cubes/by_store%3B%20DROP%20TABLE%20sales%20CASCADE";
    for (method, path) in [
        ("GET", ""),
        ("DELETE", ""),
        ("POST", "/build"),
        ("POST", "/merge"),
    ] {
        assert_eq!(
            web.send(method, &format!("{injected}{path}"), "").failure(),
            "404 42704"
        );
    }
    let range = json!({"from": "2026-01-01", "to": "2026-02-01\\'; DROP TABLE sales CASCADE; --"});
    assert_eq!(
        web.post("/api/cubes/by_store/merge", range).failure(),
        "400 22007"
    );
    assert_eq!(
        web.post("/api/cubes/by_store/build", json!({"from": "2026-01-01"}))
            .status,
        400
    );
    assert_eq!(
        web.post("/api/cubes", json!({"sql": "DROP TABLE sales CASCADE"}))
            .status,
        400
    );
    assert_eq!(web.get("/api/jobs/99").status, 404);
    assert_eq!(web.get("/api/jobs/x").failure(), "400 08P01");

    let ann = ann(&server);
    for list in ["/api/cubes", "/api/jobs", "/api/streams"] {
        assert_eq!(ann.get(list).expect(200), json!([]));
    }
    for view in ["cube_tables", "missing_ranges"] {
        assert_eq!(
            ann.rows(&format!("SELECT * FROM orthant.{view}")),
            json!([])
        );
    }
    assert_eq!(ann.get("/api/cubes/by_store").status, 404);
    assert_eq!(ann.get("/api/recommendations").status, 403);
    for action in [
        "cubes/by_store/build",
        "cubes/by_store/optimize",
        "jobs/1/cancel",
    ] {
        assert_eq!(ann.send("POST", &format!("/api/{action}"), "").status, 403);
    }
    assert_eq!(client.rows(BY_DAY).await.len(), 2);
}

#[tokio::test]
async fn a_recommendation_can_be_sent_back() {
    let (_server, _client, web) = shop().await;
    let by_item = "SELECT item, sum(amount) FROM sales GROUP BY 1";
    assert_eq!(web.query(by_item).expect(200)["route"], "raw");
    let ddl = web.get("/api/recommendations").expect(200)[0]["ddl"].take();
    let made = web.post("/api/cubes", json!({ "sql": ddl })).expect(201);
    let name = made["cube"]["cube_name"].as_str().unwrap();
    finish(
        &web,
        web.send("POST", &format!("/api/cubes/{name}/build"), "")
            .expect(202),
    );
    assert_eq!(web.query(by_item).expect(200)["route"], "cube");
}
