//! What `corr` and its kin need to know of some pairs of floats.

use super::state::unreadable;
use crate::sql::scalar::out_of_range;
use crate::types::{PgType, Result};

/// Their number, their sums, and the sums of products of distances from the means.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    pub count: f64,
    pub x: f64,
    pub y: f64,
    pub xx: f64,
    pub xy: f64,
    pub yy: f64,
}

impl Sums {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (&[count, x, y, xx, xy, yy], []) = bytes.as_chunks::<8>() else {
            return Err(unreadable("sums of the wrong length"));
        };
        let [count, x, y, xx, xy, yy] = [count, x, y, xx, xy, yy].map(f64::from_le_bytes);
        Ok(Self {
            count,
            x,
            y,
            xx,
            xy,
            yy,
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let all = [self.count, self.x, self.y, self.xx, self.xy, self.yy];
        all.map(f64::to_le_bytes).concat()
    }

    /// Youngs and Cramer's method, as in PostgreSQL.
    #[inline]
    pub fn add(&mut self, (y, x): (f64, f64)) {
        (self.count, self.x, self.y) = (self.count + 1.0, self.x + x, self.y + y);
        if self.count > 1.0 {
            let gaps = (x * self.count - self.x, y * self.count - self.y);
            self.spread(gaps, 1.0 / (self.count * (self.count - 1.0)));
        }
    }

    #[inline]
    fn spread(&mut self, (x, y): (f64, f64), weight: f64) {
        self.xx += x * x * weight;
        self.xy += x * y * weight;
        self.yy += y * y * weight;
    }

    pub fn merged(self, other: Self) -> Self {
        let mut both = Self {
            count: self.count + other.count,
            x: self.x + other.x,
            y: self.y + other.y,
            xx: self.xx + other.xx,
            xy: self.xy + other.xy,
            yy: self.yy + other.yy,
        };
        if self.count > 0.0 && other.count > 0.0 {
            let gap = |own: f64, theirs: f64| own / self.count - theirs / other.count;
            let gaps = (gap(self.x, other.x), gap(self.y, other.y));
            both.spread(gaps, self.count * other.count / both.count);
        }
        both
    }

    /// With NaN for every distance from a mean that is not finite. Any other infinity is an overflow.
    pub fn settled(mut self) -> Result<Self> {
        if !self.x.is_finite() {
            (self.xx, self.xy) = (f64::NAN, f64::NAN);
        }
        if !self.y.is_finite() {
            (self.yy, self.xy) = (f64::NAN, f64::NAN);
        }
        match self.xx.is_infinite() || self.yy.is_infinite() {
            true => Err(out_of_range(PgType::Float8)),
            false => Ok(self),
        }
    }
}
