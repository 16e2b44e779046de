//! `COPY ... TO STDOUT`.

use itertools::Itertools;

use super::copy_options::{Dialect, dialect};
use crate::catalog::Relation;
use crate::exec::ddl::check_distinct;
use crate::exec::{Context, Outcome, Rows};
use crate::sql::statement::{Copy, CopyRows, quote};
use crate::types::{Result, SqlState};

/// Rows to send as `COPY` data.
pub struct CopyOut {
    pub rows: Rows,
    /// None for the binary format.
    pub dialect: Option<Dialect>,
}

pub fn copy_out(context: &Context, copy: &Copy) -> Result<Outcome> {
    let rows = match &copy.rows {
        CopyRows::Query(query) => context.run_query(query, &[], &[])?,
        CopyRows::Table(name, columns) => {
            if let Some(Relation::View(_)) = context.find(name.schema.as_deref(), &name.name) {
                return Err(SqlState::WRONG_OBJECT_TYPE
                    .error(format!("cannot copy from view \"{name}\""))
                    .hint("Use COPY (SELECT ...) TO."));
            }
            check_distinct(columns.iter())?;
            let list = match columns.is_empty() {
                true => "*".to_owned(),
                false => columns.iter().map(|column| quote(column)).join(", "),
            };
            context.run_query(&format!("SELECT {list} FROM {}", name.quoted()), &[], &[])?
        }
    };
    let dialect = dialect(
        copy,
        &rows.columns.iter().map(|column| &column.name).collect_vec(),
    )?;
    Ok(Outcome::CopyOut(CopyOut { rows, dialect }))
}
