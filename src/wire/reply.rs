//! Builds the replies that carry our own types.

use pgwire::messages::data::{FieldDescription, RowDescription};
use pgwire::messages::response::{ErrorResponse, NoticeResponse, ReadyForQuery, TransactionStatus};

use crate::exec::{Notice, Status};
use crate::limits::MAX_RESULT_COLUMNS;
use crate::types::{Error, Format, Formats, Result, ResultColumn, SqlState};

pub fn error(severity: &str, error: Error) -> ErrorResponse {
    ErrorResponse::new(fields(severity, error))
}

pub fn notice(notice: Notice) -> NoticeResponse {
    NoticeResponse::new(fields(notice.severity, notice.state.error(notice.message)))
}

fn fields(severity: &str, error: Error) -> Vec<(u8, String)> {
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(error.state.code())),
        (b'M', Some(&error.message)),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
    ];
    fields
        .into_iter()
        .filter_map(|(code, text)| Some((code, terminable(text?))))
        .collect()
}

/// The protocol ends a string at a zero byte, which quoted input or a file's names may hold.
fn terminable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub fn ready(status: Status) -> ReadyForQuery {
    ReadyForQuery::new(match status {
        Status::Idle => TransactionStatus::Idle,
        Status::InTransaction => TransactionStatus::Transaction,
        Status::Failed => TransactionStatus::Error,
    })
}

pub fn row_description(columns: &[ResultColumn], formats: &Formats) -> Result<RowDescription> {
    check_width(columns)?;
    let fields = columns.iter().enumerate().map(
        |(
            index,
            ResultColumn {
                name,
                pg_type,
                origin,
            },
        )| {
            let (table, number) = origin.unwrap_or_default();
            let binary = formats.get(index) == Format::Binary;
            FieldDescription::new(
                terminable(name),
                table as i32,
                number,
                pg_type.oid(),
                pg_type.size(),
                origin.map_or(pg_type.as_computed(), |_| *pg_type).typmod(),
                binary.into(),
            )
        },
    );
    Ok(RowDescription::new(fields.collect()))
}

pub fn check_width(columns: &[ResultColumn]) -> Result<()> {
    if columns.len() > MAX_RESULT_COLUMNS {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!(
            "a result can have at most {MAX_RESULT_COLUMNS} columns"
        )));
    }
    Ok(())
}
