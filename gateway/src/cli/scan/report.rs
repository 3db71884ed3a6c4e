//! Lists what a scan found, and why.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use foldhash::HashMap;
use maskgate_rules::{Decision, Rules, TokenId};

use crate::cli::output;

const KIND: Style = AnsiColor::Cyan.on_default();
const VALUE: Style = AnsiColor::Red.on_default().bold();
const MASK: Style = AnsiColor::Green.on_default();
const REASON: Style = Style::new().dimmed();

/// Writes to standard error, in colour if that is a terminal. `tokens` has one for each replacement.
pub fn findings(name: &str, rules: &Rules, decision: &Decision, tokens: &[TokenId]) -> io::Result<()> {
    let mut report = BufWriter::new(AutoStream::auto(io::stderr().lock()));
    let mut reasons = HashMap::default();
    writeln!(report, "{name}: {} findings", tokens.len())?;
    for (replacement, token) in decision.replacements().iter().zip(tokens) {
        let (kind, rule) = (replacement.kind, &replacement.rule);
        let (value, mask) = (output::printable(decision.value(replacement)), replacement.mask(*token));
        let reason = reasons.entry(rule).or_insert_with(|| rules.reason(rule));
        write!(report, "  {KIND}{kind:13}{KIND:#} {VALUE}{value}{VALUE:#} -> {MASK}{mask}{MASK:#} ")?;
        writeln!(report, "{REASON}(rule {rule}: it {reason}){REASON:#}")?;
    }
    report.flush()
}
