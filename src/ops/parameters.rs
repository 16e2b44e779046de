//! What one execution of a statement gives to its placeholders.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;

use crate::catalog::Role;
use crate::sql::{self, Slot, no_parameter, unknown_setting};
use crate::types::Result;

#[derive(Debug, Default)]
pub struct Parameters {
    pub values: Vec<ScalarValue>,
    /// Microseconds since 1970.
    pub now: i64,
    pub role: Option<Arc<Role>>,
    /// The session's custom settings, by their names in lower case.
    pub settings: Option<Arc<BTreeMap<String, String>>>,
}

impl Parameters {
    pub fn value(&self, slot: &Slot) -> Result<ScalarValue> {
        Ok(match slot {
            Slot::Now => ScalarValue::TimestampMicrosecond(Some(self.now), Some("UTC".into())),
            Slot::Role => ScalarValue::Utf8View(self.role.as_ref().map(|role| role.name.clone())),
            Slot::Setting(name, or_null) => {
                match self.settings.as_ref().and_then(|all| all.get(name)) {
                    None if !or_null => return Err(unknown_setting(name)),
                    value => ScalarValue::Utf8View(value.cloned()),
                }
            }
            Slot::Value(index) => {
                let value = self.values.get(*index).cloned();
                value.ok_or_else(|| no_parameter(&format!("${}", index + 1)))?
            }
        })
    }

    /// `plan` with values in place of its placeholders.
    pub fn bind(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        sql::bind(plan, &|slot| self.value(slot))
    }
}
