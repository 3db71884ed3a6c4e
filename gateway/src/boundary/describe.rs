//! Writes a manifest from a policy. Each agent is a runtime profile, and each recipient an external boundary.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use maskgate_schemas::{
    Action, BoundaryKind, Capability, ContextClass, ExternalBoundary, Manifest, ManifestReview, ManifestRole,
    ModelContext, RecipientPolicy, SecurityControl,
};

use crate::policy::{Handling, Policy, Recipient};

const WORKSTREAM: &str = "maskgate";
/// An agent may well know what it sends, so no configuration keeps all real data from its model.
const CONTEXT_POLICY: &str = "real_case_data_may_enter_selected_runtime_model_context";
const ALWAYS: [(&str, &str); 5] = [
    (
        "known-callers",
        "An unknown agent, or a destination that is not declared here, is refused before any connection.",
    ),
    ("record-first", "The signed record of an exchange is on disk before its first byte leaves."),
    (
        "transparency-log",
        "Records are the leaves of a Merkle tree, whose checkpoints are signed with Ed25519.",
    ),
    ("encrypted-vault", "The values behind masks are encrypted under keys that erasure destroys."),
    ("separate-roles", "No agent's key opens the admin API, and each operator has one role."),
];

/// The review is left to be renewed.
pub fn describe(policy: &Policy, governed: String) -> Manifest {
    let review = ManifestReview {
        reviewed_by: "maskgate boundary export".into(),
        basis: "generated_from_the_gateway_configuration".into(),
        ..ManifestReview::default()
    };
    let classes = policy.recipients.iter().map(|recipient| class(policy, recipient)).collect();
    Manifest {
        schema_version: super::VERSION,
        workstream: WORKSTREAM.into(),
        display_name: policy.controller.as_ref().map_or(WORKSTREAM, |controller| &controller.name).into(),
        role: ManifestRole::InternalEngine,
        governed_paths: vec![governed],
        governed_shared_paths: Vec::new(),
        runtime_profiles: policy.agents.iter().map(|agent| agent.name.to_string()).collect(),
        model_context: ModelContext { policy: CONTEXT_POLICY.into(), classes, more: Default::default() },
        external_boundaries: policy.recipients.iter().map(|recipient| boundary(policy, recipient)).collect(),
        security_controls: security_controls(policy),
        review,
        more: Default::default(),
    }
}

pub fn is_exported(manifest: &Manifest) -> bool {
    manifest.workstream == WORKSTREAM
}

/// The id of something in an exported manifest that no longer says what is in force.
pub fn outdated(manifest: &Manifest, policy: &Policy) -> Option<String> {
    let (stated, real) = (statements(manifest), statements(&describe(policy, String::new())));
    stated.symmetric_difference(&real).next().map(|(id, _)| id.clone()).filter(|_| is_exported(manifest))
}

fn statements(manifest: &Manifest) -> BTreeSet<(String, String)> {
    let boundaries = manifest.external_boundaries.iter().flat_map(|one| {
        let texts = [&one.destination, &one.purpose, &one.content].into_iter().chain(&one.runtime_profiles);
        texts.chain(&one.controls).map(|text| (&one.id, text))
    });
    let controls = manifest.security_controls.iter().map(|one| (&one.id, &one.control));
    boundaries.chain(controls).map(|(id, text)| (id.clone(), text.clone())).collect()
}

fn boundary(policy: &Policy, recipient: &Recipient) -> ExternalBoundary {
    let settings = policy.describe(recipient);
    let kind = match recipient {
        _ if recipient.is_read_only && recipient.destination.is_anywhere() => BoundaryKind::PublicResearch,
        _ if recipient.reply_persona.is_some() || !settings.accepts.is_empty() => {
            BoundaryKind::ExternalConnector
        }
        _ if !recipient.is_read_only && !recipient.persona.is_reversible() => BoundaryKind::SendOrPublish,
        _ => BoundaryKind::HostedService,
    };
    ExternalBoundary {
        id: recipient.name().to_string(),
        kind,
        destination: list(std::iter::once(&settings.hosts).chain(&settings.token_host)),
        purpose: list(&settings.purposes),
        content: content(policy, recipient.handling, &settings),
        optional: settings.consent_required || recipient.review.has_all(),
        requires_confirmation: recipient.review.has_all(),
        runtime_profiles: profiles(policy, recipient),
        controls: controls(recipient.handling, &settings),
        more: Default::default(),
    }
}

