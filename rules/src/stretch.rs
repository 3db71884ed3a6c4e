//! An exchange's text in the parts that are read apart: each long value, and the short pieces between two.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use crate::{
    Canonical, Filter, Texts,
    detect::{Detector, Reading},
    known::{Round, Searcher, Sighting},
    memo::{Memo, Note},
    text::View,
};

/// A shorter value costs hardly more to read again than to remember.
const LONG_VALUE: usize = 1024;

pub(crate) struct Stretch {
    pub(crate) span: Range<usize>,
    views: OnceLock<[View; 2]>,
    note: Option<Arc<Note>>,
}

/// Lets the detectors read all of `texts`, but for the long values that the memo has for this agent.
pub(crate) fn read<'d>(
    detector: &'d Detector,
    texts: &Texts,
    memo: Option<(&Memo, &str)>,
) -> (Vec<Stretch>, Reading<'d>) {
    let (mut stretches, mut all) = (Vec::new(), Reading::default());
    for (span, label) in spans(texts) {
        let (start, mut stretch) = (span.start, Stretch { span, views: OnceLock::new(), note: None });
        let place = memo
            .zip(label)
            .map(|((memo, agent), label)| (memo, memo.fingerprint(agent, label, texts.get(&stretch.span))));
        stretch.note = place.and_then(|(memo, key)| memo.get(&key));
        if let Some(note) = &stretch.note {
            note.recall(detector, start, &mut all);
        } else {
            let reading = detector.read(texts, &stretch.span, stretch.views(texts));
            stretch.note = place.map(|(memo, key)| memo.add(key, detector, &reading, start));
            all.append(reading);
        }
        stretches.push(stretch);
    }
    (stretches, all)
}

/// Each with its label, if it is a long value.
fn spans(texts: &Texts) -> impl Iterator<Item = (Range<usize>, Option<&str>)> {
    let long = texts.fields().filter(|(value, _)| value.len() >= LONG_VALUE);
    let long = long.map(|(value, label)| (value.start..value.end + 1, Some(label)));
    let with_those_before = long.chain([(texts.end()..texts.end(), None)]).scan(0, |done, (span, label)| {
        Some([(std::mem::replace(done, span.end)..span.start, None), (span, label)])
    });
    with_those_before.flatten().filter(|(span, _)| !span.is_empty())
}

/// Every sighting of a value of `filters` in order of start, each with its stretch, and whether no value
/// was added to them meanwhile.
pub(crate) fn search<'s>(
    stretches: &'s [Stretch],
    texts: &Texts,
    filters: &[&Filter],
    round: Round,
) -> (Vec<(&'s Stretch, Sighting)>, bool) {
    // A value that is added from here on may be missed, so the stamp is read first.
    let (stamp, mut searcher) = (Filter::stamp(filters), Searcher::new(filters));
    let (mut all, mut sighted) = (Vec::new(), Vec::new());
    for stretch in if searcher.is_idle() { &[] } else { stretches } {
        if !stretch.note.as_ref().is_some_and(|note| note.recall_search(round, stamp, &mut sighted)) {
            stretch.search(texts, &mut searcher, &mut sighted);
            stretch.note.iter().for_each(|note| note.keep_search(round, stamp, &sighted));
        }
        all.extend(sighted.drain(..).map(|sighting| (stretch, sighting)));
    }
    (all, Filter::are_still(filters, stamp))
}

impl Stretch {
    #[inline]
    pub(crate) fn range(&self, Sighting { in_text, .. }: &Sighting) -> Range<usize> {
        self.span.start + in_text.start as usize..self.span.start + in_text.end as usize
    }

    pub(crate) fn form(&self, texts: &Texts, Sighting { view, in_view, .. }: &Sighting) -> Canonical {
        let plain = self.views(texts)[usize::from(*view)].read(texts.as_str());
        Canonical::of_plain(&plain[in_view.start as usize..in_view.end as usize])
    }

    fn search(&self, texts: &Texts, searcher: &mut Searcher<'_>, sighted: &mut Vec<Sighting>) {
        let narrow =
            |range: Range<usize>, start: usize| (range.start - start) as u32..(range.end - start) as u32;
        for (number, view) in (0..).zip(self.views(texts)) {
            searcher.search(view.read(texts.as_str()).as_bytes(), |range, digest, is_marked| {
                let in_text = narrow(view.locate(range.clone(), texts.as_str()), self.span.start);
                sighted.push(Sighting {
                    view: number,
                    in_view: narrow(range, 0),
                    in_text,
                    digest,
                    is_marked,
                });
            });
        }
        sighted.sort_by_key(|sighting| sighting.in_text.start);
    }

    fn views(&self, texts: &Texts) -> &[View; 2] {
        self.views.get_or_init(|| View::both(texts.as_str(), self.span.clone()))
    }
}
