//! Which type several values meet in, and which casts happen unasked.

use datafusion::common::ScalarValue;

use super::decimal::{digits, with_digits};
use super::term::{Term, no_operator, type_name};
use crate::types::{PgType, Result, SqlState, Tz, unsupported};

/// Types that convert to one another unasked.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Number,
    Text,
    Moment,
    Other(PgType),
}

/// A type's family, and its rank there: a value converts unasked to any rank as high as its own.
pub fn family(pg_type: PgType) -> (Family, u8) {
    match pg_type {
        PgType::Int2 => (Family::Number, 0),
        PgType::Int4 => (Family::Number, 1),
        PgType::Int8 => (Family::Number, 2),
        PgType::Numeric(..) | PgType::AnyNumeric => (Family::Number, 3),
        PgType::Float4 => (Family::Number, 4),
        PgType::Float8 => (Family::Number, 5),
        PgType::Text | PgType::Varchar(_) | PgType::Bpchar(_) | PgType::Name | PgType::Char => {
            (Family::Text, 0)
        }
        PgType::Oid | PgType::Reg(_) => (Family::Other(PgType::Oid), 0),
        PgType::Date => (Family::Moment, 0),
        PgType::Timestamp => (Family::Moment, 1),
        PgType::Timestamptz => (Family::Moment, 2),
        other => (Family::Other(other), 0),
    }
}

pub fn is_number(pg_type: PgType) -> bool {
    family(pg_type).0 == Family::Number
}

pub fn is_integer(pg_type: PgType) -> bool {
    matches!(pg_type, PgType::Int2 | PgType::Int4 | PgType::Int8)
}

pub fn is_float(pg_type: PgType) -> bool {
    matches!(pg_type, PgType::Float4 | PgType::Float8)
}

pub fn is_numeric(pg_type: PgType) -> bool {
    matches!(pg_type, PgType::Numeric(..) | PgType::AnyNumeric)
}

pub fn is_text(pg_type: PgType) -> bool {
    family(pg_type).0 == Family::Text
}

/// Whether the type is `oid`, or one that prints an `oid` as a name.
pub fn is_oid(pg_type: PgType) -> bool {
    family(pg_type).0 == Family::Other(PgType::Oid)
}

/// The narrowest type that holds values of both.
pub fn wider(a: PgType, b: PgType) -> Option<PgType> {
    let ((family_a, rank_a), (family_b, rank_b)) = (family(a), family(b));
    if let Some((element_a, element_b)) = a.element().zip(b.element()).filter(|_| a != b) {
        return wider(element_a, element_b)?.array().ok();
    }
    if a != b && (is_oid(a) || is_oid(b)) {
        return [a, b]
            .iter()
            .all(|&side| is_oid(side) || is_integer(side))
            .then_some(PgType::Oid);
    }
    if family_a != family_b {
        return None;
    }
    let high = if rank_a >= rank_b { a } else { b };
    Some(match (digits(a), digits(b)) {
        _ if a == b => a,
        _ if a == PgType::Char => b.with_typmod(-1),
        _ if is_text(a) => a.with_typmod(-1),
        _ if !is_numeric(high) => high,
        (Some(a), Some(b)) => with_digits(a.0.max(b.0), a.1.max(b.1)),
        _ => PgType::AnyNumeric,
    })
}

/// The type in which an operator takes both: `real` beside any other number is `double precision`.
pub fn operand_type(a: PgType, b: PgType) -> Option<PgType> {
    match wider(a, b)? {
        PgType::Float4 if a != b => Some(PgType::Float8),
        other => Some(other),
    }
}

impl Term {
    /// Gives a term of unknown type the type `like`, without its modifier.
    pub fn or_type(self, like: PgType, zone: Tz) -> Result<Self> {
        match (self.pg_type, like) {
            (Some(_), _) => Ok(self),
            (None, PgType::Numeric(..) | PgType::AnyNumeric) => self.into_numeric(zone),
            (None, PgType::Varchar(_)) => self.cast(PgType::Text, zone),
            (None, PgType::Bpchar(_)) => self.cast(PgType::Bpchar(None), zone),
            (None, _) => self.cast(like, zone),
        }
    }

    /// Makes a term of unknown type `text`.
    pub fn or_text(self) -> Result<Self> {
        self.or_type(PgType::Text, Tz::UTC)
    }

