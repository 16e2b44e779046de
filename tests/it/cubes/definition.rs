//! Creating, showing, altering and dropping cubes.

use itertools::Itertools;

use super::{built_shop, shop};
use crate::harness::Server;

#[tokio::test]
async fn aggregation_groups_count_as_documented() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (a int, b int, c int, d int, m int)")
        .await;
    client
        .run("INSERT INTO t VALUES (1, 1, 1, 1, 1), (2, 1, 2, 1, 10), (1, 2, 2, 2, 100)")
        .await;
    let all = "AGGREGATION GROUP (INCLUDES (a, b, c, d)";
    let pairs = "AGGREGATION GROUP (INCLUDES (a, b)) AGGREGATION GROUP (INCLUDES (c, d))";
    for (groups, count) in [
        (format!("{all})"), 15),
        (format!("{all} MANDATORY (a))"), 8),
        (format!("{all} HIERARCHY (a, b, c))"), 7),
        (format!("{all} JOINT (a, b, c))"), 3),
        (pairs.into(), 7),
        (format!("{pairs} WITH (base_cuboid = false)"), 6),
        (format!("{all} MAX DIMENSIONS 1)"), 5),
        (format!("{all} MANDATORY (a) MAX DIMENSIONS 1)"), 5),
        (format!("{all} HIERARCHY (a, b, c) MAX DIMENSIONS 1)"), 5),
        (format!("{all} JOINT (a, b) MAX DIMENSIONS 2)"), 7),
    ] {
        client
            .run(&format!(
                "CREATE CUBE k FROM t DIMENSIONS (a, b, c, d) MEASURES (sum(m)) {groups}"
            ))
            .await;
        assert_eq!(
            client.rows("SELECT count(*) FROM orthant.cuboids").await,
            [count.to_string()],
            "{groups}"
        );
        client.run("BUILD CUBE k").await;
        // The data breaks the hierarchy: b = 1 lies under two values of a.
        assert_eq!(
            client
                .routed("cube", "SELECT b, sum(m) FROM t GROUP BY b")
                .await,
            ["1|11", "2|100"]
        );
        client.run("DROP CUBE k").await;
    }
}

#[tokio::test]
async fn a_bad_cube_names_its_fault_and_changes_nothing() {
    let (_server, client) = shop().await;
    let wide = (0..13).map(|n| format!("qty + {n}")).join(", ");
    let too_many =
        format!("DIMENSIONS ({wide}) MEASURES (sum(cost)) AGGREGATION GROUP (INCLUDES ({wide}))");
    let join = "JOIN stores s ON s.store_id";
    let plain = "DIMENSIONS (day, channel) MEASURES (sum(qty))";
    for (rest, code, words) in [
        ("DIMENSIONS (nope) MEASURES (sum(qty))", "42703", "nope"),
        ("DIMENSIONS (day) MEASURES (sum(nope))", "42703", "nope"),
        (
            "DIMENSIONS (day) MEASURES (string_agg(buyer, ','))",
            "42P17",
            "cannot be merged",
        ),
        (
            "DIMENSIONS (day) MEASURES (sum(DISTINCT qty))",
            "42P17",
            "cannot be merged",
        ),
        (
            "DIMENSIONS (day) MEASURES (qty)",
            "42P17",
            "not an aggregate",
        ),
        (
            "DIMENSIONS (day, sales.day) MEASURES (sum(qty))",
            "42701",
            "twice",
        ),
        (
            "DIMENSIONS (sum(qty)) MEASURES (sum(qty))",
            "42P17",
            "its row alone",
        ),
        (
            "DIMENSIONS (random()) MEASURES (sum(qty))",
            "42P17",
            "its row alone",
        ),
        (
            "WHERE day < now() DIMENSIONS (day) MEASURES (sum(qty))",
            "42P17",
            "its row alone",
        ),
        (
            "DIMENSIONS ((SELECT 1)) MEASURES (sum(qty))",
            "42P17",
            "subquery",
        ),
        (&too_many, "54000", "too many cuboids"),
        (
            &format!("{plain} SEGMENT BY qty"),
            "42804",
            "date or timestamp",
        ),
        (
            &format!("{plain} AGGREGATION GROUP (INCLUDES (qty))"),
            "42P17",
            "not a dimension",
        ),
        (
            &format!("{plain} AGGREGATION GROUP (INCLUDES (day) MANDATORY (channel))"),
            "42P17",
            "does not include",
        ),
        (
            &format!("{plain} AGGREGATION GROUP (INCLUDES (day)) WITH (base_cuboid = false)"),
            "42P17",
            "in no cuboid",
        ),
        (&format!("{plain} WITH (colour = 'red')"), "22023", "colour"),
        (
            &format!("{plain} WITH (segment_grain = 'eon')"),
            "22023",
            "eon",
        ),
        (
            &format!("{plain} WITH (retention = '1 year')"),
            "42P17",
            "retention",
        ),
        (&format!("{join} > qty {plain}"), "42P17", "no key"),
        (
            &format!("{join} = sales.store_id DIMENSIONS (day) DERIVED (city) MEASURES (sum(qty))"),
            "42P17",
            "no key among",
        ),
    ] {
        let error = client
            .error(&format!("CREATE CUBE bad FROM sales {rest}"))
            .await;
        assert_eq!(error.code().code(), code, "{rest}: {error}");
        assert!(error.message().contains(words), "{rest}: {error}");
        assert!(error.hint().is_some() || code == "42701", "{rest}: {error}");
    }
    assert_eq!(
        client.rows("SELECT cube_name FROM orthant.cubes").await,
        ["shop"]
    );
    let again = "shop FROM sales DIMENSIONS (day) MEASURES (sum(qty))";
    assert_eq!(
        client
            .error(&format!("CREATE CUBE {again}"))
            .await
            .code()
            .code(),
        "42710"
    );
    client
        .run(&format!("CREATE CUBE IF NOT EXISTS {again}"))
        .await;
    assert_eq!(client.error("BUILD CUBE nope").await.code().code(), "42704");
}

