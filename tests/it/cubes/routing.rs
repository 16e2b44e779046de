//! Which queries a cube answers. Each rule has a match, and a near miss that must not be one.

use super::built_shop;
use crate::harness::{Client, Server};

const STORES: &str = "stores s ON f.store_id = s.store_id";

/// Each query takes the cube route, and the hybrid one once rows are added.
async fn covered(queries: &[&str]) {
    let (_server, client) = built_shop().await;
    client
        .run("CREATE VIEW daily AS SELECT day, channel, sum(qty) AS qty FROM sales GROUP BY 1, 2")
        .await;
    client
        .run(&format!(
            "CREATE VIEW wide AS SELECT f.*, upper(city) AS town FROM sales f LEFT JOIN {STORES}"
        ))
        .await;
    client.run("CREATE TABLE fees AS SELECT * FROM (VALUES ('web', 2), ('web', 3), ('fax', 5)) AS v(channel, fee)").await;
    for route in ["cube", "hybrid"] {
        for sql in queries {
            let reads = client.route(sql).await.split(',').count();
            client.routed(&vec![route; reads].join(","), sql).await;
        }
        client.run("INSERT INTO sales VALUES ('2026-01-05', 1, 'web', 'u9', 7, 1, 9.99, 1), (NULL, 8, 'fax', 'u1', NULL, 2, NULL, NULL), ('2027-01-01', 3, NULL, 'u2', 1, 3, 0.01, 0)").await;
    }
}

async fn missed(client: &Client, sql: &str, words: &str) {
    client.routed("raw", sql).await;
    let reason = client.reason(sql).await;
    assert!(reason.contains(words), "{sql}: {reason}");
}

#[tokio::test]
async fn joins_in_any_spelling() {
    covered(&[
        &format!("SELECT city, count(*) FROM sales f JOIN {STORES} GROUP BY 1"),
        &format!("SELECT city, count(*) FROM sales f LEFT JOIN {STORES} GROUP BY 1"),
        &format!("SELECT count(*) FROM sales f JOIN {STORES}"),
        &format!("SELECT count(*) FROM sales f LEFT JOIN {STORES} WHERE city IS NULL"),
        "SELECT city, sum(qty) FROM stores s RIGHT JOIN sales f ON s.store_id = f.store_id GROUP BY 1",
        "SELECT region, sum(qty) FROM regions r, stores s, sales f WHERE r.region_id = s.region_id AND s.store_id = f.store_id GROUP BY 1",
        "SELECT store_id, region, sum(qty) FROM sales JOIN stores USING (store_id) LEFT JOIN regions USING (region_id) GROUP BY 1, 2",
        &format!("SELECT region, sum(qty) FROM sales f LEFT JOIN {STORES} JOIN regions r ON s.region_id = r.region_id GROUP BY 1"),
        &format!("SELECT s.store_id, sum(qty) FROM sales f JOIN {STORES} GROUP BY 1"),
        &format!("SELECT s.store_id, sum(qty) FROM sales f LEFT JOIN {STORES} GROUP BY 1"),
        &format!("SELECT manager, count(DISTINCT buyer) FROM sales f JOIN {STORES} GROUP BY 1"),
        &format!("SELECT city, sum(qty) FROM sales f LEFT JOIN {STORES} AND city <> 'Oslo' GROUP BY 1"),
        "SELECT fee, sum(qty), sum(fee), count(*), count(DISTINCT buyer) FROM sales JOIN fees USING (channel) GROUP BY 1",
        "SELECT count(fee), min(fee) FROM sales LEFT JOIN fees USING (channel)",
        "SELECT city, count(qty), count(*), sum(cost) FROM stores s LEFT JOIN sales f USING (store_id) GROUP BY 1",
    ])
    .await;
}

#[tokio::test]
async fn aggregates_at_any_depth() {
    covered(&[
        "SELECT * FROM daily WHERE channel = 'web'",
        "SELECT channel, max(qty), avg(qty) FROM daily GROUP BY 1",
        "SELECT town, sum(qty) FROM wide GROUP BY 1 HAVING count(1) > 1",
        "WITH w AS (SELECT * FROM sales WHERE channel = 'web') SELECT day, sum(sum(qty)) OVER (ORDER BY day) FROM w GROUP BY 1",
        "SELECT DISTINCT channel, extract(year FROM day) FROM sales",
        "SELECT channel, day, grouping(channel, day), count(*), count(DISTINCT buyer) FROM sales GROUP BY ROLLUP (channel, day)",
        "SELECT channel, store_id, avg(price) FROM sales GROUP BY CUBE (channel, store_id)",
        "SELECT sum(qty) FROM sales WHERE channel = 'web' UNION ALL SELECT sum(cost) FROM sales WHERE channel = 'shop'",
        "SELECT channel, sum(qty) * 100 / (SELECT sum(qty) FROM sales) FROM sales GROUP BY 1",
        "SELECT day, sum(qty) FROM sales f JOIN (SELECT channel FROM sales GROUP BY 1 ORDER BY sum(cost) DESC LIMIT 1) t ON f.channel IS NOT DISTINCT FROM t.channel GROUP BY 1 ORDER BY 1",
        "SELECT sum(qty) FROM sales WHERE channel IN (SELECT channel FROM fees)",
    ])
    .await;
}

