//! A whole cube answers on the importer, and each later shipment moves only what is new.

use std::path::Path;

use super::{BY_CITY, Pair, STAR, TOTAL};
use crate::harness::{Client, Process, Server, orthant_command, serve_command};
use crate::upkeep::{contents, write_contents};

const JANUARY: &str = "SELECT sum(qty) FROM sales WHERE day >= '2026-01-01' AND day < '2026-02-01'";

async fn assert_covered(pair: &Pair) {
    for sql in [
        TOTAL.into(),
        BY_CITY.into(),
        JANUARY.into(),
        "SELECT day, channel, avg(price), min(price), max(buyer), sum(weight), sum(qty - cost)
            FROM sales GROUP BY 1, 2"
            .into(),
        format!("SELECT region, count(DISTINCT buyer) {STAR} GROUP BY 1"),
        format!("SELECT manager, region, sum(cost) {STAR} GROUP BY 1, 2"),
        "SELECT city, sum(qty) FROM stores s LEFT JOIN sales f ON f.store_id = s.store_id GROUP BY 1"
            .into(),
    ] {
        pair.same(&sql).await;
    }
}

#[tokio::test]
async fn covered_queries_answer_and_others_say_why() {
    let mut pair = Pair::new().await;
    let (sent, taken) = pair.ship("shop", "a/b").await;
    assert_eq!((sent.segments, &*sent.missing), (4, "NULL"));
    let held = contents(&pair.folder("a/b"));
    let files = held.iter().filter(|(name, _)| *name != "manifest");
    assert_eq!(sent.files, files.clone().count());
    assert_eq!(sent.bytes, files.map(|(_, all)| all.len()).sum::<usize>());
    assert_eq!(taken.segments, 4);
    assert_covered(&pair).await;

    pair.lacks("SELECT * FROM sales LIMIT 1", "were not shipped")
        .await;
    pair.lacks("SELECT max(cost) FROM sales", "max(cost) is not a measure")
        .await;
    let by_buyer = "SELECT buyer, count(*) FROM sales GROUP BY 1";
    pair.lacks(by_buyer, "buyer is not a dimension").await;
    pair.lacks("COPY sales TO STDOUT", "were not shipped").await;
    pair.lacks(
        &format!("SET orthant.routing = off; {TOTAL}"),
        "not shipped",
    )
    .await;
    for probe in ["WHERE 1 = 0", "LIMIT 0"] {
        let sql = format!("SELECT * FROM sales {probe}");
        assert!(pair.to.rows(&sql).await.is_empty());
    }
    let stores = "SELECT * FROM stores ORDER BY 1";
    assert_eq!(pair.to.rows(stores).await, pair.from.rows(stores).await);
    let sealed = "SELECT count(*) FROM orthant.segments WHERE sealed AND state = 'ready'";
    assert_eq!(pair.to.rows(sealed).await, ["4"]);

    std::fs::remove_dir_all(pair.folder("a")).unwrap();
    pair.importer.restart();
    pair.to = pair.importer.connect().await;
    assert_covered(&pair).await;
}

#[tokio::test]
async fn both_statements_can_be_prepared() {
    let pair = Pair::new().await;
    let export = pair.export_sql("shop", "b");
    for (client, sql) in [(&pair.from, export), (&pair.to, pair.import_sql("b"))] {
        let statement = client.prepare(&sql).await.unwrap();
        assert_eq!(statement.columns()[2].name(), "files");
        for is_first in [true, false] {
            let row = client.query_one(&statement, &[]).await.unwrap();
            assert_eq!(row.get::<_, &str>("cube_name"), "shop");
            assert_eq!(row.get::<_, i64>("files") > 0, is_first);
        }
    }
    let by_store = "SELECT sum(qty) FROM sales WHERE store_id = $1";
    let row = pair.to.query_one(by_store, &[&1]).await.unwrap();
    assert_eq!(row.get::<_, i64>(0), 3);
}

#[tokio::test]
async fn later_shipments_move_only_what_is_new() {
    let pair = Pair::new().await;
    let (first, _) = pair.ship("shop", "b").await;
    let (sent, taken) = pair.ship("shop", "b").await;
    assert_eq!((sent.files, sent.bytes, taken.files), (0, 0, 0));

    let june = "INSERT INTO sales VALUES ('2026-06-01', 1, 'web', 'u9', 9, 90, 9, 9)";
    pair.from
        .run(&format!("{june}; COMMIT; BUILD CUBE shop"))
        .await;
    let (sent, taken) = pair.ship("shop", "b").await;
    let cuboids = pair.from.rows("SELECT cuboids FROM orthant.cubes").await;
    assert_eq!([sent.files.to_string()], *cuboids);
    assert_eq!((taken.files, taken.segments), (sent.files, 5));
    assert!(sent.bytes < first.bytes);
    assert_covered(&pair).await;

    for change in [
        "UPDATE stores SET manager = 'z' WHERE store_id = 1",
        "UPDATE stores SET city = 'Paris' WHERE store_id = 3; COMMIT; BUILD CUBE shop",
        "ALTER CUBE shop MERGE SEGMENTS",
        "BUILD CUBE shop FORCE",
        "ALTER CUBE shop ADD MEASURE max(cost); COMMIT; BUILD CUBE shop",
        "ALTER CUBE shop DROP MEASURE max(cost)",
        "ALTER TABLE stores RENAME TO shops; ALTER TABLE shops RENAME TO stores",
        "ALTER CUBE shop RENAME TO mall",
    ] {
        pair.from.run(change).await;
        let names = "SELECT cube_name FROM orthant.cubes";
        let name = pair.from.rows(names).await;
        pair.ship(&name[0], "b").await;
        assert_eq!(pair.to.rows(names).await, name, "{change}");
        assert_covered(&pair).await;
    }
    let fresh = pair.export("mall", "fresh").await;
    assert!(contents(&pair.folder("b")).len() <= fresh.files + 1);
}

