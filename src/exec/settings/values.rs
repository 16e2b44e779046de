//! The values of a session's settings, and how long each lasts.

use std::sync::Arc;
use std::time::Duration;

use super::known::{self, SETTINGS, position};
use crate::exec::notice::Severity;
use crate::exec::transaction::Isolation;
use crate::sql::statement::name_list;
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
    user: String,
    pub search_path: Arc<[String]>,
    pub isolation: Isolation,
    pub read_only: bool,
    pub least_severity: Option<Severity>,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
}

/// Settings to change: each a name, a value unless it is reset, and whether it is local.
pub type Assignments = Arc<parking_lot::Mutex<Vec<(String, Option<String>, bool)>>>;

impl Values {
    /// Every setting's name and value.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        SETTINGS
            .iter()
            .zip(&self.texts)
            .map(|(setting, text)| (setting.name, text.as_str()))
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        Ok(&self.texts[position(name)?])
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    /// What a setting would show after it is given `value`, or its default.
    pub fn accept(name: &str, value: Option<&str>) -> Result<String> {
        let setting = &SETTINGS[position(name)?];
        setting.accept(value.unwrap_or(setting.default))
    }
    /// Stores a value that its setting has accepted.
    fn put(&mut self, index: usize, text: &str) {
        self.texts[index] = text.to_owned();
        match (SETTINGS[index].name, text) {
            (known::TIME_ZONE, _) => self.zone = text.parse().unwrap_or_default(),
            (known::SEARCH_PATH, _) => {
                let user = position(known::USER).map_or("", |user| &self.texts[user]);
                let resolve = |name: String| {
                    if name == "$user" {
                        user.to_owned()
                    } else {
                        name
                    }
                };
                self.search_path = name_list(text).into_iter().flatten().map(resolve).collect();
            }
            (known::USER, _) => self.user = text.to_owned(),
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
    fn put_lasting(&mut self, index: usize, text: &str) -> Result<()> {
        self.put(index, text);
        match SETTINGS[index].name {
            known::DEFAULT_ISOLATION => self.put(position(known::ISOLATION)?, text),
            known::DEFAULT_READ_ONLY => self.put(position(known::READ_ONLY)?, text),
            _ => {}
        }
        Ok(())
    }
}

/// The values that a rollback restores.
#[derive(Clone)]
pub struct Scopes {
    /// In force after this transaction commits.
    lasting: Arc<Values>,
    /// In force now.
    current: Arc<Values>,
}

pub struct Settings {
    pub scopes: Scopes,
    /// As the client connected, which is what `RESET` goes back to.
    initial: Arc<Values>,
    /// As the client was last told.
    reported: Option<Arc<Values>>,
}

impl Settings {
    pub fn new(user: &str, options: &[(String, String)]) -> Result<Self> {
        let mut values = Values::default();
        values.texts.resize(SETTINGS.len(), String::new());
        values.put(position(known::USER)?, user);
        for (index, setting) in SETTINGS.iter().enumerate() {
            if setting.name != known::USER {
                values.put(index, setting.default);
            }
        }
        for (name, value) in options {
            let index = position(name)?;
            values.put_lasting(index, &SETTINGS[index].accept(value)?)?;
        }
        let initial = Arc::new(values);
        Ok(Self {
            scopes: Scopes {
                lasting: initial.clone(),
                current: initial.clone(),
            },
            initial,
            reported: None,
        })
    }

    pub fn current(&self) -> &Arc<Values> {
        &self.scopes.current
    }

    /// Sets a value, or resets it if there is none. A `local` one ends with the transaction.
    pub(super) fn set(&mut self, index: usize, value: Option<&str>, local: bool) -> Result<()> {
        let text = SETTINGS[index].accept(value.unwrap_or(&self.initial.texts[index]))?;
        Arc::make_mut(&mut self.scopes.current).put(index, &text);
        if !local && !is_transaction_mode(index) {
            Arc::make_mut(&mut self.scopes.lasting).put_lasting(index, &text)?;
        }
        Ok(())
    }

    /// Resets all but the modes of the transaction under way.
    pub fn reset_all(&mut self) -> Result<()> {
        let mut current = Values::clone(&self.initial);
        for index in [position(known::ISOLATION)?, position(known::READ_ONLY)?] {
            current.put(index, &self.current().texts[index]);
        }
        self.scopes = Scopes {
            lasting: self.initial.clone(),
            current: Arc::new(current),
        };
        Ok(())
    }

    /// Drops the local values, at a commit.
    pub fn end_transaction(&mut self) {
        if !Arc::ptr_eq(&self.scopes.current, &self.scopes.lasting) {
            self.scopes.current = self.scopes.lasting.clone();
        }
    }

    /// The names and values that the client has yet to be told.
    pub fn take_changes(&mut self) -> Vec<(String, String)> {
        let current = &self.scopes.current;
        if matches!(&self.reported, Some(told) if Arc::ptr_eq(told, current)) {
            return Vec::new();
        }
        let told = self.reported.replace(current.clone());
        let is_news = |&index: &usize| {
            let differs = |told: &Arc<Values>| told.texts[index] != current.texts[index];
            SETTINGS[index].reported && told.as_ref().is_none_or(differs)
        };
        let pair = |index: usize| (SETTINGS[index].name.into(), current.texts[index].clone());
        (0..SETTINGS.len()).filter(is_news).map(pair).collect()
    }
}

fn is_transaction_mode(index: usize) -> bool {
    matches!(SETTINGS[index].name, known::ISOLATION | known::READ_ONLY)
}
