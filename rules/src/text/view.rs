//! Simplified copies of a text that detectors read in its place, and the way back to its bytes.

use std::{borrow::Cow, ops::Range};

use super::{escapes, fold::fold};

/// A span of a text with its characters folded, and perhaps its escapes decoded.
pub(crate) struct View {
    span: Range<usize>,
    /// Absent when the text is its own view.
    copy: Option<String>,
    /// Pairs of an offset here and the same offset in the text. Between two, both advance in step.
    anchors: Vec<(u32, u32)>,
}

/// `value` with its escapes decoded and its characters folded.
pub(crate) fn plain(value: &str) -> Cow<'_, str> {
    if is_plain(value) {
        return Cow::Borrowed(value);
    }
    let mut builder = Builder::new(value);
    builder.unescape(0..value.len());
    Cow::Owned(builder.copy)
}

/// Whether `value` is surely as [`plain`] would make it.
#[inline]
pub(crate) fn is_plain(value: &str) -> bool {
    value.is_ascii() && memchr::memchr3(b'\\', b'%', b'&', value.as_bytes()).is_none()
}

impl View {
    /// Both views of `span`, which ends in a zero byte.
    pub(crate) fn both(text: &str, span: Range<usize>) -> [Self; 2] {
        [Self::folded(text, span.clone()), Self::unescaped(text, span)]
    }

    pub(crate) fn folded(text: &str, span: Range<usize>) -> Self {
        if text[span.clone()].is_ascii() {
            return Self { span, copy: None, anchors: Vec::new() };
        }
        let mut builder = Builder::new(text);
        builder.copy.reserve(span.len());
        builder.fold(span.clone());
        builder.finish(span)
    }

    /// The lines of `span` that hold an escape, decoded. What looks like an escape may be none, as in
    /// `C:\robert`, so this view is read beside the folded one and not in its place.
    fn unescaped(text: &str, span: Range<usize>) -> Self {
        let (text, mut builder) = (&text[..span.end], Builder::new(text));
        let (bytes, mut done) = (text.as_bytes(), span.start);
        while let Some((escape, _)) = escapes::next(text, done) {
            let start =
                memchr::memrchr2(b'\n', 0, &bytes[done..escape.start]).map_or(done, |at| done + at + 1);
            done = memchr::memchr2(b'\n', 0, &bytes[escape.end..]).map_or(text.len(), |at| escape.end + at);
            builder.anchor(start);
            builder.unescape(start..done);
            builder.copy.push('\0');
        }
        builder.finish(span)
    }

    pub(crate) fn read<'a>(&'a self, text: &'a str) -> &'a str {
        self.copy.as_deref().unwrap_or_else(|| &text[self.span.clone()])
    }

    /// The bytes of `text` that `range` of this view came from.
    #[inline]
    pub(crate) fn locate(&self, range: Range<usize>, text: &str) -> Range<usize> {
        if self.copy.is_none() {
            return self.span.start + range.start..self.span.start + range.end;
        }
        let before = self.anchors.partition_point(|&(at, _)| at as usize <= range.start);
        let inside = self.anchors[before..].iter().take_while(|&&(at, _)| at as usize <= range.end).count();
        let (start, end) = (self.offset(range.start, before), self.offset(range.end, before + inside));
        text.floor_char_boundary(start)..text.ceil_char_boundary(end)
    }

    /// The offset in the text for `here`, which lies at or after so many `anchors`.
    fn offset(&self, here: usize, anchors: usize) -> usize {
        let (before, after) = self.anchors.split_at(anchors);
        let there =
            before.last().map_or(self.span.start + here, |&(at, there)| there as usize + here - at as usize);
        // Inside a character that folded into several, offsets run ahead of the text's.
        after.first().map_or(there, |&(_, next)| there.min(next as usize))
    }
}

struct Builder<'a> {
    text: &'a str,
    copy: String,
    anchors: Vec<(u32, u32)>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, copy: String::new(), anchors: Vec::new() }
    }

    fn unescape(&mut self, mut range: Range<usize>) {
        while let Some((escape, character)) = escapes::next(&self.text[..range.end], range.start) {
            self.fold(range.start..escape.start);
            range.start = escape.end;
            self.push(character, escape);
        }
        self.fold(range);
    }

    fn fold(&mut self, mut range: Range<usize>) {
        loop {
            let rest = &self.text[range.clone()];
            let whole_blocks =
                16 * rest.as_bytes().as_chunks::<16>().0.iter().take_while(|block| block.is_ascii()).count();
            let ascii = whole_blocks + rest[whole_blocks..].bytes().take_while(u8::is_ascii).count();
            self.copy.push_str(&rest[..ascii]);
            let Some(character) = rest[ascii..].chars().next() else { return };
            let start = range.start + ascii;
            range.start = start + character.len_utf8();
            self.push(character, start..range.start);
        }
    }

    fn push(&mut self, character: char, source: Range<usize>) {
        let before = self.copy.len();
        fold(character, &mut self.copy);
        if self.copy.len() - before != source.len() {
            self.anchor(source.end);
        }
    }

    fn anchor(&mut self, there: usize) {
        self.anchors.push((self.copy.len() as u32, there as u32));
    }

    fn finish(self, span: Range<usize>) -> View {
        View { span, copy: Some(self.copy), anchors: self.anchors }
    }
}
