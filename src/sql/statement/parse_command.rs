//! The grammar of cursors, prepared statements and `COPY`.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::command::{Command, Copy, CopyRows, CopyValue, Step};
use super::words::{Words, syntax_error};
use crate::types::{Result, SqlState, unsupported};

/// The command that starts here, if one does.
pub(super) fn command(words: &mut Words) -> Result<Option<Command>> {
    let is_move = words.at("MOVE");
    Ok(Some(if words.take("DECLARE") {
        declare(words)?
    } else if words.take_any(&["FETCH", "MOVE"]) {
        let step = step(words)?;
        words.take_any(&["FROM", "IN"]);
        Command::Fetch {
            name: words.name()?,
            step,
            is_move,
        }
    } else if words.take("CLOSE") {
        Command::Close(name_or_all(words)?)
    } else if words.take("PREPARE") {
        prepare(words)?
    } else if words.take("EXECUTE") {
        let name = words.name()?;
        let arguments = words.optional_list(|words| Ok(words.with_text(Words::expr)?.1))?;
        Command::Execute { name, arguments }
    } else if words.take_any(&["DEALLOCATE PREPARE", "DEALLOCATE"]) {
        Command::Deallocate(name_or_all(words)?)
    } else {
        return Ok(None);
    }))
}

fn name_or_all(words: &mut Words) -> Result<Option<String>> {
    (!words.take("ALL")).then(|| words.name()).transpose()
}

fn declare(words: &mut Words) -> Result<Command> {
    let name = words.name()?;
    while words.take_any(&["NO SCROLL", "INSENSITIVE", "ASENSITIVE"]) {}
    words.refuse("DECLARE", &["SCROLL", "BINARY"])?;
    words.expect("CURSOR")?;
    let hold = !words.take("WITHOUT HOLD") && words.take("WITH HOLD");
    words.expect("FOR")?;
    let query = words.query_text()?;
    words.take("FOR READ ONLY");
    Ok(Command::Declare { name, hold, query })
}

fn step(words: &mut Words) -> Result<Step> {
    let required = |words: &mut Words| count(words)?.map_or_else(|| words.expected("a number"), Ok);
    Ok(if words.take("NEXT") {
        Step::Forward(1)
    } else if words.take("PRIOR") {
        Step::Forward(-1)
    } else if words.take("FIRST") {
        Step::Absolute(1)
    } else if words.take("LAST") {
        Step::Absolute(-1)
    } else if words.take("ABSOLUTE") {
        Step::Absolute(required(words)?)
    } else if words.take("RELATIVE") {
        Step::Relative(required(words)?)
    } else {
        let sign = if !words.take("FORWARD") && words.take("BACKWARD") {
            -1
        } else {
            1
        };
        match words.take("ALL") {
            true => Step::Forward(sign * i64::MAX),
            false => Step::Forward(sign * count(words)?.unwrap_or(1)),
        }
    })
}

/// A signed whole number, if one comes next.
fn count(words: &mut Words) -> Result<Option<i64>> {
    let sign = words.0.consume_token(&Token::Minus).then_some(-1);
    let sign = sign.or_else(|| words.0.consume_token(&Token::Plus).then_some(1));
    match &words.0.peek_token_ref().token {
        Token::Number(digits, _) if let Ok(number) = digits.parse::<i64>() => {
            words.0.advance_token();
            Ok(Some(sign.unwrap_or(1) * number))
        }
        _ if sign.is_some() => words.expected("a number"),
        _ => Ok(None),
    }
}

fn prepare(words: &mut Words) -> Result<Command> {
    if words.at("TRANSACTION")
        && !matches!(
            words.0.peek_nth_token_ref(1).token,
            Token::Word(_) | Token::LParen
        )
    {
        return Err(unsupported("PREPARE TRANSACTION"));
    }
    let (name, types) = (
        words.name()?,
        words.optional_list(|words| words.data_type())?,
    );
    words.expect("AS")?;
    let (parsed, statement) =
        words.with_text(|words| words.0.parse_statement().map_err(syntax_error))?;
    use ast::Statement::{Delete, Insert, Query, Update};
    if !matches!(parsed, Query(_) | Insert(_) | Update(_) | Delete(_)) {
        return Err(
            SqlState::SYNTAX_ERROR.error("only a query, INSERT, UPDATE or DELETE can be prepared")
        );
    }
    Ok(Command::Prepare {
        name,
        types,
        statement,
    })
}

/// What follows `COPY`.
pub(super) fn copy(words: &mut Words) -> Result<Copy> {
    let (rows, is_out) = if words.0.consume_token(&Token::LParen) {
        let query = words.query_text()?;
        words.token(Token::RParen)?;
        words.expect("TO")?;
        (CopyRows::Query(query), true)
    } else {
        let (table, is_out) = (
            CopyRows::Table(words.relation()?, words.names()?),
            words.take("TO"),
        );
        if !is_out {
            words.expect("FROM")?;
        }
        (table, is_out)
    };
    words.refuse("COPY", &["PROGRAM"])?;
    let file = match words.take_any(&["STDIN", "STDOUT"]) {
        true => None,
        false => Some(words.string()?),
    };
    words.take("WITH");
    let mut options = words.optional_list(copy_option)?;
    while let Some(option) = older_copy_option(words)? {
        options.push(option);
    }
    words.refuse("COPY", &["WHERE"])?;
    Ok(Copy {
        rows,
        is_out,
        file,
        options,
    })
}

fn copy_option(words: &mut Words) -> Result<(String, CopyValue)> {
    let name = words.name()?;
    let value = match words.0.peek_token_ref().token {
        Token::Comma | Token::RParen => CopyValue::Text("true".into()),
        Token::LParen => CopyValue::Columns(words.names()?),
        Token::Mul => columns(words)?,
        _ => CopyValue::Text(words.value()?),
    };
    Ok((name, value))
}

/// An option as it was written before options had brackets around them.
fn older_copy_option(words: &mut Words) -> Result<Option<(String, CopyValue)>> {
    let mut first =
        |phrases: &[&'static str]| phrases.iter().copied().find(|phrase| words.take(phrase));
    let (name, value) = if let Some(format) = first(&["binary", "csv"]) {
        ("format", CopyValue::Text(format.into()))
    } else if let Some(name) = first(&["header", "freeze"]) {
        (name, CopyValue::Text("true".into()))
    } else if let Some(name) = first(&["force quote", "force not null", "force null"]) {
        (name, columns(words)?)
    } else if let Some(name) = first(&["delimiter", "null", "quote", "escape", "encoding"]) {
        words.take("AS");
        (name, CopyValue::Text(words.string()?))
    } else {
        return Ok(None);
    };
    Ok(Some((name.replace(' ', "_"), value)))
}

fn columns(words: &mut Words) -> Result<CopyValue> {
    match words.0.consume_token(&Token::Mul) {
        true => Ok(CopyValue::AllColumns),
        false => words.several(Words::name).map(CopyValue::Columns),
    }
}
