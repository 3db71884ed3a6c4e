//! All the text of one exchange, in one buffer.

use std::ops::Range;

use maskgate_vocab::Kind;

/// A field's name says what it holds at its end, so only this many bytes of it are kept.
const MAX_LABEL: usize = 48;
/// Fields in which software introduces itself, in words that read as names.
const SIGNATURES: [&str; 5] = ["user-agent", "user_agent", "useragent", "x-user-agent", "sec-ch-ua"];

/// Pieces of text, each followed by a zero byte that no finding crosses. One pass over one buffer costs
/// the same for a thousand short strings as for one long one.
#[derive(Default)]
pub struct Texts {
    buffer: String,
    labels: String,
    fields: Vec<Field>,
    /// The values that a field rule gave a kind.
    pub(crate) declared: Vec<(Range<usize>, Kind)>,
    /// Where the stand-in for each line of a quoted file starts, and that line.
    files: Vec<(usize, Box<str>)>,
}

/// A value and its label. A large body has millions, hence the narrow offsets.
struct Field {
    value: Range<u32>,
    label: Range<u32>,
}

impl Texts {
    /// The most text that one exchange may hold, whatever the configuration says.
    pub const MAX_BYTES: usize = 1 << 30;

    /// The piece that stands for a line of a quoted file. Detectors would find keys and names in base64 by chance.
    pub const FILE: &str = "*";

    pub fn with_capacity(bytes: usize) -> Self {
        Self { buffer: String::with_capacity(bytes), ..Self::default() }
    }

    /// One unlabelled piece.
    pub fn of(text: &str) -> Self {
        let mut texts = Self::with_capacity(text.len() + 1);
        texts.push_value(text, "", None);
        texts
    }

    /// Adds the name of a field.
    pub fn push_name(&mut self, name: &str) {
        self.buffer.push_str(name);
        self.buffer.push('\0');
    }

    /// Adds a value from the field named `label`. With a `kind`, the whole value is a finding.
    pub fn push_value(&mut self, value: &str, label: &str, kind: Option<Kind>) {
        let range = self.buffer.len()..self.buffer.len() + value.len();
        self.push_name(value);
        if value.len() > 1 {
            let label =
                self.intern(&label[label.ceil_char_boundary(label.len().saturating_sub(MAX_LABEL))..]);
            self.fields.push(Field { value: range.start as u32..range.end as u32, label });
        }
        self.declared.extend(kind.filter(|_| !value.trim().is_empty()).map(|kind| (range, kind)));
    }

    /// Adds a line of a quoted file, which is a finding as a whole.
    pub fn push_file(&mut self, line: &str) {
        self.files.push((self.end(), line.into()));
        self.push_name(Self::FILE);
    }

    /// How much base64 the quoted files have together.
    pub fn file_bytes(&self) -> usize {
        self.files.iter().map(|(_, line)| line.len()).sum()
    }

    pub(crate) fn file_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.files.iter().map(|&(start, _)| start..start + Self::FILE.len())
    }

    /// The text at `range`, or the line of a file that it stands for.
    pub(crate) fn value(&self, range: &Range<usize>) -> &str {
        let file = self.files.binary_search_by_key(&range.start, |&(start, _)| start);
        file.map_or_else(|_| self.get(range), |index| &self.files[index].1)
    }

    /// Where the next piece will start. A piece takes its length plus one.
    pub fn end(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn span(&self) -> Range<usize> {
        0..self.end()
    }

    pub fn get(&self, range: &Range<usize>) -> &str {
        &self.buffer[range.clone()]
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.buffer
    }

    /// Each value's range and label.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (Range<usize>, &str)> {
        self.fields.iter().map(|field| self.open(field))
    }

    /// The range and label of the value that holds the byte `at`.
    pub(crate) fn field_at(&self, at: usize) -> Option<(Range<usize>, &str)> {
        let field = self.fields.get(self.fields.partition_point(|field| field.value.end as usize <= at))?;
        (field.value.start as usize <= at).then(|| self.open(field))
    }

    /// Whether the byte `at` is in a value that a person may have written: no name, and no client's
    /// signature.
    pub(crate) fn is_free_text(&self, at: usize) -> bool {
        let is_signature = |label: &str| SIGNATURES.iter().any(|name| label.eq_ignore_ascii_case(name));
        self.field_at(at).is_some_and(|(_, label)| !is_signature(label))
    }

    /// Whether `range` is all of a value, but for spaces around it.
    pub(crate) fn is_whole_value(&self, range: &Range<usize>) -> bool {
        self.field_at(range.start).is_some_and(|(value, _)| {
            value.len() <= range.len() + 8 && self.buffer[value].trim() == self.buffer[range.clone()].trim()
        })
    }

    fn open(&self, field: &Field) -> (Range<usize>, &str) {
        let wide = |range: &Range<u32>| range.start as usize..range.end as usize;
        (wide(&field.value), &self.labels[wide(&field.label)])
    }

    fn intern(&mut self, label: &str) -> Range<u32> {
        if !self.labels.ends_with(label) {
            self.labels.push_str(label);
        }
        (self.labels.len() - label.len()) as u32..self.labels.len() as u32
    }
}
