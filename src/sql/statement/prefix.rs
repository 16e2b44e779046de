//! The starts of expressions that `sqlparser` misreads or does not know.
//!
//! - It reads `-a ^ b` as `-(a ^ b)`, `~a + b` as `(~a) + b`, and `0b11` as `0 AS b11`.
//! - It drops the precision of `INTERVAL(0) '...'`.
//! - It knows no grouping sets inside others, no `(VALUES ...)` as a value, and no cast in
//!   `'1 day'::interval PRECEDING`.

use datafusion::sql::sqlparser::ast::{CastKind, DataType, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::is_word;

type Parsed<T> = Result<T, ParserError>;

/// Reads the expression that comes next, if it is one of those.
pub(super) fn prefix(dialect: &dyn Dialect, parser: &mut Parser) -> Parsed<Option<Expr>> {
    let ahead = |at| parser.peek_nth_token_ref(at);
    let (first, second) = (ahead(0), ahead(1));
    let (op, binds) = match (&first.token, &second.token) {
        (Token::Minus, _) => (UnaryOperator::Minus, Precedence::Caret),
        (Token::Tilde, _) => (UnaryOperator::BitwiseNot, Precedence::PgOther),
        (Token::AtSign, _) => (UnaryOperator::PGAbs, Precedence::PgOther),
        (Token::PGSquareRoot, _) => (UnaryOperator::PGSquareRoot, Precedence::PgOther),
        (Token::PGCubeRoot, _) => (UnaryOperator::PGCubeRoot, Precedence::PgOther),
        (Token::Number(..), Token::Word(word))
            if word.quote_style.is_none() && first.span.end == second.span.start =>
        {
            return parser.expected_ref("a space after the number", second);
        }
        (Token::SingleQuotedString(_), Token::DoubleColon)
            if is_word(ahead(2), "interval")
                && (is_word(ahead(3), "preceding") || is_word(ahead(3), "following")) =>
        {
            let text = Expr::Value(parser.parse_value()?);
            parser.advance_token();
            return Ok(Some(cast(text, parser.parse_data_type()?)));
        }
        (Token::Word(_), Token::LParen)
            if is_word(first, "interval") && matches!(ahead(2).token, Token::Number(..)) =>
        {
            let data_type = parser.parse_data_type()?;
            return Ok(Some(cast(Expr::Value(parser.parse_value()?), data_type)));
        }
        (Token::Word(_), Token::LParen) if is_word(first, "values") => {
            return Ok(Some(Expr::Subquery(parser.parse_query()?)));
        }
        (Token::Word(_), Token::LParen) => {
            return match parser.parse_one_of_keywords(&[Keyword::ROLLUP, Keyword::CUBE]) {
                Some(Keyword::ROLLUP) => Ok(Some(Expr::Rollup(groups(parser)?))),
                Some(_) => Ok(Some(Expr::Cube(groups(parser)?))),
                None => Ok(None),
            };
        }
        _ => {
            let found = parser.parse_keywords(&[Keyword::GROUPING, Keyword::SETS]);
            let sets = found.then(|| groups(parser).map(Expr::GroupingSets));
            return sets.transpose();
        }
    };
    parser.advance_token();
    let expr = Box::new(parser.parse_subexpr(dialect.prec_value(binds))?);
    Ok(Some(Expr::UnaryOp { op, expr }))
}

fn cast(value: Expr, data_type: DataType) -> Expr {
    Expr::Cast {
        kind: CastKind::DoubleColon,
        expr: Box::new(value),
        data_type,
        array: false,
        format: None,
    }
}

/// `(item, ...)`, where an item may be `()`.
fn groups(parser: &mut Parser) -> Parsed<Vec<Vec<Expr>>> {
    parser.expect_token(&Token::LParen)?;
    let groups = parser.parse_comma_separated(|parser| {
        match parser.consume_tokens(&[Token::LParen, Token::RParen]) {
            true => Ok(Vec::new()),
            false => Ok(vec![parser.parse_expr()?]),
        }
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(groups)
}
