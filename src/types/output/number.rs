//! The forms of integers, floats and `numeric`.

use datafusion::arrow::datatypes::i256;

#[inline]
pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Writes at least `width` digits.
pub fn padded(value: impl itoa::Integer, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    zeros(width.saturating_sub(digits.len()), out);
    out.extend_from_slice(digits.as_bytes());
}

fn zeros(count: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + count, b'0');
}

pub fn float4(value: f32, out: &mut Vec<u8>) {
    let (mut buffer, size) = (ryu::Buffer::new(), value.abs());
    let text = buffer.format(value);
    let around = || [value.next_down(), value, value.next_up()].map(f64::from);
    let closer = (1e7..1e20)
        .contains(&size)
        .then(|| off_the_edge(text, around()))
        .flatten();
    float(
        closer.as_deref().unwrap_or(text),
        value == 0.0 || (1e-4..1e6).contains(&size),
        out,
    );
}

pub fn float8(value: f64, out: &mut Vec<u8>) {
    let (mut buffer, size) = (ryu::Buffer::new(), value.abs());
    let text = buffer.format(value);
    let around = || [value.next_down(), value, value.next_up()];
    let closer = (9e15..1e42)
        .contains(&size)
        .then(|| off_the_edge(text, around()))
        .flatten();
    float(
        closer.as_deref().unwrap_or(text),
        value == 0.0 || (1e-4..1e15).contains(&size),
        out,
    );
}

/// More digits for the middle float, if `shortest` lies just halfway to a neighbour, which
/// PostgreSQL never prints. That happens only in a band of whole numbers.
fn off_the_edge(shortest: &str, floats: [f64; 3]) -> Option<String> {
    let [below, exact, above] =
        floats.map(|float| bigdecimal::BigDecimal::try_from(float).unwrap_or_default());
    let (low, high) = (below + &exact, above + exact);
    let is_inside = |text: &str| {
        let twice = text
            .parse()
            .map(|decimal: bigdecimal::BigDecimal| decimal.double());
        twice.is_ok_and(|twice| low < twice && twice < high)
    };
    let mut longer = (0..17).map(|places| format!("{:.places$e}", floats[1]));
    (!is_inside(shortest)).then(|| longer.find(|text| is_inside(text)))?
}

/// Writes a float's digits with an exponent, unless `plain`.
fn float(text: &str, plain: bool, out: &mut Vec<u8>) {
    if plain || text == "NaN" {
        return out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    }
    let magnitude = text.trim_start_matches('-');
    out.extend((magnitude.len() < text.len()).then_some(b'-'));
    if magnitude == "inf" {
        return out.extend_from_slice(b"Infinity");
    }
    // ryu starts to use an exponent further from 1 than PostgreSQL does.
    let (mantissa, exponent) = magnitude.split_once('e').unwrap_or((magnitude, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    let exponent = exponent.parse().unwrap_or(0) + digits.len() as i32 - fraction.len() as i32 - 1;
    let digits = digits.trim_end_matches('0').as_bytes();
    Digits {
        negative: false,
        digits,
        scale: digits.len() - 1,
    }
    .write_text(out);
    out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
    padded(exponent.abs(), 2, out);
}

/// A `numeric` as decimal digits, of which the last `scale` follow the point.
pub struct Digits<'a> {
    negative: bool,
    /// ASCII, with no leading zero unless the value is zero.
    digits: &'a [u8],
    scale: usize,
}

/// Hands the digits of a `Decimal128` to `write`.
#[inline]
pub fn numeric(value: i128, scale: i8, write: impl FnOnce(Digits)) {
    let mut buffer = itoa::Buffer::new();
    let magnitude = value.unsigned_abs();
    let mut digits = match u64::try_from(magnitude) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(magnitude),
    };
    let widened;
    if scale < 0 && value != 0 {
        widened = digits.to_owned() + &"0".repeat(scale.unsigned_abs().into());
        digits = &widened;
    }
    write(Digits {
        negative: value < 0,
        digits: digits.as_bytes(),
        scale: scale.max(0) as usize,
    });
}

/// Hands the digits of a `Decimal256(76, 38)` to `write`, without zeros at the end of its fraction.
pub fn any_numeric(value: i256, write: impl FnOnce(Digits)) {
    const SCALE: usize = 38;
    const ONE: i256 = i256::from_i128(10_i128.pow(SCALE as u32));
    let magnitude = value.wrapping_abs();
    let whole = magnitude.wrapping_div(ONE);
    let fraction = magnitude.wrapping_sub(whole.wrapping_mul(ONE)).as_i128();
    let mut digits = Vec::with_capacity(2 * SCALE);
    match whole.to_i128() {
        Some(whole) => integer(whole, &mut digits),
        None => digits.extend(whole.to_string().bytes()),
    }
    padded(fraction, SCALE, &mut digits);
    let unused = digits
        .iter()
        .rev()
        .take(SCALE)
        .take_while(|&&digit| digit == b'0')
        .count();
    let end = digits.len() - unused;
    let start = digits[..end - 1]
        .iter()
        .take_while(|&&digit| digit == b'0')
        .count();
    write(Digits {
        negative: value.is_negative(),
        digits: &digits[start..end],
        scale: SCALE - unused,
    });
}

impl Digits<'_> {
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        if self.negative {
            out.push(b'-');
        }
        let (whole, fraction) = self
            .digits
            .split_at(self.digits.len().saturating_sub(self.scale));
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if self.scale > 0 {
            out.push(b'.');
            zeros(self.scale - fraction.len(), out);
            out.extend_from_slice(fraction);
        }
    }

    /// Writes a header, then groups of four digits that are aligned on the decimal point.
    pub fn write_binary(&self, out: &mut Vec<u8>) {
        let significant = self.digits.iter().rposition(|&digit| digit != b'0');
        // The power of ten of the first digit, and that of 10,000 of the first group.
        let power = self.digits.len() as isize - self.scale as isize - 1;
        let (weight, groups) = significant.map_or((0, 0), |last| {
            let weight = power.div_euclid(4);
            (weight, weight - (power - last as isize).div_euclid(4) + 1)
        });
        let sign = if self.negative { 0x4000 } else { 0 };
        for word in [groups, weight, sign, self.scale as isize] {
            out.extend((word as i16).to_be_bytes());
        }
        let leading = std::iter::repeat_n(0, 3 - power.rem_euclid(4) as usize);
        let mut digits = leading.chain(self.digits.iter().map(|digit| u16::from(digit - b'0')));
        for _ in 0..groups {
            let group = (0..4).fold(0, |group, _| group * 10 + digits.next().unwrap_or(0));
            out.extend(group.to_be_bytes());
        }
    }
}
