//! Reading tokens by their spelling, since `sqlparser` has no keywords for Orthant's grammar.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use itertools::Itertools;

use super::dialect::Postgres;
use super::names::{RelationName, identifier, is_reserved};
use crate::limits::MAX_NESTING;
use crate::types::{Error, Result, SqlState, unsupported};

/// A position in the tokens of one statement.
pub(super) struct Words<'a>(pub Parser<'static>, Text<'a>);

/// The end of some SQL, and the place at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    rest: &'a str,
    start: Location,
}

impl<'a> Text<'a> {
    pub fn new(sql: &'a str) -> Self {
        Self {
            rest: sql,
            start: Location::new(1, 1),
        }
    }

    /// What is left at a later place.
    pub fn at(mut self, place: Location) -> Self {
        let mut chars = self.rest.chars();
        while self.start < place
            && let Some(next) = chars.next()
        {
            self.start = match next {
                '\n' => Location::new(self.start.line + 1, 1),
                _ => Location::new(self.start.line, self.start.column + 1),
            };
        }
        Self {
            rest: chars.as_str(),
            ..self
        }
    }
}

impl<'a> Words<'a> {
    pub fn new(tokens: Vec<TokenWithSpan>, text: Text<'a>) -> Self {
        let parser = Parser::new(Postgres::reading(&tokens)).with_recursion_limit(MAX_NESTING);
        Self(parser.with_tokens_with_locations(tokens), text)
    }

    /// What `read` gives, and the text that it stepped over. Printing a tree can change its meaning.
    pub fn with_text<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, String)> {
        let first = self.1.at(self.0.peek_token_ref().span.start);
        let value = read(self)?;
        let after = first.at(self.0.get_current_token().span.end);
        Ok((
            value,
            first.rest[..first.rest.len() - after.rest.len()].to_owned(),
        ))
    }

    /// The text of a query.
    pub fn query_text(&mut self) -> Result<String> {
        Ok(self
            .with_text(|words| words.0.parse_query().map_err(syntax_error))?
            .1)
    }

    pub fn at_token(&self, token: &Token) -> bool {
        self.0.peek_token_ref().token == *token
    }

    /// Steps over the first of `phrases` that comes next.
    pub fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    /// Refuses the first of `phrases` that comes next, as part of `statement`.
    pub fn refuse(&self, statement: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(unsupported(format!("{statement} ... {phrase}"))),
            None => Ok(()),
        }
    }

    /// `[(name, ...)]`.
    pub fn names(&mut self) -> Result<Vec<String>> {
        self.optional_list(Self::name)
    }

    /// `[(item, ...)]`.
    pub fn optional_list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        match self.at_token(&Token::LParen) {
            true => self.list(item),
            false => Ok(Vec::new()),
        }
    }

    pub fn data_type(&mut self) -> Result<ast::DataType> {
        self.0.parse_data_type().map_err(syntax_error)
    }

    /// Whether the unquoted words of `phrase` come next.
    pub fn at(&self, phrase: &str) -> bool {
        let mut words = phrase.split(' ').enumerate();
        words.all(|(ahead, word)| is_word(self.0.peek_nth_token_ref(ahead), word))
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
        is_name(self.0.peek_token_ref())
    }

    pub fn name(&mut self) -> Result<String> {
        if !matches!(self.0.peek_token_ref().token, Token::Word(_)) {
            return self.expected("a name");
        }
        let ident = self.0.parse_identifier().map_err(syntax_error)?;
        Ok(identifier(&ident))
    }

    pub fn relation(&mut self) -> Result<RelationName> {
        if !self.at_name() {
            return self.expected("a name");
        }
        RelationName::of(&self.0.parse_object_name(false).map_err(syntax_error)?)
    }

    /// A cube's name. All cubes count as being in the schema `public`.
    pub fn cube(&mut self) -> Result<String> {
        let RelationName { schema, name } = self.relation()?;
        match schema.filter(|schema| schema != "public") {
            Some(schema) => Err(SqlState::INVALID_SCHEMA_NAME
                .error(format!("a cube cannot be in schema \"{schema}\""))
                .hint("Leave the schema out of the cube's name. Its tables can be in any schema.")),
            None => Ok(name),
        }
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
        let items = self.several(item)?;
        self.token(Token::RParen)?;
        Ok(items)
    }

    /// `item, ...`.
    pub fn several<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.0.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `[WITH (key = value, ...)]`.
    pub fn options(&mut self) -> Result<Vec<(String, String)>> {
        if !self.take("WITH") {
            return Ok(Vec::new());
        }
        self.option_list()
    }

    /// `(key = value, ...)`.
    pub fn option_list(&mut self) -> Result<Vec<(String, String)>> {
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
        Ok((key, self.value()?))
    }

    /// A word, a number or a string.
    pub fn value(&mut self) -> Result<String> {
        match self.0.peek_token().token {
            Token::Word(_) => self.name(),
            Token::Number(digits, _) => {
                self.0.advance_token();
                Ok(digits)
            }
            _ => self.string(),
        }
    }
}

/// Whether a token is this word, in no quotes.
pub(super) fn is_word(token: &TokenWithSpan, expected: &str) -> bool {
    matches!(&token.token, Token::Word(word)
        if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

pub(super) fn is_name(token: &TokenWithSpan) -> bool {
    matches!(&token.token, Token::Word(word)
        if word.quote_style.is_some() || !is_reserved(&word.value))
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
