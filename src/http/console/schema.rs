//! The tables and columns that a role may use.

use serde::Deserialize;

use crate::http::caller::Caller;
use crate::sql::statement::RelationName;
use crate::types::Result;

const TABLES: &str = "SELECT t.table_schema AS schema, t.table_name AS name,
        t.table_type = 'VIEW' AS is_view, nullif(c.reltuples, -1) AS row_count
    FROM information_schema.tables t
        JOIN pg_catalog.pg_namespace n ON n.nspname = t.table_schema
        JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = t.table_name
    WHERE t.table_schema <> 'pg_catalog' AND t.table_schema <> 'information_schema'
        AND t.table_type <> 'LOCAL TEMPORARY'
    ORDER BY t.table_schema = 'orthant', t.table_schema <> 'public', 1, 2";

const COLUMNS: &str = "SELECT c.column_name AS name, c.udt_name AS type_name,
        c.numeric_precision_radix IS NOT NULL AS is_number, s.n_distinct
    FROM information_schema.columns c LEFT JOIN pg_catalog.pg_stats s
        ON s.schemaname = c.table_schema AND s.tablename = c.table_name AND s.attname = c.column_name
    WHERE c.table_schema = $1 AND c.table_name = $2 ORDER BY c.ordinal_position";

#[derive(Clone, Deserialize)]
pub struct Table {
    pub schema: String,
    pub name: String,
    pub is_view: bool,
    pub row_count: Option<f64>,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    pub type_name: String,
    pub is_number: bool,
    /// As in `pg_stats`: a count, or a negative share of the rows.
    n_distinct: Option<f64>,
}

impl Table {
    /// Its name in SQL.
    pub fn sql(&self) -> String {
        let schema = Some(self.schema.clone()).filter(|schema| schema != "public");
        let name = self.name.clone();
        RelationName { schema, name }.quoted()
    }
}

impl Column {
    pub fn is_time(&self) -> bool {
        ["date", "timestamp", "timestamptz"].contains(&self.type_name.as_str())
    }

    /// The number of its values, if `ANALYZE` has counted them.
    pub fn distinct(&self, table: &Table) -> Option<f64> {
        match self.n_distinct? {
            share @ ..0.0 => Some(-share * table.row_count?),
            count => Some(count),
        }
    }
}

pub async fn tables(caller: &mut Caller) -> Result<Vec<Table>> {
    caller.list(TABLES, &[]).await
}

pub async fn columns(caller: &mut Caller, schema: &str, table: &str) -> Result<Vec<Column>> {
    caller.list(COLUMNS, &[schema, table]).await
}
