//! One row of the vault.

use maskgate_rules::{Alias, TokenId, redaction};
use maskgate_schemas::Personal;
use maskgate_vocab::Kind;

use crate::{
    Error,
    crypto::SealKey,
    database::{Row, bytes, parsed},
};

/// The columns that [`Entry::from_row`] reads first.
pub(crate) const COLUMNS: &str = "entries.scope, entries.token, entries.kind, entries.sealed, entries.used";
const ALIAS_BIT: i64 = 1 << 60;

#[derive(Clone)]
pub struct Entry {
    pub token: TokenId,
    pub kind: Kind,
    pub value: Personal,
    pub alias: Option<Box<Alias>>,
    /// The mask that the agent sent, if it never supplied the value itself.
    pub stand_in: Option<Personal>,
    /// Whether a source wrote the value as a JSON number.
    pub is_number: bool,
    /// The day of the last use that is on disk.
    pub(crate) used: i64,
}

/// A value may have one entry of each class in a scope, so each class has its own range of ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Token,
    Alias,
    /// The value is kept only so that it is found again.
    OneWay,
}

impl Class {
    pub(crate) fn id(self, minted: TokenId) -> TokenId {
        TokenId(match self {
            Self::Token => minted.0,
            Self::Alias => minted.0 | ALIAS_BIT,
            Self::OneWay => !minted.0,
        })
    }
}

impl Entry {
    /// What the agent may see where a reply has this entry's mask.
    pub fn for_the_agent(&self) -> &Personal {
        self.stand_in.as_ref().unwrap_or(&self.value)
    }

    pub fn mask(&self) -> Personal {
        match (&self.alias, self.class()) {
            (Some(alias), _) => alias.text.clone(),
            (None, Class::OneWay) => redaction(self.kind).as_str().into(),
            (None, _) => self.token.token(self.kind).as_str().into(),
        }
    }

    pub(crate) fn from_row(row: &Row<'_>, key: &SealKey) -> Result<Self, Error> {
        let token = TokenId(row.get(1)?);
        let opened = key.open_value(&place(row.get(0)?, token), bytes(row, 3)?)?;
        let mut fields = opened.reveal().splitn(4, '\0');
        let mut optional = || fields.next().filter(|field| !field.is_empty());
        let (alias, stand_in, is_number) =
            (optional().map(Alias::new).map(Box::new), optional().map(Personal::from), optional().is_some());
        let value = fields.next().ok_or(Error::Damaged)?.into();
        Ok(Self { token, kind: parsed(row, 2)?, value, alias, stand_in, is_number, used: row.get(4)? })
    }

    /// Only the value can hold a zero byte, so it goes last.
    pub(crate) fn seal(&self, scope: i64, key: &SealKey) -> Result<Vec<u8>, Error> {
        let alias = self.alias.as_ref().map_or("", |alias| alias.text.reveal());
        let (stand_in, number) =
            (self.stand_in.as_ref().map_or("", Personal::reveal), if self.is_number { "#" } else { "" });
        key.seal(
            &place(scope, self.token),
            [alias, stand_in, number, self.value.reveal()].join("\0").as_bytes(),
        )
    }

    pub(crate) fn holds(&self, kind: Kind, value: &str) -> bool {
        self.kind == kind && self.value.reveal() == value
    }

    pub(crate) fn class(&self) -> Class {
        match self.token.0 {
            ..0 => Class::OneWay,
            0..ALIAS_BIT => Class::Token,
            _ => Class::Alias,
        }
    }
}

fn place(scope: i64, token: TokenId) -> [u8; 16] {
    (i128::from(scope) << 64 | i128::from(token.0.cast_unsigned())).to_be_bytes()
}
