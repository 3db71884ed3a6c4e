//! Writes a manifest from a policy. Each agent is a runtime profile, and each recipient an external boundary.

use std::{collections::BTreeMap, fmt::Display};

use maskgate_schemas::{
    Action, BoundaryKind, ContextClass, ExternalBoundary, Manifest, ManifestReview, ManifestRole,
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

/// In a manifest that was written from a policy, a boundary that no longer says what is in force.
pub fn outdated<'p>(manifest: &Manifest, policy: &'p Policy) -> Option<&'p str> {
    let says = |stated: &ExternalBoundary, real: &ExternalBoundary| {
        (&stated.id, &stated.destination, &stated.purpose, &stated.content, &stated.runtime_profiles)
            == (&real.id, &real.destination, &real.purpose, &real.content, &real.runtime_profiles)
            && real.controls.iter().all(|control| stated.controls.contains(control))
    };
    let is_stated =
        |real: ExternalBoundary| manifest.external_boundaries.iter().any(|stated| says(stated, &real));
    let outdated = policy
        .recipients
        .iter()
        .find(|one| manifest.workstream == WORKSTREAM && !is_stated(boundary(policy, one)));
    outdated.map(|recipient| recipient.name().as_str())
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
        content: content(recipient.handling, &settings),
        optional: settings.consent_required,
        requires_confirmation: false,
        runtime_profiles: profiles(policy, recipient),
        controls: controls(recipient.handling, &settings),
        more: Default::default(),
    }
}

fn content(handling: Handling, settings: &RecipientPolicy) -> String {
    if handling != Handling::Mask {
        return "All that the agent sends, in clear.".into();
    }
    let clear = settings.fields.iter().filter(|(_, rule)| *rule == "clear").map(|(field, _)| field.as_str());
    let oauth = settings.token_host.as_ref().map(|_| "OAuth parameters at its token endpoint");
    let unread = clear.chain(settings.uninspected.iter().map(String::as_str)).chain(oauth);
    format!(
        "What the agent sends, with each finding treated by its kind. {} Uninspected: {}.",
        actions(&settings.persona),
        list(std::iter::once("its own credential headers").chain(unread))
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
            "What cannot be read is refused.",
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
        replies(settings),
        signing,
    ]
}

/// What a recipient's replies bring into the context of the agent's model.
fn class(policy: &Policy, recipient: &Recipient) -> ContextClass {
    let (settings, name) = (policy.describe(recipient), recipient.name());
    let sent = content(recipient.handling, &settings);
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
        policy.boundary.as_ref().map(|_| "No exchange is served while the manifest's review is stale.");
    let chosen = [("held-checkpoints", schedule.as_deref()), ("reviewed-boundary", bound)];
    (ALWAYS.into_iter().chain(chosen.into_iter().filter_map(|(id, control)| Some((id, control?)))))
        .map(|(id, control)| SecurityControl {
            id: id.into(),
            control: control.into(),
            more: Default::default(),
        })
        .collect()
}

fn replies(settings: &RecipientPolicy) -> String {
    match &settings.mask_replies {
        Some(persona) => format!("Replies reach the agent masked. {}", actions(persona)),
        None => "Replies reach the agent in clear.".into(),
    }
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
