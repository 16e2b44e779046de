//! Sends each kind of statement to the code that describes it and the code that runs it.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Statement as Sql;
use itertools::Itertools;

use super::analyze::analyze;
use super::modify::Modification;
use super::origin::described;
use super::{
    Outcome, Session, access, control, cubes, ddl, jobs, load, modify, query, settings, shipping,
    streams,
};
use crate::sql::statement::{Command, Contents, CreateTable, Definition, Statement};
use crate::types::{PgType, Result, ResultColumn, unsupported};

/// The types of a statement's parameters, and its result's columns if it has a result.
pub(super) type Description = (Vec<PgType>, Option<Arc<[ResultColumn]>>);

pub(super) fn describe(
    session: &mut Session,
    statement: &Statement,
    declared: &[Option<PgType>],
) -> Result<Description> {
    let context = session.context();
    if let Some(modification) = Modification::of(statement) {
        return modification.describe(&context, declared);
    }
    let plan = |query| query::plan(&context, Clone::clone(query), declared);
    let as_declared = || declared.iter().map(|t| t.unwrap_or(PgType::Text)).collect();
    let sql = match statement {
        Statement::Standard(sql) => sql,
        Statement::ExplainCube(query) => {
            return Ok((
                plan(&**query)?.parameters,
                Some(query::explain_cube_columns()),
            ));
        }
        Statement::Define(definition)
            if let Definition::CreateTable(CreateTable {
                contents: Contents::Query { query, .. },
                ..
            }) = &**definition =>
        {
            return Ok((plan(&**query)?.parameters, None));
        }
        Statement::Command(Command::Declare { query, .. }) => {
            return Ok((context.describe_query(query, declared)?.0, None));
        }
        Statement::Command(Command::Fetch {
            name,
            is_move: false,
            ..
        }) => {
            return Ok((
                as_declared(),
                session
                    .portal(name)
                    .ok()
                    .and_then(|portal| portal.columns.clone()),
            ));
        }
        Statement::Command(Command::Execute { name, .. }) => {
            return Ok((as_declared(), session.statement(name)?.columns().cloned()));
        }
        Statement::Job(job) => return Ok((as_declared(), jobs::columns(job))),
        Statement::ExplainCreateCube(_) => {
            return Ok((as_declared(), Some(cubes::estimate_columns())));
        }
        Statement::Shipping(_) => return Ok((as_declared(), Some(shipping::columns()))),
        Statement::RecommendCubes => return Ok((as_declared(), Some(cubes::advice_columns()))),
        Statement::ShowCreateCube { .. } => {
            return Ok((as_declared(), Some(cubes::show_columns())));
        }
        _ => return Ok((as_declared(), None)),
    };
    Ok(match &**sql {
        Sql::Query(query) => {
            let planned = plan(&**query)?;
            (planned.parameters.clone(), Some(described(&planned)))
        }
        Sql::Explain { .. } => {
            let planned = plan(query::Explain::of(sql)?.query)?;
            (planned.parameters, Some(query::Explain::columns()))
        }

        Sql::ShowVariable { variable } => (as_declared(), Some(settings::show_columns(variable)?)),
        _ => (as_declared(), None),
    })
}

pub(super) async fn run(
    session: &mut Session,
    statement: &Statement,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    if let Some(modification) = Modification::of(statement) {
        return Box::pin(modification.run(session, declared, parameters)).await;
    }
    if control::needs_snapshot(statement) {
        session.close_writer()?;
    }
    match statement {
        Statement::Standard(sql) => run_standard(session, sql, declared, parameters).await,
        Statement::LongInsert(..) => unreachable!("it is a modification"),
        Statement::Access(statement) => access::run(session, statement),
        Statement::Define(definition) => {
            Box::pin(ddl::define(session, definition, declared, parameters)).await
        }
        Statement::Command(command) => run_command(session, command, declared, parameters).await,
        Statement::Copy(copy) if copy.is_out => {
            Box::pin(load::copy_out(session.context(), copy)).await
        }
        Statement::Copy(copy) => Box::pin(load::copy_in(session, copy)).await,
        Statement::RefreshTable(name) => ddl::refresh_table(session, name),
        Statement::CreateExternalTable(create) => ddl::create_external_table(session, create),
        Statement::CreateCube(create) => cubes::create(session, create),
        Statement::AlterCube {
            name,
            change,
            force,
        } => cubes::alter(session, name, change, *force),
        Statement::Job(job) => Box::pin(jobs::run(session, job)).await,
        Statement::Shipping(shipping) => Box::pin(shipping::run(session, shipping)).await,
        Statement::Stream(stream) => Box::pin(streams::run(session, stream)).await,
        Statement::DropCube {
            name,
            if_exists,
            force,
        } => cubes::drop(session, name, *if_exists, *force),
        Statement::ExplainCreateCube(create) => {
            Box::pin(cubes::explain_create(session, create)).await
        }
        Statement::RecommendCubes => Box::pin(cubes::recommend(session)).await,
        Statement::Analyze(analysis) => {
            Box::pin(analyze(session, analysis)).await?;
            Ok(Outcome::done("ANALYZE"))
        }
        Statement::ShowCreateCube { name } => cubes::show(session, name),
        Statement::ExplainCube(query) => {
            query::explain_cube(&session.context(), query, declared, parameters).map(Outcome::Rows)
        }
    }
}

