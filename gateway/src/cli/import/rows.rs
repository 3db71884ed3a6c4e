//! Turns records into subjects and grants, checked as the admin API checks them.

use std::{collections::hash_map::Entry, fmt::Display, hash::BuildHasher, str::FromStr};

use anyhow::{Context, anyhow, bail, ensure};
use foldhash::HashMap;
use jiff::Timestamp;
use maskgate_schemas::{GrantId, GrantRequest, Personal, Registration};
use maskgate_store::ImportRow;
use maskgate_vocab::{Kind, Spelling};

use super::table::{self, Record};
use crate::{
    acts::{Acts, MAX_VALUES},
    cli::{output, time},
};

const SUBJECT: [&str; 3] = ["subject", "subject_id", "customer_id"];
const GRANT_COLUMNS: [&str; 12] = [
    "subject",
    "recipient",
    "role",
    "purpose",
    "kinds",
    "expires_at",
    "granted_at",
    "granted_by",
    "withdrawn_at",
    "notice",
    "language",
    "id",
];
/// How databases, spreadsheets and data frames write an empty cell.
const NOTHING: [&str; 9] = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "-"];
/// Other names that columns usually have.
const SYNONYMS: [(&str, &str); 14] = [
    ("name", "person"),
    ("full_name", "person"),
    ("e_mail", "email"),
    ("email_address", "email"),
    ("phone_number", "phone"),
    ("telephone", "phone"),
    ("mobile", "phone"),
    ("dob", "date_of_birth"),
    ("kind", "kinds"),
    ("expires", "expires_at"),
    ("grant_id", "id"),
    ("subject_id", "subject"),
    ("customer_id", "subject"),
    ("surname", "last_name"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Subjects,
    Grants,
}

pub struct Rows<'a> {
    acts: &'a Acts,
    sort: Sort,
    ignored: Vec<String>,
    /// How many values each subject has in the file so far.
    counts: HashMap<Personal, usize>,
    /// The first line with each grant's id, and a hash of its cells.
    ids: HashMap<GrantId, (u64, u64)>,
}

/// A record's cells under their own names, from which each is taken as it is read.
struct Cells<'r>(Vec<(&'r str, &'r str)>);

impl Sort {
    pub fn is_key(self, column: &str) -> bool {
        SUBJECT.contains(&column) || (self == Self::Subjects && column == "id")
    }
}

impl<'a> Rows<'a> {
    pub fn new(acts: &'a Acts, sort: Sort, ignored: &[String]) -> Self {
        let ignored = ignored.iter().map(|column| table::name(column)).collect();
        Self { acts, sort, ignored, counts: HashMap::default(), ids: HashMap::default() }
    }

    pub fn read(&mut self, record: &Record) -> anyhow::Result<ImportRow> {
        let kept = record
            .cells
            .iter()
            .filter(|(column, cell)| !self.ignored.contains(column) && !NOTHING.contains(&cell.as_str()));
        let cells = Cells(kept.map(|(column, cell)| (self.own_name(column), cell.as_str())).collect());
        match self.sort {
            Sort::Subjects => self.subject(cells),
            Sort::Grants => self.grant(cells, record),
        }
    }

