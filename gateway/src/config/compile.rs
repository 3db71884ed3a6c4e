//! Turns a configuration into a policy, or refuses it whole.

use std::{
    collections::BTreeMap, fs, net::SocketAddr, ops::RangeInclusive, path::Path, sync::Arc, time::Duration,
};

use anyhow::Context;
use jiff::{Span, SpanRelativeTo};
use maskgate_rules::{Canonical, Known, KnownValues, Persona, Reach, Rule, Rules, Source};
use maskgate_schemas::{Action, Personal};
use maskgate_vocab::Kind;
use sha2::{Digest, Sha256};

use super::{
    Spanned,
    error::Mistake,
    file::{self, File, Table},
    keys::{Reader, Secrets},
    operations, outlets, quarantine, recipients, store, tls, topics,
};
use crate::policy::{Agent, KeyHolder, KeyRing, Limits, Operator, Policy, Recipient};

/// A shorter key might be an ordinary word, so it is not looked for in text.
const MIN_MASKED_KEY: usize = 16;

/// What the parts of a file may refer to.
pub(super) struct Names<'a> {
    pub(super) kinds: Vec<Kind>,
    pub(super) personas: BTreeMap<String, Persona>,
    pub(super) reader: Reader<'a>,
}

pub fn load(path: &Path, secrets: Secrets) -> anyhow::Result<Policy> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("cannot read the configuration {}", path.display()))?;
    compile(&text, path, secrets)
}

/// `path` is where `text` is, or will be, saved.
pub fn compile(text: &str, path: &Path, secrets: Secrets) -> anyhow::Result<Policy> {
    let located = |mistake: Mistake| mistake.locate(path, text);
    let file: File = toml::from_str(text).map_err(|error| located(error.into()))?;
    let own_kinds = file.terms.mask.keys().map(|kind| *kind.get_ref());
    let mut kinds: Vec<Kind> =
        Kind::built_in().chain(own_kinds).chain(file.patterns.values().map(|rule| rule.kind)).collect();
    kinds.sort();
    kinds.dedup();
    let mut names = Names { kinds, personas: Persona::built_in()?, reader: Reader::beside(path, secrets) };
    names.add_personas(&file.personas).map_err(located)?;

    let recipients = file
        .recipients
        .iter()
        .map(|(name, recipient)| recipients::compile(name, recipient, &names).map(Arc::new));
    let recipients = recipients.collect::<Result<Vec<_>, _>>().map_err(located)?;
    let (agents, keys, key_values) = callers(&file, &recipients, &names.reader).map_err(located)?;
    let terms = terms(&file.terms, key_values, "secret".parse()?).map_err(located)?;
    let own_rules = file.patterns.iter().map(own_rule).collect::<Result<_, _>>().map_err(located)?;
    let rules = Rules::new(terms, &names.kinds, own_rules)?;
    if let Some(name) = file.patterns.keys().find(|name| rules.is_ambiguous(name.get_ref())) {
        return Err(located(Mistake::at(name, "a built-in rule has this name; give yours another")));
    }
    let proxy = address(&file.listen.proxy, 8780).map_err(located)?;
    let database = file.store.as_ref().map(Spanned::get_ref);
    Ok(Policy {
        proxy,
        admin: address(&file.listen.admin, 8781).map_err(located)?,
        page: outlets::page(&file.listen).map_err(located)?,
        tls: tls::listeners(&file, &names.reader).map_err(located)?,
        timeouts: operations::timeouts(&file.timeouts).map_err(located)?,
        outbound: operations::outbound(&file.outbound, proxy, &names.reader).map_err(located)?,
        collector: operations::collector(&file.traces, &names.reader).map_err(located)?,
        webhook: file
            .webhook
            .as_ref()
            .map(|webhook| outlets::webhook(webhook, &names.reader))
            .transpose()
            .map_err(located)?,
        quarantine: quarantine::settings(&file.quarantine).map_err(located)?,
        topics: topics::policy(&file.topics, &names.reader).map_err(located)?,
        recognises_topics: topics::are_recognised(&file.topics, &recipients).map_err(located)?,
        household: file.household.retention().map_err(located)?,
        database: database.and_then(store::source),
        confirmed: Vec::new(),
        kept_terms: file.terms.keep.len(),
        controller: file.controller,
        limits: limits(&file.limits).map_err(located)?,
        checkpoints: file
            .checkpoints
            .as_ref()
            .map(|table| outlets::checkpoints(table, &names.reader))
            .transpose()
            .map_err(located)?,
        boundary: file.boundary.as_ref().map(|path| names.reader.folder.join(path)),
        operators: file
            .operators
            .iter()
            .map(|(name, one)| Operator { name: name.get_ref().clone(), role: one.role })
            .collect(),
        source: Sha256::digest(text).into(),
        digest: String::new(),
        // Last, when every secret has been read.
        secret_variables: store::variables(database).chain(names.reader.variables.take()).collect(),
        rules,
        kinds: names.kinds,
        personas: names.personas,
        agents,
        recipients,
        keys,
    })
}