async fn run_command(
    session: &mut Session,
    command: &Command,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    match command {
        Command::Declare { name, hold, query } => {
            session.declare(name, *hold, query, declared, parameters)
        }
        Command::Fetch {
            name,
            step,
            is_move,
        } => session.fetch(name, *step, *is_move).await,
        Command::Close(Some(name)) => {
            session.portal(name)?;
            session.close_portal(name);
            Ok(Outcome::done("CLOSE CURSOR"))
        }
        Command::Close(None) => {
            session.portals.close_all();
            Ok(Outcome::done("CLOSE CURSOR ALL"))
        }
        Command::Prepare {
            name,
            types,
            statement,
        } => session.prepare_named(name, types, statement),
        Command::Execute { name, arguments } => session.execute_named(name, arguments).await,
        Command::Deallocate(name) => session.deallocate(name.as_deref()),
    }
}

/// The rarer statements' futures are boxed, so that a query's stays small.
async fn run_standard(
    session: &mut Session,
    sql: &Sql,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    match sql {
        Sql::Query(query) => {
            query::run_parsed(&session.context(), query, declared, parameters).map(Outcome::Rows)
        }
        Sql::Explain { .. } => {
            let (explain, context) = (query::Explain::of(sql)?, session.context());
            let rows = Box::pin(explain.run(&context, declared, parameters)).await?;
            Ok(Outcome::Rows(rows))
        }
        Sql::Drop { .. } => ddl::drop_objects(session, sql),
        Sql::Truncate(truncate) => Box::pin(modify::truncate(session, truncate)).await,
        Sql::StartTransaction {
            modes,
            begin,
            modifier: None,
            has_end_keyword: false,
            ..
        } => control::begin(
            session,
            modes,
            if *begin { "BEGIN" } else { "START TRANSACTION" },
        ),
        Sql::Commit { chain, .. } => control::end(session, true, *chain),
        Sql::Rollback { chain, savepoint } => match savepoint {
            Some(name) if !chain => control::roll_back_to(session, name),
            _ => control::end(session, false, *chain),
        },
        Sql::Savepoint { name } => control::savepoint(session, name),
        Sql::ReleaseSavepoint { name } => control::release(session, name),
        Sql::Discard { object_type } => control::discard(session, *object_type),
        // `LISTEN` is refused, so there is never a channel to leave.
        Sql::UNLISTEN { .. } => Ok(Outcome::done("UNLISTEN")),
        Sql::Set(set) => settings::set(session, set),
        Sql::Reset(reset) => settings::reset(session, &reset.reset),
        Sql::ShowVariable { variable } => settings::show(session, variable),
        Sql::Merge { .. } => Err(unsupported("MERGE")
            .hint("Use INSERT ... ON CONFLICT, UPDATE ... FROM or DELETE ... USING.")),
        _ => Err(unsupported(command_name(sql))),
    }
}

/// A statement's leading keywords, which `sqlparser` prints in capitals.
pub(super) fn command_name(sql: &Sql) -> String {
    let is_keyword = |word: &&str| word.bytes().all(|byte| byte.is_ascii_uppercase());
    let text = sql.to_string();
    text.split(' ').take_while(is_keyword).take(3).join(" ")
}
