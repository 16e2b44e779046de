//! The grammar of `CREATE TABLE`, with its columns and constraints.

use datafusion::sql::sqlparser::ast::{ColumnOption, Expr, Value};
use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::{Either, Itertools};

use super::definition::{
    ColumnDef, Contents, CreateTable, Declared, KeyDef, KeyDefKind, Lifetime, Like,
};
use super::words::{Words, syntax_error};
use crate::types::{Result, SqlState, unsupported};

const OTHER_CLAUSES: [&str; 6] = ["WITH", "INHERITS", "PARTITION", "USING", "TABLESPACE", "OF"];

/// What follows `CREATE TABLE`.
pub(super) fn create_table(words: &mut Words, temporary: bool) -> Result<CreateTable> {
    let (if_not_exists, name) = (words.take("IF NOT EXISTS"), words.relation()?);
    let has_list = words.at_token(&Token::LParen);
    if has_list && words.0.peek_nth_token_ref(1).token == Token::RParen {
        return Err(unsupported("a table with no columns"));
    }
    let has_types = has_list
        && !matches!(
            words.0.peek_nth_token_ref(2).token,
            Token::Comma | Token::RParen
        );
    let (elements, names) = match has_types {
        true => (words.list(element)?, Vec::new()),
        false => (Vec::new(), words.names()?),
    };
    words.take("WITHOUT OIDS");
    let on_commit = words
        .take("ON COMMIT")
        .then(|| lifetime(words))
        .transpose()?;
    words.refuse("CREATE TABLE", &OTHER_CLAUSES)?;
    let contents = if has_types {
        let (columns, keys) = elements.into_iter().partition_map(|element| element);
        Contents::Columns(columns, keys)
    } else {
        words.expect("AS")?;
        words.refuse("CREATE TABLE", &["EXECUTE"])?;
        let query = words.0.parse_query().map_err(syntax_error)?;
        let with_data = words.take("WITH DATA") || !words.take("WITH NO DATA");
        Contents::Query {
            names,
            query,
            with_data,
        }
    };
    Ok(CreateTable {
        name,
        temporary,
        if_not_exists,
        on_commit,
        contents,
    })
}

fn lifetime(words: &mut Words) -> Result<Lifetime> {
    if words.take("PRESERVE ROWS") {
        Ok(Lifetime::PreserveRows)
    } else if words.take("DELETE ROWS") {
        Ok(Lifetime::DeleteRows)
    } else {
        words.expect("DROP").map(|()| Lifetime::Drop)
    }
}

fn element(words: &mut Words) -> Result<Either<Declared, KeyDef>> {
    words.refuse("CREATE TABLE", &["EXCLUDE USING"])?;
    Ok(if words.take("LIKE") {
        Either::Left(Declared::Like(like(words)?))
    } else if at_constraint(words) {
        Either::Right(constraint(words, None)?)
    } else {
        Either::Left(Declared::Column(Box::new(column(words)?)))
    })
}

fn like(words: &mut Words) -> Result<Like> {
    // No table has any of these, so there is nothing to copy.
    const ABSENT: [&str; 6] = [
        "COMPRESSION",
        "CONSTRAINTS",
        "GENERATED",
        "IDENTITY",
        "STATISTICS",
        "STORAGE",
    ];
    let mut like = Like {
        source: words.relation()?,
        defaults: false,
        comments: false,
        keys: false,
    };
    loop {
        let includes = words.take("INCLUDING");
        if !includes && !words.take("EXCLUDING") {
            return Ok(like);
        } else if words.take("ALL") {
            (like.defaults, like.comments, like.keys) = (includes, includes, includes);
        } else if words.take("DEFAULTS") {
            like.defaults = includes;
        } else if words.take("COMMENTS") {
            like.comments = includes;
        } else if words.take("INDEXES") {
            like.keys = includes;
        } else if !words.take_any(&ABSENT) {
            return words.expected("ALL, DEFAULTS, COMMENTS or INDEXES");
        }
    }
}

