//! The `traceparent` header (W3C Trace Context).

use std::fmt;

use http::{HeaderMap, HeaderName};

pub const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const SAMPLED: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Context {
    pub trace: u128,
    pub span: u64,
    flags: u8,
}

impl Context {
    pub fn root() -> Self {
        Self { trace: fastrand::u128(1..), span: fastrand::u64(1..), flags: SAMPLED }
    }

    pub fn child(self) -> Self {
        Self { span: fastrand::u64(1..), ..self }
    }

    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }

    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(TRACEPARENT).into_iter();
        Self::parse(values.next().filter(|_| values.next().is_none())?.to_str().ok()?)
    }

    /// A later version may have more fields.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let mut next = |digits| {
            let is_hex = |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(fields.next().filter(|field| field.len() == digits).filter(is_hex)?, 16).ok()
        };
        let (version, trace, span, flags) = (next(2)?, next(32)?, next(16)? as u64, next(2)? as u8);
        let is_valid = version != 0xff && trace != 0 && span != 0 && (version > 0 || fields.next().is_none());
        is_valid.then_some(Self { trace, span, flags })
    }
}

impl fmt::Display for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, self.flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_header_is_a_context() {
        let good = Context::root().to_string();
        let read = |text: &str| Context::parse(text).map(|context| context.to_string());
        assert_eq!(read(&good).as_ref(), Some(&good));
        assert_eq!(read(&format!("07{}-more", &good[2..])).as_ref(), Some(&good));
        let bad = [
            format!("ff{}", &good[2..]),
            format!("{good}-more"),
            format!("00-{:032}{}", 0, &good[35..]),
            format!("00-{}{}", "A".repeat(32), &good[35..]),
            format!("{}-{:016}-01", &good[..35], 0),
            good[..54].to_owned(),
        ];
        assert_eq!(bad.iter().filter_map(|text| read(text)).count(), 0);
    }
}
