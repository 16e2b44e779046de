//! The grammar of `EXPORT CUBE` and `IMPORT CUBE`.

use datafusion::sql::sqlparser::ast;

use super::words::Words;
use crate::types::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct ShippingStatement {
    pub direction: Direction,
    pub location: String,
    /// Lower-case keys, each once, and unquoted values.
    pub options: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Direction {
    /// `EXPORT CUBE name [WHERE predicate] TO 'location' [WITH (...)]`.
    Export {
        cube: String,
        slice: Option<Box<ast::Expr>>,
    },
    /// `IMPORT CUBE FROM 'location' [WITH (...)]`.
    Import,
}

/// The statement that starts here, if it is one of these.
pub(super) fn shipping(words: &mut Words) -> Result<Option<ShippingStatement>> {
    let direction = if words.take("EXPORT CUBE") {
        let cube = words.cube()?;
        let slice = words.take("WHERE").then(|| words.expr().map(Box::new));
        let slice = slice.transpose()?;
        words.expect("TO")?;
        Direction::Export { cube, slice }
    } else if words.take("IMPORT CUBE") {
        words.expect("FROM")?;
        Direction::Import
    } else {
        return Ok(None);
    };
    Ok(Some(ShippingStatement {
        direction,
        location: words.string()?,
        options: words.options()?,
    }))
}
