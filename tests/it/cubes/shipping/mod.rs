//! `EXPORT CUBE` on one server, and `IMPORT CUBE` on another.

mod access;
mod damage;
mod slices;
mod tables;
mod whole;

use std::path::PathBuf;

use super::{BY_CITY, built_shop};
use crate::harness::{Client, Server};

const TOTAL: &str = "SELECT count(*), sum(qty), count(DISTINCT buyer) FROM sales";
const STAR: &str = "FROM sales f JOIN stores s ON f.store_id = s.store_id
    LEFT JOIN regions r ON s.region_id = r.region_id";

/// A server with the built shop, and an empty one that may read its folder.
struct Pair {
    exporter: Server,
    importer: Server,
    from: Client,
    to: Client,
}

/// The row that either statement gives.
#[derive(Debug, PartialEq)]
struct Shipped {
    segments: usize,
    files: usize,
    bytes: usize,
    missing: String,
}

impl Shipped {
    fn of(rows: Vec<String>) -> Self {
        let cells: Vec<_> = rows[0].split('|').collect();
        let number = |at: usize| cells[at].parse().unwrap();
        Self {
            segments: number(1),
            files: number(2),
            bytes: number(3),
            missing: cells[4].into(),
        }
    }
}

impl Pair {
    async fn new() -> Self {
        let (exporter, from) = built_shop().await;
        let importer = Server::start_with(&["--allow-path", exporter.allowed().to_str().unwrap()]);
        let to = importer.connect().await;
        Self {
            exporter,
            importer,
            from,
            to,
        }
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.exporter.allowed().join(name)
    }

    fn export_sql(&self, what: &str, folder: &str) -> String {
        format!("EXPORT CUBE {what} TO '{}'", self.folder(folder).display())
    }

    fn import_sql(&self, folder: &str) -> String {
        format!("IMPORT CUBE FROM '{}'", self.folder(folder).display())
    }

    async fn export(&self, what: &str, folder: &str) -> Shipped {
        Shipped::of(self.from.rows(&self.export_sql(what, folder)).await)
    }

    async fn import(&self, folder: &str) -> Shipped {
        Shipped::of(self.to.rows(&self.import_sql(folder)).await)
    }

    /// What the export moved, and what the import did.
    async fn ship(&self, what: &str, folder: &str) -> (Shipped, Shipped) {
        (self.export(what, folder).await, self.import(folder).await)
    }

    /// The importer must answer from a cube, with the rows that the exporter reads raw.
    async fn same(&self, sql: &str) -> Vec<String> {
        let expected = self.from.same_as_raw(sql).await;
        self.gives(sql, &expected).await;
        expected
    }

    /// The second time, the plan is a kept one.
    async fn gives(&self, sql: &str, sorted: &[String]) {
        for _ in 0..2 {
            let mut rows = self.to.rows(sql).await;
            rows.sort();
            assert_eq!(rows, sorted, "{sql}");
        }
        assert_eq!(self.to.route(sql).await, "cube", "{sql}");
    }

    /// The importer must refuse a query for want of rows, in these words.
    async fn lacks(&self, sql: &str, words: &str) {
        self.to.says("72000", sql, words).await;
    }
}

impl Client {
    /// Asserts that `sql` fails with this SQLSTATE, and that the error has these words.
    async fn says(&self, code: &str, sql: &str, words: &str) {
        let error = self.error(sql).await;
        assert_eq!(error.code().code(), code, "{sql}: {error}");
        assert!(error.to_string().contains(words), "{sql}: {error}");
    }
}