impl Names<'_> {
    pub(super) fn kind(&self, name: &Spanned<String>) -> Result<Kind, Mistake> {
        let found = self.kinds.iter().find(|kind| kind.as_str() == name.get_ref());
        found.copied().ok_or_else(|| Mistake::unknown("kind", name, &self.kinds))
    }

    pub(super) fn persona(&self, name: &Spanned<String>) -> Result<&Persona, Mistake> {
        self.personas
            .get(name.get_ref())
            .ok_or_else(|| Mistake::unknown("persona", name, self.personas.keys()))
    }

    /// Adds each persona once the one that it extends is there.
    fn add_personas(
        &mut self,
        declared: &Table<String, Table<String, Spanned<String>>>,
    ) -> Result<(), Mistake> {
        if let Some(name) = declared.keys().find(|name| self.personas.contains_key(name.get_ref())) {
            return Err(Mistake::at(
                name,
                "this persona is built in; give yours another name, and let it extend this one",
            ));
        }
        let mut waiting: Vec<_> = declared.iter().collect();
        while let Some(&(first, _)) = waiting.first() {
            let is_ready = |(_, table): &(_, &Table<String, Spanned<String>>)| {
                table
                    .get("extends")
                    .is_none_or(|parent| waiting.iter().all(|(name, _)| name.get_ref() != parent.get_ref()))
            };
            let ready = waiting
                .iter()
                .position(is_ready)
                .ok_or_else(|| Mistake::at(first, "these personas extend each other in a circle"))?;
            let (name, table) = waiting.remove(ready);
            let default = Spanned::new(name.span(), Persona::DEFAULT.to_owned());
            let actions = table.iter().filter(|(key, _)| key.get_ref() != "extends").map(|(kind, action)| {
                let parsed =
                    action.get_ref().parse().map_err(|_| Mistake::unknown("action", action, Action::ALL));
                Ok((self.kind(kind)?, parsed?))
            });
            let actions = actions.collect::<Result<Vec<_>, Mistake>>()?;
            let persona = self.persona(table.get("extends").unwrap_or(&default))?.extended(actions);
            self.personas.insert(name.get_ref().clone(), persona);
        }
        Ok(())
    }
}

/// The agents, everyone by their key, and the keys themselves.
type Callers = (Vec<Arc<Agent>>, KeyRing, Vec<Personal>);

fn callers(file: &File, recipients: &[Arc<Recipient>], reader: &Reader<'_>) -> Result<Callers, Mistake> {
    let (mut agents, mut ring, mut keys) = (Vec::new(), KeyRing::default(), Vec::new());
    let mut add = |key: Option<Personal>, holder: KeyHolder, place: Spanned<()>| {
        let is_own = key.as_ref().is_none_or(|key| ring.insert(key.reveal(), holder));
        keys.extend(key);
        if is_own {
            Ok(())
        } else {
            Err(Mistake::at(&place, "another agent or operator has the same key; give each its own"))
        }
    };
    for (name, agent) in &file.agents {
        let compiled = Arc::new(Agent {
            name: name.get_ref().clone(),
            recipients: recipients::allowed(agent.recipients.as_deref(), recipients)?,
            requires_subject: agent.require_subject,
            capabilities: quarantine::capabilities(agent)?,
            channels: agent.channels.clone(),
            certificate: tls::agent(file, agent)?,
            has_key: agent.has_key(),
            allowance: operations::allowance(agent)?,
        });
        let key = match agent.has_key() || agent.certificate.is_none() {
            true => reader.read(name, "key", (&agent.key_env, &agent.key_file))?,
            false => None,
        };
        add(key, KeyHolder::Agent(compiled.clone()), Spanned::new(name.span(), ()))?;
        agents.push(compiled);
    }
    for (name, operator) in &file.operators {
        let key = reader.read(name, "key", (&operator.key_env, &operator.key_file))?;
        let holder = KeyHolder::Operator(Operator { name: name.get_ref().clone(), role: operator.role });
        add(key, holder, Spanned::new(name.span(), ()))?;
    }
    Ok((agents, ring, keys))
}

