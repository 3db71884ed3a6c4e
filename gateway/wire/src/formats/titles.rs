//! Tells the titles of personal fields from data, wherever in a table they stand. It only shows a table's
//! layout: what is personal under a title is for the detectors to say.

use std::{collections::HashMap, sync::LazyLock};

const MAX_TITLE_BYTES: usize = 40;
/// A title has one of these words.
const FIELDS: &str = "account address adresse allergies anschrift apellido apellidos birth birthday birthplace \
    card city diagnosis dirección dob email fax forename geburtsdatum iban insurance licence license \
    medication mobile nachname nacimiento naissance name names nickname nom nombre passport password phone plz \
    postal postcode prénom security ssn surname tel telefon telephone teléfono téléphone username vorname zip";
/// It may have these too, and no others.
const QUALIFIERS: &str = "bank billing cell client code contact credit customer date de delivery driving e \
    employee family fecha first full given guest holder home last legal line maiden middle national no num \
    number of patient personal place shipping social street student work year";

pub(super) fn is_title(text: &str) -> bool {
    static IS_FIELD: LazyLock<HashMap<&str, bool>> = LazyLock::new(|| {
        let words = |list: &'static str, is_field| list.split(' ').map(move |word| (word, is_field));
        words(FIELDS, true).chain(words(QUALIFIERS, false)).collect()
    });
    let text = if text.len() <= MAX_TITLE_BYTES { text.to_lowercase() } else { return false };
    let mut words = text.split([' ', '_', '-', '.', ':', '*', '#']).filter(|word| !word.is_empty());
    words.try_fold(false, |has_field, word| Some(has_field | IS_FIELD.get(word)?)) == Some(true)
}
