//! The REST API, the console and the probes, over a socket.

mod client;
mod console;
mod cubes;
mod limits;
mod login;
mod monitoring;
mod query;

use crate::harness::{Client, Server};
pub use client::Web;

const BY_DAY: &str = "SELECT day, sum(amount) FROM sales GROUP BY day ORDER BY day";

/// A server with a table and its built cube, and a role `ann` that sees only store 1.
async fn shop() -> (Server, Client, Web) {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE sales (day date, store int, item text, amount numeric(12,2));
            INSERT INTO sales VALUES ('2026-01-05', 1, 'tea', 10.50), ('2026-01-05', 2, 'jam', 4),
                ('2026-02-01', 1, 'tea', 7.25);
            CREATE CUBE by_store FROM sales DIMENSIONS (store, day) MEASURES (sum(amount))
                SEGMENT BY day WITH (auto_refresh = 'off', auto_merge = false);
            CREATE USER ann PASSWORD 'pass:wörd';
            GRANT SELECT ON sales TO ann;
            ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON sales TO ann USING (store = 1)",
        )
        .await;
    client.run("BUILD CUBE by_store").await;
    let web = Web::admin(server.http_address);
    (server, client, web)
}

fn ann(server: &Server) -> Web {
    Web::new(server.http_address).basic("ann", "pass:wörd")
}

/// Waits until `is_so` holds.
fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if is_so() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("{what} did not happen");
}
