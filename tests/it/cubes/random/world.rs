//! Random rows, cubes and queries.

use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

/// Each with the tables that it needs joined, and literals to compare it with.
pub const DIMENSIONS: [(&str, &str, &[&str]); 10] = [
    ("f.a", "", &["0", "1", "3", "7", "NULL"]),
    ("f.t", "", &["''", "'t1'", "'t2'", "'u'"]),
    (
        "f.day",
        "",
        &[
            "'2026-01-01'",
            "'2026-01-31'",
            "'2026-02-15'",
            "DATE '2026-03-01' + 3",
        ],
    ),
    (
        "f.ts::date",
        "",
        &["'2026-01-10'", "'2026-02-01'", "'2026-03-20'"],
    ),
    ("f.k", "", &["0", "2", "11"]),
    ("f.p", "", &["0.5", "1", "1.25"]),
    ("l.name", "l", &["'n0'", "'n2'"]),
    ("l.size", "l", &["1", "2"]),
    ("s.zone", "ls", &["'z0'", "'z1'"]),
    ("o.flag", "o", &["true", "false"]),
];

/// Each with aggregates that it can answer.
pub const MEASURES: [(&str, &[&str]); 9] = [
    ("count(*)", &["count(*)", "sum(1)"]),
    (
        "sum(m), sum(n)",
        &[
            "sum(m)",
            "sum(n - m)",
            "avg(m)",
            "count(m)",
            "sum(3 * n + 1)",
            "sum(m::bigint)",
        ],
    ),
    ("avg(big)", &["sum(big)", "avg(big)"]),
    ("sum(m * p)", &["sum(p * m)"]),
    ("min(x), max(u), sum(x)", &["min(x)", "max(u)", "avg(x)"]),
    ("count(DISTINCT u)", &["count(DISTINCT u)"]),
    ("count(DISTINCT (m, u))", &["count(DISTINCT (m, u))"]),
    (
        "var_pop(n), bool_or(m > 5)",
        &["var_samp(n)", "bool_or(m > 5)"],
    ),
    (
        "sum(n) FILTER (WHERE m > 0), approx_count_distinct(n)",
        &["sum(n) FILTER (WHERE m > 0)", "approx_count_distinct(n)"],
    ),
];

const JOINS: [(char, &str); 3] = [
    ('l', "l ON f.k = l.k"),
    ('s', "s ON l.s = s.s"),
    ('o', "o ON o.code = f.t"),
];

pub struct World {
    pub rng: StdRng,
    pub dimensions: Vec<usize>,
    pub measures: Vec<usize>,
    pub filter: Option<&'static str>,
    /// The next key that the lookup `l` lacks.
    pub next_key: u32,
    /// The last key of `f`.
    pub next_id: u32,
}

