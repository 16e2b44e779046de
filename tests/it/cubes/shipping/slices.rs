//! With `WHERE`, a bundle holds a slice and nothing of the rest.

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use itertools::Itertools;
use rand::prelude::*;
use roaring::RoaringBitmap;

use super::{Pair, STAR, TOTAL};
use crate::harness::{Client, Process, serve_command};
use crate::upkeep::contents;

/// Each file's bytes, footer and decoded rows as text, and the ids in all the bitmaps.
fn decoded(folder: &Path) -> (String, BTreeSet<u32>) {
    let (mut text, mut ids) = (String::new(), BTreeSet::new());
    for (name, bytes) in contents(folder) {
        text += &String::from_utf8_lossy(&bytes);
        if name == Path::new("manifest") {
            continue;
        }
        let file = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap();
        text += &format!("{:?}", file.metadata());
        let batches: Vec<_> = file.build().unwrap().try_collect().unwrap();
        text += &pretty_format_batches(&batches).unwrap().to_string();
        for batch in &batches {
            let columns = batch.schema_ref().fields().iter().zip(batch.columns());
            for (_, sets) in columns.filter(|(field, _)| field.name().ends_with(".ids")) {
                for set in sets.as_binary::<i64>().iter().flatten() {
                    ids.extend(RoaringBitmap::deserialize_from(set).unwrap());
                }
            }
        }
    }
    (text, ids)
}

const PLANTED: &str = "
    INSERT INTO regions VALUES (7654321, 'planted region');
    INSERT INTO stores VALUES (7654322, 7654321, 'planted city', 'planted manager');
    INSERT INTO sales VALUES ('2026-01-05', 7654322, 'planted channel', 'zz planted', 7654323, 7654324, 765432.5, 7654326),
        ('2031-07-01', 7654327, 'web', 'planted too', 1, 1, 1, 1);
    COMMIT;
    INSERT INTO sales VALUES ('2026-01-06', 2, 'web', 'last', 1, 1, 1, 1);
    ALTER CUBE shop ADD MEASURE approx_top_n(buyer, qty, 3);
    COMMIT; BUILD CUBE shop";

#[tokio::test]
async fn no_byte_tells_of_the_rest() {
    let pair = Pair::new().await;
    pair.from.run(PLANTED).await;
    pair.export("shop", "all").await;
    let (whole, _) = decoded(&pair.folder("all"));
    pair.ship("shop WHERE region = 'north'", "north").await;
    let (text, ids) = decoded(&pair.folder("north"));
    let hex = hex::encode("zz planted");
    for planted in ["planted", &hex, "765432", "2031-07", "Rome", "south"] {
        assert!(whole.contains(planted), "{planted}");
        // A digest may have any run of digits.
        let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        let is_leak = |word: &str| word.contains(planted) && (planted == hex || word.len() < 32);
        assert_eq!(words.find(|word| is_leak(word)), None);
    }
    assert_eq!(ids, [1, 2, 3].into());
}

#[tokio::test]
async fn a_query_must_imply_the_slice() {
    let pair = Pair::new().await;
    let (sent, _) = pair.ship("shop WHERE region = 'north'", "north").await;
    assert_eq!((sent.segments, &*sent.missing), (1, "NULL"));
    let north = format!("{STAR} WHERE region = 'north'");
    for (select, rest) in [
        (
            "count(*), count(DISTINCT buyer), avg(price), sum(qty - cost)",
            "",
        ),
        ("channel, sum(price), max(buyer)", "GROUP BY 1"),
        ("manager, city, sum(qty)", "GROUP BY 1, 2"),
        ("sum(qty)", "AND manager = 'b' AND day >= '2026-01-01'"),
        ("sum(qty)", "AND day >= '2026-02-01'"),
    ] {
        pair.same(&format!("SELECT {select} {north} {rest}")).await;
    }
    let slice = "holds only the rows where region = 'north'";
    pair.lacks(TOTAL, slice).await;
    for other in ["= 'south'", "IN ('north', 'south')"] {
        let sql = format!("SELECT count(*) {STAR} WHERE region {other}");
        pair.lacks(&sql, slice).await;
    }
    let prepared = format!("SELECT count(*) {STAR} WHERE region = $1");
    let prepared = pair.to.prepare(&prepared).await.unwrap();
    for (region, count) in [("north", Some(3)), ("south", None), ("north", Some(3))] {
        let row = pair.to.query_one(&prepared, &[&region]).await;
        assert_eq!(row.ok().map(|row| row.get::<_, i64>(0)), count);
    }

    // Each would give less than the exporter does.
    let other_key = format!("{STAR} JOIN stores o ON o.region_id = f.store_id");
    for sql in [
        "SELECT count(*) FROM stores".into(),
        "SELECT * FROM stores LIMIT 1".into(),
        format!("SELECT o.city, count(*) {other_key} WHERE region = 'north' GROUP BY 1"),
    ] {
        pair.lacks(&sql, "only some rows of table \"stores\"").await;
    }
}