pub(super) fn column(words: &mut Words) -> Result<ColumnDef> {
    let (name, data_type) = (words.name()?, words.data_type()?);
    let (mut nullability, mut defaults, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        words.refuse(
            "a column with",
            &["GENERATED", "COLLATE", "STORAGE", "COMPRESSION"],
        )?;
        if words.take("NOT NULL") {
            nullability.push(false);
        } else if words.take("NULL") {
            nullability.push(true);
        } else if words.at("DEFAULT") {
            defaults.push(default(words)?);
        } else if at_constraint(words) {
            keys.push(constraint(words, Some(&name))?);
        } else {
            break;
        }
    }
    if !nullability.iter().all_equal() || defaults.len() > 1 {
        return Err(
            SqlState::SYNTAX_ERROR.error(format!("conflicting declarations for column \"{name}\""))
        );
    }
    Ok(ColumnDef {
        name,
        data_type,
        not_null: nullability.contains(&false),
        default: defaults.pop().flatten(),
        keys,
    })
}

/// The text of the expression in `DEFAULT expression`, unless it is NULL.
pub(super) fn default(words: &mut Words) -> Result<Option<String>> {
    // Only as a column's option does an expression stop short of `NOT NULL`.
    let (option, text) =
        words.with_text(|words| words.0.parse_optional_column_option().map_err(syntax_error))?;
    let is_null = matches!(option, Some(ColumnOption::Default(Expr::Value(literal))) if literal.value == Value::Null);
    Ok((!is_null).then(|| text["DEFAULT".len()..].trim_start().to_owned()))
}

pub(super) fn at_constraint(words: &Words) -> bool {
    let starts = [
        "CONSTRAINT",
        "PRIMARY",
        "UNIQUE",
        "FOREIGN",
        "REFERENCES",
        "CHECK",
    ];
    starts.iter().any(|start| words.at(start))
}

/// A constraint on `column`, or else on the table.
pub(super) fn constraint(words: &mut Words, column: Option<&str>) -> Result<KeyDef> {
    let name = words.take("CONSTRAINT").then(|| words.name()).transpose()?;
    let columns = |words: &mut Words| match column {
        Some(column) => Ok(vec![column.to_owned()]),
        None => words.list(Words::name),
    };
    if words.at("CHECK") {
        return Err(unsupported("a CHECK constraint"));
    }
    words.refuse(
        "CONSTRAINT",
        &["NOT NULL", "NULL", "DEFAULT", "EXCLUDE", "UNIQUE NULLS"],
    )?;
    let (what, columns, kind) = if words.take("PRIMARY KEY") {
        ("PRIMARY KEY", columns(words)?, KeyDefKind::Primary)
    } else if words.take("UNIQUE") {
        ("UNIQUE constraint", columns(words)?, KeyDefKind::Unique)
    } else {
        if column.is_none() {
            words.expect("FOREIGN KEY")?;
        }
        let columns = columns(words)?;
        words.expect("REFERENCES")?;
        (
            "FOREIGN KEY",
            columns,
            KeyDefKind::Foreign(words.relation()?, words.names()?),
        )
    };
    let defaults = [
        "MATCH SIMPLE",
        "ON DELETE NO ACTION",
        "ON UPDATE NO ACTION",
        "NOT DEFERRABLE",
        "INITIALLY IMMEDIATE",
    ];
    while words.take_any(&defaults) {}
    words.refuse(
        what,
        &["MATCH", "ON DELETE", "ON UPDATE", "DEFERRABLE", "INCLUDE"],
    )?;
    let enforced = !words.take("NOT ENFORCED");
    if enforced && matches!(kind, KeyDefKind::Foreign(..)) {
        return Err(unsupported("an enforced FOREIGN KEY")
            .hint("Add NOT ENFORCED to declare it for tools to see."));
    }
    Ok(KeyDef {
        name,
        columns,
        kind,
        enforced,
    })
}