#[tokio::test]
async fn a_correlated_aggregate_counts_nothing_as_zero() {
    let (_server, client) = built_shop().await;
    client.run("INSERT INTO stores (store_id) VALUES (6)").await;
    let sql = "SELECT s.store_id, (SELECT count(*) FROM sales f WHERE f.store_id = s.store_id) FROM stores s";
    assert_eq!(
        client.routed("cube", sql).await,
        ["1|2", "2|1", "3|1", "4|1", "5|1", "6|0"]
    );
    client.run("INSERT INTO sales (store_id) VALUES (6)").await;
    assert_eq!(client.routed("hybrid", sql).await[5], "6|1");
}

#[tokio::test]
async fn measures_from_states_and_dimensions() {
    covered(&[
        "SELECT count(*), count(price), sum(price), avg(price), min(price), max(buyer), avg(weight), avg(qty) FROM sales",
        "SELECT day, count(price), sum(price), min(price), sum(weight), count(DISTINCT buyer) FROM sales GROUP BY 1",
        "SELECT count(*), count(price), sum(qty), sum(1), min(price), count(DISTINCT buyer) FROM sales WHERE channel = 'none'",
        "SELECT 'x', count(*) FROM sales WHERE channel = 'none' GROUP BY 1",
        "SELECT sum(1), sum(store_id), count(store_id), avg(store_id), min(day), count(DISTINCT channel), sum(DISTINCT store_id) FROM sales",
        "SELECT sum(qty::bigint), sum(qty - cost), avg(cost + qty), sum(2 * price), sum(-qty), sum(coalesce(price, 0)) FROM sales",
        "SELECT sum(CASE WHEN channel = 'web' THEN qty ELSE 0.0 END), count(CASE WHEN day IS NULL THEN price END) FROM sales",
        "SELECT day, sum(qty) FILTER (WHERE channel = 'web'), count(DISTINCT buyer) FILTER (WHERE store_id < 3) FROM sales GROUP BY 1",
        "SELECT channel, count(DISTINCT buyer) FILTER (WHERE channel = 'web'), sum(price) / nullif(sum(qty), 0) FROM sales GROUP BY 1",
        "SELECT count(DISTINCT channel) + max(CASE WHEN channel IS NULL THEN 1 ELSE 0 END) FROM sales",
    ])
    .await;
}

#[tokio::test]
async fn filters_and_orders() {
    covered(&[
        "SELECT count(*) FROM sales WHERE channel <> 'zzz'",
        "SELECT count(*) FROM sales WHERE channel NOT IN ('web', NULL)",
        "SELECT count(*) FROM sales WHERE channel <> 'web' OR channel IS NULL",
        "SELECT count(*) FROM sales WHERE channel = 'web' OR store_id = 2",
        "SELECT count(*) FROM sales WHERE upper(channel) LIKE 'W%' AND store_id BETWEEN 1 AND 2.5",
        "SELECT count(*) FROM sales WHERE CASE WHEN channel IN ('web') OR channel IS NULL THEN false ELSE true END",
        "SELECT count(*) FROM sales WHERE 1 = 0",
        "SELECT channel, sum(price) FROM sales GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1",
        "SELECT channel, day, max(buyer) FROM sales GROUP BY 1, 2 ORDER BY 3 NULLS FIRST, channel DESC, 2 LIMIT 4 OFFSET 1",
        "SELECT store_id FROM sales GROUP BY 1 HAVING sum(cost) > 30 ORDER BY avg(cost) DESC, 1",
    ])
    .await;
}

#[tokio::test]
async fn near_misses_are_read_raw_with_a_reason() {
    let (_server, client) = built_shop().await;
    for (sql, words) in [
        ("SELECT channel FROM sales", "rather than aggregates"),
        (
            "SELECT buyer, count(*) FROM sales GROUP BY 1",
            "buyer is not a dimension",
        ),
        (
            "SELECT sum(cost) FROM sales WHERE qty > 2",
            "qty is not a dimension",
        ),
        (
            "SELECT count(buyer) FROM sales",
            "count(buyer) is not a measure",
        ),
        (
            "SELECT max(price) FROM sales",
            "max(price) is not a measure",
        ),
        (
            "SELECT count(DISTINCT qty) FROM sales",
            "count(DISTINCT qty) is not a measure",
        ),
        (
            "SELECT sum(qty * cost) FROM sales",
            "sum(qty * cost) is not a measure",
        ),
        (
            "SELECT sum(cost / (qty + 1)) FROM sales",
            "is not a measure",
        ),
        (
            "SELECT sum(price - qty) FROM sales",
            "a term is NULL in some rows",
        ),
        (
            "SELECT sum(cost) FILTER (WHERE qty > 2) FROM sales",
            "is not a measure",
        ),
        (
            "SELECT length(string_agg(channel, ',')) FROM sales",
            "cannot be merged",
        ),
        (
            "SELECT count(*) FROM sales WHERE random() < 2",
            "rather than aggregates",
        ),
        (
            "SELECT count(*) FROM (SELECT * FROM sales LIMIT 3) t",
            "rather than aggregates",
        ),
        (
            "SELECT count(*) FROM sales f JOIN stores s ON f.qty = s.store_id",
            "qty is not a dimension",
        ),
        (
            "SELECT city, count(qty) FROM stores s FULL JOIN sales f USING (store_id) GROUP BY 1",
            "full join",
        ),
    ] {
        missed(&client, sql, words).await;
    }
    missed(&client, "SELECT count(*) FROM stores", "has no cube").await;
    let reads = "SELECT (SELECT sum(qty) FROM sales), (SELECT sum(qty) FROM sales WHERE cost > 50)";
    assert_eq!(client.routed("cube,raw", reads).await, ["29|14"]);
}

