//! Tells a secret from the code and the placeholders that stand where secrets do.

use std::ops::Range;

use maskgate_vocab::WordKey;

const MIN_LENGTH: usize = 4;
const MAX_PREFIX: usize = 20;
/// Prefixes of ids that model providers issue and expect back.
const ID_PREFIXES: &str = "\
    asst batch call chatcmpl cmpl container conv event fc file gen item mcptoolu msg msgbatch req resp rs run \
    srvtoolu step thread tool toolu tooluse";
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
    changes.count() >= 6 || has_long_run(value)
}

fn has_long_run(value: &[u8]) -> bool {
    value.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 20)
}

/// Whether `value` has more digits and capitals than a name in camel case has.
fn is_generated(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    let is_constant = value.contains(&b'_') && count(u8::is_ascii_lowercase) == 0;
    digits > 0 && 3 * (2 * digits + capitals) > value.len() && !is_constant && looks_random(value)
}

/// Extends a generated run over the prefix that makes a whole token of it.
pub(super) fn generated_token(text: &[u8], run: Range<usize>) -> Option<Range<usize>> {
    let is_inner = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+".contains(byte);
    if text.get(run.end).is_some_and(|byte| is_inner(byte) || *byte == b'=') {
        return None;
    }
    let prefix = text[..run.start].iter().rev().take(MAX_PREFIX).take_while(|byte| is_inner(byte)).count();
    (prefix < MAX_PREFIX && is_generated(&text[run.clone()])).then_some(run.start - prefix..run.end)
}

/// The same, where only a prefix such as `acme` and a run in both cases tell a key from an id or a hash.
pub(super) fn prefixed(text: &[u8], run: Range<usize>) -> Option<Range<usize>> {
    let token = generated_token(text, run.clone())?;
    let (prefix, random) = (&text[token.start..run.start], &text[run]);
    let issuer = prefix.split(|&byte| byte == b'_').next()?;
    let is_prefix = matches!(issuer, [b'a'..=b'z', b'a'..=b'z', ..])
        && prefix.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !is_id_prefix(issuer);
    let is_mixed = random.iter().any(u8::is_ascii_uppercase) && random.iter().any(u8::is_ascii_lowercase);
    (is_prefix && is_mixed && has_long_run(random)).then_some(token)
}

pub(super) fn is_id_prefix(word: &[u8]) -> bool {
    ID_PREFIXES.split(' ').any(|id| id.as_bytes() == word)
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
            !is_generated(&value[..name])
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
