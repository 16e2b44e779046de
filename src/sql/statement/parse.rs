//! Splits text into statements, and sends each to the grammar that its first words call for.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::bound_depth::bound_depth;
use super::names::RelationName;
use super::outline::check_length;
use super::parse_access::access;
use super::parse_command::{command, copy};
use super::parse_cube::{alteration, create_cube};
use super::parse_definition::{definition, select_into};
use super::parse_job::{analysis, job, segment_change};
use super::parse_shipping::shipping;
use super::parse_stream::stream;
use super::parse_table::{at_constraint, column};
use super::tree::{Alteration, CreateExternalTable, Statement};
use super::words::{Text, Words, is_name, is_word, syntax_error};
use crate::types::{Result, SqlState, unsupported};

/// Parses statements that are separated by semicolons. Empty ones are left out.
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    let mut tokens = tokenize(sql)?.into_iter().peekable();
    let (mut statements, mut text) = (Vec::new(), Text::new(sql));
    while tokens.peek().is_some() {
        let own: Vec<_> = tokens
            .by_ref()
            .take_while(|token| token.token != Token::SemiColon)
            .filter(|token| !matches!(token.token, Token::Whitespace(_)))
            .collect();
        if let Some(first) = own.first() {
            text = text.at(first.span.start);
            statements.push(whole_statement(own, text)?);
        }
    }
    Ok(statements)
}

/// Parses text that must be one query.
pub fn parse_query(sql: &str) -> Result<ast::Query> {
    if let Ok([Statement::Standard(statement)]) = <[_; 1]>::try_from(parse(sql)?)
        && let ast::Statement::Query(query) = *statement
    {
        return Ok(*query);
    }
    Err(SqlState::SYNTAX_ERROR.error("expected one query"))
}

/// Parses text that must be the name of a table, with or without its schema.
pub fn parse_name(text: &str) -> Result<RelationName> {
    whole(text, |words| {
        RelationName::of(&words.0.parse_object_name(false).map_err(syntax_error)?)
    })
}

/// Parses text that must be an expression.
pub fn parse_expr(text: &str) -> Result<ast::Expr> {
    whole(text, |words| words.expr())
}

/// Parses text that must be a type.
pub fn parse_type(text: &str) -> Result<ast::DataType> {
    whole(text, |words| words.data_type())
}

fn whole<T>(text: &str, read: impl FnOnce(&mut Words) -> Result<T>) -> Result<T> {
    let mut words = Words::new(tokenize(text)?, Text::new(text));
    let found = read(&mut words)?;
    match words.at_token(&Token::EOF) {
        true => Ok(found),
        false => words.expected("the end of the name"),
    }
}

fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    check_length(sql)?;
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location();
    tokens.map_err(|error| syntax_error(error.into()))
}

fn whole_statement(tokens: Vec<TokenWithSpan>, text: Text) -> Result<Statement> {
    let tokens = spell_out_table(tokens);
    bound_depth(&tokens)?;
    // PostgreSQL joins these; `sqlparser` would take the second for an alias.
    let is_string = |token: &TokenWithSpan| matches!(token.token, Token::SingleQuotedString(_));
    if tokens.windows(2).any(|pair| pair.iter().all(is_string)) {
        return Err(unsupported("a string written in several pieces").hint("Join them with ||."));
    }
    let mut words = Words::new(tokens, text);
    let statement = statement(&mut words)?;
    if words.0.peek_token_ref().token != Token::EOF {
        return words.expected("the end of the statement");
    }
    Ok(statement)
}

/// Turns the query `TABLE t` into `SELECT * FROM t`. `sqlparser` would eat what follows the name.
fn spell_out_table(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    const BEFORE_QUERY: [&str; 6] = ["as", "union", "intersect", "except", "all", "distinct"];
    let mut spelled: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let starts_query = |before: &TokenWithSpan| {
            matches!(before.token, Token::LParen | Token::RParen)
                || BEFORE_QUERY.iter().any(|word| is_word(before, word))
        };
        if is_word(&token, "table")
            && spelled.last().is_none_or(starts_query)
            && tokens.peek().is_some_and(is_name)
        {
            let words = [
                Token::make_keyword("SELECT"),
                Token::Mul,
                Token::make_keyword("FROM"),
            ];
            spelled.extend(words.map(|word| TokenWithSpan::new(word, token.span)));
        } else {
            spelled.push(token);
        }
    }
    spelled
}

