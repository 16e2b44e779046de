//! A cube goes from one shared storage to another, whose replicas then serve it.

use tempfile::TempDir;

use super::{BY_SHOP, SALES, SHOPS, Site, code};

#[tokio::test]
async fn replicas_serve_what_their_primary_imports() {
    let (near, far, bundle) = (Site::new(), Site::new(), TempDir::new().unwrap());
    let folder = bundle.path().display();
    let (allow, follow) = (
        format!("--allow-path {folder}"),
        format!("--allow-path {folder} --role replica"),
    );
    let (export, import) = (
        format!("EXPORT CUBE c TO '{folder}'"),
        format!("IMPORT CUBE FROM '{folder}'"),
    );
    let exporter = near.start("a", &allow).await;
    exporter.run(SALES).await;
    let named = "DROP CUBE c; CREATE TABLE shops AS SELECT n AS id, 's' || n AS name FROM generate_series(0, 2) n;
        CREATE CUBE c FROM sales JOIN shops ON shop = id DIMENSIONS (shop) DERIVED (name) MEASURES (sum(qty))";
    exporter.run(named).await;
    exporter.run("BUILD CUBE c").await;
    exporter.run(&export).await;

    let primary = far.start("a", &allow).await;
    let replica = far.start("b", &follow).await;
    primary.run(&import).await;
    far.sweep(&primary).await;
    replica.reach(&primary).await;
    assert_eq!(replica.rows(BY_SHOP).await, SHOPS);
    let by_name =
        "SELECT name, sum(qty) FROM sales JOIN shops ON shop = id WHERE name = 's1' GROUP BY 1";
    assert_eq!(replica.rows(by_name).await, ["s1|200"]);
    assert_eq!(replica.route(by_name).await, "cube");
    assert_eq!(code(&replica, &import).await, "25006");
    assert_eq!(code(&replica, &export).await, "25006");

    exporter.run("UPDATE sales SET qty = 2").await;
    exporter.run(&export).await;
    primary.run(&import).await;
    replica.reach(&primary).await;
    assert_eq!(replica.rows(by_name).await, ["s1|400"]);
}
