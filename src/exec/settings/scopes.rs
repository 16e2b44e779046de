//! How long each of a session's values lasts, and what its client has been told of them.

use std::sync::Arc;

use super::Values;
use super::known::{self, SETTINGS, position};
use crate::sql::is_custom_setting;
use crate::types::Result;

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