#[tokio::test]
async fn a_slice_is_a_condition_on_dimensions() {
    let pair = Pair::new().await;
    for (slice, code, words) in [
        ("qty > 1", "42P10", "qty is not a dimension"),
        ("manager = 'a'", "42P10", "manager is not a dimension"),
        ("nothing = 1", "42703", "nothing"),
        ("city", "42804", "must be type boolean"),
        ("day < now()", "42P17", "does not depend on its row"),
        ("city IN (SELECT 'Oslo')", "42P17", "subquery"),
    ] {
        let export = pair.export_sql(&format!("shop WHERE {slice}"), "b");
        pair.from.says(code, &export, words).await;
    }
    assert!(!pair.folder("b").exists());

    let parts = "CREATE CUBE parts FROM sales WHERE cost > 10
        DIMENSIONS (upper(channel) AS way, store_id, day) MEASURES (sum(qty))
        AGGREGATION GROUP (INCLUDES (way, store_id)) AGGREGATION GROUP (INCLUDES (day))
        WITH (base_cuboid = false); COMMIT; BUILD CUBE parts";
    pair.from.run(parts).await;
    let apart = pair.export_sql("parts WHERE way = 'WEB' OR day IS NULL", "b");
    pair.from.says("55000", &apart, "no cuboid").await;
    pair.ship("parts WHERE way = 'WEB'", "b").await;
    let web = "sum(qty) FROM sales WHERE cost > 10 AND upper(channel) = 'WEB' GROUP BY 1";
    pair.same(&format!("SELECT store_id, {web}")).await;
    pair.lacks(&format!("SELECT day, {web}"), "no cuboid").await;
}

#[tokio::test]
async fn a_slice_takes_only_the_versions_of_a_lookup_row_that_it_refers_to() {
    let pair = Pair::new().await;
    let owned =
        "CREATE TABLE owners (store_id int, since date, until date, owner text, phone text);
        INSERT INTO owners VALUES (1, '2025-01-01', '2026-01-01', 'planted', 'planted'),
            (1, '2026-01-01', NULL, 'ann', '555');
        CREATE CUBE owned FROM sales f JOIN owners o
            ON f.store_id = o.store_id AND day >= since AND (until IS NULL OR day < until)
        DIMENSIONS (day, f.store_id, owner) DERIVED (phone) MEASURES (sum(qty));
        COMMIT; BUILD CUBE owned";
    pair.from.run(owned).await;
    pair.ship("owned WHERE owner = 'ann'", "b").await;
    assert!(!decoded(&pair.folder("b")).0.contains("planted"));
    let by_phone = "SELECT phone, sum(qty) FROM sales f JOIN owners o
        ON f.store_id = o.store_id AND day >= since AND (until IS NULL OR day < until)
        WHERE owner = 'ann' GROUP BY 1";
    assert_eq!(pair.same(by_phone).await, ["555|3"]);
}

