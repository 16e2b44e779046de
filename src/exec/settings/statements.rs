//! `SET`, `RESET` and `SHOW`.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{self, ContextModifier, Expr, Set, TransactionMode};
use itertools::Itertools;

use super::known::{self, SETTINGS, position};
use crate::exec::outcome::text_columns;
use crate::exec::{Outcome, Rows, Session};
use crate::sql::is_custom_setting;
use crate::sql::statement::{identifier, quote};
use crate::types::{Result, ResultColumn, SqlState, unsupported};

pub fn set(session: &mut Session, set: &Set) -> Result<Outcome> {
    if let Set::SingleAssignment {
        scope: Some(ContextModifier::Local),
        ..
    }
    | Set::SetTimeZone { local: true, .. } = set
        && !session.is_in_block()
    {
        let message = "SET LOCAL can only be used in transaction blocks";
        session
            .notifier()
            .warning(SqlState::NO_ACTIVE_TRANSACTION, message);
    }
    match set {
        Set::SingleAssignment {
            scope: scope @ (None | Some(ContextModifier::Session | ContextModifier::Local)),
            hivevar: false,
            variable,
            values,
        } => {
            let local = *scope == Some(ContextModifier::Local);
            let name = dotted(variable);
            let value = value_text(values, &name)?;
            assign(session, &name, value.as_deref(), local)?;
        }
        Set::SetTimeZone { local, value } => {
            let value = value_text(std::slice::from_ref(value), known::TIME_ZONE)?;
            let value = value.filter(|zone| zone != "local");
            assign(session, known::TIME_ZONE, value.as_deref(), *local)?;
        }
        Set::SetNames {
            charset_name,
            collation_name: None,
        } => assign(session, "client_encoding", Some(&charset_name.value), false)?,
        Set::SetTransaction {
            modes,
            snapshot: None,
            session: as_default,
        } => set_modes(session, modes, *as_default)?,
        Set::SetRole {
            context_modifier,
            role_name,
        } => {
            let local = *context_modifier == Some(ContextModifier::Local);
            assign(
                session,
                known::ROLE,
                role_name.as_ref().map(identifier).as_deref(),
                local,
            )?;
        }
        // The session's user never changes, so only the role has to go back.
        Set::SetSessionAuthorization(to)
            if to.kind == ast::SetSessionAuthorizationParamKind::Default =>
        {
            assign(
                session,
                known::ROLE,
                None,
                to.scope == ContextModifier::Local,
            )?;
        }
        _ => return Err(unsupported(set)),
    }
    Ok(Outcome::done("SET"))
}

/// Sets the modes of this transaction, or `as_default` of those to come.
pub fn set_modes(session: &mut Session, modes: &[TransactionMode], as_default: bool) -> Result<()> {
    let (isolation, read_only) = match as_default {
        true => (known::DEFAULT_ISOLATION, known::DEFAULT_READ_ONLY),
        false => (known::ISOLATION, known::READ_ONLY),
    };
    for mode in modes {
        let (name, value) = match mode {
            TransactionMode::IsolationLevel(level) => (isolation, level.to_string()),
            TransactionMode::AccessMode(access) => {
                let on = *access == ast::TransactionAccessMode::ReadOnly;
                (read_only, on.to_string())
            }
        };
        assign(session, name, Some(&value), false)?;
    }
    Ok(())
}

pub fn reset(session: &mut Session, reset: &ast::Reset) -> Result<Outcome> {
    match reset {
        ast::Reset::ALL => session.settings.reset_all(true)?,
        ast::Reset::ConfigurationParameter(name) => assign(session, &dotted(name), None, false)?,
    }
    Ok(Outcome::done("RESET"))
}

pub fn assign(session: &mut Session, name: &str, value: Option<&str>, local: bool) -> Result<()> {
    let modes = |session: &Session| {
        let current = session.settings.current();
        (current.isolation, current.read_only)
    };
    let (isolation, read_only) = modes(session);
    let before = session.settings.scopes.clone();
    session.settings.set(name, value, local)?;
    if name.eq_ignore_ascii_case(known::ROLE) {
        return session
            .identify()
            .inspect_err(|_| session.settings.scopes = before);
    }
    let (new_isolation, new_read_only) = modes(session);
    if name.eq_ignore_ascii_case(known::READ_ONLY)
        && !new_read_only
        && !session.database.catalog.is_primary()
    {
        session.settings.scopes = before;
        return Err(SqlState::FEATURE_NOT_SUPPORTED
            .error("cannot set transaction read-write mode during recovery")
            .hint("Connect to the primary."));
    }
    let is_fixed = new_isolation != isolation || (read_only && !new_read_only);
    if is_fixed && session.transaction().has_read {
        session.settings.scopes = before;
        return Err(SqlState::ACTIVE_TRANSACTION.error(format!(
            "{name} must be set before the transaction's first query"
        )));
    }
    Ok(())
}

fn dotted(name: &ast::ObjectName) -> String {
    let parts = name.0.iter().filter_map(ast::ObjectNamePart::as_ident);
    parts.map(identifier).join(".")
}

/// The text of a value or list of values, or `None` for `DEFAULT`.
fn value_text(values: &[Expr], name: &str) -> Result<Option<String>> {
    if let [Expr::Identifier(word)] = values
        && word.quote_style.is_none()
        && word.value.eq_ignore_ascii_case("default")
    {
        return Ok(None);
    }
    let text = |value: &Expr| match value {
        Expr::Identifier(word) => Ok(identifier(word)),
        Expr::Value(literal) => {
            let string = literal.clone().into_string();
            Ok(string.unwrap_or_else(|| literal.to_string()))
        }
        Expr::UnaryOp { expr, .. } if matches!(**expr, Expr::Value(_)) => Ok(value.to_string()),
        _ => Err(SqlState::SYNTAX_ERROR.error(format!("{value} is not a word, string or number"))),
    };
    let texts: Vec<_> = values.iter().map(text).try_collect()?;
    Ok(Some(joined_values(name, &texts)))
}

/// The text that a list of values gives to the setting `name`.
pub fn joined_values(name: &str, texts: &[String]) -> String {
    match name == known::SEARCH_PATH {
        true => texts.iter().map(|text| quote(text)).join(", "),
        false => texts.join(", "),
    }
}

/// The setting that `SHOW` names, or `None` for `ALL`.
fn shown(words: &[ast::Ident]) -> Result<Option<String>> {
    let name = words.iter().map(identifier).join(".");
    let name = match name.as_str() {
        "all" => return Ok(None),
        "time.zone" => known::TIME_ZONE,
        "transaction.isolation.level" => known::ISOLATION,
        "session.authorization" => known::USER,
        custom if is_custom_setting(custom) => custom,
        name => SETTINGS[position(name)?].name,
    };
    Ok(Some(name.to_owned()))
}

pub fn show_columns(words: &[ast::Ident]) -> Result<Arc<[ResultColumn]>> {
    Ok(match shown(words)? {
        Some(name) => text_columns(&[&name]),
        None => text_columns(&["name", "setting"]),
    })
}

pub fn show(session: &Session, words: &[ast::Ident]) -> Result<Outcome> {
    let current = session.settings.current();
    let values = match shown(words)? {
        Some(name) => vec![vec![current.get(&name)?]],
        None => <[Vec<_>; 2]>::from(current.all().unzip::<_, _, Vec<_>, Vec<_>>()).into(),
    };
    Rows::of_text("SHOW", show_columns(words)?, values).map(Outcome::Rows)
}
