//! Every way of altering an export is caught, at the line where it was done.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod log;

use maskgate_audit::{
    Checkpoint, Exporter, Fault, Position,
    merkle::{self, Tree},
};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use self::log::{Log, attestation, signer, verify};

/// An export of the logs that are not `left_out`, under a checkpoint of all.
fn export_all(logs: &[Log], left_out: Option<usize>) -> Vec<String> {
    let mut out = Vec::new();
    let mut exporter =
        Exporter::new(logs.iter().map(|log| (log, log.0.len() as u64)).collect(), None, &mut out);
    for (log, records) in (0..).zip(logs).filter(|(log, _)| Some(usize::from(*log)) != left_out) {
        (0..).zip(&records.0).for_each(|(index, one)| exporter.write(Position { log, index }, one).unwrap());
    }
    exporter.finish(&signer(1), Vec::new(), &[]).unwrap();
    String::from_utf8(out).unwrap().lines().map(Into::into).collect()
}

fn several_logs() -> impl Strategy<Value = Vec<Log>> {
    prop::collection::vec((1..20u64).prop_map(Log::of), 2..6)
}

/// The index of the line that a fault names, if it names one.
fn blamed(lines: &[String]) -> Option<usize> {
    match verify(&[lines], Vec::new()).err().unwrap() {
        Fault::Changed(spot)
        | Fault::Misplaced(spot)
        | Fault::Headless(spot)
        | Fault::Missing { found: spot, .. } => Some(spot.line as usize - 1),
        Fault::Malformed(line) | Fault::Trailing(line) => Some(line as usize - 1),
        _ => None,
    }
}

