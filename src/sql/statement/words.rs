//! Reading tokens by their spelling, since `sqlparser` has no keywords for Orthant's grammar.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use itertools::Itertools;

use super::dialect::Postgres;
use super::names::{identifier, is_reserved, relation_name};
use crate::limits::MAX_NESTING;
use crate::types::{Error, Result, SqlState};

/// A position in the tokens of one statement.
pub(super) struct Words(pub Parser<'static>);

impl Words {
    pub fn new(tokens: Vec<TokenWithSpan>) -> Self {
        let parser = Parser::new(&Postgres).with_recursion_limit(MAX_NESTING);
        Self(parser.with_tokens_with_locations(tokens))
    }

    /// Whether the unquoted words of `phrase` come next.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, expected)| {
            matches!(&self.0.peek_nth_token_ref(ahead).token, Token::Word(word)
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
        })
    }

    /// Steps over `phrase` if it comes next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.0.advance_token());
        }
        found
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) {
            Ok(())
        } else {
            self.expected(phrase)
        }
    }

    /// A syntax error at the next token.
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let error = self.0.expected_ref(what, self.0.peek_token_ref());
        error.map_err(syntax_error)
    }

    pub fn token(&mut self, token: Token) -> Result<()> {
        self.0.expect_token(&token).map(drop).map_err(syntax_error)
    }

    pub fn at_name(&self) -> bool {
        matches!(&self.0.peek_token_ref().token, Token::Word(word)
            if word.quote_style.is_some() || !is_reserved(&word.value))
    }

    pub fn name(&mut self) -> Result<String> {
        if !matches!(self.0.peek_token_ref().token, Token::Word(_)) {
            return self.expected("a name");
        }
        let ident = self.0.parse_identifier().map_err(syntax_error)?;
        Ok(identifier(&ident))
    }

    pub fn relation(&mut self) -> Result<String> {
        if !self.at_name() {
            return self.expected("a name");
        }
        relation_name(&self.0.parse_object_name(false).map_err(syntax_error)?)
    }

    pub fn string(&mut self) -> Result<String> {
        let text = match self.0.peek_token().token {
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text,
            Token::DollarQuotedString(string) => string.value,
            _ => return self.expected("a string in single quotes"),
        };
        self.0.advance_token();
        Ok(text)
    }

    pub fn expr(&mut self) -> Result<ast::Expr> {
        self.0.parse_expr().map_err(syntax_error)
    }

    /// `(item, ...)`, with at least one item.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.token(Token::LParen)?;
        let mut items = vec![item(self)?];
        while self.0.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        self.token(Token::RParen)?;
        Ok(items)
    }

    /// `[WITH (key = value, ...)]`.
    pub fn options(&mut self) -> Result<Vec<(String, String)>> {
        if !self.take("WITH") {
            return Ok(Vec::new());
        }
        let options = self.list(Self::option)?;
        if let Some(key) = options.iter().map(|(key, _)| key).duplicates().next() {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!("parameter \"{key}\" specified more than once")));
        }
        Ok(options)
    }

    fn option(&mut self) -> Result<(String, String)> {
        let key = self.name()?.to_ascii_lowercase();
        self.token(Token::Eq)?;
        let value = match self.0.peek_token().token {
            Token::Word(_) => self.name()?,
            Token::Number(digits, _) => {
                self.0.advance_token();
                digits
            }
            _ => self.string()?,
        };
        Ok((key, value))
    }
}

/// Restates one of `sqlparser`'s errors in PostgreSQL's words.
pub(super) fn syntax_error(error: ParserError) -> Error {
    let message = match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => message,
        ParserError::RecursionLimitExceeded => {
            return SqlState::TOO_COMPLEX
                .error("statement is too complex")
                .detail(format!("It nests more than {MAX_NESTING} levels deep."));
        }
    };
    let (message, place) = match message.rsplit_once(" at Line: ") {
        Some((message, place)) => {
            let place = place.replace("Column:", "column");
            (message, format!(" at line {place}"))
        }
        None => (message.as_str(), String::new()),
    };
    let (line, cause) = match message.split_once(", found: ") {
        Some((cause, "EOF" | ";")) => ("syntax error at end of input".into(), cause),
        Some((cause, found)) => (format!("syntax error at or near \"{found}\""), cause),
        None => ("syntax error".into(), message),
    };
    let cause = cause.replacen("Expected:", "Expected", 1);
    SqlState::SYNTAX_ERROR
        .error(line)
        .detail(format!("{cause}{place}."))
}
