//! Rewrites one of PostgreSQL's regular expressions, under collation C, in the syntax of Rust's.

use std::iter::Peekable;
use std::str::Chars;

use crate::limits::MAX_NESTING;
use crate::types::{Error, Result, SqlState, unsupported};

/// Which of the matches that start first an expression takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Prefers {
    Longest,
    Shortest,
}

#[derive(Default)]
pub struct Translated {
    pub pattern: String,
    /// The same with its alternatives in the opposite order.
    pub mirrored: String,
    /// None if every match at one place has the same length.
    pub prefers: Option<Prefers>,
}

impl Translated {
    fn push(&mut self, text: &str) {
        self.pattern += text;
        self.mirrored += text;
    }
}

pub fn translate(pattern: &str, ignores_case: bool) -> Result<Translated> {
    let rest = pattern.strip_prefix("(?i)");
    let mut reader = Reader {
        chars: rest.unwrap_or(pattern).chars().peekable(),
        ignores_case: ignores_case || rest.is_some(),
    };
    let translated = reader.alternatives(0)?;
    match reader.chars.next() {
        Some(_) => Err(invalid("parentheses () not balanced")),
        None => Ok(translated),
    }
}

pub fn invalid(why: impl std::fmt::Display) -> Error {
    SqlState::INVALID_REGEX.error(format!("invalid regular expression: {why}"))
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    ignores_case: bool,
}

