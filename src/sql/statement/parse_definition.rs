//! The grammar of `CREATE`, `ALTER` and `COMMENT ON` for schemas, tables and views.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::RoleName;
use super::definition::{Action, Alter, Contents, CreateTable, CreateView, Definition, Subject};
use super::names::{RelationName, identifier};
use super::parse_access::role;
use super::parse_table::{at_constraint, column, constraint, create_table, default};
use super::words::{Words, syntax_error};
use crate::types::{Result, SqlState, unsupported};

/// The definition that starts here, if one does.
pub(super) fn definition(words: &mut Words) -> Result<Option<Definition>> {
    Ok(Some(if words.take("CREATE SCHEMA") {
        let if_not_exists = words.take("IF NOT EXISTS");
        let name = (!words.at("AUTHORIZATION"))
            .then(|| words.name())
            .transpose()?;
        let owner = words
            .take("AUTHORIZATION")
            .then(|| role(words))
            .transpose()?;
        words.refuse("CREATE SCHEMA", &["CREATE", "GRANT"])?;
        Definition::CreateSchema {
            name: match (name, &owner) {
                (Some(name), _) => name,
                (None, Some(RoleName::Named(name))) => name.clone(),
                (None, _) => return Err(unsupported("a schema with no name")),
            },
            if_not_exists,
            owner,
        }
    } else if words.take("ALTER SCHEMA") {
        let name = words.name()?;
        if words.take("OWNER TO") {
            let to = role(words)?;
            return Ok(Some(Definition::SchemaOwner { name, to }));
        }
        words.expect("RENAME TO")?;
        Definition::RenameSchema {
            name,
            to: words.name()?,
        }
    } else if words.take("ALTER TABLE") {
        Definition::Alter(alter(words, false)?)
    } else if words.take("ALTER VIEW") {
        Definition::Alter(alter(words, true)?)
    } else if words.take("COMMENT ON") {
        let subject = subject(words)?;
        words.expect("IS")?;
        let text = (!words.take("NULL")).then(|| words.string()).transpose()?;
        Definition::Comment(subject, text.filter(|text| !text.is_empty()))
    } else {
        return create_relation(words);
    }))
}

fn create_relation(words: &mut Words) -> Result<Option<Definition>> {
    let start = words.0.index();
    if !words.take("CREATE") {
        return Ok(None);
    }
    let or_replace = words.take("OR REPLACE");
    let temporary = words.take_any(&[
        "TEMP",
        "TEMPORARY",
        "LOCAL TEMP",
        "LOCAL TEMPORARY",
        "GLOBAL TEMP",
        "GLOBAL TEMPORARY",
    ]);
    if words.at("MATERIALIZED VIEW") {
        return Err(unsupported("a materialized view").hint(
            "CREATE CUBE keeps aggregates ready, and queries use them without naming them.",
        ));
    }
    words.refuse("CREATE", &["UNLOGGED", "RECURSIVE"])?;
    if !or_replace && words.take("TABLE") {
        return Ok(Some(Definition::CreateTable(create_table(
            words, temporary,
        )?)));
    }
    if !words.take("VIEW") {
        while words.0.index() > start {
            words.0.prev_token();
        }
        return Ok(None);
    }
    let if_not_exists = words.take("IF NOT EXISTS");
    let (name, names) = (words.relation()?, words.names()?);
    let options = match words.take("WITH") {
        true => words.list(view_option)?,
        false => Vec::new(),
    };
    words.expect("AS")?;
    let query = words.query_text()?;
    words.refuse("CREATE VIEW", &["WITH"])?;
    Ok(Some(Definition::CreateView(CreateView {
        name,
        or_replace,
        temporary,
        if_not_exists,
        names,
        options,
        query,
    })))
}

/// A name alone turns its option on.
fn view_option(words: &mut Words) -> Result<(String, String)> {
    let name = words.name()?;
    match words.0.consume_token(&Token::Eq) {
        true => Ok((name, words.value()?)),
        false => Ok((name, "true".into())),
    }
}

/// Takes `INTO` out of a query that has it, and makes the table that it names.
pub(super) fn select_into(query: &mut ast::Query) -> Result<Option<Definition>> {
    let mut first = &mut *query.body;
    let into = loop {
        first = match first {
            ast::SetExpr::SetOperation { left, .. } => left,
            ast::SetExpr::Query(inner) => &mut inner.body,
            ast::SetExpr::Select(select) => break select.into.take(),
            _ => break None,
        };
    };
    let Some(into) = into else {
        return Ok(None);
    };
    if into.unlogged {
        return Err(unsupported("SELECT ... INTO UNLOGGED"));
    }
    Ok(Some(Definition::CreateTable(CreateTable {
        name: RelationName::of(&into.name)?,
        temporary: into.temporary,
        if_not_exists: false,
        on_commit: None,
        contents: Contents::Query {
            names: Vec::new(),
            query: Box::new(query.clone()),
            with_data: true,
        },
    })))
}

