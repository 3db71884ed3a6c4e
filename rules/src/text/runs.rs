//! A view's words as arrays, a few thousand at a time, for the detectors that go word by word.

use std::ops::Range;

use super::words;

const RUN_WORDS: usize = 2048;

/// Consecutive words. Those before and after `own` belong to other runs, and are here as context.
pub(crate) struct Run<'a> {
    pub(crate) starts: &'a [u32],
    pub(crate) ends: &'a [u32],
    pub(crate) own: Range<usize>,
}

/// Visits runs that own each word of `text` once, with `behind` and `ahead` words of context where it has
/// them.
#[inline]
pub(crate) fn runs(text: &[u8], behind: usize, ahead: usize, mut visit: impl FnMut(&Run<'_>)) {
    let array = || Vec::with_capacity((text.len() / 4).min(RUN_WORDS) + 64);
    let (mut starts, mut ends, mut first) = (array(), array(), 0);
    for block in words::blocks(text) {
        starts.extend(block.offsets(block.starts).map(|at| at as u32));
        ends.extend(block.offsets(block.ends).map(|at| at as u32));
        if ends.len() >= RUN_WORDS {
            let done = ends.len() - ahead;
            visit(&Run { starts: &starts[..ends.len()], ends: &ends, own: first..done });
            starts.drain(..done - behind);
            ends.drain(..done - behind);
            first = behind;
        }
    }
    visit(&Run { starts: &starts, ends: &ends, own: first..ends.len() });
}

impl Run<'_> {
    #[inline]
    pub(crate) fn word(&self, index: usize) -> Option<Range<usize>> {
        Some(*self.starts.get(index)? as usize..*self.ends.get(index)? as usize)
    }

    /// Fills `picked` with the indexes of its own words that pass `test`. No branch depends on the outcome,
    /// which the processor could not predict.
    #[inline]
    pub(crate) fn pick(&self, picked: &mut Vec<usize>, test: impl Fn(Range<usize>) -> bool) {
        picked.resize(self.own.len(), 0);
        let (slots, mut count) = (&mut picked[..], 0);
        for (index, word) in self.words() {
            slots[count] = index;
            count += usize::from(test(word));
        }
        picked.truncate(count);
    }

    /// Its own words, with their indexes.
    #[inline]
    pub(crate) fn words(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let bounds = self.starts[self.own.clone()].iter().zip(&self.ends[self.own.clone()]);
        self.own.clone().zip(bounds.map(|(&start, &end)| start as usize..end as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_is_owned_once_and_has_its_context() {
        let (text, mut owned) = ("ab cde ".repeat(5000), Vec::new());
        runs(text.as_bytes(), 2, 3, |run| {
            assert!(run.own.start == 2 || owned.is_empty());
            owned.extend(run.words().map(|(_, word)| word));
            assert!(run.own.end + 3 == run.ends.len() || owned.len() == 10_000);
        });
        assert!(owned.into_iter().eq((0..5000).flat_map(|at| [7 * at..7 * at + 2, 7 * at + 3..7 * at + 6])));
    }
}