/// What an escape stands for.
enum Escape {
    Char(char),
    Class(&'static str),
    Anchor(&'static str),
}

impl Reader<'_> {
    fn takes(&mut self, wanted: char) -> bool {
        self.chars.next_if_eq(&wanted).is_some()
    }

    fn alternatives(&mut self, depth: usize) -> Result<Translated> {
        if depth > MAX_NESTING {
            return Err(invalid("regular expression is too complex"));
        }
        let mut all = self.branch(depth)?;
        let mut mirrored = vec![std::mem::take(&mut all.mirrored)];
        while self.takes('|') {
            let next = self.branch(depth)?;
            all.pattern.extend(["|", &next.pattern]);
            all.prefers = Some(Prefers::Longest);
            mirrored.push(next.mirrored);
        }
        mirrored.reverse();
        all.mirrored = mirrored.join("|");
        Ok(all)
    }

    fn branch(&mut self, depth: usize) -> Result<Translated> {
        let mut branch = Translated::default();
        while let Some(next) = self.chars.next_if(|next| !"|)".contains(*next)) {
            let mut prefers = None;
            let atom = match next {
                '(' => {
                    let captures = !self.takes('?');
                    if !captures && !self.takes(':') {
                        return Err(unsupported("lookaround or an embedded option"));
                    }
                    let inner = self.alternatives(depth + 1)?;
                    if !self.takes(')') {
                        return Err(invalid("parentheses () not balanced"));
                    }
                    branch.push(if captures { "(" } else { "(?:" });
                    branch.pattern += &inner.pattern;
                    branch.mirrored += &inner.mirrored;
                    prefers = inner.prefers;
                    ")".into()
                }
                '*' | '+' | '?' => return Err(invalid("quantifier operand invalid")),
                '{' if self.chars.peek().is_some_and(char::is_ascii_digit) => {
                    return Err(invalid("quantifier operand invalid"));
                }
                '^' | '$' => {
                    branch.push(&next.to_string());
                    continue;
                }
                '.' => "(?s:.)".into(),
                '[' => self.bracket()?,
                '\\' => match self.escape()? {
                    Escape::Char(literal) => format!("[{}]", self.range(literal, literal)),
                    Escape::Class(class) => class.into(),
                    Escape::Anchor(anchor) => {
                        branch.push(anchor);
                        continue;
                    }
                },
                literal => format!("[{}]", self.range(literal, literal)),
            };
            branch.push(&atom);
            if let Some(mut quantifier) = self.quantifier()? {
                let is_lazy = self.takes('?');
                if !quantifier.starts_with('{') || quantifier.contains(',') {
                    prefers = Some(match is_lazy {
                        true => Prefers::Shortest,
                        false => Prefers::Longest,
                    });
                }
                quantifier.extend(is_lazy.then_some('?'));
                branch.push(&quantifier);
            }
            branch.prefers = branch.prefers.or(prefers);
        }
        Ok(branch)
    }

    fn quantifier(&mut self) -> Result<Option<String>> {
        if let Some(sign) = self.chars.next_if(|next| "*+?".contains(*next)) {
            return Ok(Some(sign.into()));
        }
        let mut ahead = self.chars.clone();
        if ahead.next() != Some('{') || !ahead.peek().is_some_and(char::is_ascii_digit) {
            return Ok(None);
        }
        let bounds: String = std::iter::from_fn(|| ahead.next_if(|next| *next != '}')).collect();
        let mut counts = bounds.strip_suffix(',').unwrap_or(&bounds).split(',');
        if ahead.next().is_none() || counts.any(|count| count.parse::<u8>().is_err()) {
            return Err(invalid("invalid repetition count(s)"));
        }
        self.chars = ahead;
        Ok(Some(format!("{{{bounds}}}")))
    }

    fn escape(&mut self) -> Result<Escape> {
        let next = self.chars.next();
        Ok(
            match next.ok_or_else(|| invalid("invalid escape \\ sequence"))? {
                'd' => Escape::Class("[0-9]"),
                'D' => Escape::Class("[^0-9]"),
                's' => Escape::Class("[[:space:]]"),
                'S' => Escape::Class("[^[:space:]]"),
                'w' => Escape::Class("[[:word:]]"),
                'W' => Escape::Class("[^[:word:]]"),
                'A' => Escape::Anchor("^"),
                'Z' => Escape::Anchor("$"),
                'y' => Escape::Anchor(r"(?-u:\b)"),
                'm' => Escape::Anchor(r"(?-u:\b{start})"),
                'M' => Escape::Anchor(r"(?-u:\b{end})"),
                'b' => Escape::Char('\x08'),
                'f' => Escape::Char('\x0c'),
                'n' => Escape::Char('\n'),
                'r' => Escape::Char('\r'),
                't' => Escape::Char('\t'),
                other if other.is_ascii_alphanumeric() => {
                    return Err(unsupported(format!("\\{other} in a regular expression")));
                }
                other => Escape::Char(other),
            },
        )
    }

    /// A bracket expression, whose `[` has been read.
    fn bracket(&mut self) -> Result<String> {
        let opening = if self.takes('^') { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.takes(']') {
            let low = self.member()?;
            let mut ahead = self.chars.clone();
            let is_range = ahead.next() == Some('-') && ahead.peek() != Some(&']');
            members += &match low {
                Escape::Char(low) if is_range => {
                    self.chars = ahead;
                    match self.member()? {
                        Escape::Char(high) if low <= high => self.range(low, high),
                        _ => return Err(invalid("invalid character range")),
                    }
                }
                Escape::Char(only) => self.range(only, only),
                Escape::Class(class) if !is_range => class.into(),
                _ => return Err(invalid("invalid character range")),
            };
        }
        Ok(format!("{opening}{members}]"))
    }

    fn member(&mut self) -> Result<Escape> {
        const CLASSES: [&str; 10] = [
            "[:alnum:]",
            "[:alpha:]",
            "[:blank:]",
            "[:digit:]",
            "[:lower:]",
            "[:punct:]",
            "[:space:]",
            "[:upper:]",
            "[:word:]",
            "[:xdigit:]",
        ];
        match (self.chars.next(), self.chars.peek()) {
            (None, _) => Err(invalid("brackets [] not balanced")),
            (Some('\\'), _) => self.escape(),
            (Some('['), Some(':' | '.' | '=')) => {
                let name: String = self.chars.by_ref().take_while(|&c| c != ']').collect();
                match CLASSES
                    .iter()
                    .find(|class| class[1..class.len() - 1] == name)
                {
                    Some(&"[:lower:]" | &"[:upper:]") if self.ignores_case => {
                        Ok(Escape::Class("[:alpha:]"))
                    }
                    Some(class) => Ok(Escape::Class(class)),
                    None => Err(unsupported(format!("[{name}] in a regular expression"))),
                }
            }
            (Some(literal), _) => Ok(Escape::Char(literal)),
        }
    }

    /// The members of a class for the characters from `low` to `high`.
    fn range(&self, low: char, high: char) -> String {
        let mut members = format!("\\x{{{:x}}}-\\x{{{:x}}}", low as u32, high as u32);
        if self.ignores_case {
            for letter in (low..=high.min('z')).filter(char::is_ascii_alphabetic) {
                members.extend([letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]);
            }
        }
        members
    }
}
