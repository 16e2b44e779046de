//! The values of a session's settings, and how long each lasts.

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
    shows_superuser: bool,
    shows_standby: bool,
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

    fn put_custom(&mut self, name: &str, text: &str) -> Result<()> {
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
    fn put(&mut self, index: usize, text: &str) {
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
    pub fn new<'a>(
        user: &str,
        options: impl Iterator<Item = &'a (String, String)>,
    ) -> Result<Self> {
        let mut values = Values::default();
        values.texts.resize(SETTINGS.len(), String::new());
        values.put(position(known::USER)?, user);
        for (index, setting) in SETTINGS.iter().enumerate() {
            if setting.name != known::USER {
                values.put(index, setting.default);
            }
        }
        for (name, value) in options {
            match is_custom_setting(name) {
                true => values.put_custom(name, value)?,
                false => {
                    values.put_lasting(position(name)?, &Values::accept(name, Some(value))?)?
                }
            }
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
    pub(super) fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if is_custom_setting(name) {
            let text = value.or(self.initial.get(name).ok()).unwrap_or_default();
            let Scopes { current, lasting } = &mut self.scopes;
            let mut scopes = [current].into_iter().chain((!local).then_some(lasting));
            return scopes.try_for_each(|values| Arc::make_mut(values).put_custom(name, text));
        }
        let index = position(name)?;
        let text = SETTINGS[index].accept(value.unwrap_or(&self.initial.texts[index]))?;
        Arc::make_mut(&mut self.scopes.current).put(index, &text);
        if !local && !is_transaction_mode(index) {
            Arc::make_mut(&mut self.scopes.lasting).put_lasting(index, &text)?;
        }
        Ok(())
    }

    /// Resets all but the modes of the transaction under way, and the role if `role_stays`.
    pub fn reset_all(&mut self, role_stays: bool) -> Result<()> {
        let reset = |old: &Values, kept: &[&str]| {
            let mut new = Values::clone(&self.initial);
            let role = role_stays.then_some(&known::ROLE);
            for name in kept
                .iter()
                .chain(role)
                .chain(&[known::SUPERUSER, known::STANDBY])
            {
                new.put(position(name)?, &old.texts[position(name)?]);
            }
            Result::<_>::Ok(Arc::new(new))
        };
        self.scopes = Scopes {
            lasting: reset(&self.scopes.lasting, &[])?,
            current: reset(self.current(), &[known::ISOLATION, known::READ_ONLY])?,
        };
        Ok(())
    }

    pub fn show_superuser(&mut self, is_superuser: bool) {
        if self.current().shows_superuser != is_superuser {
            self.show(known::SUPERUSER, is_superuser);
        }
    }

    pub fn show_standby(&mut self, is_replica: bool) {
        if self.current().shows_standby != is_replica {
            self.show(known::STANDBY, is_replica);
        }
    }

    /// Sets what no client can.
    fn show(&mut self, name: &str, is_on: bool) {
        let index = position(name).expect("it is a setting");
        for values in [&mut self.scopes.current, &mut self.scopes.lasting] {
            Arc::make_mut(values).put(index, if is_on { "on" } else { "off" });
        }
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