fn content(policy: &Policy, handling: Handling, settings: &RecipientPolicy) -> String {
    if handling != Handling::Mask {
        return "All that the agent sends, in clear.".into();
    }
    let clear = settings.fields.iter().filter(|(_, rule)| *rule == "clear").map(|(field, _)| field.as_str());
    let oauth = settings.token_host.as_ref().map(|_| "OAuth parameters at its token endpoint");
    let unread = clear.chain(settings.uninspected.iter().map(String::as_str)).chain(oauth);
    format!(
        "What the agent sends, with each finding treated by its kind. {} Uninspected: {}. Listed values that are never masked: {}.",
        actions(&settings.persona),
        list(std::iter::once("its own credential headers").chain(unread)),
        policy.kept_terms
    )
}

/// Each setting has a sentence for when it is off too, so that the loss of a control shows.
fn controls(handling: Handling, settings: &RecipientPolicy) -> Vec<String> {
    let either = |is_on, on: &str, off: &str| if is_on { on } else { off }.to_owned();
    let signing =
        either(settings.sign, "Each request is signed under a key of its own.", "Requests are not signed.");
    if handling == Handling::Observe {
        return vec!["Exchanges are only recorded. Nothing is masked or refused.".into(), signing];
    }
    let authority =
        settings.basis.as_ref().map_or("their grant".into(), |basis| format!("the basis `{basis}`"));
    vec![
        either(
            handling == Handling::Mask,
            "What cannot be read is quarantined.",
            "Its tunnels are recorded, and not read.",
        ),
        match settings.consent_required {
            true => format!("Nothing leaves without a named subject and {authority}."),
            false => "An exchange needs a declared purpose, and no grant.".into(),
        },
        match settings.accepts.is_empty() {
            true => "No grant uncovers anything.".into(),
            false => format!(
                "Under {authority}, a subject's own values leave in clear: {}.",
                list(&settings.accepts)
            ),
        },
        format!("Never sent as masks: {}.", list(&settings.needs)),
        either(settings.read_only, "A request that would write is refused.", "Requests may write."),
        either(
            settings.private,
            "It may be at a private address.",
            "It is dialled only at a public address.",
        ),
        format!(
            "Beyond `requires_confirmation`, these wait for an approver and a separate apply: {}.",
            list(&settings.review)
        ),
        replies(settings),
        signing,
    ]
}

/// What a recipient's replies bring into the context of the agent's model.
fn class(policy: &Policy, recipient: &Recipient) -> ContextClass {
    let (settings, name) = (policy.describe(recipient), recipient.name());
    let sent = content(policy, recipient.handling, &settings);
    ContextClass {
        id: name.to_string(),
        purpose: list(&settings.purposes),
        content: format!("In the agent's model: {} In any model behind `{name}`: {sent}", replies(&settings)),
        runtime_profiles: profiles(policy, recipient),
        more: Default::default(),
    }
}

fn security_controls(policy: &Policy) -> Vec<SecurityControl> {
    let schedule = policy.checkpoints.as_ref().map(|schedule| {
        format!(
            "A checkpoint goes to the auditor every {} seconds while the log grows.",
            schedule.every.as_secs()
        )
    });
    let bound =
        policy.boundary.as_ref().map(|_| "No configuration is loaded while the manifest's review is stale.");
    let chosen = [("held-checkpoints", schedule.as_deref()), ("reviewed-boundary", bound)];
    let raw = policy.agents.iter().filter(|agent| agent.capabilities.contains(&Capability::RawExport));
    let raw = format!(
        "Quarantined content is read only through transforms. Agents that may ask for a raw export: {}.",
        list(raw.map(|agent| &agent.name))
    );
    (ALWAYS
        .into_iter()
        .chain([("quarantine", raw.as_str())])
        .chain(chosen.into_iter().filter_map(|(id, control)| Some((id, control?)))))
    .map(|(id, control)| SecurityControl { id: id.into(), control: control.into(), more: Default::default() })
    .collect()
}

fn replies(settings: &RecipientPolicy) -> String {
    let form = settings
        .mask_replies
        .as_ref()
        .map_or("in clear.".into(), |persona| format!("masked. {}", actions(persona)));
    format!("Replies reach the agent {form} Quarantined in their place: {}.", list(&settings.quarantine))
}

fn profiles(policy: &Policy, recipient: &Recipient) -> Vec<String> {
    let allowed = policy.agents.iter().filter(|agent| agent.recipients.contains(recipient.name()));
    allowed.map(|agent| agent.name.to_string()).collect()
}

fn actions(persona: &BTreeMap<String, Action>) -> String {
    let kinds = |action| persona.iter().filter(move |(_, own)| *own == action).map(|(kind, _)| kind);
    let used = Action::ALL.iter().filter(|action| kinds(*action).next().is_some());
    used.map(|action| format!("`{action}`: {}.", list(kinds(action)))).collect::<Vec<_>>().join(" ")
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