#[tokio::test]
async fn late_and_changed_rows_are_shipped_and_unbuilt_times_are_not() {
    let mut pair = Pair::new().await;
    let late = "INSERT INTO sales VALUES ('2026-01-09', 1, 'web', 'new', 100, 1, 1, 1),
        ('2027-01-01', 2, 'web', 'u1', 200, 1, 1, 1); DELETE FROM sales WHERE qty = 4";
    pair.from.run(late).await;
    pair.from.notices();
    assert_eq!(pair.ship("shop", "b").await.1.missing, "NULL");
    assert!(pair.from.notices()[0].contains("BUILD CUBE shop would keep"));
    assert_eq!(pair.from.route(TOTAL).await, "hybrid");
    assert_covered(&pair).await;

    let drop = "ALTER CUBE shop DROP SEGMENT FROM '2026-04-01' TO '2026-05-01'";
    pair.from.run(drop).await;
    let (sent, taken) = pair.ship("shop", "b").await;
    let april = "2026-04-01 to 2026-05-01";
    assert_eq!([sent.missing, taken.missing], [april; 2]);
    assert!(pair.to.notices().pop().unwrap().contains(april));
    pair.lacks(TOTAL, april).await;
    pair.same(JANUARY).await;
    pair.same("SELECT count(*) FROM sales WHERE day >= '2026-05-01'")
        .await;
    pair.lacks(&JANUARY.replace("02-01", "06-01"), april).await;
}

#[tokio::test]
async fn sealed_and_as_built_cubes_ship_what_they_answer() {
    let pair = Pair::new().await;
    let before = pair.from.rows(TOTAL).await;
    for change in [
        "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'",
        "ALTER CUBE shop ADD MEASURE max(cost); COMMIT; BUILD CUBE shop",
        "ALTER CUBE shop SET (freshness = 'as_built'); DELETE FROM sales WHERE day >= '2026-04-01'",
    ] {
        pair.from.run(change).await;
        pair.ship("shop", "b").await;
        pair.gives(TOTAL, &before).await;
    }
    pair.lacks("SELECT max(cost) FROM sales", "2026-01-01 to 2026-02-01")
        .await;
}

#[tokio::test]
async fn a_period_is_not_divided_without_its_rows() {
    let pair = Pair::new().await;
    let monthly =
        "CREATE CUBE monthly FROM sales DIMENSIONS (date_trunc('month', day)) MEASURES (sum(qty))";
    pair.from.run(monthly).await;
    let export = pair.export_sql("monthly", "b");
    pair.from.says("55000", &export, "has not been built").await;
    pair.from.run("BUILD CUBE monthly").await;
    pair.ship("monthly", "b").await;
    pair.same(JANUARY).await;
    pair.lacks(&JANUARY.replace("01-01", "01-06"), "inside a period")
        .await;
}

#[tokio::test]
async fn a_backup_keeps_an_imported_cube() {
    let pair = Pair::new().await;
    pair.ship("shop", "b").await;
    let dir = pair.importer.dir();
    for args in [
        "backup --data data --out kept",
        "restore --from kept --data new",
    ] {
        let status = orthant_command(dir).args(args.split(' ')).output().unwrap();
        assert!(status.status.success(), "{status:?}");
    }
    let restored = Process::spawn(serve_command(dir).args(["--data", "new"]));
    let to = Client::connect(&restored.config()).await.unwrap();
    assert_covered(&Pair { to, ..pair }).await;
}

#[tokio::test]
async fn a_bundle_of_version_1_imports() {
    let server = Server::start();
    let made = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bundle1");
    write_contents(&server.allowed(), &contents(&made));
    let client = server.connect().await;
    client.run("IMPORT CUBE FROM 'allowed/bundle'").await;
    let by_manager = "SELECT manager, sum(qty), count(DISTINCT buyer), avg(price)
        FROM sales JOIN stores USING (store_id) WHERE city = 'Oslo' GROUP BY 1";
    let rows = client.rows(by_manager).await;
    assert!(
        rows[0].starts_with("ann|7|2|2.5") && rows.len() == 1,
        "{rows:?}"
    );
    let all = "SELECT sum(qty) FROM sales";
    client.says("72000", all, "city = 'Oslo'").await;
}
