//! Roles, privileges and row policies.

mod leaks;
mod policies;
mod privileges;
mod roles;

use crate::harness::{Client, PASSWORD, Server};

/// Store 2's rows have values that show wherever they leak, and that make some conditions fail.
const SHOP: &str = "
    CREATE TABLE stores (store_id int PRIMARY KEY, city text);
    CREATE TABLE sales (id int PRIMARY KEY, day date, store_id int, code text, qty int);
    INSERT INTO stores VALUES (1, 'Oslo'), (2, 'Secretville');
    INSERT INTO sales VALUES (1, '2026-01-05', 1, '10', 1), (2, '2026-01-06', 1, '20', 2),
        (3, '2026-01-05', 2, 'secret', 400), (4, '1999-12-01', 2, '10', 800);
    CREATE CUBE shop FROM sales JOIN stores ON sales.store_id = stores.store_id
        DIMENSIONS (sales.store_id, day, code, city) MEASURES (sum(qty))
        SEGMENT BY day WITH (auto_refresh = 'off');
    CREATE VIEW all_sales AS SELECT * FROM sales";

const BY_SETTING: &str = "
    GRANT SELECT ON sales, stores TO ann;
    ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON sales USING (store_id = current_setting('app.store')::int)";

const TOTAL: &str = "SELECT sum(qty) FROM sales";

/// A server, its first user, and `ann`, who has been granted nothing.
async fn shop() -> (Server, Client, Client) {
    let server = Server::start();
    let admin = server.connect().await;
    admin.run(SHOP).await;
    admin.run("BUILD CUBE shop").await;
    let ann = new_user(&server, &admin, "ann").await;
    (server, admin, ann)
}

/// The same, where `ann` sees store 1.
async fn shop_with_policy() -> (Server, Client, Client) {
    let (server, admin, ann) = shop().await;
    admin.run(BY_SETTING).await;
    ann.run("SET app.store = 1").await;
    (server, admin, ann)
}

pub async fn new_user(server: &Server, admin: &Client, name: &str) -> Client {
    admin
        .run(&format!("CREATE USER {name} PASSWORD '{PASSWORD}'"))
        .await;
    Client::connect(server.config().user(name)).await.unwrap()
}

impl Client {
    /// Asserts that `sql` fails with this SQLSTATE.
    pub async fn fails(&self, code: &str, sql: &str) {
        let error = self.error(sql).await;
        assert_eq!(error.code().code(), code, "{sql}: {error}");
    }

    async fn denied(&self, sql: &str) {
        self.fails("42501", sql).await;
    }
}
