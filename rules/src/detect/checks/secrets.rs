//! Tells a secret from the code and the placeholders that stand where secrets do.

use maskgate_vocab::WordKey;

const MIN_LENGTH: usize = 4;
/// Values that name a type or stand for nothing.
const STAND_INS: &str = "\
    any bool boolean bytes changeme const f32 f64 false hidden i32 i64 int integer mut n/a nil none null \
    number object optional pass passwd password redacted required secret secretstr self str string text \
    true u16 u32 u64 ulong undefined usize uuid unknown varchar";
/// Words that make an identifier the name of a secret.
const SECRET_WORDS: [&str; 6] = ["pass", "pwd", "secret", "key", "token", "cred"];

/// Whether `value` mixes characters as generated keys do and words do not.
pub(in crate::detect) fn looks_random(value: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let letters_and_digits = value.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(256);
    let changes =
        letters_and_digits.clone().zip(letters_and_digits.skip(1)).filter(|(a, b)| class(a) != class(b));
    let longest_run = value.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max();
    changes.count() >= 6 || longest_run >= Some(20)
}

/// Whether `value` only marks the place of a secret: `${PASSWORD}`, `<your key>`, `****`.
pub(in crate::detect) fn is_placeholder(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&value[..value.len().min(64)]).to_ascii_lowercase();
    value.len() < MIN_LENGTH || is_stand_in(value) || (text.starts_with("your") && names_a_secret(&text))
}

/// Whether `value` is a variable, a template's gap, a type or a blank, whatever belongs in its place.
pub(in crate::detect) fn is_stand_in(value: &[u8]) -> bool {
    match value {
        [b'$', b'{' | b'(', ..] | [b'%', b'(', ..] | [.., b'.', b'.', b'.'] => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', .., b'%'] => true,
        [b'$', name @ ..] => is_identifier(name),
        _ => {
            value.iter().all(|byte| b"*xX.^-".contains(byte))
                || (value.len() < 10
                    && STAND_INS.split(' ').any(|word| word.as_bytes().eq_ignore_ascii_case(value)))
        }
    }
}

/// Whether `word` is written as programs name things: `user_name`, `self.user`, `userName`.
pub(in crate::detect) fn is_variable_name(word: &[u8]) -> bool {
    let parts = word
        .chunk_by(|_, next| next.is_ascii_lowercase())
        .map(|part| part.strip_prefix(b"_").or(part.strip_prefix(b".")).unwrap_or(part));
    let is_plain = |part: &[u8]| {
        let traits = WordKey::of(part).traits();
        traits.is_common() && traits.person() < 6
    };
    let is_constant = word.contains(&b'_') && !word.iter().any(u8::is_ascii_lowercase);
    is_identifier(word) && (is_constant || (parts.clone().count() > 1 && parts.clone().all(is_plain)))
}

/// Whether an unquoted `value` is an expression, as in `password = args.password`.
pub(in crate::detect) fn is_code(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"&").or_else(|| value.strip_prefix(b"*")).unwrap_or(value);
    if is_stand_in(value) || value.starts_with(b"__") {
        return true;
    }
    let name = value.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)).count();
    match &value[name..] {
        [] => {
            let text = String::from_utf8_lossy(value).to_ascii_lowercase();
            is_identifier(value)
                && (text.contains(['.', '_'])
                    || names_a_secret(&text)
                    || WordKey::of(value).traits().is_english())
        }
        [b'(' | b'[' | b'<' | b'{', ..] | [b':', b':', ..] | [b'!', b'(', ..] | [b'?', b'.', ..] => {
            !looks_random(&value[..name])
        }
        _ => false,
    }
}

/// Whether `text` ends in the `scheme://user` of a URL.
pub(in crate::detect) fn ends_in_url_user(text: &[u8]) -> bool {
    let user = text
        .iter()
        .rev()
        .take(128)
        .take_while(|byte| byte.is_ascii_graphic() && !b":/@".contains(byte))
        .count();
    text[..text.len() - user].ends_with(b"://")
}

pub(in crate::detect) fn is_identifier(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte)) && !looks_random(value)
}

fn names_a_secret(text: &str) -> bool {
    SECRET_WORDS.iter().any(|word| text.contains(word))
}
