//! A cube as the design form has it. The form only picks among names that the catalog gave.

use std::collections::HashSet;

use itertools::Itertools;

use super::schema::{self, Column, Table};
use crate::http::caller::Caller;
use crate::http::input::Fields;
use crate::limits::MAX_CUBE_JOINS;
use crate::sql::quote_ident;
use crate::types::Result;

pub struct Draft {
    pub name: String,
    /// The fact table and then its lookups, or none.
    pub sources: Vec<Source>,
    /// The keys of the choices that are ticked.
    picked: HashSet<String>,
    /// The key of the column to cut segments by, or empty text.
    pub segment_by: String,
}

pub struct Source {
    pub table: Table,
    pub alias: String,
    pub columns: Vec<Column>,
    /// For a lookup, the keys of an earlier table's column and of its own that must be equal.
    pub on: [String; 2],
}

/// What a column can be in a cube.
pub const USES: [&str; 5] = ["dimension", "sum", "min", "max", "distinct"];

impl Source {
    /// What stands for a column in the form, which is also its full name in SQL.
    pub fn key(&self, column: &Column) -> String {
        format!("{}.{}", quote_ident(&self.alias), quote_ident(&column.name))
    }

    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|column| self.key(column))
    }

    /// The name of a field that belongs to this table, so that another table starts afresh.
    pub fn field(&self, name: &str) -> String {
        format!("{name} {} {}", self.alias, self.table.sql())
    }

    /// A column that is named for this table's key, or else that has the same name as one of its own.
    fn likely_join(&self, earlier: &[Self]) -> [String; 2] {
        let theirs = earlier
            .iter()
            .flat_map(|source| source.columns.iter().map(move |column| (source, column)));
        let score = |own: &Column, other: &Column| {
            let stem = other
                .name
                .strip_suffix(&own.name)
                .map(|stem| stem.trim_end_matches('_'));
            match stem {
                Some("") if own.name == "id" => 1,
                Some("") => 2,
                Some(stem) if self.table.name.starts_with(stem.trim_end_matches('y')) => 3,
                _ => 0,
            }
        };
        let pairs = theirs.flat_map(|theirs| self.columns.iter().map(move |own| (own, theirs)));
        let best = pairs.min_by_key(|(own, (_, other))| -score(own, other));
        best.map_or_else(Default::default, |(own, (source, other))| {
            [source.key(other), self.key(own)]
        })
    }
}

pub fn can_be(column: &Column, usage: &str) -> bool {
    match usage {
        "sum" => column.is_number,
        "min" | "max" => column.is_number || column.is_time(),
        _ => !column.type_name.starts_with('_'),
    }
}

impl Draft {
    pub async fn read(caller: &mut Caller, tables: &[Table], fields: &Fields) -> Result<Self> {
        let named = |name: String| tables.iter().find(|table| table.sql() == name);
        let fact = named(fields.get("fact"));
        let lookups = fields
            .all("lookup")
            .take(MAX_CUBE_JOINS)
            .filter_map(named)
            .filter(|_| fact.is_some());
        let chosen = fact.into_iter().chain(lookups).collect_vec();
        let mut sources: Vec<Source> = Vec::new();
        for table in chosen {
            let is_taken = sources.iter().any(|source| source.alias == table.name);
            let mut source = Source {
                alias: if is_taken {
                    format!("{}_{}", table.name, sources.len())
                } else {
                    table.name.clone()
                },
                columns: schema::columns(caller, &table.schema, &table.name).await?,
                table: table.clone(),
                on: Default::default(),
            };
            let [earlier, own] = ["earlier", "own"].map(|side| fields.get(&source.field(side)));
            source.on = match sources.iter().flat_map(Source::keys).contains(&earlier)
                && source.keys().contains(&own)
            {
                true => [earlier, own],
                false => source.likely_join(&sources),
            };
            sources.push(source);
        }
        let segment_by = sources.first().and_then(|fact| {
            let wanted = fields.all(&fact.field("segment")).next();
            let mut times = fact
                .columns
                .iter()
                .filter(|column| column.is_time())
                .map(|column| fact.key(column));
            times.find(|key| wanted.as_ref().is_none_or(|wanted| wanted == key))
        });
        Ok(Self {
            name: fields.get("name").trim().to_owned(),
            sources,
            picked: fields.all("pick").collect(),
            segment_by: segment_by.unwrap_or_default(),
        })
    }

    pub fn usual_name(&self) -> String {
        self.sources
            .first()
            .map_or_else(String::new, |fact| format!("{}_cube", fact.table.name))
    }

    pub fn has(&self, usage: &str, key: &str) -> bool {
        self.picked.contains(&format!("{usage} {key}"))
    }

    /// Its `CREATE CUBE`, under the name that was typed or else `usual_name`, once it has a dimension.
    pub fn statement(&self) -> Option<String> {
        self.statement_as(&if self.name.is_empty() {
            self.usual_name()
        } else {
            self.name.clone()
        })
    }

    pub fn statement_as(&self, name: &str) -> Option<String> {
        let all = || {
            self.sources
                .iter()
                .flat_map(|source| source.columns.iter().map(move |column| (source, column)))
        };
        let names = all().map(|(_, column)| &column.name).counts();
        let (mut dimensions, mut measures, mut segment_by) =
            (Vec::new(), Vec::new(), String::new());
        for (source, column) in all() {
            let key = source.key(column);
            let sql = if names[&column.name] > 1 {
                key.clone()
            } else {
                quote_ident(&column.name).into()
            };
            for usage in USES
                .into_iter()
                .filter(|usage| can_be(column, usage) && self.has(usage, &key))
            {
                match usage {
                    // Every instant would be a value of its own.
                    "dimension" if column.type_name.starts_with("timestamp") => {
                        dimensions.push(format!("{sql}::date"))
                    }
                    "dimension" => dimensions.push(sql.clone()),
                    "distinct" => measures.push(format!("count(DISTINCT {sql})")),
                    function => measures.push(format!("{function}({sql})")),
                }
            }
            if key == self.segment_by {
                segment_by = format!("\nSEGMENT BY {sql}");
            }
        }
        let (fact, lookups) = self
            .sources
            .split_first()
            .filter(|_| !dimensions.is_empty())?;
        let joins = lookups.iter().map(
            |Source {
                 table,
                 alias,
                 on: [earlier, own],
                 ..
             }| {
                let alias = if *alias == table.name {
                    String::new()
                } else {
                    format!(" AS {}", quote_ident(alias))
                };
                format!("\n  LEFT JOIN {}{alias} ON {earlier} = {own}", table.sql())
            },
        );
        Some(format!(
            "CREATE CUBE {}\nFROM {}{}\nDIMENSIONS ({})\nMEASURES ({}){segment_by}",
            quote_ident(name),
            fact.table.sql(),
            joins.collect::<String>(),
            dimensions.join(", "),
            if measures.is_empty() {
                "count(*)".into()
            } else {
                measures.join(", ")
            },
        ))
    }
}
