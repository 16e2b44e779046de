//! What is fuzzed, and what must hold of it. Any input may be refused, and none may cause a panic.

use std::fs;
use std::sync::{Arc, LazyLock};

use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;
use orthant::backend::Device;
use orthant::catalog::{FILES_FOLDER, FileName, Image};
use orthant::exec::{ADMIN, Config, DATABASE, Database, Outcome, Session};
use orthant::sql::shape::{Shape, lift_literals};
use orthant::sql::statement::{Outline, Statement, parse, parse_query};
use orthant::storage::Store;
use orthant::types::{ColumnPrinter, Format, PgType, Result, SqlState, Tz, parse_value};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub type Target = (&'static str, fn(&[u8]));

pub const ALL: [Target; 5] = [
    ("definition", definition),
    ("shape", shape),
    ("copy", copy),
    ("parameter", parameter),
    ("stored", stored),
];

/// The stored text of a cube gives the cube again, and no text has far more tokens than it is charged for.
fn definition(data: &[u8]) {
    let Ok(sql) = str::from_utf8(data) else {
        return;
    };
    if let Ok(tokens) = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize() {
        let charged: usize = Outline::all(sql).map(|own| own.tokens).sum();
        let blank = sql
            .chars()
            .filter(|&own| own.is_whitespace() || ";-/".contains(own));
        assert!(
            tokens.len() <= 4 * charged + blank.count(),
            "{charged} of {tokens:?}"
        );
    }
    for statement in parse(sql).into_iter().flatten() {
        if let Statement::CreateCube(cube) = &statement
            && let Ok(text) = cube.stored_text()
        {
            assert_eq!(parse(&text).unwrap(), [statement]);
        }
    }
}

/// Texts that share a plan have the same tree, but for their literals.
fn shape(data: &[u8]) {
    let Some((sql, shape)) = str::from_utf8(data)
        .ok()
        .and_then(|sql| Some((sql, Shape::of(sql)?)))
    else {
        return;
    };
    let Ok(mut query) = parse_query(sql) else {
        return;
    };
    let plain = shape.text(&[]);
    let mut again = parse_query(&plain).unwrap();
    assert_eq!(again, query);
    let other = Shape::of(&plain).unwrap();
    assert_eq!(other.key.trim_ascii_end(), shape.key.trim_ascii_end());
    let lifted = lift_literals(&mut query, sql, &shape, 1);
    assert_eq!(lift_literals(&mut again, &plain, &other, 1), lifted);
    assert_eq!(again, query);
}

/// The first byte picks the statement, and the rest is its data.
fn copy(data: &[u8]) {
    const STATEMENTS: [&str; 7] = [
        "STDIN",
        "STDIN (FORMAT csv)",
        "STDIN (FORMAT csv, HEADER, DELIMITER ';', ESCAPE '\\', NULL 'NA')",
        "STDIN (FORMAT binary)",
        "'FILE' (FORMAT csv)",
        "'FILE' (FORMAT csv, HEADER)",
        "'FILE' (FORMAT json)",
    ];
    const TABLE: &str =
        "CREATE TABLE t (n int, s text, d date, m numeric(8,2), ts timestamptz, b bool); COMMIT";
    static SERVER: LazyLock<(Runtime, TempDir, Arc<Database>)> = LazyLock::new(|| {
        let (runtime, dir) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let database = runtime.block_on(async {
            let database = Database::open(Config {
                data: dir.path().join("data"),
                allow_paths: vec![dir.path().into()],
                memory_limit: 1 << 30,
                cache_size: 1 << 20,
                cluster: None,
                password: Some("secret".into()),
                sharing: None,
                device: Device::default(),
            });
            let database = database.unwrap();
            run(&database, TABLE, b"").await.unwrap();
            database
        });
        (runtime, dir, database)
    });
    let Some((&choice, data)) = data.split_first() else {
        return;
    };
    let ((runtime, dir, database), source) =
        (&*SERVER, STATEMENTS[usize::from(choice) % STATEMENTS.len()]);
    let file = dir.path().join("rows");
    if source.contains("FILE") {
        fs::write(&file, data).unwrap();
    }
    let sql = format!(
        "COPY t FROM {}",
        source.replace("FILE", file.to_str().unwrap())
    );
    if let Err(error) = runtime.block_on(run(database, &sql, data)) {
        assert_ne!(error.state, SqlState::INTERNAL, "{error}");
    }
}

/// Runs statements in a session that then rolls back.
async fn run(database: &Arc<Database>, sql: &str, data: &[u8]) -> Result<()> {
    let mut session = Session::new(database.clone(), ADMIN, DATABASE, &[], 1)?;
    for statement in session.parse(sql)? {
        if let Outcome::CopyIn(mut load) = session.execute(&statement, Vec::new()).await? {
            load.write(data.to_vec().into()).await?;
            load.finish(&mut session).await?;
        }
    }
    Ok(())
}

/// The first byte picks a type and a format. A value that is taken can be sent back, and read again.
fn parameter(data: &[u8]) {
    let Some((&choice, data)) = data.split_first() else {
        return;
    };
    let (types, formats) = (
        Vec::from_iter(PgType::all()),
        [Format::Text, Format::Binary],
    );
    let (pg_type, format) = (
        types[usize::from(choice / 2) % types.len()],
        formats[usize::from(choice % 2)],
    );
    let zone = Tz::America__New_York;
    let Ok(value) = parse_value(data, format, pg_type, zone) else {
        return;
    };
    let array = value.to_array().unwrap();
    for format in formats {
        let mut sent = Vec::new();
        ColumnPrinter::of_type(&array, pg_type, format, zone)
            .unwrap()
            .write(0, &mut sent);
        if format == Format::Binary && pg_type.is_storable() {
            assert_eq!(parse_value(&sent, format, pg_type, zone).unwrap(), value);
        }
    }
}

/// Text is read as the catalog's records, one to a line, and anything else as a data file.
fn stored(data: &[u8]) {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    if !data.starts_with(b"{") {
        let store = Store::open(FOLDER.path(), &[], Device::default()).unwrap();
        let name = FileName("v2-1.parquet".into());
        fs::write(FOLDER.path().join(FILES_FOLDER).join(&*name.0), data).unwrap();
        // Its checksum is seeded with its name, so a file that Orthant did not write under it fails.
        assert!(store.verify(&name).is_err() && store.blocks(&name).is_err());
        return;
    }
    let records = data.split(|&byte| byte == b'\n').enumerate();
    let entries = records.map(|(at, json)| (format!("record/{at:08}/\0\0\0\0"), json));
    let entries = entries.chain([("format".to_owned(), &[0, 0, 0, 0, 0, 0, 0, 1][..])]);
    let entries = entries.map(|(key, value)| (hex::encode(key), hex::encode(value).into()));
    let image: Image =
        serde_json::from_value(serde_json::Value::Object(entries.collect())).unwrap();
    if let Ok(snapshot) = image.snapshot() {
        for role in snapshot.roles() {
            let actor = snapshot.actor(role);
            snapshot.standing(&actor);
            snapshot
                .tables()
                .for_each(|table| _ = snapshot.reveals(&actor, table.oid));
        }
        snapshot.file_names().count();
    }
}
