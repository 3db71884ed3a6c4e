//! Blocks that a recipient signed or encrypted, such as a model's thinking, when the agent sends them back.
//!
//! One that this recipient issued to this agent leaves byte for byte. Any other is ordinary text. One that
//! may hold what can no longer leave is dropped, and so is one whose signature covers earlier turns that
//! are now masked differently: the recipient would refuse it on every turn from then on.

use foldhash::HashSet;
use jiff::Timestamp;
use maskgate_rules::{Texts, TokenId};
use maskgate_schemas::{Action, Pseudonym, Tally};
use maskgate_store::Issue;
use maskgate_vocab::Kind;
use maskgate_wire::SealedBlock;
use sha2::{Digest, Sha256};

use super::{Caller, Refusal, message::Message, recall::Admitted};
use crate::gateway::Facts;

#[derive(Default)]
pub struct Sealed {
    /// The texts that are not inspected, because they leave as they came or not at all.
    pub issued: HashSet<String>,
    blocks: Vec<Block>,
}

struct Block {
    bound_to: Option<usize>,
    /// Stands for the block in the fingerprint of later turns, if it is dropped.
    fingerprint: i64,
    /// For each of its texts that was issued, the times that it was and may still go back.
    issues: Vec<Vec<Issue>>,
}

pub async fn recognise(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    now: Timestamp,
) -> Result<Sealed, Refusal> {
    let may_leave = |(kind, owner): &(Kind, Option<Pseudonym>)| match caller.recipient.persona.action(*kind) {
        Action::Clear => true,
        action => action != Action::Block && admitted.permit.uncovers(*kind, owner.as_ref()),
    };
    let mut sealed = Sealed::default();
    for SealedBlock { texts, bound_to, is_droppable } in message.protocol.sealed_blocks(&message.body) {
        let hashes: Vec<[u8; 32]> = texts.iter().map(|text| Sha256::digest(text).into()).collect();
        let fingerprint = hashes
            .iter()
            .flat_map(|hash| hash.first_chunk())
            .fold(0, |sum: i64, &start| sum.wrapping_add(i64::from_le_bytes(start)));
        let mut block = Block { bound_to, fingerprint, issues: Vec::new() };
        let issues = facts.snapshot.issues(&admitted.scope, &hashes, now).await?;
        for (text, mut issues) in texts.into_iter().zip(issues).filter(|(_, issues)| !issues.is_empty()) {
            let is_stale = holds_known_value(facts, caller, admitted, &text, now).await?;
            issues.retain(|issue| !is_stale && issue.uncovered.iter().all(may_leave));
            if is_droppable || !issues.is_empty() {
                sealed.issued.insert(text);
                block.issues.push(issues);
            }
        }
        sealed.blocks.push(block);
    }
    Ok(sealed)
}

/// A recipient may well write something that looks personal, and gets that back. But a value that has
/// become known since it wrote it must not leave again.
async fn holds_known_value(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    text: &str,
    now: Timestamp,
) -> Result<bool, Refusal> {
    let findings =
        admitted.findings(&facts.snapshot, facts.policy.rules.inspect(Texts::of(text)), now).await?;
    let decision = findings.decide(&caller.recipient.persona, &admitted.permit);
    Ok(decision.map_or(true, |decision| {
        decision.replacements().iter().any(|replacement| replacement.is_known_value())
    }))
}

impl Sealed {
    /// Which blocks to drop, given the masks in each turn, and what a block in the reply will be issued under.
    pub fn settle(self, mut in_turns: Vec<(usize, TokenId)>, tallies: &[Tally]) -> (Vec<bool>, Issue) {
        in_turns.sort_unstable();
        let mut marks: Vec<(usize, i64)> =
            in_turns.into_iter().rev().map(|(turn, token)| (turn, token.0)).collect();
        let in_clear = tallies.iter().filter(|tally| tally.action == Action::Clear);
        let mut next =
            Issue { prefix: 0, uncovered: in_clear.map(|tally| (tally.kind, tally.owner.clone())).collect() };
        let mut add_turns_before = |marks: &mut Vec<(usize, i64)>, end: usize| {
            while let Some((_, mark)) = marks.pop_if(|(turn, _)| *turn < end) {
                next.prefix = next.prefix.wrapping_add(mark);
            }
            next.prefix
        };
        let mut inherited = Vec::new();
        let dropped = self.blocks.into_iter().map(|Block { bound_to, fingerprint, issues }| {
            let prefix = bound_to.map(|turn| add_turns_before(&mut marks, turn));
            let fitting = issues.into_iter().map(|issues| {
                issues.into_iter().find(|issue| prefix.is_none_or(|prefix| prefix == issue.prefix))
            });
            let kept = fitting.collect::<Option<Vec<_>>>();
            marks.extend(bound_to.filter(|_| kept.is_none()).map(|turn| (turn, fingerprint)));
            // What a block may hold, the recipient may repeat in the next one.
            kept.map(|issues| inherited.extend(issues.into_iter().flat_map(|issue| issue.uncovered)))
                .is_none()
        });
        let dropped = dropped.collect();
        add_turns_before(&mut marks, usize::MAX);
        next.uncovered.extend(inherited);
        next.uncovered.sort();
        next.uncovered.dedup();
        (dropped, next)
    }
}
