//! A distinct count's bitmaps as functions in a plan, for where a cuboid's rows are grouped
//! further or meet raw rows.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use datafusion::arrow::compute::{not, nullif};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator as OneGroup, AggregateUDF, AggregateUDFImpl, ColumnarValue, EmitTo, Expr,
    GroupsAccumulator, Signature, Volatility, create_udf,
};
use parking_lot::Mutex;

use super::sets::{self, Uniter};
use super::{Accumulator, Values};
use crate::ops::{Dictionary, Rows};

/// The number of ids in a bitmap; 0 for NULL.
pub fn bitmap_count(bitmap: Expr) -> Expr {
    let count = |arguments: &[ColumnarValue]| {
        let sets = sets::deserialize(&ColumnarValue::values_to_arrays(arguments)?[0])?;
        let counts = Int64Array::from_iter_values(sets.iter().map(|set| set.len() as i64));
        Ok(ColumnarValue::Array(Arc::new(counts)))
    };
    let input = vec![DataType::LargeBinary];
    create_udf(
        "bitmap_count",
        input,
        DataType::Int64,
        Volatility::Immutable,
        Arc::new(count),
    )
    .call(vec![bitmap])
}

/// The aggregate that unites bitmaps.
pub fn bitmap_union() -> Arc<AggregateUDF> {
    BitmapFunction::udf(None)
}

/// The aggregate that makes a bitmap of values. Those in `known` keep their ids, and the others
/// get later ids that mean something only within this plan.
pub fn bitmap_of(known: Arc<Dictionary>, data_type: DataType) -> Arc<AggregateUDF> {
    BitmapFunction::udf(Some(Arc::new(Ids {
        known,
        unseen: Mutex::new(Dictionary::new(data_type)),
    })))
}

struct Ids {
    known: Arc<Dictionary>,
    unseen: Mutex<Dictionary>,
}

impl Ids {
    fn of(&self, values: &ArrayRef) -> Result<Vec<u32>> {
        let mut ids = self.known.find(values)?;
        let is_known: BooleanArray = ids.iter().map(|&id| id != 0).collect();
        let unseen = self.unseen.lock().encode(&nullif(values, &is_known)?)?;
        for (id, code) in ids.iter_mut().zip(unseen).filter(|(_, code)| *code != 0) {
            *id = self.known.count() as u32 + code;
        }
        Ok(ids)
    }
}

struct BitmapFunction {
    signature: Signature,
    ids: Option<Arc<Ids>>,
}

impl BitmapFunction {
    fn udf(ids: Option<Arc<Ids>>) -> Arc<AggregateUDF> {
        let signature = Signature::any(1, Volatility::Immutable);
        Arc::new(AggregateUDF::from(Self { signature, ids }))
    }

    fn identity(&self) -> Option<*const Ids> {
        self.ids.as_ref().map(Arc::as_ptr)
    }

    fn bitmaps(&self) -> Bitmaps {
        Bitmaps {
            ids: self.ids.clone(),
            uniter: Uniter::default(),
            count: 0,
        }
    }
}

impl fmt::Debug for BitmapFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for BitmapFunction {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for BitmapFunction {}

impl Hash for BitmapFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl AggregateUDFImpl for BitmapFunction {
    fn name(&self) -> &str {
        if self.ids.is_some() {
            "bitmap_of"
        } else {
            "bitmap_union"
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::LargeBinary)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(
            arguments.name,
            DataType::LargeBinary,
            true,
        ))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn OneGroup>> {
        Ok(Box::new(Bitmaps {
            count: 1,
            ..self.bitmaps()
        }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.bitmaps()))
    }
}

/// Fits a [`Uniter`] to DataFusion's accumulator traits.
struct Bitmaps {
    ids: Option<Arc<Ids>>,
    uniter: Uniter,
    count: usize,
}

impl fmt::Debug for Bitmaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bitmaps", self.count)
    }
}

impl Bitmaps {
    fn add(&mut self, values: Values, groups: &[usize], count: usize) -> Result<()> {
        let groups: Vec<u32> = groups.iter().map(|&group| group as u32).collect();
        self.count = count;
        Ok(self
            .uniter
            .add(&values, &Rows::Range(0..groups.len()), &groups, count)?)
    }
}

impl GroupsAccumulator for Bitmaps {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let input = match filter {
            Some(keep) => nullif(
                &values[0],
                &not(&keep.iter().map(|k| k == Some(true)).collect())?,
            )?,
            None => values[0].clone(),
        };
        match &self.ids {
            Some(ids) => self.add(Values::Ids(ids.of(&input)?), groups, count),
            None => GroupsAccumulator::merge_batch(self, &[input], groups, count),
        }
    }

    fn merge_batch(&mut self, values: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.add(Values::Sets(sets::deserialize(&values[0])?), groups, count)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let all = Box::new(std::mem::take(&mut self.uniter)).finish(self.count)?;
        let mut kept = all.sets().to_vec();
        let emitted = emit.take_needed(&mut kept);
        let groups: Vec<usize> = (0..kept.len()).collect();
        self.add(Values::Sets(kept), &groups, groups.len())?;
        Ok(sets::serialize(&emitted, &Rows::Range(0..emitted.len()))?)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, emit)?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut each = Self {
            ids: self.ids.clone(),
            uniter: Uniter::default(),
            count: 0,
        };
        let groups: Vec<usize> = (0..values[0].len()).collect();
        GroupsAccumulator::update_batch(&mut each, values, &groups, filter, groups.len())?;
        GroupsAccumulator::state(&mut each, EmitTo::All)
    }

    fn size(&self) -> usize {
        self.uniter.bytes()
    }
}

impl OneGroup for Bitmaps {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        GroupsAccumulator::update_batch(self, values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        GroupsAccumulator::merge_batch(self, states, &vec![0; states[0].len()], 1)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let bitmap = GroupsAccumulator::evaluate(self, EmitTo::All)?;
        OneGroup::merge_batch(self, std::slice::from_ref(&bitmap))?;
        ScalarValue::try_from_array(&bitmap, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![OneGroup::evaluate(self)?])
    }

    fn size(&self) -> usize {
        self.uniter.bytes()
    }
}
