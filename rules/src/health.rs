//! A condition or a medication is personal data only when it is someone's.

use crate::{
    Finding, Texts,
    detect::NEIGHBOURHOOD,
    inspection::{FIELD_RULE, TERM_RULE},
};

const IDENTIFYING: [&str; 10] = [
    "person",
    "username",
    "email",
    "phone",
    "address",
    "date_of_birth",
    "national_id",
    "card",
    "iban",
    "account",
];

/// Keeps a finding about health only if the same piece of text identifies someone, or if it fills a field
/// beside one that does. `findings` are in order.
pub(crate) fn drop_general_talk(findings: &mut Vec<Finding>, texts: &Texts) {
    if !findings.iter().any(needs_someone) {
        return;
    }
    let identifies = |finding: &&Finding| IDENTIFYING.contains(&finding.kind.as_str());
    let starts: Vec<usize> = findings.iter().filter(identifies).map(|finding| finding.range.start).collect();
    let is_someones = |finding: &Finding| {
        let Some((field, _)) = texts.field_at(finding.range.start) else { return false };
        let margin = if texts.is_whole_value(&finding.range) { NEIGHBOURHOOD } else { 0 };
        let first = starts.partition_point(|start| start + margin < field.start);
        starts.get(first).is_some_and(|&start| start < field.end + margin)
    };
    findings.retain(|finding| !needs_someone(finding) || is_someones(finding));
}

/// What the configuration itself lists is always a finding.
fn needs_someone(finding: &Finding) -> bool {
    (finding.kind == "condition" || finding.kind == "medication")
        && finding.rule != FIELD_RULE
        && finding.rule != TERM_RULE
}
