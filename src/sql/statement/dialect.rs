//! `sqlparser`'s PostgreSQL dialect, with four corrections.
//!
//! - It reads each argument of a call twice, in case it is a name, so nested calls take exponential time.
//! - It reads `a IS DISTINCT FROM b AND c` as `a IS DISTINCT FROM (b AND c)`.
//! - It reads `-a ^ b` as `-(a ^ b)`.
//! - It takes `ON` for an alias in `INSERT ... SELECT 1 ON CONFLICT`.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword::{self, DISTINCT, FROM, IS, NOT};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

#[derive(Debug)]
pub(super) struct Postgres;

/// Takes the answers to these methods from the stock dialect.
macro_rules! inherit {
    ($($name:ident($($arg:ident: $type:ty)?) -> $result:ty;)* [$($flag:ident)*]) => {
        $(fn $name(&self, $($arg: $type)?) -> $result { PostgreSqlDialect {}.$name($($arg)?) })*
        $(fn $flag(&self) -> bool { PostgreSqlDialect {}.$flag() })*
    };
}

impl Dialect for Postgres {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        parser.consume_token(&Token::Minus).then(|| {
            let expr = Box::new(parser.parse_subexpr(self.prec_value(Precedence::Caret))?);
            let op = UnaryOperator::Minus;
            Ok(Expr::UnaryOp { op, expr })
        })
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let test = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        Some(
            parser
                .parse_subexpr(precedence)
                .map(|right| test(Box::new(left.clone()), Box::new(right))),
        )
    }

    fn is_column_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        *word != Keyword::ON && PostgreSqlDialect {}.is_column_alias(word, parser)
    }

    inherit! {
        dialect() -> TypeId;
        identifier_quote_style(identifier: &str) -> Option<char>;
        is_delimited_identifier_start(next: char) -> bool;
        is_identifier_start(next: char) -> bool;
        is_identifier_part(next: char) -> bool;
        is_custom_operator_part(next: char) -> bool;
        is_reserved_for_identifier(keyword: Keyword) -> bool;
        get_next_precedence(parser: &Parser) -> Option<Result<u8, ParserError>>;
        prec_value(precedence: Precedence) -> u8;
        [
        supports_unicode_string_literal
        supports_filter_during_aggregation
        supports_group_by_expr
        allow_extract_custom
        allow_extract_single_quotes
        supports_create_index_with_clause
        supports_explain_with_utility_options
        supports_listen_notify
        supports_factorial_operator
        supports_bitwise_shift_operators
        supports_comment_on
        supports_load_extension
        supports_empty_projections
        supports_nested_comments
        supports_string_escape_constant
        supports_numeric_literal_underscores
        supports_array_typedef_with_brackets
        supports_geometric_types
        supports_set_names
        supports_alter_column_type_using
        supports_notnull_operator
        supports_interval_options
        supports_insert_table_alias
        supports_create_table_like_parenthesized
        supports_select_wildcard_with_alias
        supports_comma_separated_trim
        supports_xml_expressions
        supports_comment_optimizer_hint
        ]
    }
}