fn statement(words: &mut Words) -> Result<Statement> {
    if let Some(shipping) = shipping(words)? {
        return Ok(Statement::Shipping(shipping));
    }
    if let Some(access) = access(words)? {
        return Ok(Statement::Access(Box::new(access)));
    }
    if let Some(definition) = definition(words)? {
        return Ok(Statement::Define(Box::new(definition)));
    }
    if let Some(command) = command(words)? {
        return Ok(Statement::Command(command));
    }
    if let Some(job) = job(words)? {
        return Ok(Statement::Job(job));
    }
    if let Some(stream) = stream(words)? {
        return Ok(Statement::Stream(stream));
    }
    Ok(if words.take("COPY") {
        Statement::Copy(copy(words)?)
    } else if words.take("RESET TIME ZONE") {
        let reset = ast::Reset::ConfigurationParameter(ast::Ident::new("timezone").into());
        Statement::Standard(Box::new(ast::Statement::Reset(ast::ResetStatement {
            reset,
        })))
    } else if words.take("CREATE CUBE") {
        Statement::CreateCube(Box::new(create_cube(words)?))
    } else if words.take("ALTER CUBE") {
        let name = words.cube()?;
        if let Some(job) = segment_change(words, &name)? {
            return Ok(Statement::Job(job));
        }
        let change = Box::new(alteration(words)?);
        let can_lose = !matches!(
            *change,
            Alteration::AddMeasure(_) | Alteration::Enable(_) | Alteration::Rename(_)
        );
        Statement::AlterCube {
            name,
            change,
            force: can_lose && words.take("FORCE"),
        }
    } else if words.take("DROP CUBE") {
        let if_exists = words.take("IF EXISTS");
        let name = words.cube()?;
        Statement::DropCube {
            name,
            if_exists,
            force: words.take("FORCE"),
        }
    } else if words.take("SHOW CREATE CUBE") {
        let name = words.cube()?;
        Statement::ShowCreateCube { name }
    } else if words.take("EXPLAIN CREATE CUBE") {
        Statement::ExplainCreateCube(Box::new(create_cube(words)?))
    } else if words.take("RECOMMEND CUBES") {
        Statement::RecommendCubes
    } else if words.take_any(&["ANALYZE", "ANALYSE"]) {
        Statement::Analyze(analysis(words)?)
    } else if words.take("EXPLAIN CUBE") {
        Statement::ExplainCube(words.0.parse_query().map_err(syntax_error)?)
    } else if words.take("CREATE EXTERNAL TABLE") {
        Statement::CreateExternalTable(create_external_table(words)?)
    } else if words.take("REFRESH TABLE") {
        Statement::RefreshTable(words.relation()?)
    } else {
        standard(words)?
    })
}

fn standard(words: &mut Words) -> Result<Statement> {
    let mut statement = words.0.parse_statement().map_err(syntax_error)?;
    if let ast::Statement::Query(query) = &mut statement
        && let Some(create) = select_into(query)?
    {
        return Ok(Statement::Define(Box::new(create)));
    }
    Ok(Statement::Standard(Box::new(statement)))
}

fn create_external_table(words: &mut Words) -> Result<CreateExternalTable> {
    let if_not_exists = words.take("IF NOT EXISTS");
    let name = words.relation()?;
    let columns = words.optional_list(|words| match at_constraint(words) {
        true => Err(unsupported("a constraint in CREATE EXTERNAL TABLE")
            .hint("Add it with ALTER TABLE, as NOT ENFORCED.")),
        false => column(words),
    })?;
    let partitions = words.take("PARTITIONED BY").then(|| words.list(column));
    let partitions = partitions.transpose()?.unwrap_or_default();
    words.expect("STORED AS")?;
    let format = words.name()?.to_ascii_lowercase();
    words.expect("LOCATION")?;
    Ok(CreateExternalTable {
        name,
        if_not_exists,
        columns,
        partitions,
        format,
        location: words.string()?,
        options: words.options()?,
    })
}
