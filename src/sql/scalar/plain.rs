//! Kernels with no settings.

use std::hash::{Hash, Hasher};

use datafusion::arrow::array::ArrayRef;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kernel::{Kernel, portable};
use crate::types::{PgType, Result};

/// Its name identifies it among those that take the same types. [`plain`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    pub name: &'static str,
    pub evaluate: fn(&[ArrayRef], PgType) -> Result<ArrayRef>,
    /// Where it is defined, by which another process of the same release finds it.
    pub place: &'static str,
}

inventory::collect!(Plain);

macro_rules! plain {
    ($name:literal, $evaluate:expr $(,)?) => {{
        const KERNEL: $crate::sql::scalar::Plain = $crate::sql::scalar::Plain {
            name: $name,
            evaluate: $evaluate,
            place: concat!($name, " in ", module_path!(), ":", line!()),
        };
        inventory::submit!(KERNEL);
        KERNEL
    }};
}
pub(in crate::sql) use plain;

impl PartialEq for Plain {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Plain {}

impl Hash for Plain {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Serialize for Plain {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.place.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let place = String::deserialize(from)?;
        let known = inventory::iter::<Self>().find(|known| known.place == place);
        known
            .copied()
            .ok_or_else(|| serde::de::Error::custom(format!("no function {place}")))
    }
}

portable!(Plain);

impl Kernel for Plain {
    fn name(&self) -> String {
        self.name.into()
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        (self.evaluate)(args, result)
    }
}