/// An export of three records or more, and whether it is a whole run.
fn exports() -> impl Strategy<Value = (Vec<String>, bool)> {
    (0..40u64, 7..70u64, 1..4usize, any::<bool>()).prop_map(|(start, count, step, is_archived)| {
        let start = if is_archived { start } else { 0 };
        (Log::of(start + count).export(start..start + count, step, &[]), step == 1)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_untouched_export_verifies((lines, _) in exports()) {
        prop_assert_eq!(verify(&[&lines], Vec::new())?.count as usize, lines.len() - 1);
    }

    #[test]
    fn a_changed_record_is_named((mut lines, _) in exports(), first: Index, second: Index) {
        let places = [first, second].map(|place| place.index(lines.len() - 1));
        places.iter().for_each(|&at| lines[at] = lines[at].replace("original", "altered"));
        prop_assert_eq!(blamed(&lines), places.into_iter().min());
    }

    #[test]
    fn any_changed_character_is_caught((mut lines, _) in exports(), line: Index, column: Index) {
        let line = line.get_mut(&mut lines);
        let (at, old) = *column.get(&line.char_indices().collect::<Vec<_>>());
        line.replace_range(at..at + old.len_utf8(), if old == '7' { "8" } else { "7" });
        prop_assert!(verify(&[&lines], Vec::new()).is_err());
    }

    #[test]
    fn a_removed_record_is_caught((mut lines, is_run) in exports(), at: Index) {
        let at = at.index(lines.len() - 1);
        lines.remove(at);
        prop_assert_eq!(blamed(&lines), (is_run && at < lines.len() - 1).then_some(at));
    }

    #[test]
    fn an_added_record_is_named((mut lines, _) in exports(), at: Index, is_copy: bool) {
        let at = at.index(lines.len() - 1);
        lines.insert(at, if is_copy { lines[at].clone() } else { lines[at].replace("original", "forged") });
        prop_assert_eq!(blamed(&lines), Some(at + usize::from(is_copy)));
    }

    #[test]
    fn reordered_records_are_named((mut lines, is_run) in exports(), first: Index, distance: Index) {
        let first = first.index(lines.len() - 2);
        let second = first + 1 + distance.index(lines.len() - 2 - first);
        lines.swap(first, second);
        prop_assert_eq!(blamed(&lines), Some(first + usize::from(!is_run)));
    }

    #[test]
    fn a_cut_tail_is_caught_with_or_without_its_checkpoint((mut lines, _) in exports(), at: Index, keeps_end: bool) {
        lines.drain(at.index(lines.len() - 1)..lines.len() - usize::from(keeps_end));
        prop_assert!(verify(&[&lines], Vec::new()).is_err());
    }

    #[test]
    fn a_log_that_was_rewritten_and_signed_again_fails_against_an_earlier_checkpoint(
        (held, more) in (1..60u64, 0..30u64), at: Index, start: Index, step in 1..3usize, removes: bool
    ) {
        let (honest, at) = (Log::of(held + more), at.index(held as usize));
        let mut rewritten = honest.clone();
        if removes { _ = rewritten.0.remove(at) } else { rewritten.0[at] = attestation(999) }
        let export = |log: &Log| {
            let size = log.0.len();
            log.export(start.index(size + 1) as u64..size as u64, step, &[held])
        };
        verify(&[&export(&honest)], honest.checkpoint(held))?;
        verify(&[&export(&rewritten)], Vec::new())?;
        let fault = verify(&[&export(&rewritten)], honest.checkpoint(held)).err();
        let is_caught = matches!(fault, Some(Fault::Rewritten(_) | Fault::Shrunk { .. }));
        prop_assert!(is_caught);
    }

    #[test]
    fn archives_must_lead_to_the_export_after_them(archived in 2..50u64, more in 1..50u64, held: Index) {
        let (log, size) = (Log::of(archived + more), archived + more);
        let (archive, rest) = (log.export(0..archived, 1, &[]), log.export(archived..size, 1, &[]));
        let held = log.checkpoint(held.index(size as usize + 1) as u64);
        prop_assert_eq!(verify(&[&archive, &rest], held)?.count, size);

        let mut other = log.clone();
        other.0[0] = attestation(999);
        for wrong in [other.export(0..archived, 1, &[]), log.export(0..archived - 1, 1, &[]), log.export(0..archived, 2, &[])] {
            prop_assert!(verify(&[&wrong, &rest], Vec::new()).is_err());
        }
    }

    #[test]
    fn any_line_that_is_changed_or_removed_in_several_logs_is_caught(logs in several_logs(), at: Index, removes: bool) {
        let mut lines = export_all(&logs, None);
        prop_assert_eq!(verify(&[&lines], Vec::new())?.count as usize, lines.len() - 1);
        let at = at.index(lines.len() - 1);
        if removes { _ = lines.remove(at) } else { lines[at] = lines[at].replace("original", "altered") }
        prop_assert!(verify(&[&lines], Vec::new()).is_err());
    }

    #[test]
    fn a_missing_log_is_named_whether_or_not_the_rest_was_signed_again(logs in several_logs(), gone: Index) {
        let (gone, whole) = (gone.index(logs.len()), export_all(&logs, None));
        let mut lines = export_all(&logs, Some(gone));
        prop_assert_eq!(verify(&[&lines], Vec::new())?.absent_log(), Some(gone));

        lines.last_mut().unwrap().clone_from(whole.last().unwrap());
        let is_named = |fault| matches!(fault, Some(Fault::InLog(log, _)) if usize::from(log) == gone);
        prop_assert!(is_named(verify(&[&lines], Vec::new()).err()));

        let (held, mut fewer) = (Checkpoint::all(whole.last().unwrap())?, logs.clone());
        fewer[gone].0.clear();
        prop_assert!(is_named(verify(&[&export_all(&fewer, None)], held).err()));
    }

    #[test]
    fn several_logs_may_grow_and_be_joined_by_more(logs in several_logs(), more in 0..9u64) {
        let held = Checkpoint::all(export_all(&logs, None).last().unwrap())?;
        let mut grown: Vec<_> = logs.iter().map(|log| Log::of(log.0.len() as u64 + more)).chain([Log::of(more)]).collect();
        verify(&[&export_all(&grown, None)], held.clone())?;
        grown[1].0[0] = attestation(999);
        prop_assert!(verify(&[&export_all(&grown, None)], held).is_err());
    }

    #[test]
    fn every_consistency_proof_that_is_made_verifies(from in 1..80u64, more in 0..80u64) {
        let (mut log, size) = (&Log::of(from + more), from + more);
        let (old, new) = ((from, log.root(0..from)?), (size, log.root(0..size)?));
        prop_assert!(merkle::is_consistent(old, new, &log.consistency(from, size)?));
    }
}
