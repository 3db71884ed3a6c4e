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
    shortened.unwrap_or(message)
}
