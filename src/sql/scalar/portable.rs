//! Writes our scalar functions as bytes, for another process of the same release to read.

use datafusion::logical_expr::{ScalarUDF, ScalarUDFImpl};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A type of function that can travel. Each is listed beside its definition.
pub struct Portable {
    kind: &'static str,
    save: fn(&ScalarUDF) -> Option<Value>,
    load: fn(Value) -> Option<ScalarUDF>,
}

inventory::collect!(Portable);

impl Portable {
    pub const fn of<F: ScalarUDFImpl + Serialize + DeserializeOwned>(kind: &'static str) -> Self {
        Self {
            kind,
            save: |function| serde_json::to_value(function.inner().downcast_ref::<F>()?).ok(),
            load: |saved| Some(ScalarUDF::new_from_impl(F::deserialize(saved).ok()?)),
        }
    }
}

/// None for DataFusion's own functions, and for those that need the session.
pub fn save_function(function: &ScalarUDF) -> Option<Vec<u8>> {
    let saved =
        inventory::iter::<Portable>().find_map(|kind| Some((kind.kind, (kind.save)(function)?)));
    serde_json::to_vec(&saved?).ok()
}

pub fn load_function(bytes: &[u8]) -> Option<ScalarUDF> {
    let (name, saved): (String, Value) = serde_json::from_slice(bytes).ok()?;
    let kind = inventory::iter::<Portable>().find(|kind| kind.kind == name)?;
    (kind.load)(saved)
}

/// For a field that holds an operator.
pub(super) mod operator {
    use datafusion::logical_expr::Operator::{self, *};
    use serde::{Deserialize, Deserializer, Serializer};

    const KNOWN: [Operator; 11] = [
        Plus, Minus, Multiply, Divide, Modulo, Eq, NotEq, Lt, LtEq, Gt, GtEq,
    ];

    pub fn serialize<S: Serializer>(op: &Operator, to: S) -> Result<S::Ok, S::Error> {
        match KNOWN.contains(op) {
            true => to.collect_str(op),
            false => Err(serde::ser::Error::custom(op)),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Operator, D::Error> {
        let sign = String::deserialize(from)?;
        let known = KNOWN.into_iter().find(|op| op.to_string() == sign);
        known.ok_or_else(|| serde::de::Error::custom(sign))
    }
}
