//! Refuses a statement whose tree would be too deep, judging from its tokens alone.
//!
//! `a OR b OR c ...` looks flat and parses in a loop, but it makes a tree as deep as the chain is
//! long, and whatever walks or drops that tree recurses.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::is_word;
use crate::limits::MAX_TREE_DEPTH;
use crate::types::{Result, SqlState};

/// The chains within one pair of brackets or one `CASE`, from the loosest to the tightest.
#[derive(Default)]
struct Level {
    is_case: bool,
    /// Whether a comma adds a relation, as it does after `FROM` and `WITH`.
    lists_relations: bool,
    /// Whether the next `AND` belongs to a `BETWEEN`.
    in_between: bool,
    /// Joins and set operations.
    relations: usize,
    /// The deepest item of the list so far.
    deepest_item: usize,
    /// `AND`s and `OR`s in the current item.
    connectives: usize,
    /// The deepest operand of those.
    deepest_operand: usize,
    /// Whatever may be an operator in the current operand.
    operators: usize,
    /// The deepest level inside the current operand.
    inner: usize,
}

impl Level {
    fn end_operand(&mut self) {
        self.deepest_operand = self.deepest_operand.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }

    fn end_item(&mut self) {
        self.end_operand();
        let depth = self.connectives + self.deepest_operand;
        self.deepest_item = self.deepest_item.max(depth);
        (self.connectives, self.deepest_operand) = (0, 0);
    }

    fn depth(mut self) -> usize {
        self.end_item();
        1 + self.relations + self.deepest_item
    }

    fn keyword(&mut self, keyword: Keyword) {
        use Keyword::*;
        match keyword {
            NoKeyword => {}
            AND if self.in_between => self.in_between = false,
            AND | OR => {
                self.end_operand();
                self.connectives += 1;
            }
            WHEN if self.is_case => self.end_item(),
            UNION | INTERSECT | EXCEPT | JOIN => {
                self.end_item();
                self.relations += 1;
            }
            _ => self.operators += 1,
        }
        match keyword {
            BETWEEN => self.in_between = true,
            FROM | WITH => self.lists_relations = true,
            SELECT | VALUES | WHERE | BY => self.lists_relations = false,
            _ => {}
        }
    }
}

/// Checks the tokens of one statement against [`MAX_TREE_DEPTH`].
pub(super) fn bound_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let close = |level: &mut Level, outer: &mut Vec<Level>| {
        if let Some(parent) = outer.pop() {
            let depth = std::mem::replace(level, parent).depth();
            level.inner = level.inner.max(depth);
        }
    };
    for token in tokens {
        match &token.token {
            Token::LParen => outer.push(std::mem::take(&mut level)),
            Token::LBracket => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            Token::Word(word) if word.keyword == Keyword::CASE => {
                outer.push(std::mem::take(&mut level));
                level.is_case = true;
            }
            Token::Word(word) if word.keyword == Keyword::END && level.is_case => {
                close(&mut level, &mut outer);
            }
            Token::Word(_) if is_word(token, "isnull") => level.operators += 1,
            Token::RParen | Token::RBracket => close(&mut level, &mut outer),
            Token::Word(word) => level.keyword(word.keyword),
            Token::Comma => {
                level.end_item();
                level.relations += usize::from(level.lists_relations);
            }
            Token::Whitespace(_)
            | Token::Period
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Placeholder(_) => {}
            _ => level.operators += 1,
        }
        if outer.len() > MAX_TREE_DEPTH {
            break;
        }
    }
    while !outer.is_empty() {
        close(&mut level, &mut outer);
    }
    if level.depth() > MAX_TREE_DEPTH {
        return Err(SqlState::TOO_COMPLEX
            .error("statement is too complex")
            .detail(format!(
                "It chains or nests more than {MAX_TREE_DEPTH} operators, joins or set operations."
            ))
            .hint(
                "Write a long chain of ORs as an IN list, and a long chain of UNIONs as VALUES.",
            ));
    }
    Ok(())
}