#[tokio::test]
async fn errors_are_those_of_the_raw_rows() {
    let (_server, client) = built_shop().await;
    let divides = "SELECT count(*) FROM sales WHERE 6 / (store_id - 3) < 0";
    assert_eq!(client.route(divides).await, "cube");
    assert_eq!(client.error(divides).await.code().code(), "22012");
    assert_eq!(
        client
            .rows(&format!("{divides} AND channel = 'shop'"))
            .await,
        ["1"]
    );
    assert_eq!(
        client.rows(&format!("{divides} AND store_id <> 3")).await,
        ["3"]
    );

    let overflows = "SELECT sum(cost * 100000000) FROM sales";
    assert!(client.reason(overflows).await.contains("may overflow"));
    assert_eq!(client.error(overflows).await.code().code(), "22003");
}

#[tokio::test]
async fn a_lookup_in_two_roles_and_one_that_changes_slowly() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("
        CREATE TABLE ports (code text, country text);
        CREATE TABLE owners (ship int, line int, since date, until date, owner text);
        CREATE TABLE trips (day date, ship int, line int, origin text, goal text, tons int);
        INSERT INTO ports VALUES ('OSL', 'NO'), ('BGO', 'NO'), ('NAP', 'IT'), (NULL, 'XX');
        INSERT INTO owners VALUES (1, 1, '2026-01-01', '2026-02-01', 'p'), (1, 1, '2026-02-01', '2027-01-01', 'q'), (1, 2, '2026-01-01', '2027-01-01', 'r');
        INSERT INTO trips VALUES ('2026-01-31', 1, 1, 'OSL', 'NAP', 1), ('2026-02-01', 1, 1, 'NAP', 'BGO', 10),
            ('2025-01-01', 1, 1, 'OSL', NULL, 100), ('2026-03-01', 1, 2, 'BGO', 'OSL', 1000), ('2026-03-01', 1, NULL, 'BGO', 'OSL', 10000)").await;
    let owner = "owners o ON o.ship = t.ship AND t.line = o.line AND day >= since AND day < until";
    client.run(&format!("CREATE CUBE c FROM trips t JOIN ports a ON origin = a.code JOIN ports b ON goal = b.code JOIN {owner}
        DIMENSIONS (a.country, b.country, owner) MEASURES (sum(tons))")).await;
    client.run("BUILD CUBE c").await;
    let by_goal = "SELECT country, sum(tons) FROM trips LEFT JOIN ports ON code = goal GROUP BY 1";
    assert_eq!(
        client.routed("cube", by_goal).await,
        ["IT|1", "NO|11010", "NULL|100"]
    );
    let by_owner = format!("SELECT owner, sum(tons) FROM trips t LEFT JOIN {owner} GROUP BY 1");
    assert_eq!(
        client.routed("cube", &by_owner).await,
        ["NULL|10100", "p|1", "q|10", "r|1000"]
    );
    client
        .routed("raw", &by_owner.replace("day < until", "day <= until"))
        .await;

    client
        .run("INSERT INTO owners VALUES (1, 1, '2026-01-15', '2026-02-15', 's')")
        .await;
    client.routed("raw", &by_owner).await;
    assert_eq!(client.error("BUILD CUBE c").await.code().code(), "23505");
}

#[tokio::test]
async fn groups_of_mixed_widths_keep_their_padding() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t (code char(5), n int);
             INSERT INTO t VALUES ('a', 1), ('none', 2), (NULL, 4);
             CREATE CUBE c FROM t DIMENSIONS (coalesce(code, 'none')) MEASURES (sum(n));
             BUILD CUBE c",
        )
        .await;
    for route in ["cube", "hybrid"] {
        let sql = "SELECT coalesce(code, 'none'), sum(n) FROM t GROUP BY 1";
        assert_eq!(client.routed(route, sql).await, ["a    |1", "none|6"]);
        let sql = "SELECT DISTINCT coalesce(code, 'none') FROM t";
        assert_eq!(client.routed(route, sql).await, ["a    ", "none"]);
        client.run("INSERT INTO t VALUES ('a', 0)").await;
    }
}
