//! `maskgate scan`

mod report;

use std::{
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use maskgate_rules::{Persona, Rules, Texts};
use maskgate_schemas::{ScanInput, ScanOutput, ScanSpan};

use super::{
    Places, output,
    progress::{Progress, open},
};
use crate::{
    quote,
    trial::{Tried, Trier},
};

const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Args)]
pub struct Scan {
    /// The files to scan [default: standard input]
    files: Vec<PathBuf>,
    /// Read lines of {"id", "text"}, and print lines of {"id", "spans": [{"start", "end", "kind"}]}
    #[arg(long)]
    jsonl: bool,
    #[arg(long, default_value = Persona::DEFAULT, conflicts_with = "jsonl")]
    persona: String,
}

impl Scan {
    pub fn run(self, places: &Places) -> anyhow::Result<()> {
        let policy = places.policy_or_defaults()?;
        let trier = Trier::new(&policy, &self.persona)?;
        let mut out = BufWriter::new(io::stdout().lock());
        let standard_input = [PathBuf::from("-")];
        for path in if self.files.is_empty() { &standard_input[..] } else { &self.files } {
            let (name, input) = open(path, "scanning")?;
            let scanned = if self.jsonl {
                lines(&trier, input, &mut out)
            } else {
                show(&trier, &policy.rules, path, &name, input, &mut out)
            };
            out.flush()?;
            scanned.with_context(|| name)?;
        }
        Ok(())
    }
}

fn lines(trier: &Trier<'_>, input: impl Read, out: &mut impl Write) -> anyhow::Result<()> {
    for (number, line) in (1..).zip(BufReader::new(input).lines()) {
        let line = line.with_context(|| format!("line {number}"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        ensure!(
            line.len() <= MAX_FILE_BYTES,
            "line {number} is longer than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        );
        let ScanInput { id, text } = serde_json::from_str(line).map_err(|error| {
            anyhow!(
                "line {number} is not {{\"id\", \"text\"}}: {}",
                quote::without_values(error).replace("line 1 ", "")
            )
        })?;
        let findings = trier.find(Texts::of(text.reveal()));
        let spans = findings.outermost().map(|finding| ScanSpan {
            start: finding.range.start,
            end: finding.range.end,
            kind: finding.kind,
        });
        serde_json::to_writer(&mut *out, &ScanOutput { id, spans: spans.collect() })
            .map_err(io::Error::from)?;
        writeln!(out)?;
    }
    Ok(())
}

/// Writes the masked text to `out`, and the findings to standard error, so that the text can be piped.
fn show(
    trier: &Trier<'_>,
    rules: &Rules,
    path: &Path,
    name: &str,
    mut input: Progress,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut body = Vec::new();
    input.by_ref().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut body)?;
    ensure!(body.len() <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    input.show_work();
    let Tried { decision, masks, masked } = trier.mask(&body, maskgate_wire::content_type_of(path))?;
    drop(input);
    report::findings(name, rules, &decision, &masks)?;
    let masked = masked.unwrap_or(body);
    if io::stdout().is_terminal() {
        return Ok(String::from_utf8_lossy(&masked)
            .lines()
            .try_for_each(|line| writeln!(out, "{}", output::printable(&line.replace('\t', "    "))))?);
    }
    Ok(out.write_all(&masked)?)
}
