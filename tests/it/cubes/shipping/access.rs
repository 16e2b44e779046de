//! Who may export and import, and what the importer's own roles see.

use super::{Pair, TOTAL};
use crate::access::new_user;
use crate::upkeep::contents;

#[tokio::test]
async fn an_export_takes_the_right_to_read_every_row_and_to_write_files() {
    let pair = Pair::new().await;
    let ann = new_user(&pair.exporter, &pair.from, "ann").await;
    let export = pair.export_sql("shop WHERE f.store_id = 1", "b");
    for (words, grant) in [
        (
            "pg_write_server_files",
            "GRANT pg_write_server_files TO ann",
        ),
        ("table sales", "GRANT SELECT ON sales, stores TO ann"),
        ("table regions", "GRANT SELECT ON regions TO ann"),
    ] {
        ann.says("42501", &export, words).await;
        pair.from.run(grant).await;
    }
    ann.run(&export).await;
    let policy = "ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON sales USING (store_id = 1)";
    pair.from.run(policy).await;
    ann.says("42501", &export, "no policy").await;
    let owner = "ALTER TABLE sales OWNER TO ann; ALTER TABLE sales FORCE ROW LEVEL SECURITY";
    pair.from.run(owner).await;
    ann.says("42501", &export, "no policy").await;

    let outside = pair.exporter.dir().join("outside");
    for folder in ["../outside", "new/../../outside", "../data/bundle"] {
        pair.from
            .fails("42501", &pair.export_sql("shop", folder))
            .await;
    }
    assert!(!outside.exists());
    pair.to.fails("42501", &pair.import_sql("../data")).await;
}

#[tokio::test]
async fn a_bundle_does_not_say_where_its_tables_are() {
    let pair = Pair::new().await;
    let file = pair.folder("hidden-place.parquet");
    let external = format!(
        "COPY sales TO '{0}'; CREATE EXTERNAL TABLE lake STORED AS PARQUET LOCATION '{0}';
        CREATE CUBE far FROM lake DIMENSIONS (channel) MEASURES (sum(qty)); COMMIT; BUILD CUBE far",
        file.display()
    );
    pair.from.run(&external).await;
    pair.ship("far", "b").await;
    pair.same("SELECT channel, sum(qty) FROM lake GROUP BY 1")
        .await;
    let all = contents(&pair.folder("b")).into_values().flatten();
    assert!(!String::from_utf8_lossy(&all.collect::<Vec<_>>()).contains("hidden-place"));
}

#[tokio::test]
async fn an_import_has_its_role_s_rights_and_keeps_grants_and_policies() {
    let pair = Pair::new().await;
    pair.export("shop", "b").await;
    let import = pair.import_sql("b");
    let ann = new_user(&pair.importer, &pair.to, "ann").await;
    let bob = new_user(&pair.importer, &pair.to, "bob").await;
    ann.says("42501", &import, "pg_read_server_files").await;
    pair.to.run("GRANT pg_read_server_files TO ann, bob").await;
    ann.says("42501", &import, "schema public").await;
    let apart = format!("{import} WITH (schema = mine)");
    ann.says("42501", &apart, "database").await;
    pair.to
        .run("GRANT CREATE ON SCHEMA public TO ann, bob")
        .await;
    ann.run(&import).await;

    bob.fails("42501", TOTAL).await;
    for sql in [import.clone(), format!("{import} WITH (name = other)")] {
        bob.says("42501", &sql, "must be owner").await;
    }
    let policy = "GRANT SELECT ON sales, stores TO bob; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON sales USING (store_id = 1);
        ALTER TABLE stores ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON stores USING (manager = 'b')";
    ann.run(policy).await;
    let by_manager = "SELECT manager, sum(qty) FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id GROUP BY 1";
    for _ in 0..2 {
        assert_eq!(bob.rows(TOTAL).await, ["2|3|2"]);
        assert_eq!(bob.rows("SELECT city FROM stores").await, ["Bergen"]);
        assert_eq!(bob.rows(by_manager).await, ["NULL|3"]);
        ann.run(&import).await;
    }
}