#[tokio::test]
async fn the_shown_statement_makes_the_same_cube() {
    let (_server, client) = shop().await;
    let (shown, cuboids) = (
        client.rows("SHOW CREATE CUBE shop").await,
        "SELECT dimensions FROM orthant.cuboids",
    );
    let before = client.rows(cuboids).await;
    client.run("DROP CUBE shop; DROP CUBE IF EXISTS shop").await;
    assert!(client.rows(cuboids).await.is_empty());
    client.run(&shown[0]).await;
    assert_eq!(client.rows("SHOW CREATE CUBE shop").await, shown);
    assert_eq!(client.rows(cuboids).await, before);
}

#[tokio::test]
async fn a_table_in_use_is_dropped_only_with_cascade() {
    let (_server, client) = built_shop().await;
    for table in ["sales", "regions"] {
        let error = client.error(&format!("DROP TABLE {table}")).await;
        assert_eq!(error.code().code(), "2BP01");
        assert!(
            error.message().contains("cube \"shop\"") && error.hint().unwrap().contains("CASCADE")
        );
    }
    assert_eq!(
        client.routed("cube", "SELECT count(*) FROM sales").await,
        ["8"]
    );
    client.run("DROP TABLE regions CASCADE").await;
    assert_eq!(
        client.routed("raw", "SELECT count(*) FROM sales").await,
        ["8"]
    );
}

#[tokio::test]
async fn the_statement_in_a_reason_cures_it() {
    let (_server, client) = shop().await;
    client.run("DROP CUBE shop").await;
    let groups = "AGGREGATION GROUP (INCLUDES (day)) AGGREGATION GROUP (INCLUDES (channel))";
    client.run(&format!("CREATE CUBE \"My cube\" FROM sales DIMENSIONS (day, channel) MEASURES (sum(qty)) {groups} WITH (base_cuboid = false)")).await;
    for sql in [
        "SELECT count(*) FROM sales",
        "SELECT day, channel, sum(qty) FROM sales GROUP BY 1, 2",
        "SELECT store_id, sum(qty) FROM sales GROUP BY 1",
        "SELECT sum(qty * price), avg(cost), min(buyer || 'it''s') FROM sales",
        "SELECT sum(cost) FILTER (WHERE qty > 2 AND buyer IN ('u1', 'u3')) FROM sales",
        "SELECT count(DISTINCT (buyer, qty)), approx_count_distinct(buyer), stddev(weight) > 1 FROM sales",
    ] {
        for attempt in 0.. {
            if client.route(sql).await == "cube" {
                assert!(attempt > 0, "{sql}");
                break;
            }
            let reason = client.reason(sql).await;
            assert!(attempt < 8, "{sql}: {reason}");
            client.run(reason.rsplit_once(": ").unwrap().1).await;
        }
        client.same_as_raw(sql).await;
    }
}

#[tokio::test]
async fn quotes_and_signs_mean_what_they_do_in_a_query() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t (s text, n int);
             INSERT INTO t VALUES ('a''''b', 1), ('a''b', 2);
             CREATE CUBE c FROM t WHERE s = 'a''''b' DIMENSIONS (- -n) MEASURES (sum(- -n));
             BUILD CUBE c",
        )
        .await;
    let sql = "SELECT - -n, sum(- -n) FROM t WHERE s = 'a''''b' GROUP BY 1";
    assert_eq!(client.routed("cube", sql).await, ["1|1"]);
}