impl World {
    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        *from.choose(&mut self.rng).unwrap()
    }

    fn some<T: Copy>(&mut self, from: &[T], least: usize, most: usize) -> Vec<T> {
        let mut chosen = from.to_vec();
        chosen.shuffle(&mut self.rng);
        chosen.truncate(self.rng.random_range(least..=most));
        chosen
    }

    fn or_null(&mut self, value: String) -> String {
        if self.rng.random_ratio(1, 10) {
            "NULL".into()
        } else {
            value
        }
    }

    /// Below `limit`, and mostly small.
    pub fn skewed(&mut self, limit: u32) -> u32 {
        (self.rng.random::<f64>().powi(3) * f64::from(limit)) as u32
    }

    pub fn day(&mut self) -> String {
        format!(
            "2026-0{}-{:02}",
            self.rng.random_range(1..=4),
            self.rng.random_range(1..=28)
        )
    }

    pub fn facts(&mut self, rows: usize) -> String {
        let mut row = || {
            let values = [
                format!("'{}'", self.day()),
                format!("'{} {}:00'", self.day(), self.skewed(24)),
                self.skewed(8).to_string(),
                format!("'t{}'", self.skewed(4)),
                self.skewed(14).to_string(),
                format!("{}", f64::from(self.skewed(8)) / 4.0),
                self.rng.random_range(-20..20).to_string(),
                self.rng.random_range(-i64::MAX..i64::MAX).to_string(),
                format!("{}", f64::from(self.rng.random_range(-99..99)) / 8.0),
                format!("'user number {}'", self.skewed(60)),
            ];
            self.next_id += 1;
            let values = values.map(|value| self.or_null(value)).join(", ");
            format!("({values}, {}, {})", self.skewed(1000), self.next_id)
        };
        format!(
            "INSERT INTO f VALUES {}",
            (0..rows).map(|_| row()).join(", ")
        )
    }

    pub fn lookup_row(&mut self) -> String {
        self.next_key += 1;
        let key = self.next_key;
        let values = [
            format!("'n{}'", self.skewed(4)),
            self.skewed(4).to_string(),
            self.skewed(5).to_string(),
        ];
        format!(
            "INSERT INTO l VALUES ({key}, {})",
            values.map(|value| self.or_null(value)).join(", ")
        )
    }

    pub fn cube(&mut self) -> String {
        self.dimensions = self.some(&(0..DIMENSIONS.len()).collect_vec(), 2, 6);
        self.measures = self.some(&(0..MEASURES.len()).collect_vec(), 2, 5);
        self.filter = self.pick(&[None, None, None, Some("f.n > 2")]);
        let names = self
            .dimensions
            .iter()
            .map(|&at| DIMENSIONS[at].0)
            .collect_vec();
        let (all, two) = (names.join(", "), names[..2].join(", "));
        let rule = self.pick(&["MANDATORY", "HIERARCHY", "JOINT"]);
        let group = format!("AGGREGATION GROUP (INCLUDES ({all}) {rule} ({two}) MAX DIMENSIONS 2)");
        format!(
            "CREATE CUBE c FROM f {} {} DIMENSIONS ({all}) MEASURES ({}) {} {}",
            JOINS
                .map(|(_, join)| format!("{} JOIN {join}", self.pick(&["INNER", "LEFT"])))
                .join(" "),
            self.filter
                .map(|filter| format!("WHERE {filter}"))
                .unwrap_or_default(),
            self.measures.iter().map(|&at| MEASURES[at].0).join(", "),
            self.pick(&["", &group]),
            self.pick(&[
                "",
                "SEGMENT BY f.day",
                "SEGMENT BY f.ts",
                "SEGMENT BY f.ts::date WITH (segment_grain = 'quarter')"
            ]),
        )
    }

    /// Usually one of the cube's.
    fn dimension(&mut self, tables: &mut String) -> (&'static str, &'static [&'static str]) {
        let at = match self.rng.random_ratio(1, 25) {
            true => self.rng.random_range(0..DIMENSIONS.len()),
            false => self.pick(&self.dimensions.clone()),
        };
        tables.push_str(DIMENSIONS[at].1);
        (DIMENSIONS[at].0, DIMENSIONS[at].2)
    }

    fn condition(&mut self, tables: &mut String) -> String {
        let (name, literals) = self.dimension(tables);
        let (a, b, op) = (
            self.pick(literals),
            self.pick(literals),
            self.pick(&["=", "<>", "<", "<=", ">", ">="]),
        );
        match self.rng.random_range(0..9) {
            0 => format!("{name} {} ({a}, {b})", self.pick(&["IN", "NOT IN"])),
            1 => format!(
                "{name} {} {a} AND {b}",
                self.pick(&["BETWEEN", "NOT BETWEEN"])
            ),
            2 => format!("{name} {}", self.pick(&["IS NULL", "IS NOT NULL"])),
            3 => format!("({name} {op} {a} OR {})", self.condition(tables)),
            4 => format!("{name}::text LIKE '%1%'"),
            5 | 6 if name == "f.ts::date" => {
                format!("f.ts {op} '{} {}:00'", self.day(), self.skewed(3))
            }
            _ => format!("{name} {op} {a}"),
        }
    }

    pub fn query(&mut self) -> String {
        let mut tables = self.pick(&["", "", "l", "ls", "o"]).to_owned();
        let mut keys = Vec::new();
        for _ in 0..self.rng.random_range(0..=2) {
            let (name, _) = self.dimension(&mut tables);
            keys.push(match self.rng.random_range(0..6) {
                0 => format!("length({name}::text)"),
                1 if name == "f.ts::date" => "date_trunc('month', f.ts)".into(),
                _ => name.to_owned(),
            });
        }
        let keys = keys.into_iter().unique().collect_vec();
        let mut aggregates = Vec::new();
        for _ in 0..self.rng.random_range(1..=3) {
            let measure = self.pick(&self.measures.clone());
            let aggregate = self.pick(MEASURES[measure].1);
            aggregates.push(match self.rng.random_range(0..12) {
                0 => format!("count(DISTINCT {})", self.dimension(&mut tables).0),
                1 if !aggregate.contains("FILTER") => {
                    format!("{aggregate} FILTER (WHERE {})", self.condition(&mut tables))
                }
                _ => aggregate.to_owned(),
            });
        }
        let mut conditions = (0..self.rng.random_range(0..=2))
            .map(|_| self.condition(&mut tables))
            .collect_vec();
        conditions.extend(
            self.filter
                .filter(|_| !self.rng.random_ratio(1, 20))
                .map(String::from),
        );

        let mut sql = format!(
            "SELECT {} FROM f",
            keys.iter().chain(&aggregates).join(", ")
        );
        for (_, join) in JOINS.iter().filter(|(table, _)| tables.contains(*table)) {
            sql += &format!(" {} JOIN {join}", self.pick(&["INNER", "LEFT"]));
        }
        if !conditions.is_empty() {
            sql += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !keys.is_empty() {
            sql += &format!(
                " GROUP BY {}({})",
                self.pick(&["", "", "", "", "ROLLUP "]),
                keys.join(", ")
            );
            sql += self.pick(&["", "", " HAVING count(*) > 3"]);
        }
        if self.rng.random() {
            let columns = self.some(&(1..=keys.len() + aggregates.len()).collect_vec(), 5, 5);
            let mut order = columns
                .iter()
                .map(|at| format!("{at} {}", self.pick(&["", "DESC", "NULLS FIRST"])));
            sql += &format!(" ORDER BY {}", order.join(", "));
            sql += self.pick(&["", " LIMIT 3", " LIMIT 5 OFFSET 2"]);
        }
        sql
    }
}