    /// Whether the term can be an argument of type `to`.
    pub fn fits(&self, to: PgType) -> bool {
        self.pg_type.is_none_or(|from| {
            if is_oid(to) && (is_integer(from) || (is_text(from) && to != PgType::Oid)) {
                return true;
            }
            let (from, to) = from.element().zip(to.element()).unwrap_or((from, to));
            let (from, to) = (family(from), family(to));
            from.0 == to.0 && from.1 <= to.1
        })
    }

    /// Whether the term has a type, and one that passes `test`.
    pub fn is(&self, test: impl Fn(PgType) -> bool) -> bool {
        self.pg_type.is_some_and(test)
    }

    /// The term as the argument of `clause`, which takes type `to`.
    pub fn argument_of(self, clause: &str, to: PgType) -> Result<Self> {
        if !self.fits(to) {
            return Err(SqlState::DATATYPE_MISMATCH.error(format!(
                "argument of {clause} must be type {to}, not type {}",
                self.type_name()
            )));
        }
        self.cast(to, Tz::UTC)
    }
}

/// The type of the results of `construct`: a `CASE`, a `UNION` and their kin.
pub fn common_type(construct: &str, terms: &[Term], zone: Tz) -> Result<PgType> {
    let meet = |a, b| {
        wider(a, b).ok_or_else(|| {
            let (a, b) = (type_name(a), type_name(b));
            SqlState::DATATYPE_MISMATCH
                .error(format!("{construct} types {a} and {b} cannot be matched"))
        })
    };
    let mut known = terms.iter().filter_map(|term| term.pg_type);
    let first = known.next().unwrap_or(PgType::Text);
    let known = known.try_fold(first, meet)?;
    let is_null = |term: &Term| term.as_literal().is_some_and(ScalarValue::is_null);
    let mut unknown = terms
        .iter()
        .filter(|term| term.pg_type.is_none() && !is_null(term));
    unknown.try_fold(known, |common, term| {
        meet(common, term.clone().or_type(known, zone)?.type_or_text())
    })
}

/// Casts terms to their [`common_type`].
pub fn unify(construct: &str, terms: Vec<Term>, zone: Tz) -> Result<(Vec<Term>, PgType)> {
    let common = common_type(construct, &terms, zone)?;
    let terms = terms.into_iter().map(|term| term.cast(common, zone));
    Ok((terms.collect::<Result<_>>()?, common))
}

/// Casts a value and those that `op` compares it with to one type.
///
/// A literal takes the type of the other side where that loses nothing, so that a column stays
/// bare for pruning and routing.
pub fn comparable(op: &str, terms: Vec<Term>, zone: Tz) -> Result<Vec<Term>> {
    let variable = terms.iter().filter(|term| term.as_literal().is_none());
    let Some(anchor) = variable.chain(&terms).find_map(|term| term.pg_type) else {
        return terms.into_iter().map(Term::or_text).collect();
    };
    let known = terms.iter().filter_map(|term| term.pg_type);
    let known = known.fold(anchor, |a, b| wider(a, b).unwrap_or(a));
    let terms = terms
        .into_iter()
        .map(|term| Ok(narrow(term.or_type(known, zone)?, anchor, zone)))
        .collect::<Result<Vec<_>>>()?;
    let common = terms
        .iter()
        .try_fold(terms[0].type_or_text(), |common, term| {
            operand_type(common, term.type_or_text())
                .ok_or_else(|| no_operator(&terms[0], op, term))
        })?;
    if common.element().is_some() && op.contains(['<', '>']) && op != "<>" {
        return Err(unsupported(format!("operator {op} on arrays")));
    }
    let is_padded = |term: &Term| matches!(term.pg_type, Some(PgType::Bpchar(_)));
    let common = match terms.iter().any(is_padded)
        && terms.iter().all(|term| term.pg_type != Some(PgType::Text))
    {
        true => PgType::Bpchar(None),
        false if is_text(common) => PgType::Text,
        false => common,
    };
    terms
        .into_iter()
        .map(|term| term.cast(common, zone).map(Term::order_key))
        .collect()
}

/// A literal as type `to`, if casting it back gives the same value.
fn narrow(term: Term, to: PgType, zone: Tz) -> Term {
    let from = term.type_or_text();
    let exact = from != to && family(from).0 == family(to).0 && !is_float(from) && !is_float(to);
    if !exact || is_text(from) || term.as_literal().is_none() {
        return term;
    }
    let back = |narrow: &Term| narrow.clone().cast(from, zone);
    match term.clone().cast(to, zone) {
        Ok(narrow) if back(&narrow).is_ok_and(|back| back == term) => narrow,
        _ => term,
    }
}
