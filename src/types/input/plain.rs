//! Reads the plainest spelling of numbers and times, which most loaded values have, at speed.
//!
//! Each function gives nothing for any other spelling, and what the general reader would give for
//! its own. None of them rounds.

use chrono::NaiveDate;

use crate::types::Tz;
use crate::types::calendar::{DAY, HOUR, MINUTE, SECOND, local_to_utc};

/// The digits that 64 bits always hold.
const MAX_DIGITS: usize = 18;

pub const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// A number with no zero in front, as its digits and how many of them follow the point.
#[inline]
pub fn decimal(text: &[u8], has_points: bool) -> Option<(i64, usize)> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > MAX_DIGITS || matches!(digits, [] | [b'.', ..] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut value, mut scale) = (0, None);
    for (at, byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ ..10 => value = value * 10 + i64::from(digit),
            _ if *byte == b'.' && has_points && scale.is_none() => {
                scale = Some(digits.len() - at - 1)
            }
            _ => return None,
        }
    }
    Some((
        if digits.len() < text.len() {
            -value
        } else {
            value
        },
        scale.unwrap_or(0),
    ))
}

#[inline]
pub fn integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    T::try_from(decimal(text, false)?.0).ok()
}

#[inline]
pub fn numeric(text: &[u8], has_points: bool, precision: u8, scale: i8) -> Option<i128> {
    let (digits, given) = decimal(text, has_points)?;
    let padding = usize::try_from(scale).ok()?.checked_sub(given)?;
    let bound = POWERS_OF_TEN.get(usize::from(precision).checked_sub(padding)?)?;
    (i128::from(digits.abs()) < *bound).then(|| i128::from(digits) * POWERS_OF_TEN[padding])
}

/// A float with no exponent, and too few digits to be out of range.
#[inline]
pub fn float<T: std::str::FromStr>(text: &str, has_points: bool) -> Option<T> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_digit() || (*byte == b'.' && has_points);
    let is_usual = digits.len() <= 32 && !matches!(digits, [b'0', b'0'..=b'9', ..]);
    (is_usual && digits.iter().all(is_plain)).then(|| text.parse().ok())?
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, byte| {
        byte.is_ascii_digit()
            .then(|| value * 10 + u32::from(byte - b'0'))
    })
}

/// `2026-01-31`.
#[inline]
pub fn date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else {
        return None;
    };
    let year = number(&text[..4]).filter(|year| *year > 0)?;
    Some(
        NaiveDate::from_ymd_opt(year as i32, number(&text[5..7])?, number(&text[8..])?)?
            .to_epoch_days(),
    )
}

/// `2026-01-31 12:00:00.5`, and what follows it.
#[inline]
fn local(text: &[u8]) -> Option<(i64, &[u8])> {
    let (day, [b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1, rest @ ..]) =
        text.split_at_checked(10)?
    else {
        return None;
    };
    let field = |digits: [&u8; 2], bound| {
        number(&digits.map(|digit| *digit))
            .filter(|value| *value < bound)
            .map(i64::from)
    };
    let clock =
        field([h0, h1], 24)? * HOUR + field([m0, m1], 60)? * MINUTE + field([s0, s1], 60)? * SECOND;
    let whole = i64::from(date(day)?) * DAY + clock;
    let Some(rest) = rest.strip_prefix(b".") else {
        return Some((whole, rest));
    };
    let (fraction, rest) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let unit = POWERS_OF_TEN[6_usize.checked_sub(fraction.len())?] as i64;
    Some((whole + i64::from(number(fraction)?) * unit, rest))
}

#[inline]
pub fn timestamp(text: &[u8]) -> Option<i64> {
    local(text).and_then(|(micros, rest)| rest.is_empty().then_some(micros))
}

#[inline]
pub fn timestamptz(text: &[u8], zone: Tz) -> Option<i64> {
    let (micros, rest) = local(text)?;
    let (sign, hours, minutes) = match *rest {
        [] => return local_to_utc(micros, zone),
        [b'Z'] => return Some(micros),
        [sign @ (b'+' | b'-'), h0, h1] => (sign, [h0, h1], *b"00"),
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] => (sign, [h0, h1], [m0, m1]),
        _ => return None,
    };
    let (hours, minutes) = (
        number(&hours).filter(|n| *n < 16)?,
        number(&minutes).filter(|n| *n < 60)?,
    );
    let offset = i64::from(hours) * HOUR + i64::from(minutes) * MINUTE;
    Some(if sign == b'+' {
        micros - offset
    } else {
        micros + offset
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use crate::types::{ColumnParser, PgType, Tz};

    const SPELLINGS: &str = "-?[0-9]{0,20}(\\.[0-9]{0,5})?|[tf01a-c é\0]{0,5}|\
        [0-2][09][0-9]{2}-[01][0-9]-[0-3][0-9]([ T][0-2][0-9]:[0-6][0-9]:[0-6][0-9]\
        (\\.[0-9]{0,7})?(Z|[-+][01][0-9](:[0-6]0)?)?)?";

    proptest! {
        #![proptest_config(Config {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_plain_value_is_what_the_general_reader_gives(text in SPELLINGS) {
            use PgType::*;
            for pg_type in [
                Bool, Int2, Int4, Int8, Float4, Float8, Numeric(6, 2), Numeric(38, 30), AnyNumeric, Text,
                Varchar(Some(3)), Bpchar(Some(3)), Date, Timestamp, Timestamptz,
            ] {
                let [mut quick, mut general] = [(); 2].map(|()| ColumnParser::new(pg_type, Tz::Europe__Paris));
                if quick.push_plain(&mut [Some(text.as_str())].into_iter(), true).is_none() {
                    prop_assert!(general.push_text(&text).is_ok(), "{pg_type}");
                    prop_assert_eq!(&quick.finish(), &general.finish());
                }
            }
        }
    }
}
