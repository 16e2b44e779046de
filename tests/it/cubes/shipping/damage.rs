//! A bundle is checked whole before anything changes, and a folder of something else is left alone.

use std::fs;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{Pair, TOTAL};
use crate::upkeep::{contents, write_contents};

const OBJECTS: &str = "SELECT (SELECT count(*) FROM pg_tables WHERE schemaname = 'public'),
    (SELECT count(*) FROM orthant.cubes)";

#[tokio::test]
async fn any_flipped_cut_or_missing_byte_refuses_the_bundle() {
    let (pair, mut random) = (Pair::new().await, StdRng::seed_from_u64(1));
    pair.export("shop", "b").await;
    let (folder, import) = (pair.folder("b"), pair.import_sql("b"));
    let whole = contents(&folder);
    let manifest = whole.get_key_value(Path::new("manifest")).unwrap();
    let victims = whole.iter().cycle().take(3 * whole.len());
    for (name, bytes) in victims.chain([manifest; 60]) {
        let (mut damaged, path) = (bytes.clone(), folder.join(name));
        // The ends hold the heading and the footer's length.
        let at = match random.random_range(0..3) {
            0 => random.random_range(0..30),
            1 => bytes.len() - random.random_range(1..10),
            _ => random.random_range(0..bytes.len()),
        };
        let kind = random.random_range(0..8);
        match kind {
            0 => damaged.truncate(at),
            1 => drop(damaged.remove(at)),
            2 => damaged.push(0),
            _ => damaged[at] ^= 1 << random.random_range(0..8),
        }
        match kind {
            3 => fs::remove_file(&path).unwrap(),
            _ => fs::write(&path, damaged).unwrap(),
        }
        let error = pair.to.error(&import).await;
        let is_expected = ["XX001", "58P01", "0A000"].contains(&error.code().code());
        assert!(is_expected, "{name:?}, {kind} at {at}: {error}");
        assert_eq!(pair.to.rows(OBJECTS).await, ["0|0"]);
        fs::write(path, bytes).unwrap();
    }
    pair.import("b").await;
    pair.same(TOTAL).await;
}

#[tokio::test]
async fn a_damaged_update_leaves_the_earlier_import_and_is_mended_by_an_export() {
    let pair = Pair::new().await;
    pair.ship("shop", "b").await;
    let (before, total) = (contents(&pair.folder("b")), pair.same(TOTAL).await);
    pair.from
        .run("UPDATE sales SET qty = 99 WHERE qty = 1")
        .await;
    pair.export("shop", "b").await;
    let after = contents(&pair.folder("b"));
    let new = after.keys().find(|name| !before.contains_key(*name));
    let new = pair.folder("b").join(new.unwrap());
    crate::upkeep::flip(&new, 0.3);
    pair.to
        .says("XX001", &pair.import_sql("b"), "checksum")
        .await;
    pair.gives(TOTAL, &total).await;

    fs::remove_file(new).unwrap();
    assert_eq!(pair.ship("shop", "b").await.0.files, 1);
    assert_ne!(pair.same(TOTAL).await, total);
}

#[tokio::test]
async fn a_manifest_with_a_right_checksum_is_not_trusted() {
    let pair = Pair::new().await;
    pair.export("shop", "b").await;
    let (path, import) = (pair.folder("b/manifest"), pair.import_sql("b"));
    let text = fs::read_to_string(&path).unwrap();
    let manifest: Value = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
    let write = |version: u32, manifest: &Value| {
        let json = manifest.to_string();
        let sum = hex::encode(digest(&SHA256, json.as_bytes()));
        fs::write(
            &path,
            format!("orthant cube bundle {version} {sum}\n{json}"),
        )
        .unwrap();
    };
    let (file, statement) = (
        "/lookups/0/file/file",
        manifest["statement"].as_str().unwrap(),
    );
    let name = manifest.pointer(file).unwrap().as_str().unwrap();
    fs::copy(pair.folder("b").join(name), pair.folder(name)).unwrap();
    let with = |dimension: &str| json!(statement.replacen("channel", dimension, 1));
    for (place, value, code) in [
        (file, json!(format!("../{name}")), "XX001"),
        (file, json!(pair.folder(name)), "XX001"),
        ("/lookups/0/file/rows", json!(1), "XX001"),
        ("/lookups", json!([]), "XX001"),
        ("/cuboids/0", json!([63]), "XX001"),
        ("/stored_states", json!([]), "XX001"),
        ("/segments/0/parts/0/cuboids", json!([]), "XX001"),
        ("/segments/0/parts/0/layout", json!(77), "XX001"),
        ("/segments/0/range/end", json!(i64::MAX), "XX001"),
        (
            "/tables/0/columns/0/1",
            json!({"numeric": [99, 2]}),
            "XX001",
        ),
        ("/tables/1/schema", json!("pg_catalog"), "42939"),
        ("/tables/1/schema", json!("pg_temp"), "42939"),
        (
            "/statement",
            json!(format!("CREATE USER eve; {statement}")),
            "XX001",
        ),
        (
            "/statement",
            with("(SELECT max(rolname) FROM pg_roles)"),
            "42P17",
        ),
        ("/statement", with("current_user"), "42P17"),
    ] {
        let mut forged = manifest.clone();
        *forged.pointer_mut(place).unwrap() = value;
        write(1, &forged);
        pair.to.fails(code, &import).await;
        assert_eq!(pair.to.rows(OBJECTS).await, ["0|0"]);
    }
    write(2, &manifest);
    pair.to.says("0A000", &import, "newer version").await;
    let export = pair.export_sql("shop", "b");
    pair.from.says("0A000", &export, "newer version").await;

    write(1, &manifest);
    fs::remove_file(pair.folder("b").join(name)).unwrap();
    std::os::unix::fs::symlink(pair.folder(name), pair.folder("b").join(name)).unwrap();
    pair.to.says("XX001", &import, "not a plain file").await;
    pair.from.says("55000", &export, "something else").await;
}

