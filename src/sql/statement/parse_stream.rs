//! The grammar of streams.

use super::RelationName;
use super::words::Words;
use crate::types::{Result, SqlState};

/// Lower-case keys, each once, and unquoted values.
type Options = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq)]
pub enum StreamStatement {
    /// `CREATE STREAM [IF NOT EXISTS] name INTO table FROM KAFKA (option = value, ...)`.
    Create {
        name: String,
        if_not_exists: bool,
        table: RelationName,
        options: Options,
    },
    Alter(String, StreamChange),
    Drop {
        name: String,
        if_exists: bool,
    },
}

/// What follows `ALTER STREAM name`.
#[derive(Clone, Debug, PartialEq)]
pub enum StreamChange {
    /// `PAUSE` or `RESUME`.
    Pause(bool),
    SkipMissing,
    /// `FROM KAFKA (option = value, ...)`.
    Source(Options),
}

impl StreamStatement {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE STREAM",
            Self::Alter(..) => "ALTER STREAM",
            Self::Drop { .. } => "DROP STREAM",
        }
    }
}

/// The statement that starts here, if one does.
pub(super) fn stream(words: &mut Words) -> Result<Option<StreamStatement>> {
    Ok(Some(if words.take("CREATE STREAM") {
        let (if_not_exists, name) = (words.take("IF NOT EXISTS"), words.name()?);
        words.expect("INTO")?;
        StreamStatement::Create {
            name,
            if_not_exists,
            table: words.relation()?,
            options: source(words)?,
        }
    } else if words.take("ALTER STREAM") {
        StreamStatement::Alter(words.name()?, change(words)?)
    } else if words.take("DROP STREAM") {
        StreamStatement::Drop {
            if_exists: words.take("IF EXISTS"),
            name: words.name()?,
        }
    } else {
        return Ok(None);
    }))
}

fn change(words: &mut Words) -> Result<StreamChange> {
    if words.take("PAUSE") {
        Ok(StreamChange::Pause(true))
    } else if words.take("RESUME") {
        Ok(StreamChange::Pause(false))
    } else if words.take("SKIP MISSING") {
        Ok(StreamChange::SkipMissing)
    } else if words.at("FROM") {
        source(words).map(StreamChange::Source)
    } else {
        words.expected("PAUSE, RESUME, SKIP MISSING or FROM KAFKA")
    }
}

/// A syntax error here leaves out the token that it found, which may be a password.
fn source(words: &mut Words) -> Result<Options> {
    words.expect("FROM KAFKA")?;
    words.option_list().map_err(|mut error| {
        if error.state == SqlState::SYNTAX_ERROR {
            error.message = "syntax error in the options of the stream".into();
        }
        error
    })
}
