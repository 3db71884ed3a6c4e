//! Parameters and rows. Both databases use SQLite's few types of value.

use std::{borrow::Cow, error::Error as StdError, str::FromStr};

use bytes::BytesMut;
use rusqlite::types::{FromSql, Value, ValueRef};
use tokio_postgres::types::{self as postgres, IsNull, Type};

use crate::Error;

type BoxError = Box<dyn StdError + Send + Sync>;

pub(crate) trait Param {
    fn value(&self) -> ValueRef<'_>;
}

pub(crate) trait Params {
    fn list(&self) -> Vec<ValueRef<'_>>;
}

pub(crate) enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

/// A value on its way to PostgreSQL or back.
pub(super) struct Wire<T>(pub(super) T);

impl Row<'_> {
    pub(crate) fn get<T: FromSql>(&self, column: usize) -> Result<T, Error> {
        T::column_result(self.value(column)?).or(Err(Error::Damaged))
    }

    pub(super) fn values(&self) -> Result<Vec<Value>, Error> {
        let count = match self {
            Self::Sqlite(row) => row.as_ref().column_count(),
            Self::Postgres(row) => row.len(),
        };
        (0..count).map(|column| self.get(column)).collect()
    }

    fn value(&self, column: usize) -> Result<ValueRef<'_>, Error> {
        match self {
            Self::Sqlite(row) => Ok(row.get_ref(column)?),
            Self::Postgres(row) => Ok(row.try_get::<_, Wire<_>>(column)?.0),
        }
    }
}

pub(crate) fn bytes<'r>(row: &'r Row<'_>, column: usize) -> Result<&'r [u8], Error> {
    row.value(column)?.as_bytes().map_err(|_| Error::Damaged)
}

pub(crate) fn parsed<T: FromStr>(row: &Row<'_>, column: usize) -> Result<T, Error> {
    row.value(column)?.as_str().ok().and_then(|text| text.parse().ok()).ok_or(Error::Damaged)
}

macro_rules! params {
    ($($type:ty),* => |$it:ident| $value:expr) => {$(
        impl Param for $type {
            fn value(&self) -> ValueRef<'_> {
                let $it = self;
                $value
            }
        }
    )*};
}

params!(bool, u8, u16, u32, i32 => |number| ValueRef::Integer((*number).into()));
params!(i64 => |number| ValueRef::Integer(*number));
params!(u64, usize => |number| ValueRef::Integer((*number).try_into().unwrap_or(i64::MAX)));
params!(str, String, Cow<'_, str> => |text| ValueRef::Text(text.as_bytes()));
params!([u8], Vec<u8>, [u8; 16], [u8; 32] => |bytes| ValueRef::Blob(bytes));
params!(Value => |value| value.into());

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> ValueRef<'_> {
        (**self).value()
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, Param::value)
    }
}

impl Params for [i64; 0] {
    fn list(&self) -> Vec<ValueRef<'_>> {
        Vec::new()
    }
}

impl<T: Param> Params for [T; 1] {
    fn list(&self) -> Vec<ValueRef<'_>> {
        vec![self[0].value()]
    }
}

impl Params for Vec<Value> {
    fn list(&self) -> Vec<ValueRef<'_>> {
        self.iter().map(Param::value).collect()
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Param, $($rest: Param),+> Params for ($first, $($rest),+) {
            #[expect(non_snake_case, reason = "each field is named for its type")]
            fn list(&self) -> Vec<ValueRef<'_>> {
                let ($first, $($rest),+) = self;
                vec![$first.value(), $($rest.value()),+]
            }
        }
        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H I J K L M);

impl postgres::ToSql for Wire<ValueRef<'_>> {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        let value = self.0;
        match (value, wanted) {
            (ValueRef::Null, _) => Ok(IsNull::Yes),
            (ValueRef::Integer(number), &Type::BOOL) => postgres::ToSql::to_sql(&(number != 0), wanted, out),
            (ValueRef::Integer(number), &Type::INT4) => {
                postgres::ToSql::to_sql(&i32::try_from(number)?, wanted, out)
            }
            (ValueRef::Integer(number), &Type::INT8) => postgres::ToSql::to_sql(&number, wanted, out),
            // PostgreSQL refuses a zero byte, and no stored text has one, so it only needs to match nothing.
            (ValueRef::Text(raw), &Type::TEXT) if raw.contains(&0) => {
                postgres::ToSql::to_sql(&String::from_utf8_lossy(raw).replace('\0', "\u{1}"), wanted, out)
            }
            (ValueRef::Text(raw), &Type::TEXT) | (ValueRef::Blob(raw), &Type::BYTEA) => {
                postgres::ToSql::to_sql(&raw, wanted, out)
            }
            _ => {
                Err(format!("a parameter of type {} stands where {wanted} belongs", value.data_type()).into())
            }
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    postgres::to_sql_checked!();
}

impl<'a> postgres::FromSql<'a> for Wire<ValueRef<'a>> {
    fn from_sql(given: &Type, raw: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(match *given {
            Type::BOOL => ValueRef::Integer(<bool as postgres::FromSql>::from_sql(given, raw)?.into()),
            Type::INT4 => ValueRef::Integer(<i32 as postgres::FromSql>::from_sql(given, raw)?.into()),
            Type::INT8 => ValueRef::Integer(postgres::FromSql::from_sql(given, raw)?),
            Type::BYTEA => ValueRef::Blob(raw),
            _ => ValueRef::Text(raw),
        }))
    }

    fn from_sql_null(_: &Type) -> Result<Self, BoxError> {
        Ok(Self(ValueRef::Null))
    }

    fn accepts(given: &Type) -> bool {
        matches!(*given, Type::BOOL | Type::INT4 | Type::INT8 | Type::BYTEA | Type::TEXT)
    }
}

/// A value may be personal.
impl<T> std::fmt::Debug for Wire<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("<value>")
    }
}
