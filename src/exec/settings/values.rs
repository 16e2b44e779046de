//! The values of a session's settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::known::{self, SETTINGS, position};
use crate::exec::notice::Severity;
use crate::exec::transaction::Isolation;
use crate::sql::statement::name_list;
use crate::sql::{is_custom_setting, unknown_setting};
use crate::types::{Result, Tz};

/// Whether queries are answered from cubes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Routing {
    /// Where a cube covers them.
    #[default]
    Auto,
    Off,
    /// As `Auto`, and it is an error to read only raw rows of a fact table that has a cube.
    Required,
}

/// Every setting as text, and parsed if statements consult it.
#[derive(Clone, Default)]
pub struct Values {
    /// In the order of [`SETTINGS`].
    pub(super) texts: Vec<String>,
    pub zone: Tz,
    pub routing: Routing,
    pub keeps_results: bool,
    /// The name that `SET ROLE` has given.
    pub role: Option<String>,
    pub row_security: bool,
    pub(super) shows_superuser: bool,
    pub(super) shows_standby: bool,
    /// An application's own, by their names in lower case.
    pub custom: Option<Arc<BTreeMap<String, String>>>,
    pub search_path: Arc<[String]>,
    pub isolation: Isolation,
    pub read_only: bool,
    pub least_severity: Option<Severity>,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub client_timeout: Option<Duration>,
}

/// Settings to change: each a name, a value unless it is reset, and whether it is local.
pub type Assignments = Arc<parking_lot::Mutex<Vec<(String, Option<String>, bool)>>>;

impl Values {
    /// Every setting's name and value.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        (0..SETTINGS.len()).map(|index| (SETTINGS[index].name, self.shown(index)))
    }

    /// Every transaction on a replica is read-only, whatever it has asked for.
    fn shown(&self, index: usize) -> &str {
        match self.shows_standby && SETTINGS[index].name == known::READ_ONLY {
            true => "on",
            false => &self.texts[index],
        }
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        if !is_custom_setting(name) {
            return Ok(self.shown(position(name)?));
        }
        let value = (self.custom.as_ref()).and_then(|all| all.get(&name.to_ascii_lowercase()));
        Ok(value.ok_or_else(|| unknown_setting(name))?)
    }

    /// The user who logged in.
    pub fn user(&self) -> &str {
        position(known::USER).map_or("", |user| &self.texts[user])
    }

    /// What a setting would show after it is given `value`, or its default.
    pub fn accept(name: &str, value: Option<&str>) -> Result<String> {
        if is_custom_setting(name) {
            return Ok(value.unwrap_or_default().to_owned());
        }
        let setting = &SETTINGS[position(name)?];
        setting.accept(value.unwrap_or(setting.default))
    }

    pub(super) fn put_custom(&mut self, name: &str, text: &str) -> Result<()> {
        let (all, name) = (
            Arc::make_mut(self.custom.get_or_insert_default()),
            name.to_ascii_lowercase(),
        );
        let others = all.iter().filter(|(other, _)| **other != name);
        let bytes: usize = others.map(|(name, text)| name.len() + text.len()).sum();
        known::check_size(bytes + name.len() + text.len())?;
        all.insert(name, text.to_owned());
        Ok(())
    }

    fn resolve_search_path(&mut self) {
        let user = self.role.as_deref().unwrap_or(self.user());
        let names = name_list(self.get(known::SEARCH_PATH).unwrap_or_default());
        let resolve = |name: String| {
            if name == "$user" {
                user.to_owned()
            } else {
                name
            }
        };
        self.search_path = names.into_iter().flatten().map(resolve).collect();
    }

    /// Stores a value that its setting has accepted.
    pub(super) fn put(&mut self, index: usize, text: &str) {
        self.texts[index] = text.to_owned();
        match (SETTINGS[index].name, text) {
            (known::TIME_ZONE, _) => self.zone = text.parse().unwrap_or_default(),
            (known::SEARCH_PATH, _) => self.resolve_search_path(),
            (known::ROLE, _) => {
                self.role = (text != "none").then(|| text.to_owned());
                self.resolve_search_path();
            }
            (known::ROW_SECURITY, _) => self.row_security = text == "on",
            (known::SUPERUSER, _) => self.shows_superuser = text == "on",
            (known::STANDBY, _) => self.shows_standby = text == "on",
            (known::CLIENT_TIMEOUT, _) => self.client_timeout = known::timeout(text),
            (known::RESULT_CACHE, _) => self.keeps_results = text == "on",
            (known::ROUTING, "off") => self.routing = Routing::Off,
            (known::ROUTING, "required") => self.routing = Routing::Required,
            (known::ROUTING, _) => self.routing = Routing::Auto,
            (known::ISOLATION, "serializable") => self.isolation = Isolation::Serializable,
            (known::ISOLATION, "repeatable read") => self.isolation = Isolation::RepeatableRead,
            (known::ISOLATION, _) => self.isolation = Isolation::ReadCommitted,
            (known::READ_ONLY, _) => self.read_only = text == "on",
            (known::MIN_MESSAGES, "error") => self.least_severity = None,
            (known::MIN_MESSAGES, "warning") => self.least_severity = Some(Severity::Warning),
            (known::MIN_MESSAGES, _) => self.least_severity = Some(Severity::Notice),
            (known::STATEMENT_TIMEOUT, _) => self.statement_timeout = known::timeout(text),
            (known::LOCK_TIMEOUT, _) => self.lock_timeout = known::timeout(text),
            (known::IDLE_TIMEOUT, _) => self.idle_timeout = known::timeout(text),
            _ => {}
        }
    }

    /// Like [`Self::put`], for the transactions to come, whose modes are the defaults.
    pub(super) fn put_lasting(&mut self, index: usize, text: &str) -> Result<()> {
        self.put(index, text);
        match SETTINGS[index].name {
            known::DEFAULT_ISOLATION => self.put(position(known::ISOLATION)?, text),
            known::DEFAULT_READ_ONLY => self.put(position(known::READ_ONLY)?, text),
            _ => {}
        }
        Ok(())
    }
}
