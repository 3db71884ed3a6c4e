//! `maskgate scan`

mod report;

use std::{
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use maskgate_rules::{Decision, Filter, Findings, MaskKey, Permit, Persona, Replacement, Texts};
use maskgate_schemas::{Action, ScanInput, ScanOutput, ScanSpan};
use maskgate_wire::Walk;

use super::{
    Places, output,
    progress::{Progress, open},
};
use crate::{
    pieces::{Gatherer, Masker, Patch},
    policy::{Fields, Policy},
    quote,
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
        let persona = policy.personas.get(&self.persona);
        let persona = persona.with_context(|| {
            format!("unknown persona; use one of: {}", output::joined(policy.personas.keys()))
        })?;
        // These masks are stored nowhere, so their key is thrown away.
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        let mut out = BufWriter::new(io::stdout().lock());
        let standard_input = [PathBuf::from("-")];
        for path in if self.files.is_empty() { &standard_input[..] } else { &self.files } {
            let (name, input) = open(path, "scanning")?;
            let scanned = if self.jsonl {
                lines(&policy, input, &mut out)
            } else {
                show(&policy, persona, &MaskKey::new(&key), path, &name, input, &mut out)
            };
            out.flush()?;
            scanned.with_context(|| name)?;
        }
        Ok(())
    }
}

fn find(policy: &Policy, texts: Texts) -> Findings {
    policy.rules.inspect(texts).sight(&[], &Filter::with_capacity(0)).resolve(&[])
}

fn lines(policy: &Policy, input: impl Read, out: &mut impl Write) -> anyhow::Result<()> {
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
        let findings = find(policy, Texts::of(text.reveal()));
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
    policy: &Policy,
    persona: &Persona,
    key: &MaskKey,
    path: &Path,
    name: &str,
    mut input: Progress,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut body = Vec::new();
    input.by_ref().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut body)?;
    ensure!(body.len() <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    input.show_work();
    let (fields, content_type) = (Fields::default(), maskgate_wire::content_type_of(path));

    let mut gatherer = Gatherer::new(&fields, body.len());
    Walk::new(&mut gatherer, &[], policy.limits.depth).body(&body, content_type)?;
    let decision = find(policy, gatherer.texts).decide(persona, &Permit::for_nobody());
    let decision = decision.map_err(|blocked| {
        anyhow!("it holds a value of kind `{}`, which the persona blocks", blocked.kind)
    })?;
    let patches: Vec<_> = decision.replacements().iter().map(|one| unstored(key, &decision, one)).collect();
    let masks: Vec<_> = patches.iter().map(|patch| patch.with.clone()).collect();
    let masked =
        Walk::new(&mut Masker::new(&fields, patches), &[], policy.limits.depth).body(&body, content_type)?;

    drop(input);
    report::findings(name, &policy.rules, &decision, &masks)?;
    let masked = masked.map_or(body, |masked| masked.bytes);
    if io::stdout().is_terminal() {
        return Ok(String::from_utf8_lossy(&masked)
            .lines()
            .try_for_each(|line| writeln!(out, "{}", output::printable(&line.replace('\t', "    "))))?);
    }
    Ok(out.write_all(&masked)?)
}

/// With no vault to ask, each value gets the first of its aliases.
fn unstored(key: &MaskKey, decision: &Decision, replacement: &Replacement) -> Patch {
    let (kind, value) = (replacement.kind, decision.value(replacement));
    let (token, alias) = (
        key.token_id(kind, value),
        (replacement.action == Action::Alias).then(|| key.aliases(kind, value, None).next()),
    );
    let with = decision.mask(replacement, token, alias.flatten().as_ref());
    Patch { range: replacement.range.clone(), with, token, is_number: false }
}