#[tokio::test]
async fn a_slice_of_sealed_segments_has_their_older_layout() {
    let pair = Pair::new().await;
    let sql =
        format!("SELECT manager, count(DISTINCT buyer) {STAR} WHERE channel = 'web' GROUP BY 1");
    let expected = pair.from.same_as_raw(&sql).await;
    let older = "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'";
    pair.from.run(older).await;
    let newer = "ALTER CUBE shop DROP DIMENSION city FORCE; ALTER CUBE shop ADD DIMENSION buyer";
    pair.from.run(newer).await;
    pair.ship("shop WHERE channel = 'web'", "web").await;
    pair.gives(&sql, &expected).await;
    assert!(!decoded(&pair.folder("web")).0.contains("Oslo"));
    let sent = pair.export("shop WHERE buyer = 'u1'", "buyer").await;
    assert_eq!(sent.missing, "2026-01-01 to 2026-02-01");
}

#[tokio::test]
async fn a_slice_of_sealed_segments_follows_both_the_old_and_the_new_key_of_a_lookup() {
    let pair = Pair::new().await;
    let star = STAR.replace("LEFT ", "");
    let keyed = format!(
        "DROP CUBE shop; CREATE CUBE keyed {star} DIMENSIONS (day, f.store_id, s.region_id, city)
        DERIVED (manager, region) MEASURES (sum(qty)) SEGMENT BY day; COMMIT; BUILD CUBE keyed"
    );
    pair.from.run(&keyed).await;
    pair.from
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    let moved = "UPDATE stores SET region_id = 2, city = 'Naples' WHERE store_id = 1";
    pair.from.run(moved).await;
    pair.ship("keyed WHERE city = 'Oslo'", "b").await;
    for (keys, expected) in [("region", "north|3"), ("manager || region", "asouth|3")] {
        let sql = format!("SELECT {keys}, sum(qty) {star} WHERE city = 'Oslo' GROUP BY 1");
        assert_eq!(pair.from.rows(&sql).await, [expected]);
        pair.gives(&sql, &[expected.into()]).await;
    }
}

/// Rows come a month at a time, and each slice is shipped after each month.
#[tokio::test]
async fn slices_of_random_rows_answer_as_the_rows_do() {
    let (pair, mut random) = (Pair::new().await, StdRng::seed_from_u64(7));
    let slices = [
        "channel = 'web'",
        "channel IS NULL",
        "f.store_id IN (2, 7) AND channel <> 'web'",
        "(city = 'Rome' OR channel = 'shop')",
        "city IS NULL",
    ];
    for month in 6..9 {
        let mut row = || {
            let channel = ["'web'", "'shop'", "NULL"].choose(&mut random).unwrap();
            let [day, store, buyer, qty] = [28, 8, 40, 20].map(|n| random.random_range(1..n));
            let price = ["NULL", "1.25", "-3.50"].choose(&mut random).unwrap();
            format!(
                "('2026-{month}-{day}', {store}, {channel}, 'u{buyer}', {qty}, 1, {price}, 0.5)"
            )
        };
        let rows = (0..60).map(|_| row()).join(", ");
        let load = format!("INSERT INTO sales VALUES {rows}; COMMIT; BUILD CUBE shop");
        pair.from.run(&load).await;
        let cuboids = pair.from.rows("SELECT cuboids FROM orthant.cubes").await;
        for (at, slice) in slices.iter().enumerate() {
            let folder = format!("s{at}");
            let sent = pair.export(&format!("shop WHERE {slice}"), &folder).await;
            let most = cuboids[0].parse::<usize>().unwrap() + 2;
            assert!(month == 6 || sent.files <= most, "{slice}: {sent:?}");
            let import = format!("{} WITH (name = {folder})", pair.import_sql(&folder));
            pair.to.run(&import).await;
            for key in ["true", "day", "channel", "manager", "city"] {
                let sql = format!(
                    "SELECT ({key})::text, count(*), count(DISTINCT buyer), sum(price), avg(price), sum(weight)
                    FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id WHERE {slice} GROUP BY 1"
                );
                pair.same(&sql).await;
            }
        }
    }
}

