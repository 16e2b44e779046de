//! `sqlparser`'s PostgreSQL dialect, corrected here and in [`super::prefix`].
//!
//! - It reads each argument of a call twice, in case it is a name, so nested calls take exponential time.
//! - It reads `a IS DISTINCT FROM b AND c` as `a IS DISTINCT FROM (b AND c)`.
//! - It reads `a = b ~ c` as `(a = b) ~ c`, and takes `ISNULL` for an alias.
//! - It takes `ON` for an alias in `INSERT ... SELECT 1 ON CONFLICT`.
//! - It cannot read `a JOIN b JOIN c ON ... ON ...`.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword::{self, DISTINCT, FROM, IS, NOT};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::prefix::prefix;
use super::words::is_word;
use crate::limits::MAX_NESTING;

#[derive(Debug)]
pub(super) struct Postgres {
    /// Whether a join that has no condition yet takes the joins after it for its right side.
    nests_joins: bool,
}

impl Postgres {
    /// `sqlparser` would nest what follows a natural join too, and does not bound the depth.
    pub fn reading(tokens: &[TokenWithSpan]) -> &'static Self {
        let count = |word| tokens.iter().filter(|own| is_word(own, word)).count();
        match count("natural") == 0 && count("join") <= MAX_NESTING {
            true => &Self { nests_joins: true },
            false => &Self { nests_joins: false },
        }
    }
}

/// Takes the answers to these methods from the stock dialect.
macro_rules! inherit {
    ($($name:ident($($arg:ident: $type:ty)?) -> $result:ty;)* [$($flag:ident)*]) => {
        $(fn $name(&self, $($arg: $type)?) -> $result { PostgreSqlDialect {}.$name($($arg)?) })*
        $(fn $flag(&self) -> bool { PostgreSqlDialect {}.$flag() })*
    };
}

impl Dialect for Postgres {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        prefix(self, parser).transpose()
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let next = parser.peek_token_ref();
        let precedence = match next.token {
            Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk
            | Token::DoubleTilde
            | Token::DoubleTildeAsterisk
            | Token::ExclamationMarkDoubleTilde
            | Token::ExclamationMarkDoubleTildeAsterisk => Precedence::PgOther,
            _ if is_word(next, "isnull") => Precedence::Is,
            _ => return PostgreSqlDialect {}.get_next_precedence(parser),
        };
        Some(Ok(self.prec_value(precedence)))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if is_word(parser.peek_token_ref(), "isnull") {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(Box::new(left.clone()))));
        }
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

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        !self.nests_joins
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    inherit! {
        dialect() -> TypeId;
        identifier_quote_style(identifier: &str) -> Option<char>;
        is_delimited_identifier_start(next: char) -> bool;
        is_identifier_start(next: char) -> bool;
        is_identifier_part(next: char) -> bool;
        is_custom_operator_part(next: char) -> bool;
        is_reserved_for_identifier(keyword: Keyword) -> bool;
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
