//! The grammar of the statements that start and stop jobs.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::{Words, syntax_error};
use super::{Analysis, RelationName};
use crate::types::{Result, unsupported};

/// The start and the end of a range, as written.
pub type Bounds = (String, String);

#[derive(Clone, Debug, PartialEq)]
pub enum JobStatement {
    /// `BUILD CUBE name [SEGMENT FROM '...' TO '...'] [FORCE] [IN BACKGROUND]`.
    Build {
        cube: String,
        range: Option<Bounds>,
        force: bool,
        in_background: bool,
    },
    /// `ALTER CUBE name MERGE SEGMENTS [FROM '...' TO '...']`.
    Merge {
        cube: String,
        range: Option<Bounds>,
    },
    /// `ALTER CUBE name DROP SEGMENT FROM '...' TO '...' [FORCE]`.
    DropSegments {
        cube: String,
        range: Bounds,
        force: bool,
    },
    Cancel(u64),
    Retry(u64),
    /// `OPTIMIZE CUBE name [IN BACKGROUND]`.
    Optimize {
        cube: String,
        in_background: bool,
    },
    /// Of the named tables, or of all.
    Vacuum {
        tables: Vec<RelationName>,
        analysis: Option<Analysis>,
    },
}

impl JobStatement {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Build { .. } => "BUILD CUBE",
            Self::Merge { .. } | Self::DropSegments { .. } => "ALTER CUBE",
            Self::Cancel(_) => "CANCEL JOB",
            Self::Retry(_) => "RETRY JOB",
            Self::Optimize { .. } => "OPTIMIZE CUBE",
            Self::Vacuum { .. } => "VACUUM",
        }
    }
}

/// The statement that starts here, if it is one of these but not an `ALTER CUBE`.
pub(super) fn job(words: &mut Words) -> Result<Option<JobStatement>> {
    let id = |words: &mut Words| words.0.parse_literal_uint().map_err(syntax_error);
    Ok(Some(if words.take("BUILD CUBE") {
        let (cube, force) = (words.cube()?, words.take("FORCE"));
        JobStatement::Build {
            cube,
            range: words.take("SEGMENT").then(|| bounds(words)).transpose()?,
            force: force || words.take("FORCE"),
            in_background: words.take("IN BACKGROUND"),
        }
    } else if words.take("CANCEL JOB") {
        JobStatement::Cancel(id(words)?)
    } else if words.take("RETRY JOB") {
        JobStatement::Retry(id(words)?)
    } else if words.take("OPTIMIZE CUBE") {
        JobStatement::Optimize {
            cube: words.cube()?,
            in_background: words.take("IN BACKGROUND"),
        }
    } else if words.take("VACUUM") {
        words.refuse("VACUUM", &["FULL", "FREEZE", "VERBOSE"])?;
        if words.at_token(&Token::LParen) {
            return Err(unsupported("VACUUM with options"));
        }
        let analysis = words
            .take_any(&["ANALYZE", "ANALYSE"])
            .then(|| analysis(words))
            .transpose()?;
        let tables = match &analysis {
            Some(analysis) => analysis
                .tables
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            None if words.at_name() => words.several(Words::relation)?,
            None => Vec::new(),
        };
        JobStatement::Vacuum { tables, analysis }
    } else {
        return Ok(None);
    }))
}

/// What follows `ANALYZE`.
pub(super) fn analysis(words: &mut Words) -> Result<Analysis> {
    if words.at_token(&Token::LParen) {
        return Err(unsupported("ANALYZE with options"));
    }
    let verbose = words.take("VERBOSE");
    let table = |words: &mut Words| Ok((words.relation()?, words.optional_list(Words::name)?));
    let tables = words.at_name().then(|| words.several(table)).transpose()?;
    Ok(Analysis {
        tables: tables.unwrap_or_default(),
        verbose,
    })
}

/// What follows `ALTER CUBE name`, if it is about segments.
pub(super) fn segment_change(words: &mut Words, cube: &str) -> Result<Option<JobStatement>> {
    let cube = cube.to_owned();
    Ok(Some(if words.take("MERGE SEGMENTS") {
        JobStatement::Merge {
            cube,
            range: words.at("FROM").then(|| bounds(words)).transpose()?,
        }
    } else if words.take_any(&["DROP SEGMENT", "DROP SEGMENTS"]) {
        JobStatement::DropSegments {
            cube,
            range: bounds(words)?,
            force: words.take("FORCE"),
        }
    } else {
        return Ok(None);
    }))
}

fn bounds(words: &mut Words) -> Result<Bounds> {
    words.expect("FROM")?;
    let start = words.string()?;
    words.expect("TO")?;
    Ok((start, words.string()?))
}
