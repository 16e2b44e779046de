//! Cubes: their definitions, their builds, and the queries that they answer.

mod advisor;
mod alter;
mod build;
mod changes;
mod definition;
mod design;
mod expiry;
mod expiry_repeats;
mod faults;
mod freshness;
mod jobs;
mod large;
mod log;
mod pages;
mod plan_cache;
mod random;
mod reasons;
mod results;
mod routing;
mod segments;
mod shipping;
mod text_files;
mod time;

use itertools::Itertools;

use crate::harness::{Client, Server};

/// Sales with NULL and dangling keys, a store in no known region, and a NULL in each measure.
const SHOP: &str = "
    CREATE TABLE regions (region_id int, region text);
    CREATE TABLE stores (store_id int, region_id int, city text, manager text);
    CREATE TABLE sales (day date, store_id int, channel text, buyer text, qty int, cost int, price numeric(8,2), weight float8);
    INSERT INTO regions VALUES (1, 'north'), (2, 'south');
    INSERT INTO stores VALUES (1, 1, 'Oslo', 'a'), (2, 1, 'Bergen', 'b'), (3, 2, 'Rome', 'a'), (4, 9, 'Atlantis', 'c'), (5, 2, NULL, 'd');
    INSERT INTO sales VALUES
        ('2026-01-05', 1, 'web', 'u1', 1, 10, 1.50, 0.5), ('2026-01-05', 1, 'web', 'u2', 2, 20, 2.50, 1.5),
        ('2026-01-31', 2, 'shop', 'u1', 3, 30, NULL, 2), ('2026-02-01', 3, 'web', 'u3', 4, 40, 4.00, NULL),
        ('2026-02-02', 4, NULL, NULL, 5, 50, 5.25, 4), ('2026-02-02', 7, 'shop', 'u4', 6, 60, 6.00, 8),
        ('2026-04-10', NULL, 'web', 'u1', 0, 70, 7.75, 16), (NULL, 5, 'shop', 'u5', 8, 80, NULL, 32)";

const SHOP_CUBE: &str = "
    CREATE CUBE shop FROM sales f
        JOIN stores s ON f.store_id = s.store_id
        LEFT JOIN regions r ON s.region_id = r.region_id
    DIMENSIONS (day, channel, f.store_id, city, region)
    DERIVED (manager)
    MEASURES (sum(qty), sum(cost), avg(price), min(price), max(buyer), sum(weight), count(DISTINCT buyer))
    SEGMENT BY day
    WITH (auto_refresh = 'off', auto_merge = false)";

const RANGES: &str = "SELECT range_start, range_end, parts FROM orthant.segments";
const BY_CITY: &str =
    "SELECT city, sum(qty) FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id GROUP BY 1";

async fn shop() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(SHOP).await;
    client.run(SHOP_CUBE).await;
    (server, client)
}

async fn built_shop() -> (Server, Client) {
    let (server, client) = shop().await;
    client.run("BUILD CUBE shop").await;
    (server, client)
}

impl Client {
    /// Waits for background work to make `sql` give these rows.
    pub async fn wait_for(&self, sql: &str, expected: &[&str]) {
        for _ in 0..1200 {
            if self.rows(sql).await == expected {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        assert_eq!(self.rows(sql).await, expected, "{sql}");
    }
    /// The route of each read of a fact table, joined by commas.
    pub async fn route(&self, sql: &str) -> String {
        let reads = self.rows(&format!("EXPLAIN CUBE {sql}")).await;
        reads
            .iter()
            .map(|read| read.split('|').next().unwrap())
            .join(",")
    }

    async fn reason(&self, sql: &str) -> String {
        let read = self
            .rows(&format!("EXPLAIN CUBE {sql}"))
            .await
            .pop()
            .unwrap();
        read.splitn(5, '|').last().unwrap().to_owned()
    }

    /// The rows of `sql`, once they are shown to be the same with routing off. Without an
    /// `ORDER BY` they are sorted.
    pub async fn same_as_raw(&self, sql: &str) -> Vec<String> {
        let mut answers = Vec::new();
        for routing in ["off", "auto", "auto"] {
            self.run(&format!("SET orthant.routing = {routing}")).await;
            let mut rows = self.rows(sql).await;
            if !sql.contains("ORDER BY") {
                rows.sort();
            }
            answers.push(rows);
        }
        assert_eq!(answers[1], answers[0], "routed differs from raw: {sql}");
        assert_eq!(
            answers[2], answers[0],
            "the kept plan differs from raw: {sql}"
        );
        answers.swap_remove(0)
    }

    /// The rows of `sql`, which must take `route` and equal the raw answer.
    pub async fn routed(&self, route: &str, sql: &str) -> Vec<String> {
        let rows = self.same_as_raw(sql).await;
        assert_eq!(
            self.route(sql).await,
            route,
            "{sql}\n{}",
            self.reason(sql).await
        );
        rows
    }
}