#[tokio::test]
async fn a_folder_of_something_else_is_not_overwritten() {
    let pair = Pair::new().await;
    let other = "CREATE CUBE other FROM sales DIMENSIONS (day) MEASURES (sum(qty))";
    pair.from
        .run(&format!("{other}; COMMIT; BUILD CUBE other"))
        .await;
    pair.export("shop WHERE channel = 'web'", "web").await;
    for (folder, name) in [("notes", "notes.txt"), ("backup", "manifest")] {
        write_contents(
            &pair.folder(folder),
            &[(name.into(), b"mine".into())].into(),
        );
    }
    let before = contents(&pair.exporter.allowed());
    for (what, folder) in [
        ("shop", "notes"),
        ("shop", "backup"),
        ("shop", "web"),
        ("shop WHERE channel = 'shop'", "web"),
        ("other", "web"),
    ] {
        let export = pair.export_sql(what, folder);
        pair.from.says("55000", &export, "something else").await;
    }
    // The same statements on another server make another cube.
    pair.to.run(crate::cubes::SHOP).await;
    pair.to.run(crate::cubes::SHOP_CUBE).await;
    pair.to.run("BUILD CUBE shop").await;
    let export = pair.export_sql("shop WHERE channel = 'web'", "web");
    pair.to.says("55000", &export, "another table").await;

    let file = pair.export_sql("shop", "notes/notes.txt");
    pair.from.says("42809", &file, "not a folder").await;
    let empty = pair.import_sql("notes");
    pair.to.says("58P01", &empty, "no manifest").await;
    assert!(contents(&pair.exporter.allowed()) == before);
}

/// Each export is cut short as soon as it has put a new file into the folder.
#[tokio::test]
async fn a_killed_or_canceled_export_leaves_a_whole_bundle() {
    let mut pair = Pair::new().await;
    let days = "INSERT INTO sales SELECT date '2020-01-01' + n * 10, 1, 'web', 'u', n, 1, 1, 1
        FROM generate_series(1, 150) n; COMMIT; BUILD CUBE shop";
    pair.from.run(days).await;
    pair.ship("shop", "b").await;
    for is_killed in [false, true] {
        let old = pair.same(TOTAL).await;
        let change = "UPDATE sales SET qty = qty + 1000; COMMIT; BUILD CUBE shop";
        pair.from.run(change).await;
        let new = pair.from.rows(TOTAL).await;
        let (folder, export) = (pair.folder("b"), pair.export_sql("shop", "b"));
        let count = || fs::read_dir(&folder).unwrap().count();
        let (client, before) = (pair.exporter.connect().await, count());
        let token = client.cancel_token();
        let running = tokio::spawn(async move { client.simple_query(&export).await.is_ok() });
        while count() <= before && !running.is_finished() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        match is_killed {
            true => pair.exporter.restart(),
            false => token.cancel_query(tokio_postgres::NoTls).await.unwrap(),
        }
        let is_done = running.await.unwrap();
        pair.from = pair.exporter.connect().await;
        // A canceled export has the folder until its threads have heard.
        while fs::File::open(&folder).unwrap().try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        pair.import("b").await;
        let found = pair.to.rows(TOTAL).await;
        assert!(found == new || (found == old && !is_done), "{found:?}");

        pair.ship("shop", "b").await;
        pair.export("shop", &format!("fresh-{is_killed}")).await;
        let names = |name: &str| contents(&pair.folder(name)).into_keys().collect_vec();
        assert_eq!(names("b"), names(&format!("fresh-{is_killed}")));
    }
    pair.same(TOTAL).await;
}
