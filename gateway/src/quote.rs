//! Keeps what a parser read out of its error messages.

/// serde says `invalid type: string "qt@example.test", expected a sequence`. This drops the value.
pub fn without_values(message: impl ToString) -> String {
    let message = message.to_string();
    let shortened = ["invalid type: ", "invalid value: "].iter().find_map(|lead| {
        let (before, rest) = message.split_once(lead)?;
        let (found, expected) = rest.rsplit_once(", expected")?;
        let sort = found.split(['"', '`']).next().unwrap_or_default().trim_end();
        Some(format!("{before}{lead}{sort}, expected{expected}"))
    });
    // An unknown key or word is named only if it looks like a misspelt one.
    let is_key = |name: &str| {
        name.len() <= 40 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
    };
    let unnamed = ["unknown field", "unknown variant"].iter().find_map(|lead| {
        let (before, rest) = message.split_once(&format!("{lead} `"))?;
        let (name, expected) = rest.rsplit_once("`, expected")?;
        (!is_key(name)).then(|| format!("{before}{lead}, expected{expected}"))
    });
    unnamed.or(shortened).unwrap_or(message)
}