/// The gateway's own `keys` are terms too, so that an agent that prints its environment gives none away.
fn terms(terms: &file::Terms, keys: Vec<Personal>, secret: Kind) -> Result<KnownValues, Mistake> {
    if let Some((kind, _)) = terms.mask.iter().find(|(_, list)| list.is_empty()) {
        return Err(Mistake::at(
            kind,
            "this kind has no terms, so nothing would find it; list some, or remove it",
        ));
    }
    let masked = terms
        .mask
        .iter()
        .flat_map(|(kind, list)| list.iter().map(|term| (*kind.get_ref(), term, Source::Term)));
    let mut known = Vec::new();
    for (kind, term, source) in masked.chain(terms.keep.iter().map(|term| (secret, term, Source::Keep))) {
        if Canonical::of(term.get_ref().reveal()).reach() == Reach::Nowhere {
            let fix = format!("give it 2 to {} letters, or at least 3 digits", Canonical::MAX_BYTES);
            return Err(Mistake::at(term, format!("this term can never be found; {fix}")));
        }
        if source == Source::Term && terms.keep.contains(term) {
            return Err(Mistake::at(
                term,
                "this term is also in `terms.keep`, so it would never be masked; remove one of the two",
            ));
        }
        known.push(Known { kind, value: term.get_ref().clone(), source });
    }
    let keys = keys.into_iter().filter(|key| key.reveal().len() >= MIN_MASKED_KEY);
    Ok(known
        .into_iter()
        .chain(keys.map(|value| Known { kind: secret, value, source: Source::Term }))
        .collect())
}

fn own_rule((name, rule): (&Spanned<String>, &file::Pattern)) -> Result<Rule, Mistake> {
    let file::Pattern { kind, pattern, check, cues, examples } = rule;
    if !examples.get_ref().iter().any(|example| example.contains('«')) {
        let fix =
            "give an example with the value between « and », so that `maskgate check` can test the pattern";
        return Err(Mistake::at(examples, fix));
    }
    Rule::of_pattern(
        name.get_ref(),
        *kind,
        pattern.get_ref(),
        *check,
        cues.clone(),
        examples.get_ref().clone(),
    )
    .map_err(|error| Mistake::at(pattern, error))
}

pub(super) fn address(written: &Option<Spanned<String>>, default_port: u16) -> Result<SocketAddr, Mistake> {
    let Some(written) = written else { return Ok(([127, 0, 0, 1], default_port).into()) };
    let address = written.get_ref().replacen("localhost:", "127.0.0.1:", 1).parse();
    address.map_err(|_| {
        Mistake::at(written, format!("write an IP address and a port, such as \"127.0.0.1:{default_port}\""))
    })
}

fn limits(limits: &file::Limits) -> Result<Limits, Mistake> {
    let body_mib = within(&limits.body_mib, 32, 1..=256)?;
    Ok(Limits {
        body_bytes: body_mib << 20,
        // One body needs room both as it came and decoded.
        buffer_bytes: within(&limits.buffer_mib, 512, 2 * body_mib..=1 << 20)? << 20,
        depth: within(&limits.depth, 128, 1..=512)?,
    })
}

pub(super) fn duration(written: &Spanned<String>) -> Result<Duration, Mistake> {
    let span = written.get_ref().to_lowercase().parse::<Span>();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).ok();
    (length.filter(|length| length.as_secs() >= 1).map(|length| length.unsigned_abs())).ok_or_else(|| {
        Mistake::at(written, "write a span of a second or more, such as \"10m\", \"1h\" or \"7d\"")
    })
}

pub(super) fn within(
    written: &Option<Spanned<usize>>,
    default: usize,
    range: RangeInclusive<usize>,
) -> Result<usize, Mistake> {
    match written {
        Some(number) if !range.contains(number.get_ref()) => {
            Err(Mistake::at(number, format!("use a number from {} to {}", range.start(), range.end())))
        }
        _ => Ok(written.as_ref().map_or(default, |number| *number.get_ref())),
    }
}
