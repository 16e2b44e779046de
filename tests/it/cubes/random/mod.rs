//! Random tables, cubes, changes of every kind, and queries: routed answers equal raw ones.
//!
//! The raw answers come from `whole`, a twin of `f` that gets the same changes, has no cube and
//! keeps every row.

mod world;

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::harness::{Client, Server};
use world::{DIMENSIONS, MEASURES, World};

const TABLES: &str = "
    DROP TABLE IF EXISTS f, whole, l, s, o CASCADE;
    CREATE TABLE f (day date, ts timestamp, a smallint, t text, k int, p numeric(4,2), m int, big bigint, x float8, u text, n int, id int PRIMARY KEY);
    CREATE TABLE whole AS SELECT * FROM f;
    ALTER TABLE whole ADD PRIMARY KEY (id);
    CREATE TABLE l (k bigint, name text, size int, s int);
    CREATE TABLE s AS SELECT * FROM (VALUES (0, 'z0'), (1, 'z1'), (2, NULL), (NULL, 'z3')) AS v(s, zone);
    CREATE TABLE o AS SELECT * FROM (VALUES ('t0', true), ('t1', false), ('t9', NULL)) AS v(code, flag)";

/// What a random change may rightly be refused with: a part of a segment, no `SEGMENT BY`, a sealed
/// segment, expired rows, and a definition that is impossible or has it already.
const REFUSALS: [&str; 7] = [
    "22023", "55000", "2BP01", "72000", "42P17", "42701", "42704",
];

struct Trial<'a> {
    world: World,
    client: &'a Client,
    has_expired: bool,
    /// How often each route was taken, and each kind of change made.
    tally: &'a mut BTreeMap<String, usize>,
}

fn on_twin(sql: &str) -> String {
    ["FROM f", "UPDATE f", "INTO f"].iter().fold(
        sql.replace("TRUNCATE f", "TRUNCATE whole"),
        |sql, clause| sql.replace(clause, &clause.replace(" f", " whole AS f")),
    )
}

