//! Lists what a scan found, and why.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use compact_str::CompactString;
use foldhash::HashMap;
use maskgate_rules::{Decision, Rules};

use crate::cli::output;

const KIND: Style = AnsiColor::Cyan.on_default();
const VALUE: Style = AnsiColor::Red.on_default().bold();
const MASK: Style = AnsiColor::Green.on_default();
const REASON: Style = Style::new().dimmed();

/// Writes to standard error, in colour if that is a terminal. `masks` has one for each replacement.
pub fn findings(name: &str, rules: &Rules, decision: &Decision, masks: &[CompactString]) -> io::Result<()> {
    let mut report = BufWriter::new(AutoStream::auto(io::stderr().lock()));
    let mut reasons = HashMap::default();
    writeln!(report, "{name}: {} findings", masks.len())?;
    for (replacement, mask) in decision.replacements().iter().zip(masks) {
        let (kind, rule) = (replacement.kind, &replacement.rule);
        let value = output::printable(decision.value(replacement));
        let reason = reasons.entry(rule).or_insert_with(|| rules.reason(rule));
        write!(report, "  {KIND}{kind:13}{KIND:#} {VALUE}{value}{VALUE:#} -> {MASK}{mask}{MASK:#} ")?;
        writeln!(report, "{REASON}(rule {rule}: it {reason}){REASON:#}")?;
    }
    report.flush()
}