fn alter(words: &mut Words, is_view: bool) -> Result<Alter> {
    let if_exists = words.take("IF EXISTS");
    words.take("ONLY");
    let name = words.relation()?;
    let actions = if words.take("RENAME TO") {
        vec![Action::Rename(words.name()?)]
    } else if words.take("RENAME") {
        let is_key = words.take("CONSTRAINT");
        words.take("COLUMN");
        let name = words.name()?;
        words.expect("TO")?;
        let to = words.name()?;
        vec![match is_key {
            true => Action::RenameKey { name, to },
            false => Action::RenameColumn { name, to },
        }]
    } else if words.take("SET SCHEMA") {
        vec![Action::SetSchema(words.name()?)]
    } else if words.take("EXPIRE ROWS") {
        words.expect("BEFORE")?;
        vec![Action::ExpireRows(words.string()?)]
    } else {
        words.several(action)?
    };
    Ok(Alter {
        name,
        is_view,
        if_exists,
        actions,
    })
}

fn action(words: &mut Words) -> Result<Action> {
    if words.take("ADD") {
        if at_constraint(words) {
            return constraint(words, None).map(Action::AddKey);
        }
        words.take("COLUMN");
        let if_not_exists = words.take("IF NOT EXISTS");
        return Ok(Action::AddColumn {
            column: Box::new(column(words)?),
            if_not_exists,
        });
    }
    if words.take("DROP") {
        let is_key = words.take("CONSTRAINT");
        words.take("COLUMN");
        let (if_exists, name) = (words.take("IF EXISTS"), words.name()?);
        let cascade = !words.take("RESTRICT") && words.take("CASCADE");
        return Ok(match is_key {
            true => Action::DropKey {
                name,
                if_exists,
                cascade,
            },
            false => Action::DropColumn {
                name,
                if_exists,
                cascade,
            },
        });
    }
    if words.take("ALTER") {
        words.take("COLUMN");
        let name = words.name()?;
        if words.take("SET NOT NULL") {
            return Ok(Action::SetNotNull {
                name,
                not_null: true,
            });
        } else if words.take("DROP NOT NULL") {
            return Ok(Action::SetNotNull {
                name,
                not_null: false,
            });
        } else if words.take("DROP DEFAULT") {
            return Ok(Action::SetDefault {
                name,
                default: None,
            });
        } else if words.at("SET DEFAULT") {
            words.expect("SET")?;
            return Ok(Action::SetDefault {
                name,
                default: default(words)?,
            });
        }
    }
    if words.at("SET") && words.0.peek_nth_token_ref(1).token == Token::LParen {
        words.expect("SET")?;
        return words.option_list().map(Action::SetOptions);
    }
    if words.take("OWNER TO") {
        return role(words).map(Action::Owner);
    }
    let switches = [
        ("ENABLE", Action::RowSecurity(true)),
        ("DISABLE", Action::RowSecurity(false)),
        ("FORCE", Action::ForceRowSecurity(true)),
        ("NO FORCE", Action::ForceRowSecurity(false)),
    ];
    let is_next = |(verb, _): &(&str, Action)| words.take(&format!("{verb} ROW LEVEL SECURITY"));
    if let Some((_, action)) = switches.into_iter().find(is_next) {
        return Ok(action);
    }
    words.refuse("ALTER TABLE", &["SET DATA TYPE"])?;
    unknown(words, "ALTER TABLE ...", "ADD, DROP, ALTER or RENAME")
}

fn subject(words: &mut Words) -> Result<Subject> {
    if words.take("SCHEMA") {
        return words.name().map(Subject::Schema);
    }
    if let Some(kind) = ["table", "view"].into_iter().find(|kind| words.take(kind)) {
        return Ok(Subject::Relation(kind, words.relation()?));
    }
    if !words.take("COLUMN") {
        return unknown(words, "COMMENT ON", "SCHEMA, TABLE, VIEW or COLUMN");
    }
    let mut name = words.0.parse_object_name(false).map_err(syntax_error)?;
    match name.0.pop() {
        Some(ast::ObjectNamePart::Identifier(column)) if !name.0.is_empty() => Ok(Subject::Column(
            RelationName::of(&name)?,
            identifier(&column),
        )),
        _ => Err(SqlState::SYNTAX_ERROR.error("column name must be qualified")),
    }
}

/// Refuses the next word by name, since PostgreSQL has many more than those `expected`.
fn unknown<T>(words: &Words, statement: &str, expected: &str) -> Result<T> {
    match &words.0.peek_token_ref().token {
        Token::Word(word) => Err(unsupported(format!(
            "{statement} {}",
            word.value.to_uppercase()
        ))),
        _ => words.expected(expected),
    }
}
