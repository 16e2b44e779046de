//! Proposes a cube, and queries to try it with, from the statistics of some tables.

use itertools::Itertools;
use tokio_postgres::Client;

use super::client::failed;
use crate::sql::statement::quote;
use crate::types::{Result, SqlState};

/// More dimensions than this are left to the user.
const MOST_DIMENSIONS: usize = 16;

/// A column with more values than this, or than half of the facts, names rows rather than groups them.
const MOST_VALUES: f64 = 50_000.0;

/// The last words of the names of integers that are not amounts.
const LABELS: [&str; 11] = [
    "id", "key", "code", "type", "status", "year", "quarter", "month", "week", "day", "hour",
];

const STATISTICS: &str = "SELECT tablename::text, attname::text, data_type::text, reltuples::float8,
    (CASE WHEN n_distinct < 0 THEN -n_distinct * reltuples ELSE n_distinct END)::float8
  FROM pg_stats
  JOIN pg_class ON relname = tablename AND relkind = 'r'
  JOIN information_schema.columns ON table_schema = schemaname AND table_name = tablename AND column_name = attname
  ORDER BY reltuples DESC, tablename, ordinal_position";

pub struct Proposal {
    pub statements: Vec<String>,
    pub queries: Vec<String>,
}

struct Column {
    table: String,
    name: String,
    type_name: String,
    rows: f64,
    values: f64,
}

#[derive(PartialEq)]
enum Kind {
    Time,
    Integer,
    Fraction,
    Label,
    Other,
}

impl Column {
    fn kind(&self) -> Kind {
        match self.type_name.split(' ').next() {
            Some("date" | "timestamp") => Kind::Time,
            Some("smallint" | "integer" | "bigint") => Kind::Integer,
            Some("numeric" | "real" | "double") => Kind::Fraction,
            Some("text" | "character" | "boolean") => Kind::Label,
            _ => Kind::Other,
        }
    }

    fn is_amount(&self) -> bool {
        let name = self.name.to_lowercase();
        let word = name
            .rsplit(|c: char| !c.is_alphanumeric())
            .next()
            .unwrap_or_default();
        match self.kind() {
            Kind::Integer => !LABELS.contains(&word) && !word.ends_with("key"),
            kind => kind == Kind::Fraction,
        }
    }

    /// Whether this column of the facts is named for a lookup's `key`: `store_id` for `stores.id`, or
    /// `l_partkey` for `p_partkey`.
    fn refers_to(&self, key: &Self) -> bool {
        let bare = |name: &str| {
            name.split_once('_')
                .filter(|(prefix, _)| prefix.len() < 3)
                .map_or(name, |(_, rest)| rest)
                .to_owned()
        };
        let with_table = format!("{}_{}", key.table.trim_end_matches('s'), key.name);
        self.kind() == key.kind()
            && ((bare(&self.name) == bare(&key.name) && key.name != "id")
                || self.name == with_table)
    }

    fn sql(&self) -> String {
        format!("{}.{}", quote(&self.table), quote(&self.name))
    }

    fn as_dimension(&self) -> String {
        match self.type_name.starts_with("timestamp") {
            true => format!("{}::date", self.sql()),
            false => self.sql(),
        }
    }
}

/// The largest table has the facts. Its amounts are summed, and what has few values is a dimension.
pub async fn propose(client: &Client) -> Result<Proposal> {
    let rows = client.query(STATISTICS, &[]).await.map_err(failed)?;
    let column = |row: &tokio_postgres::Row| Column {
        table: row.get(0),
        name: row.get(1),
        type_name: row.get(2),
        rows: row.get(3),
        values: row.get(4),
    };
    let columns = rows.iter().map(column).collect_vec();
    let mut tables = columns.chunk_by(|a, b| a.table == b.table);
    let facts = tables
        .next()
        .ok_or_else(|| SqlState::INVALID_PARAMETER_VALUE.error("the files have no rows"))?;
    let (mut from, mut candidates) = (
        quote(&facts[0].table).into_owned(),
        facts.iter().collect_vec(),
    );
    let mut amounts = facts
        .iter()
        .filter(|column| column.is_amount())
        .collect_vec();
    for lookup in tables {
        let Some((own, key)) = join(client, facts, lookup).await? else {
            println!(
                "-- No column of {} names a row of {}, so the cube leaves it out.\n",
                facts[0].table, lookup[0].table
            );
            continue;
        };
        from += &format!(
            "\n  LEFT JOIN {} ON {} = {}",
            quote(&key.table),
            own.sql(),
            key.sql()
        );
        candidates.extend(lookup.iter().filter(|column| column.name != key.name));
        amounts.retain(|amount| amount.name != own.name);
    }

    let most = MOST_VALUES.min(facts[0].rows / 2.0).max(2.0);
    let groups_rows = |column: &&Column| match column.kind() {
        Kind::Time => true,
        Kind::Other => false,
        _ => !column.is_amount() && (2.0..=most).contains(&column.values.round()),
    };
    let ranked = candidates
        .into_iter()
        .filter(groups_rows)
        .sorted_by_key(|column| (column.kind() != Kind::Time, column.values as u64));
    let dimensions = ranked.take(MOST_DIMENSIONS).collect_vec();
    if dimensions.is_empty() {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!(
                "no column of {} has few enough values to group by",
                facts[0].table
            ))
            .hint("Run orthant serve, and define a cube on expressions of its columns."));
    }
    let sum = |amount: &&Column| format!("sum({})", amount.sql());
    let measures = ["count(*)".to_owned()]
        .into_iter()
        .chain(amounts.iter().map(sum))
        .join(", ");
    let name = quote(&facts[0].table);
    let listed = dimensions
        .iter()
        .map(|column| column.as_dimension())
        .join(", ");
    let cube = format!(
        "CREATE CUBE {name} FROM {from}\n  DIMENSIONS ({listed})\n  MEASURES ({measures})\n  WITH (base_cuboid = false)"
    );

    // A sum of floats may differ from the raw one by rounding.
    let exact = amounts
        .iter()
        .find(|amount| amount.kind() == Kind::Integer || amount.type_name == "numeric");
    let total = exact.map_or("count(*)".into(), sum);
    let query = |keys: &[&Column]| {
        let keys = keys.iter().map(|column| column.as_dimension()).join(", ");
        format!(
            "SELECT {keys}, {total} AS total FROM {from}\n  GROUP BY {keys} ORDER BY total DESC, {keys} LIMIT 5"
        )
    };
    let fewest = dimensions
        .iter()
        .copied()
        .sorted_by_key(|column| column.values as u64)
        .take(2)
        .collect_vec();
    Ok(Proposal {
        statements: vec![cube, format!("BUILD CUBE {name}")],
        queries: [&dimensions[..1], &fewest]
            .map(query)
            .into_iter()
            .dedup()
            .collect(),
    })
}

/// A column of the facts, and the column of `lookup` that it is named for and that has no value twice.
async fn join<'a>(
    client: &Client,
    facts: &'a [Column],
    lookup: &'a [Column],
) -> Result<Option<(&'a Column, &'a Column)>> {
    for (own, key) in facts
        .iter()
        .cartesian_product(lookup)
        .filter(|(own, key)| own.refers_to(key))
    {
        let sql = format!(
            "SELECT count({0}) = count(DISTINCT {0}) FROM {1}",
            key.sql(),
            quote(&key.table)
        );
        if client.query_one(&sql, &[]).await.map_err(failed)?.get(0) {
            return Ok(Some((own, key)));
        }
    }
    Ok(None)
}
