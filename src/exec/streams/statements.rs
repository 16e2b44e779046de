//! `CREATE STREAM`, `ALTER STREAM` and `DROP STREAM`. Each takes effect when its transaction commits.

use tokio::task::spawn_blocking;

use super::kafka::Client;
use super::land::target;
use super::options::{Source, invalid, settle, starts_at_end};
use super::rejects;
use crate::catalog::{Change, Offsets, Position, Stream, StreamOptions};
use crate::exec::access::{Need, denied};
use crate::exec::{Context, Outcome, Session};
use crate::sql::statement::{RelationName, StreamChange, StreamStatement};
use crate::types::{Result, SqlState};

pub async fn run(session: &mut Session, statement: &StreamStatement) -> Result<Outcome> {
    session.check_writable(statement.tag())?;
    let context = session.context();
    match statement {
        StreamStatement::Create {
            name,
            if_not_exists: true,
            ..
        } if context.snapshot.stream(name).is_some() => {
            session.skip(format!("stream \"{name}\" already exists"));
        }
        StreamStatement::Create {
            name,
            table,
            options,
            ..
        } => create(session, name, table, options).await?,
        StreamStatement::Alter(name, change) => {
            alter(session, find_own(&context, name)?, change).await?
        }
        StreamStatement::Drop { name, if_exists } => match find_own(&context, name) {
            Ok(stream) => session.add_change(Change::Drop(stream.oid))?,
            Err(error) => session.skip_if(
                *if_exists && error.state == SqlState::UNDEFINED_OBJECT,
                error,
            )?,
        },
    }
    Ok(Outcome::done(statement.tag()))
}

async fn create(
    session: &mut Session,
    name: &str,
    table: &RelationName,
    options: &[(String, String)],
) -> Result<()> {
    let context = session.context();
    let (options, client) = connect(&context, options)?;
    let at_end = starts_at_end(&options)?;
    context.require(table, Need::Ownership)?;
    let table = target(&context, table)?.table;
    if context.temporary_schema == Some(table.schema) {
        return Err(SqlState::WRONG_OBJECT_TYPE.error(format!(
            "a stream cannot fill temporary table \"{}\"",
            table.name
        )));
    }
    let stream = Stream {
        oid: context.database.catalog.next_oid(),
        name: name.to_owned(),
        table: table.oid,
        rejects: rejects::provide(session, name, &table)?,
        options,
        zone: context.zone.name().to_owned(),
        paused: false,
        skips: 0,
    };
    let oid = stream.oid;
    session.add_change(Change::CreateStream(stream))?;
    if !at_end {
        warn_unless_reached(session, client).await;
        return Ok(());
    }
    let position = Position {
        offsets: ends(client).await?,
        ..Position::default()
    };
    session.add_change(Change::Advance {
        stream: oid,
        position,
    })
}

async fn alter(session: &mut Session, mut stream: Stream, change: &StreamChange) -> Result<()> {
    match change {
        StreamChange::Pause(paused) if *paused == stream.paused => return Ok(()),
        StreamChange::Pause(paused) => stream.paused = *paused,
        StreamChange::SkipMissing if stream.paused => {
            return Err(invalid("the stream is paused").hint("Resume it first."));
        }
        StreamChange::SkipMissing => stream.skips = stream.skips.wrapping_add(1),
        // No option is carried over, so a stored password cannot be sent to other brokers.
        StreamChange::Source(options) => {
            let (options, client) = connect(&session.context(), options)?;
            if options.get("topic") != stream.options.get("topic") {
                return Err(invalid("the topic of a stream cannot be changed")
                    .hint("Create another stream into the same table."));
            }
            if options.get("start").is_some() {
                return Err(invalid("option \"start\" is only for a new stream")
                    .detail("An altered stream goes on from its offsets."));
            }
            stream.options = options;
            warn_unless_reached(session, client).await;
        }
    }
    session.add_change(Change::CreateStream(stream))
}

fn find_own(context: &Context, name: &str) -> Result<Stream> {
    let missing = || SqlState::UNDEFINED_OBJECT.error(format!("stream \"{name}\" does not exist"));
    let stream = context.snapshot.stream(name).ok_or_else(missing)?;
    context.check(Need::Ownership, stream.table)?;
    Ok(Stream::clone(stream))
}

/// Checks the options, and makes a client that has yet to ask anything.
fn connect(context: &Context, options: &[(String, String)]) -> Result<(StreamOptions, Client)> {
    context
        .check_files(false)
        .map_err(|error| denied("to connect to Kafka").detail(error.detail.unwrap_or_default()))?;
    let options = settle(options)?;
    let source = Source::of(&options, &context.database.store.allowed)?;
    Ok((options, Client::new(source, 0)?))
}

async fn ends(client: Client) -> Result<Offsets> {
    let bounds = spawn_blocking(move || client.bounds()).await;
    let [_, ends] = bounds.map_err(std::io::Error::from)??;
    Ok(ends)
}

async fn warn_unless_reached(session: &mut Session, client: Client) {
    if let Err(error) = ends(client).await {
        let detail = error.detail.as_deref().unwrap_or_default();
        let message = format!("{error}, and the stream will keep trying. {detail}");
        session.notifier().warning(error.state, message.trim_end());
    }
}
