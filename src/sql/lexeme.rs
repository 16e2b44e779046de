//! Finds where words, quoted text and comments end, without making tokens of them.

use memchr::{memchr, memchr2, memmem};

/// The end of a string or name, in which a doubled quote stands for itself.
pub fn quoted_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let quote = bytes[at];
    while bytes.get(at) == Some(&quote) {
        at += memchr(quote, &bytes[at + 1..])? + 2;
    }
    Some(at)
}

/// The end of `$1` or of `$tag$...$tag$`. None for a tag beyond ASCII, which the tokenizer may cut short.
pub fn dollar_end(bytes: &[u8], at: usize) -> Option<usize> {
    let name_end = at + 1 + run(&bytes[at + 1..], |byte| in_word(byte) && byte != b'$');
    if !bytes[at..name_end].is_ascii() {
        return None;
    }
    if bytes.get(name_end) != Some(&b'$') {
        return Some(name_end);
    }
    let (tag, body) = (&bytes[at..=name_end], name_end + 1);
    Some(body + memmem::find(&bytes[body..], tag)? + tag.len())
}

/// None also straight after an operator, since the tokenizer may take it as more of that.
pub fn comment_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    if at > 0 && b"+-*/<>=~!@#%^&|`?".contains(&bytes[at - 1]) {
        return None;
    }
    if bytes[at] == b'-' {
        return Some(memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length));
    }
    let mut depth = 0;
    loop {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

/// The first position from `at` that is in neither white space nor a comment.
pub fn skip_blanks(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += run(&bytes[at..], |byte| byte.is_ascii_whitespace());
        match bytes[at..] {
            [b'-', b'-', ..] | [b'/', b'*', ..] => at = comment_end(bytes, at)?,
            _ => return Some(at),
        }
    }
}

/// How many leading bytes pass `test`.
pub fn run(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    let length = bytes.iter().position(|&byte| !test(byte));
    length.unwrap_or(bytes.len())
}

pub fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}
