//! Tells a secret from the code and the placeholders that stand where secrets do.

use maskgate_vocab::is_dictionary_word;

const MIN_LENGTH: usize = 4;
/// Values that name a type or stand for nothing.
const STAND_INS: [&str; 22] = [
    "bool",
    "boolean",
    "bytes",
    "changeme",
    "false",
    "hidden",
    "none",
    "null",
    "object",
    "optional",
    "pass",
    "passwd",
    "password",
    "redacted",
    "required",
    "secret",
    "secretstr",
    "str",
    "string",
    "text",
    "true",
    "undefined",
];
/// Words that make an identifier the name of a secret.
const SECRET_WORDS: [&str; 6] = ["pass", "pwd", "secret", "key", "token", "cred"];

/// Whether `value` mixes characters as generated keys do and words do not.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let letters_and_digits = value.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(256);
    let changes =
        letters_and_digits.clone().zip(letters_and_digits.skip(1)).filter(|(a, b)| class(a) != class(b));
    let longest_run = value.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max();
    changes.count() >= 6 || longest_run >= Some(20)
}

/// Whether `value` only marks the place of a secret: `${PASSWORD}`, `<your key>`, `****`.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&value[..value.len().min(64)]).to_ascii_lowercase();
    let is_variable = text
        .strip_prefix('$')
        .is_some_and(|name| name.starts_with(['{', '(']) || is_identifier(name.as_bytes()));
    let is_template =
        matches!(value, [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', .., b'%'] | [b'%', b'(', ..]);
    value.len() < MIN_LENGTH
        || is_variable
        || is_template
        || text.bytes().all(|byte| matches!(byte, b'*' | b'x' | b'.' | b'^' | b'-'))
        || STAND_INS.contains(&text.as_str())
        || (text.starts_with("your") && names_a_secret(&text))
        || text.ends_with("...")
}

/// Whether an unquoted `value` is an expression, as in `password = args.password`.
pub(super) fn is_code(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"&").or_else(|| value.strip_prefix(b"*")).unwrap_or(value);
    let name = value.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)).count();
    match &value[name..] {
        [] => {
            let text = String::from_utf8_lossy(value).to_ascii_lowercase();
            is_identifier(value)
                && (text.contains(['.', '_']) || names_a_secret(&text) || is_dictionary_word(&text))
        }
        [b'(' | b'[' | b'<' | b'{', ..] | [b':', b':', ..] | [b'!', b'(', ..] | [b'?', b'.', ..] => {
            !looks_random(&value[..name])
        }
        _ => false,
    }
}

/// Whether `text` ends in the `scheme://user` of a URL.
pub(super) fn ends_in_url_user(text: &[u8]) -> bool {
    let user = text
        .iter()
        .rev()
        .take(128)
        .take_while(|byte| byte.is_ascii_graphic() && !b":/@".contains(byte))
        .count();
    text[..text.len() - user].ends_with(b"://")
}

fn is_identifier(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte)) && !looks_random(value)
}

fn names_a_secret(text: &str) -> bool {
    SECRET_WORDS.iter().any(|word| text.contains(word))
}
