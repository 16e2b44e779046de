//! `ORDER BY ... LIMIT` in a large cuboid's own order, which reads only one end of it.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::harness::Server;

#[tokio::test]
async fn any_page_has_the_raw_tables_rows() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t AS SELECT nullif(n % 700 + n / 10000 * 40, 30) AS store, date '2026-01-01' + n / 400 AS day,
                n % 3 AS kind, n % 17 AS qty FROM generate_series(1, 24000) n;
            CREATE CUBE c FROM t DIMENSIONS (store, day, kind) MEASURES (sum(qty))
                AGGREGATION GROUP (INCLUDES (store, day, kind) JOINT (store, day, kind)) SEGMENT BY day;
            BUILD CUBE c",
        )
        .await;
    let mut random = StdRng::seed_from_u64(1);
    let filters = [
        "true",
        "store > 500",
        "store < 20",
        "store IN (3, 400, 720)",
        "store % 50 = 1",
        "store IS NULL",
        "store = -1",
        "day = '2026-02-25'",
        "kind = 1 AND store >= 100",
    ];
    for _ in 0..50 {
        let keys = ["store", "store, day"].choose(&mut random).unwrap();
        let order = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]
            .choose(&mut random)
            .unwrap();
        let having = ["", "", "HAVING sum(qty) % 7 = 0"]
            .choose(&mut random)
            .unwrap();
        let (filter, limit) = (
            filters.choose(&mut random).unwrap(),
            [0, 1, 30, 900].choose(&mut random).unwrap(),
        );
        let sql = format!(
            "SELECT {keys}, sum(qty) FROM t WHERE {filter} GROUP BY {keys} {having} ORDER BY 1 {order}, 2 LIMIT {limit} OFFSET {}",
            random.random_range(0..3) * 20
        );
        client.routed("cube", &sql).await;
    }
}
