//! Joins a page's glyphs into lines, in the order in which they are drawn. Distances are in font sizes.

use compact_str::CompactString;

/// The least gap between words.
const WORD_GAP: f64 = 0.1;
/// The least gap between cells, on a page that draws its spaces and on one that only leaves room for them.
const CELL_GAP: (f64, f64) = (0.3, 1.0);
/// A line ends where the next glyph is this far above, below or behind.
const JUMP: f64 = 0.6;
/// A footnote's number is raised at least so far.
const RISE: f64 = 0.2;
/// So many narrow gaps in a row, each after one glyph, are the spacing of letters.
const MIN_SPACED: usize = 4;
const MAX_SPACING: f64 = 0.5;

pub(super) struct Glyph {
    pub(super) text: CompactString,
    pub(super) left: f64,
    pub(super) right: f64,
    /// It grows down the page.
    pub(super) baseline: f64,
    pub(super) size: f64,
}

/// A line of a paragraph or of one cell.
pub(super) struct Line {
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
}

pub(super) fn of(glyphs: &[Glyph]) -> Vec<Line> {
    let gaps = gaps(glyphs);
    let drawn = glyphs.iter().filter(|glyph| glyph.is_space()).count();
    let implied = gaps.iter().filter(|gap| (WORD_GAP..CELL_GAP.1).contains(gap)).count();
    let cell_gap = if 4 * drawn > implied { CELL_GAP.0 } else { CELL_GAP.1 };

    let (mut lines, mut follows_space) = (Vec::<Line>::new(), false);
    for (glyph, gap) in glyphs.iter().zip(gaps) {
        if glyph.is_space() {
            follows_space = true;
            continue;
        }
        // A justified line stretches its spaces, and a cell may end in one.
        let widest = if follows_space { CELL_GAP.1 } else { cell_gap };
        match lines.last_mut().filter(|line| gap < widest && line.leads_to(glyph)) {
            Some(line) => line.push(glyph, follows_space || gap > WORD_GAP),
            None => lines.push(Line::from(glyph)),
        }
        follows_space = false;
    }
    lines
}

/// The gap before each glyph, less the spacing of its word's letters.
fn gaps(glyphs: &[Glyph]) -> Vec<f64> {
    let between = glyphs.windows(2).map(|pair| (pair[1].left - pair[0].right) / pair[1].size);
    let mut gaps: Vec<_> = [0.0].into_iter().chain(between).collect();
    let is_narrow = |gap: &f64| (WORD_GAP / 2.0..MAX_SPACING).contains(gap);
    for stretch in gaps.chunk_by_mut(|one, next| is_narrow(one) && is_narrow(next)) {
        if stretch.len() >= MIN_SPACED {
            let mut sorted = stretch.to_vec();
            let usual = *sorted.select_nth_unstable_by(stretch.len() / 2, f64::total_cmp).1;
            stretch.iter_mut().for_each(|gap| *gap -= usual);
        }
    }
    gaps
}

impl Glyph {
    fn is_space(&self) -> bool {
        !self.text.is_empty() && self.text.trim().is_empty()
    }
}

impl Line {
    /// A script that runs to the left may be drawn that way.
    fn leads_to(&self, glyph: &Glyph) -> bool {
        let size = self.size.max(glyph.size);
        (glyph.baseline - self.baseline).abs() < JUMP * size
            && glyph.right > self.left - JUMP * size
            && (glyph.left > self.right - 2.0 * JUMP * size || !glyph.text.is_ascii())
    }

    fn push(&mut self, glyph: &Glyph, is_apart: bool) {
        let is_raised = self.baseline - glyph.baseline > RISE * self.size;
        let is_note = is_raised && glyph.text.starts_with(char::is_numeric);
        self.text.extend([if is_apart || is_note { " " } else { "" }, &glyph.text]);
        (self.left, self.right) = (self.left.min(glyph.left), self.right.max(glyph.right));
    }
}

impl From<&Glyph> for Line {
    fn from(glyph: &Glyph) -> Self {
        let &Glyph { left, right, baseline, size, .. } = glyph;
        Self { text: glyph.text.to_string(), left, right, baseline, size }
    }
}
