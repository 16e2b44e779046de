//! Reads intervals: `1 year 2 mons 3 days 04:05:06 ago`, `1-2 3 4:05:06` and `P1Y2M3DT4H5M6S`.

use datafusion::arrow::datatypes::IntervalMonthDayNano;

use super::scanner::Scanner;
use super::value::invalid_text;
use crate::types::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::types::{PgType, Result, SqlState};

/// A unit, as a multiple of one of an interval's three fields.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Months(i64),
    Days(i64),
    Micros(i64),
}

/// A signed number, split so that its whole part stays exact.
#[derive(Clone, Copy)]
struct Quantity {
    whole: i64,
    fraction: f64,
}

#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    micros: i128,
    /// Each unit may be given once.
    seen: Vec<Unit>,
}

pub fn from_text(text: &str) -> Result<IntervalMonthDayNano> {
    let lower = text.trim_ascii().to_ascii_lowercase();
    let mut scanner = Scanner(&lower);
    let sum = if scanner.eat("p") {
        iso_8601(scanner)
    } else {
        words(scanner)
    };
    let sum = sum
        .filter(|sum| !sum.seen.is_empty())
        .ok_or_else(|| invalid_text(text, PgType::Interval))?;
    from_parts(sum.months, sum.days, sum.micros)
}

pub fn from_parts(months: i128, days: i128, micros: i128) -> Result<IntervalMonthDayNano> {
    match (
        months.try_into(),
        days.try_into(),
        (micros * 1000).try_into(),
    ) {
        (Ok(months), Ok(days), Ok(nanos)) => Ok(IntervalMonthDayNano::new(months, days, nanos)),
        _ => Err(SqlState::INTERVAL_OVERFLOW.error("interval out of range")),
    }
}

fn words(mut scanner: Scanner) -> Option<Sum> {
    let mut sum = Sum::default();
    scanner.eat("@");
    loop {
        scanner.take_while(|byte| byte.is_ascii_whitespace() || byte == b',');
        match scanner.0 {
            "" => return Some(sum),
            "ago" => {
                return Some(Sum {
                    months: -sum.months,
                    days: -sum.days,
                    micros: -sum.micros,
                    ..sum
                });
            }
            _ => {}
        }
        let sign = scanner.sign().unwrap_or(1);
        scanner.skip_spaces();
        if starts_with_clock(scanner) {
            let [hours, minutes @ ..60, seconds @ ..=60, micros] = scanner.clock()? else {
                return None;
            };
            for (count, unit) in [
                (hours, HOUR),
                (minutes, MINUTE),
                (seconds, SECOND),
                (micros, 1),
            ] {
                sum.add(Quantity::whole(sign * count), Unit::Micros(unit))?;
            }
            continue;
        }
        let quantity = Quantity::read(&mut scanner, sign)?;
        if quantity.fraction == 0.0 && scanner.eat("-") {
            let months = scanner
                .digits()
                .parse::<i64>()
                .ok()
                .filter(|&months| months < 12)?;
            sum.add(quantity, Unit::Months(12))?;
            sum.add(Quantity::whole(sign * months), Unit::Months(1))?;
            continue;
        }
        scanner.skip_spaces();
        let unit = match scanner.letters() {
            "" if scanner.0.is_empty() => Unit::Micros(SECOND),
            "" if starts_with_clock(scanner) => Unit::Days(1),
            name => unit(name)?,
        };
        sum.add(quantity, unit)?;
    }
}

fn starts_with_clock(mut scanner: Scanner) -> bool {
    scanner.sign();
    scanner.digits();
    scanner.eat(":")
}

fn iso_8601(mut scanner: Scanner) -> Option<Sum> {
    let mut sum = Sum::default();
    let mut in_time = false;
    while !scanner.0.is_empty() {
        in_time |= scanner.eat("t");
        let sign = scanner.sign().unwrap_or(1);
        let quantity = Quantity::read(&mut scanner, sign)?;
        let units = match in_time {
            false => [
                ("y", Unit::Months(12)),
                ("m", Unit::Months(1)),
                ("w", Unit::Days(7)),
                ("d", Unit::Days(1)),
            ]
            .as_slice(),
            true => &[
                ("h", Unit::Micros(HOUR)),
                ("m", Unit::Micros(MINUTE)),
                ("s", Unit::Micros(SECOND)),
            ],
        };
        let (_, unit) = units.iter().find(|(letter, _)| scanner.eat(letter))?;
        sum.add(quantity, *unit)?;
    }
    Some(sum)
}

fn unit(name: &str) -> Option<Unit> {
    Some(match name {
        "us" | "usec" | "usecs" | "microsecond" | "microseconds" => Unit::Micros(1),
        "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => Unit::Micros(1000),
        "s" | "sec" | "secs" | "second" | "seconds" => Unit::Micros(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Unit::Micros(MINUTE),
        "h" | "hr" | "hrs" | "hour" | "hours" => Unit::Micros(HOUR),
        "d" | "day" | "days" => Unit::Days(1),
        "w" | "week" | "weeks" => Unit::Days(7),
        "mon" | "mons" | "month" | "months" => Unit::Months(1),
        "y" | "yr" | "yrs" | "year" | "years" => Unit::Months(12),
        "decade" | "decades" => Unit::Months(120),
        "century" | "centuries" => Unit::Months(1200),
        "millennium" | "millennia" => Unit::Months(12_000),
        _ => return None,
    })
}

impl Quantity {
    fn whole(whole: i64) -> Self {
        Self {
            whole,
            fraction: 0.0,
        }
    }

    fn read(scanner: &mut Scanner, sign: i64) -> Option<Self> {
        let (whole, fraction): (i64, _) = match (scanner.digits(), scanner.fraction()) {
            ("", fraction) => (0, fraction?),
            (digits, fraction) => (digits.parse().ok()?, fraction.unwrap_or(0.0)),
        };
        Some(Self {
            whole: sign * whole,
            fraction: sign as f64 * fraction,
        })
    }
}

impl Sum {
    /// A fraction of a year rounds to months. Other fractions spill into days, at 30 to the month,
    /// and then into time.
    fn add(&mut self, quantity: Quantity, unit: Unit) -> Option<()> {
        if self.seen.contains(&unit) {
            return None;
        }
        self.seen.push(unit);
        let (Unit::Months(size) | Unit::Days(size) | Unit::Micros(size)) = unit;
        let whole = i128::from(quantity.whole) * i128::from(size);
        let fraction = quantity.fraction * size as f64;
        let rounded = whole + fraction.round_ties_even() as i128;
        match unit {
            Unit::Months(1) => {
                self.months += whole;
                self.add_days(fraction * 30.0);
            }
            Unit::Months(_) => self.months += rounded,
            Unit::Days(_) => {
                self.days += whole;
                self.add_days(fraction);
            }
            Unit::Micros(_) => self.micros += rounded,
        }
        Some(())
    }

    fn add_days(&mut self, days: f64) {
        self.days += days as i128;
        self.micros += (days.fract() * DAY as f64).round_ties_even() as i128;
    }
}
