//! A cursor over the text of one value.

use crate::types::calendar::SECOND;

/// The text that is still unread.
#[derive(Clone, Copy)]
pub struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.0.bytes().next()
    }

    /// Skips `prefix`, in any case, if it comes next.
    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        match self.0.split_at_checked(prefix.len()) {
            Some((next, rest)) if next.eq_ignore_ascii_case(prefix) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    /// Takes the bytes that `accept` passes, which must all be ASCII.
    #[inline]
    pub fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self
            .0
            .split_at(self.0.bytes().take_while(|&byte| accept(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    pub fn digits(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    pub fn letters(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_alphabetic())
    }

    /// Takes a run of digits or a run of letters.
    #[inline]
    pub fn word(&mut self) -> Option<&'a str> {
        let word = match self.digits() {
            "" => self.letters(),
            digits => digits,
        };
        (!word.is_empty()).then_some(word)
    }

    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    /// Takes a sign, as 1 or -1.
    #[inline]
    pub fn sign(&mut self) -> Option<i64> {
        if self.eat("-") {
            Some(-1)
        } else {
            self.eat("+").then_some(1)
        }
    }

    /// Takes a point and the digits after it.
    pub fn fraction(&mut self) -> Option<f64> {
        let start = self.0;
        self.eat(".")
            .then(|| start[..=self.digits().len()].parse().unwrap_or(0.0))
    }

    /// Takes `h:m`, `h:m:s`, `h:m:s.f` or `m:s.f`, as hours, minutes, seconds and microseconds.
    pub fn clock(&mut self) -> Option<[i64; 4]> {
        let mut number = |separator| {
            self.eat(separator)
                .then(|| self.digits().parse::<u32>().ok().map(i64::from))
        };
        let (first, second, third) = (number("")??, number(":")??, number(":"));
        let micros = self
            .fraction()
            .map(|fraction| (fraction * SECOND as f64).round_ties_even() as i64);
        Some(match (third, micros) {
            (Some(third), _) => [first, second, third?, micros.unwrap_or(0)],
            (None, Some(micros)) => [0, first, second, micros],
            (None, None) => [first, second, 0, 0],
        })
    }
}