#[tokio::test]
async fn a_slice_is_cut_within_the_memory_limit_or_refused() {
    let pair = Pair::new().await;
    let wide = "CREATE TABLE wide AS SELECT n, n % 100000 AS k FROM generate_series(1, 1000000) n;
        CREATE CUBE wide FROM wide DIMENSIONS (n) MEASURES (count(DISTINCT k)); COMMIT; BUILD CUBE wide";
    pair.from.run(wide).await;
    let Pair { mut exporter, .. } = pair;
    exporter.kill();
    let mut small = serve_command(exporter.dir());
    let small = small.args("--data data --allow-path allowed --memory-limit 64MiB".split(' '));
    let small = Process::spawn(small);
    let client = Client::connect(&small.config()).await.unwrap();
    client
        .fails("53200", "EXPORT CUBE wide WHERE n > 0 TO 'allowed/most'")
        .await;
    assert!(contents(&exporter.allowed()).is_empty());
    client
        .run("EXPORT CUBE wide WHERE n < 1000 TO 'allowed/few'")
        .await;
    client.run("EXPORT CUBE wide TO 'allowed/all'").await;
}

/// Cubes whose segments are not built again, and how each comes to be so.
const FINAL: [(&str, &str); 2] = [
    ("", "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'"),
    ("WITH (freshness = 'as_built')", "SELECT 1"),
];

/// After the build, shops 1 and 2 change places, and shop 4 gets its row.
async fn with_changed_shops(options: &str, then: &str) -> Pair {
    let pair = Pair::new().await;
    let built = format!(
        "DROP TABLE sales CASCADE; CREATE TABLE sales (day date, shop int, tenant int, qty int);
        INSERT INTO sales VALUES ('2026-01-01', 1, 1, 1), ('2026-01-01', 2, 1, 20),
            ('2026-01-01', 3, 1, 300), ('2026-01-01', 4, 1, 4000);
        CREATE TABLE shops (id int, name text, zone int, size int);
        INSERT INTO shops VALUES (1, 'a', 1, 1), (2, 'b', 2, 2), (3, 'c', 1, 1);
        CREATE CUBE c FROM sales JOIN shops ON shop = id LEFT JOIN regions ON zone = region_id
        DIMENSIONS (day, shop, tenant, zone, size * 10) DERIVED (name, size) MEASURES (sum(qty))
        SEGMENT BY day {options}; COMMIT; BUILD CUBE c"
    );
    let changed = "UPDATE shops SET zone = 3 - zone, size = 3 - size WHERE id < 3;
        INSERT INTO shops VALUES (4, 'd', 2, 2)";
    for sql in [&built, then, changed] {
        pair.from.run(sql).await;
    }
    pair
}

fn by_name(slice: &str) -> String {
    format!("SELECT name, sum(qty) FROM sales JOIN shops ON shop = id WHERE {slice} GROUP BY 1")
}

#[tokio::test]
async fn a_slice_takes_a_lookup_row_that_came_after_its_facts_were_built() {
    for (options, then) in FINAL {
        let pair = with_changed_shops(options, then).await;
        pair.ship("c WHERE tenant = 1", "b").await;
        let (sql, expected) = (by_name("tenant = 1"), ["a|1", "b|20", "c|300", "d|4000"]);
        assert_eq!(
            pair.from.rows(&(sql.clone() + " ORDER BY 1")).await,
            expected
        );
        pair.gives(&sql, &expected.map(String::from)).await;
    }
}

#[tokio::test]
async fn a_slice_by_older_values_is_not_filtered_again_by_newer_ones() {
    for (options, then) in FINAL {
        let pair = with_changed_shops(options, then).await;
        for (at, slice) in ["zone = 1", "size * 10 = 10"].into_iter().enumerate() {
            let folder = format!("s{at}");
            pair.export(&format!("c WHERE {slice}"), &folder).await;
            let import = format!("{} WITH (name = {folder})", pair.import_sql(&folder));
            pair.to.run(&import).await;
            let total = format!("SELECT sum(qty) FROM sales JOIN shops ON shop = id WHERE {slice}");
            assert_eq!(pair.from.rows(&total).await, ["301"]);
            pair.gives(&total, &["301".into()]).await;
            pair.lacks(&by_name(slice), "may have changed").await;
        }
    }
    let pair = with_changed_shops("", "SELECT 1").await;
    pair.ship("c WHERE zone = 1", "b").await;
    pair.gives(&by_name("zone = 1"), &["b|20".into(), "c|300".into()])
        .await;
}