impl Trial<'_> {
    fn rows_change(&mut self) -> (&'static str, String) {
        let world = &mut self.world;
        let (day, other, a) = (world.day(), world.day(), world.skewed(8));
        let which = format!(
            "f.day >= '{day}' AND f.ts >= '{day}' AND {}",
            world.pick(&["f.id % 40 = 0", "f.a = 2", "f.m > 17"])
        );
        match world.rng.random_range(0..20) {
            0..=3 => (
                "update",
                format!(
                    "UPDATE f SET {} WHERE {which}",
                    world.pick(&[
                        "m = m + 1",
                        "a = 3, u = 'new'",
                        "k = k + 1",
                        "id = -id",
                        "n = n"
                    ])
                ),
            ),
            4 | 5 => (
                "update",
                format!("UPDATE f SET day = '{other}', ts = '{other}' WHERE {which}"),
            ),
            6..=8 => ("delete", format!("DELETE FROM f WHERE {which}")),
            9..=11 => {
                // Half of these rows have keys that are taken.
                world.next_id = world.next_id.saturating_sub(2);
                (
                    "upsert",
                    format!(
                        "{} ON CONFLICT (id) DO UPDATE SET m = excluded.m, a = {a}",
                        world.facts(4)
                    ),
                )
            }
            12 => ("truncate", format!("TRUNCATE f; {}", world.facts(50))),
            _ => ("insert", world.facts(4)),
        }
    }

    fn cube_change(&mut self) -> (&'static str, String) {
        let world = &mut self.world;
        let [from, to] = [world.day(), world.day()]
            .into_iter()
            .sorted()
            .collect_array()
            .unwrap();
        let range = world
            .pick(&[
                "FROM '2026-01-01' TO '2026-04-01'",
                &format!("FROM '{from}' TO '{to}'"),
            ])
            .to_owned();
        let (dimension, measure) = (
            world.rng.random_range(0..DIMENSIONS.len()),
            world.rng.random_range(1..MEASURES.len()),
        );
        let each = |action: &str| {
            MEASURES[measure]
                .0
                .split("), ")
                .map(|one| format!("ALTER CUBE c {action} MEASURE {one}"))
                .join("); ")
        };
        match world.rng.random_range(0..27) {
            0..=2 => ("build", format!("BUILD CUBE c SEGMENT {range}")),
            3 => ("background", "BUILD CUBE c FORCE IN BACKGROUND".into()),
            4..=6 => (
                "merge",
                format!("ALTER CUBE c MERGE SEGMENTS {}", world.pick(&["", &range])),
            ),
            7 => ("drop segment", format!("ALTER CUBE c DROP SEGMENT {range}")),
            8 | 9 => ("vacuum", "VACUUM".into()),
            10 | 11 => {
                world.dimensions.push(dimension);
                (
                    "add",
                    format!("ALTER CUBE c ADD DIMENSION {}", DIMENSIONS[dimension].0),
                )
            }
            12 => {
                world.measures.push(measure);
                ("add", each("ADD"))
            }
            13 => (
                "drop",
                format!(
                    "ALTER CUBE c DROP DIMENSION {}",
                    DIMENSIONS[world.pick(&world.dimensions.clone())].0
                ),
            ),
            14 => ("drop", each("DROP")),
            15 => (
                "set",
                format!(
                    "ALTER CUBE c SET ({})",
                    world.pick(&[
                        "auto_refresh = '1 ms'",
                        "segment_grain = 'week'",
                        "base_cuboid = false"
                    ])
                ),
            ),
            16 | 17 => (
                "expire",
                format!("ALTER TABLE f EXPIRE ROWS BEFORE '{from}'"),
            ),
            18..=20 => ("optimize", "OPTIMIZE CUBE c".into()),
            _ => ("build", "BUILD CUBE c".into()),
        }
    }

    fn lookup_change(&mut self) -> (&'static str, String) {
        let key = self.world.skewed(12);
        ("lookup", match self.world.rng.random_range(0..4) {
            0 => format!("UPDATE l SET {} WHERE k = {key}", self.world.pick(&["name = 'n2'", "size = 2", "s = 1"])),
            1 => format!("DELETE FROM l WHERE k = {key}"),
            2 => "CREATE TEMP TABLE old AS SELECT * FROM l; TRUNCATE l; INSERT INTO l SELECT * FROM old; DROP TABLE old".into(),
            _ => self.world.lookup_row(),
        })
    }

    async fn change(&mut self) {
        let draw = self.world.rng.random_range(0..10);
        let (kind, sql) = match draw {
            0..=2 => self.rows_change(),
            // A sealed segment keeps the lookup's old values, as the twin cannot.
            3 if !self.has_expired => self.lookup_change(),
            _ => self.cube_change(),
        };
        // A key cannot be checked against expired rows, so the twin could refuse what `f` takes.
        if kind == "upsert" && self.has_expired {
            return;
        }
        println!("{sql:.150}");
        if let Err(error) = self.client.try_rows(&sql).await {
            return assert!(REFUSALS.contains(&error.code().code()), "{sql}\n{error}");
        }
        if draw <= 2 {
            self.client.run(&on_twin(&sql)).await;
        }
        if kind == "expire" && !self.has_expired {
            // With its key, the table would take no late rows.
            self.client
                .run("ALTER TABLE f DROP CONSTRAINT f_pkey")
                .await;
            self.has_expired = true;
        }
        *self.tally.entry(kind.into()).or_default() += 1;
    }

    async fn query(&mut self) {
        let (client, sql) = (self.client, self.world.query());
        let sorted = |mut rows: Vec<String>| {
            if !sql.contains("ORDER BY") {
                rows.sort();
            }
            rows
        };
        let expected = sorted(client.rows(&on_twin(&sql)).await);
        let mut outcome = client.route(&sql).await;
        // The twin's answer is the raw one, until rows have expired.
        for routing in ["off", "auto", "auto"]
            .into_iter()
            .skip(usize::from(!self.has_expired))
        {
            client
                .run(&format!("SET orthant.routing = {routing}"))
                .await;
            match client.try_rows(&sql).await {
                Ok(rows) => assert_eq!(sorted(rows), expected, "with routing {routing}: {sql}"),
                Err(error) => {
                    assert!(
                        self.has_expired && error.code().code() == "72000",
                        "{sql}\n{error}"
                    );
                    outcome = if routing == "off" {
                        format!("{outcome} of expired rows")
                    } else {
                        "refused".into()
                    };
                }
            }
        }
        *self.tally.entry(outcome).or_default() += 1;
    }

    async fn run(&mut self) {
        let world = &mut self.world;
        let rows = world.pick(&[1, 5, 300, 300, 1500]);
        let (lookups, facts, cube) = (
            (0..8).map(|_| world.lookup_row()).join("; "),
            world.facts(rows),
            world.cube(),
        );
        println!("{cube}");
        self.client
            .run(&format!(
                "{TABLES}; {lookups}; {facts}; {}; {cube}",
                on_twin(&facts)
            ))
            .await;
        if world.rng.random_ratio(3, 4) {
            self.client.run("BUILD CUBE c").await;
        }
        for _ in 0..16 {
            self.change().await;
            for _ in 0..2 {
                self.query().await;
            }
        }
    }
}

/// `ORTHANT_TEST_SEEDS=500` runs it for longer.
#[tokio::test]
async fn routed_answers_equal_raw_ones() {
    let seeds = std::env::var("ORTHANT_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let server = Server::start();
    let client = server.connect().await;
    let mut tally = BTreeMap::new();
    for seed in 0..seeds {
        println!("seed {seed}");
        let world = World {
            rng: StdRng::seed_from_u64(seed),
            dimensions: Vec::new(),
            measures: Vec::new(),
            filter: None,
            next_key: 0,
            next_id: 0,
        };
        Trial {
            world,
            client: &client,
            has_expired: false,
            tally: &mut tally,
        }
        .run()
        .await;
    }
    println!("{tally:?}");
    let often = |what: &str| tally.get(what).copied().unwrap_or(0) as u64;
    assert!(
        often("cube") > 5 * seeds && often("hybrid") + often("hybrid of expired rows") > 2 * seeds,
        "too few queries were routed: {tally:?}"
    );
    for what in [
        "update",
        "delete",
        "upsert",
        "lookup",
        "merge",
        "vacuum",
        "optimize",
        "add",
        "drop",
        "expire",
        "cube of expired rows",
        "refused",
    ] {
        assert!(often(what) > 0, "no {what}: {tally:?}");
    }
}
