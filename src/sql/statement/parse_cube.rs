//! The grammar of `CREATE CUBE` and `ALTER CUBE`.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::tree::{AggregationGroup, Alteration, CreateCube, CubeJoin, CubeTable, NamedExpr};
use super::words::{Words, syntax_error};
use crate::types::{Result, unsupported};

/// What follows `CREATE CUBE`.
pub(super) fn create_cube(words: &mut Words) -> Result<CreateCube> {
    let if_not_exists = words.take("IF NOT EXISTS");
    let name = words.cube()?;
    words.expect("FROM")?;
    let fact = table(words)?;
    let mut joins = Vec::new();
    while let Some(join) = join(words)? {
        joins.push(join);
    }
    let filter = words.take("WHERE").then(|| words.expr()).transpose()?;
    words.expect("DIMENSIONS")?;
    let dimensions = words.list(named_expr)?;
    let derived = words.take("DERIVED").then(|| words.list(Words::expr));
    let derived = derived.transpose()?.unwrap_or_default();
    words.expect("MEASURES")?;
    let measures = words.list(named_expr)?;
    let mut groups = Vec::new();
    while words.take("AGGREGATION GROUP") {
        groups.push(group(words)?);
    }
    Ok(CreateCube {
        name,
        if_not_exists,
        fact,
        joins,
        filter,
        dimensions,
        derived,
        measures,
        groups,
        segment_by: words.take("SEGMENT BY").then(|| words.expr()).transpose()?,
        options: words.options()?,
    })
}

fn table(words: &mut Words) -> Result<CubeTable> {
    let table = words.relation()?;
    let at_clause = words.at("DIMENSIONS") || words.at("MEASURES");
    let has_alias = words.take("AS") || (words.at_name() && !at_clause);
    let alias = has_alias.then(|| words.name()).transpose()?;
    Ok(CubeTable { table, alias })
}

fn join(words: &mut Words) -> Result<Option<CubeJoin>> {
    let others = ["RIGHT", "FULL", "CROSS", "NATURAL"];
    if let Some(kind) = others.iter().find(|kind| words.at(kind)) {
        return Err(unsupported(format!("{kind} JOIN in a cube"))
            .hint("Name the fact table first, then JOIN or LEFT JOIN each lookup ON its key."));
    }
    let left = words.take("LEFT JOIN") || words.take("LEFT OUTER JOIN");
    if !(left || words.take("JOIN") || words.take("INNER JOIN")) {
        return Ok(None);
    }
    let lookup = table(words)?;
    words.expect("ON")?;
    let on = words.expr()?;
    Ok(Some(CubeJoin { lookup, left, on }))
}

fn named_expr(words: &mut Words) -> Result<NamedExpr> {
    let expr = words.expr()?;
    let name = words.take("AS").then(|| words.name()).transpose()?;
    Ok(NamedExpr { expr, name })
}

/// The rules after `INCLUDES` may come in any order.
fn group(words: &mut Words) -> Result<AggregationGroup> {
    words.token(Token::LParen)?;
    words.expect("INCLUDES")?;
    let mut group = AggregationGroup {
        includes: words.list(Words::expr)?,
        ..Default::default()
    };
    while !words.0.consume_token(&Token::RParen) {
        if words.take("MANDATORY") {
            group.mandatory.extend(words.list(Words::expr)?);
        } else if words.take("HIERARCHY") {
            group.hierarchies.push(words.list(Words::expr)?);
        } else if words.take("JOINT") {
            group.joints.push(words.list(Words::expr)?);
        } else if group.max_dimensions.is_none() && words.take("MAX DIMENSIONS") {
            let count = words.0.parse_literal_uint().map_err(syntax_error)?;
            group.max_dimensions = Some(usize::try_from(count).unwrap_or(usize::MAX));
        } else {
            return words.expected("MANDATORY, HIERARCHY, JOINT, one MAX DIMENSIONS or )");
        }
    }
    Ok(group)
}

/// What follows `ALTER CUBE name`.
pub(super) fn alteration(words: &mut Words) -> Result<Alteration> {
    Ok(if words.take("ADD DIMENSION") {
        Alteration::AddDimension(named_expr(words)?)
    } else if words.take("DROP DIMENSION") {
        Alteration::DropDimension(words.expr()?)
    } else if words.take("ADD MEASURE") {
        Alteration::AddMeasure(named_expr(words)?)
    } else if words.take("DROP MEASURE") {
        Alteration::DropMeasure(words.expr()?)
    } else if words.take("ADD AGGREGATION GROUP") {
        Alteration::AddGroup(group(words)?)
    } else if words.take("SET") {
        Alteration::Set(words.option_list()?)
    } else if words.take("RENAME TO") {
        Alteration::Rename(words.cube()?)
    } else if words.take("ENABLE") {
        Alteration::Enable(true)
    } else if words.take("DISABLE") {
        Alteration::Enable(false)
    } else {
        return words.expected("ADD, DROP, MERGE SEGMENTS, SET, ENABLE, DISABLE or RENAME TO");
    })
}
