//! What a pattern cannot say: checksums, and the signs that a match is part of something else.

mod keys;
mod national;
mod numbers;
mod people;
mod phones;
pub(super) mod secrets;

use std::{net::Ipv6Addr, ops::Range};

use national::Scheme;
pub(super) use numbers::padded_integer;
use numbers::{compact, digits, luhn, parse, stands_alone};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    #[default]
    None,
    /// The match is no piece of a longer number.
    Alone,
    Email,
    Phone,
    /// As `Phone`, for a number that is known to be one and may be short.
    Dialable,
    /// As `Phone`, where only the grouping of the digits speaks for one.
    NationalPhone,
    Card,
    Luhn,
    Iban,
    Mod97,
    Ipv4,
    Ipv6,
    Position,
    Postcode,
    Street,
    Random,
    /// As `Random`, where less speaks for a secret: names and paths with a number in them do not pass.
    Generated,
    Password,
    /// As `Generated`, for a run that nothing but a short prefix marks as a key.
    Prefixed,
    /// As `Generated`, where nothing marks the run as a key.
    Key,
    Name,
    UncommonName,
    FullName,
    UserName,
    Handle,
    NameHandle,
    Identifier,
    National(Scheme),
}

impl Check {
    pub(crate) fn passes_luhn(number: &str) -> bool {
        luhn(&digits(number.as_bytes()))
    }

    /// The range of the value, if the match at `range` is one.
    pub(super) fn apply(self, text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
        let value = &text[range.clone()];
        let is_alone = || stands_alone(text, &range);
        let passes = match self {
            _ if value.is_empty() => false,
            Self::None => true,
            Self::Alone => is_alone(),
            Self::Email => return people::email(text, range),
            Self::Phone => numbers::is_phone(value, 5) && is_alone(),
            Self::Dialable => numbers::is_phone(value, 4),
            Self::NationalPhone => phones::is_national(text, &range),
            Self::Card => numbers::is_card(&digits(value)) && is_alone(),
            Self::Luhn => luhn(&digits(value)) && is_alone(),
            Self::Iban => numbers::mod_97(value) && parse::<iban::Iban>(&compact(value)).is_some(),
            Self::Mod97 => numbers::mod_97(value),
            Self::Ipv4 => numbers::is_ipv4(text, &range),
            Self::Ipv6 => parse::<Ipv6Addr>(value).is_some() && !value.ends_with(b"::"),
            Self::Position => numbers::is_position(value) && numbers::is_only_pair(text, &range),
            // A size or a time, as in `M2 8GB`, is no postcode.
            Self::Postcode => {
                !matches!(value, [.., b'G' | b'T' | b'P', b'B'] | [.., b'T', b'H'] | [.., b'N' | b'R', b'D'])
            }
            Self::Street => people::is_street(value),
            Self::Random => secrets::looks_random(value),
            Self::Generated => return secrets::generated_token(text, range),
            Self::Password => !secrets::is_placeholder(value),
            Self::Prefixed => return secrets::prefixed(text, range),
            Self::Key => return keys::around(text, range),
            Self::Name => return people::name(text, range),
            Self::UncommonName => people::is_uncommon_name(value),
            Self::FullName => return people::full_name(text, range),
            Self::UserName => people::is_user_name(value),
            Self::Handle => people::is_handle(text, &range),
            Self::NameHandle => return people::name_handle(text, range),
            Self::Identifier => digits(value).len() >= 4 && is_alone(),
            Self::National(scheme) => scheme.validates(&compact(value)) && is_alone(),
        };
        passes.then_some(range)
    }

    /// Whether it judges by word lists.
    pub(super) fn guesses(self) -> bool {
        matches!(self, Self::Name | Self::FullName | Self::Handle | Self::NameHandle)
    }

    pub(super) fn reason(self) -> Option<&'static str> {
        Some(match self {
            Self::None | Self::Alone | Self::Email | Self::Postcode | Self::Identifier => return None,
            Self::Street => "is no description",
            Self::Phone | Self::Dialable => "is no date or decimal",
            Self::NationalPhone => "is grouped as some country's phone numbers are",
            Self::Card => "has a card network's prefix and checksum",
            Self::Luhn | Self::Iban | Self::Mod97 | Self::National(_) => "passes its validity check",
            Self::Ipv4 | Self::Ipv6 => "can be one machine's address",
            Self::Position => "is a place on Earth",
            Self::Random | Self::Generated | Self::Prefixed | Self::Key => "looks generated",
            Self::Password | Self::UserName | Self::Handle => "is no code or placeholder",
            Self::Name | Self::UncommonName | Self::FullName | Self::NameHandle => "reads as a name",
        })
    }
}
