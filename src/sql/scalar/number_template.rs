//! `to_char` of numbers, with templates such as `FM9,999.00`.

use bigdecimal::{RoundingMode, Signed};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Float64Type;
use serde::{Deserialize, Serialize};

use super::coerce::is_float;
use super::decimal;
use super::kernel::{Kernel, portable};
use super::term::Term;
use super::text::each_row;
use crate::types::{PgType, Result, Tz, unsupported};

pub fn plan(value: Term, template: &str) -> Result<Term> {
    let mut kernel = NumberTemplate::parse(template)?;
    let value = match value.type_or_text() {
        float if is_float(float) => {
            kernel.float_digits = Some(if float == PgType::Float4 { 6 } else { 15 });
            value.cast(PgType::Float8, Tz::UTC)?
        }
        _ => value,
    };
    Ok(kernel.call(vec![value], PgType::Text))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Item {
    /// A digit, or the decimal point.
    Cell,
    Comma,
    Minus,
    Char(char),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Sign {
    /// A minus or a blank, just before the number.
    #[default]
    Plain,
    /// `S` before the digits.
    Before,
    /// `S` after them.
    After,
    /// `PR`.
    Brackets,
    /// `MI`, which is an item.
    Placed,
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct NumberTemplate {
    template: String,
    items: Vec<Item>,
    /// The `9`s and `0`s before the point, and after it if there is one.
    whole: String,
    fraction: Option<String>,
    sign: Sign,
    /// `FM`, which drops blanks and the zeros that end a fraction.
    trimmed: bool,
    /// The digits of the argument that count, if it is a float.
    float_digits: Option<usize>,
}

impl NumberTemplate {
    fn parse(template: &str) -> Result<Self> {
        const WORDS: [&str; 16] = [
            "FM", "MI", "PR", "PL", "SG", "SP", "RN", "TH", "EEEE", "S", "D", "G", "L", "V", "B",
            "C",
        ];
        let refused = || unsupported(format!("the number template \"{template}\""));
        let mut parsed = Self {
            template: template.into(),
            ..Self::default()
        };
        let (mut rest, mut quoted) = (template, false);
        while let Some(next) = rest.chars().next() {
            let is_here = |word: &&str| {
                !quoted && (rest.starts_with(*word) || rest.starts_with(&word.to_lowercase()))
            };
            let word = WORDS.into_iter().find(is_here);
            let word = word.unwrap_or(&rest[..next.len_utf8()]);
            rest = &rest[word.len()..];
            let has_digits = !parsed.whole.is_empty() || parsed.fraction.is_some();
            let is_closed = matches!(parsed.sign, Sign::After | Sign::Brackets);
            let is_unsigned = parsed.sign == Sign::Plain;
            match word {
                "\"" => quoted = !quoted,
                "\\" => return Err(refused()),
                _ if quoted => parsed.items.push(Item::Char(next)),
                "FM" => parsed.trimmed = true,
                "9" | "0" if !is_closed => {
                    let digits = parsed.fraction.as_mut().unwrap_or(&mut parsed.whole);
                    digits.push(next);
                    parsed.items.push(Item::Cell);
                }
                "." | "D" if !is_closed && parsed.fraction.is_none() => {
                    parsed.fraction = Some(String::new());
                    parsed.items.push(Item::Cell);
                }
                "," | "G" if parsed.fraction.is_none() => parsed.items.push(Item::Comma),
                "S" if is_unsigned && has_digits => parsed.sign = Sign::After,
                "S" if is_unsigned => parsed.sign = Sign::Before,
                "PR" if is_unsigned => parsed.sign = Sign::Brackets,
                "MI" if is_unsigned => {
                    parsed.sign = Sign::Placed;
                    parsed.items.push(Item::Minus);
                }
                _ if WORDS.contains(&word) || "90.,".contains(word) => return Err(refused()),
                _ => parsed.items.push(Item::Char(next)),
            }
        }
        let has_digits = !parsed.whole.is_empty() && parsed.fraction.as_deref() != Some("");
        has_digits.then_some(parsed).ok_or_else(refused)
    }

    fn places(&self) -> usize {
        self.fraction.as_ref().map_or(0, String::len)
    }

    /// What each [`Item::Cell`] shows of an unsigned number, and how many at the start are blank.
    fn cells(&self, number: &str) -> (usize, String) {
        let (mut whole, mut fraction) = number.split_once('.').unwrap_or((number, ""));
        let hashes = "#".repeat(self.whole.len().max(self.places()));
        if whole.len() > self.whole.len() {
            (whole, fraction) = (&hashes[..self.whole.len()], &hashes[..self.places()]);
        }
        if self.trimmed {
            let pattern = self.fraction.as_deref().unwrap_or_default();
            let kept = pattern.trim_end_matches('9').len();
            fraction = &fraction[..fraction.trim_end_matches('0').len().max(kept)];
        }
        if whole == "0" && !fraction.is_empty() {
            whole = "";
        }
        let width = self.whole.trim_start_matches('9').len().max(whole.len());
        let point = if self.fraction.is_some() { "." } else { "" };
        let cells = format!("{whole:0>width$}{point}{fraction}");
        (self.whole.len() - width, cells)
    }

    fn print(&self, number: &str, negative: bool) -> String {
        let blank = if self.trimmed { "" } else { " " };
        let signed = |minus, plus| if negative { minus } else { plus };
        let (before, after) = match self.sign {
            Sign::Plain => (signed("-", blank), ""),
            Sign::Before => (signed("-", "+"), ""),
            Sign::After => ("", signed("-", "+")),
            Sign::Brackets => (signed("<", blank), signed(">", blank)),
            Sign::Placed => ("", ""),
        };
        let (blanks, cells) = self.cells(number);
        let (mut out, mut done) = (String::new(), 0usize);
        for item in &self.items {
            match item {
                Item::Char(literal) => out.push(*literal),
                Item::Minus => out += signed("-", blank),
                Item::Comma => out += if done > blanks { "," } else { blank },
                Item::Cell => {
                    match done.checked_sub(blanks) {
                        None => out += blank,
                        Some(at) => {
                            out += if at == 0 { before } else { "" };
                            out += cells.get(at..=at).unwrap_or_default();
                            out += if at + 1 == cells.len() { after } else { "" };
                        }
                    }
                    done += 1;
                }
            }
        }
        out
    }
}

portable!(NumberTemplate);

impl Kernel for NumberTemplate {
    fn name(&self) -> String {
        format!("to_char['{}']", self.template)
    }

    fn sql(&self, args: &[String]) -> String {
        super::to_char::sql(&args[0], &self.template)
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let places = self.places();
        let Some(most) = self.float_digits else {
            let mut values = decimal::read(&args[0]);
            return each_row(args, |row| {
                let value = values[row].take().unwrap_or_default();
                let value = value.with_scale_round(places as i64, RoundingMode::HalfUp);
                Ok(self.print(&value.abs().to_plain_string(), value.is_negative()))
            });
        };
        each_row(args, |row| {
            let value = args[0].as_primitive::<Float64Type>().value(row);
            let digits = format!("{value:.0}").len() + places;
            if !value.is_finite() || (places > 0 && digits > most) {
                return Err(unsupported("to_char of more digits than a float has")
                    .hint("Cast the value to numeric."));
            }
            let number = format!("{:.places$}", value.abs());
            Ok(self.print(&number, value.is_sign_negative()))
        })
    }
}