    fn own_name<'c>(&self, column: &'c str) -> &'c str {
        if self.kind(column).is_some() {
            return column;
        }
        // As in `email 2`.
        let column = column.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let column = SYNONYMS.iter().find(|(synonym, _)| *synonym == column).map_or(column, |(_, own)| own);
        if self.sort.is_key(column) { "subject" } else { column }
    }

    fn kind(&self, name: &str) -> Option<Kind> {
        self.acts.policy.kinds.iter().copied().find(|kind| *kind == name)
    }

    fn subject(&mut self, mut cells: Cells<'_>) -> anyhow::Result<ImportRow> {
        let (id, mut registration) = (cells.subject()?, Registration::default());
        let name = [cells.one("first_name")?, cells.one("last_name")?]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        for (column, cell) in
            cells.0.into_iter().chain((!name.is_empty()).then_some(("person", name.as_str())))
        {
            let kind = self.kind(column).ok_or_else(|| unknown(column, self.acts.policy.kinds.iter()))?;
            let values = values(kind, cell).with_context(|| format!("`{column}`"))?;
            registration.values.entry(kind).or_default().extend(values);
        }
        self.acts.check_registration(&id, &registration)?;
        let count = self.counts.entry(id.clone()).or_default();
        *count += registration.values.values().map(Vec::len).sum::<usize>();
        ensure!(*count <= MAX_VALUES, "a subject has at most {MAX_VALUES} values");
        Ok(ImportRow::Subject(id, registration.values))
    }

    fn grant(&mut self, mut cells: Cells<'_>, record: &Record) -> anyhow::Result<ImportRow> {
        ensure!(!record.is_short, "it has fewer cells than the header, so it may have been cut short");
        let kinds = cells
            .all("kinds")
            .flat_map(|list| list.split([',', ';', '|']))
            .flat_map(|kinds| self.kinds_in(kinds));
        let request = GrantRequest {
            kinds: kinds.collect::<anyhow::Result<_>>()?,
            subject: cells.subject()?,
            recipient: cells.parsed("recipient")?,
            role: cells.parsed("role")?,
            purpose: cells.parsed("purpose")?.context("it has no `purpose`")?,
            expires_at: cells.time("expires_at")?,
            granted_at: cells.time("granted_at")?,
            granted_by: cells
                .one("granted_by")?
                .map(|role| role.to_lowercase().parse())
                .transpose()
                .context("`granted_by`")?,
            notice: cells.one("notice")?.map(Personal::from),
            language: cells.parsed("language")?,
        };
        let (id, withdrawn_at): (Option<GrantId>, _) = (cells.parsed("id")?, cells.time("withdrawn_at")?);
        cells.0.first().map_or(Ok(()), |(column, _)| Err(unknown(column, GRANT_COLUMNS.iter())))?;
        id.clone().map_or(Ok(()), |id| self.note_id(id, record))?;
        let (has_id, mut new) =
            (id.is_some(), Box::new(self.acts.check_grant(id, self.as_declared(request))?));
        new.withdrawn_at = withdrawn_at;
        Ok(ImportRow::Grant { alike: self.acts.alike(&new.terms), new, has_id })
    }

    /// `text` is one kind, such as `date of birth`, or several with spaces between them.
    fn kinds_in(&self, text: &str) -> Vec<anyhow::Result<Kind>> {
        let named = |text: &str| self.kind(self.own_name(&table::name(text)));
        let unknown =
            || anyhow!("`kinds` has one that is unknown; use: {}", output::joined(&self.acts.policy.kinds));
        named(text).map_or_else(
            || text.split_whitespace().map(|word| named(word).ok_or_else(unknown)).collect(),
            |kind| vec![Ok(kind)],
        )
    }

    /// A name that is not declared takes the letter case of one that is.
    fn as_declared(&self, request: GrantRequest) -> GrantRequest {
        fn respelt<'n, N: Clone + PartialEq + Display + 'n>(
            name: N,
            declared: impl Iterator<Item = &'n N>,
        ) -> N {
            let alike = declared.filter(|other| other.to_string().eq_ignore_ascii_case(&name.to_string()));
            alike.max_by_key(|other| **other == name).cloned().unwrap_or(name)
        }
        let consents = || self.acts.policy.recipients.iter().map(|recipient| &recipient.consent);
        GrantRequest {
            recipient: request
                .recipient
                .map(|name| respelt(name, consents().map(|consent| &consent.recipient))),
            role: request.role.map(|role| respelt(role, consents().flat_map(|consent| &consent.role))),
            purpose: respelt(request.purpose, consents().flat_map(|consent| &consent.purposes)),
            ..request
        }
    }

    fn note_id(&mut self, id: GrantId, record: &Record) -> anyhow::Result<()> {
        let hash = self.ids.hasher().hash_one(&record.cells);
        match self.ids.entry(id) {
            Entry::Occupied(first) => {
                ensure!(first.get().1 == hash, "line {} has this id too, with other terms", first.get().0)
            }
            Entry::Vacant(slot) => _ = slot.insert((record.line, hash)),
        }
        Ok(())
    }
}

impl<'r> Cells<'r> {
    fn all(&mut self, column: &str) -> impl Iterator<Item = &'r str> {
        self.0.extract_if(.., move |(name, _)| *name == column).map(|(_, cell)| cell)
    }

    fn one(&mut self, column: &str) -> anyhow::Result<Option<&'r str>> {
        match self.all(column).collect::<Vec<_>>()[..] {
            [_, _, ..] => {
                bail!("more than one cell gives the `{column}`; leave the others out with --ignore")
            }
            ref cells => Ok(cells.first().copied()),
        }
    }

    fn subject(&mut self) -> anyhow::Result<Personal> {
        self.one("subject")?.map(Personal::from).context("it names no `subject`")
    }

    fn parsed<T: FromStr<Err: Display>>(&mut self, column: &str) -> anyhow::Result<Option<T>> {
        self.one(column)?.map(|cell| cell.parse().map_err(|error| anyhow!("`{column}`: {error}"))).transpose()
    }

    fn time(&mut self, column: &str) -> anyhow::Result<Option<Timestamp>> {
        self.one(column)?
            .map(|cell| time::written(cell).map_err(|fault| anyhow!("`{column}` {fault}")))
            .transpose()
    }
}

/// The values in one cell, without what a spreadsheet or a data frame does to them.
fn values(kind: Kind, cell: &str) -> anyhow::Result<Vec<Personal>> {
    ensure!(!cell.starts_with('{'), "it is an object; give a string, or a list of strings");
    let is_serial = kind == "date_of_birth" && cell.len() == 5 && cell.parse::<u32>().is_ok();
    ensure!(!is_serial, "it is a spreadsheet's serial number for a date; format the column as a date");
    let is_number = kind.spelling() == Spelling::Digits;
    ensure!(
        !is_number || !cell.to_lowercase().contains("e+"),
        "a spreadsheet has rounded this number; save the column as text"
    );
    ensure!(
        kind == "address" || is_number || kind == "email" || !cell.contains('\n'),
        "it has several lines; a quote may not be closed"
    );
    let separators: &[char] = if kind == "email" {
        &[';', ',', '\n']
    } else if is_number {
        &[';', '\n']
    } else {
        &[]
    };
    let values = cell.split(separators).map(str::trim).filter(|value| !value.is_empty());
    Ok(values
        .map(|value| {
            if is_number { value.trim_start_matches('\'').trim_end_matches(".0") } else { value }.into()
        })
        .collect())
}

fn unknown(column: &str, known: impl Iterator<Item = impl Display>) -> anyhow::Error {
    anyhow!(
        "the column `{column}` is unknown; leave it out with `--ignore {column}`, or name it one of: {}",
        output::joined(known)
    )
}
