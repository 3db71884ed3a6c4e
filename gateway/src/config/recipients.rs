//! Compiles the `[recipients.*]` tables.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use maskgate_rules::{Consent, Persona};
use maskgate_schemas::{Action, RecipientName};
use maskgate_vocab::Kind;
use maskgate_wire::Selector;

use super::{
    Spanned,
    compile::{Names, within},
    error::Mistake,
    file,
    keys::Reader,
    quarantine, tls,
};
use crate::{
    headers,
    policy::{Credential, Destination, FieldRule, Fields, Handling, Recipient, Routes},
    upstream::Line,
};

/// What a client sends to a token endpoint and gets back from it (RFC 6749, 7521, 7636, 8628 and 8693).
const OAUTH_PARAMETERS: [&str; 19] = [
    "grant_type",
    "client_id",
    "client_secret",
    "client_assertion",
    "client_assertion_type",
    "assertion",
    "code",
    "code_verifier",
    "device_code",
    "redirect_uri",
    "scope",
    "state",
    "username",
    "password",
    "access_token",
    "refresh_token",
    "id_token",
    "subject_token",
    "actor_token",
];

pub(super) fn compile(
    name: &Spanned<RecipientName>,
    written: &file::Recipient,
    names: &Names<'_>,
) -> Result<Recipient, Mistake> {
    let token_endpoint = written
        .token_url
        .as_ref()
        .map(|url| token_endpoint(at(url, name, written, names)?, url).map(Arc::new));
    Ok(Recipient { token_endpoint: token_endpoint.transpose()?, ..at(&written.url, name, written, names)? })
}

fn at(
    url: &Spanned<String>,
    name: &Spanned<RecipientName>,
    written: &file::Recipient,
    names: &Names<'_>,
) -> Result<Recipient, Mistake> {
    let destination: Destination = url.get_ref().parse().map_err(|error| Mistake::at(url, error))?;
    let persona_name =
        written.persona.clone().unwrap_or_else(|| Spanned::new(name.span(), Persona::DEFAULT.to_owned()));
    let persona = names.persona(&persona_name)?.clone();
    let credential = written.credential.as_ref().map(|credential| match destination.is_anywhere() {
        true => Err(Mistake::at(
            &credential.header,
            "every host would get this credential; declare the host that it is for",
        )),
        false => self::credential(credential, &names.reader),
    });
    Ok(Recipient {
        consent: consent(name, written, &persona, names)?,
        line: Line {
            roots: names.reader.roots(written.ca_file.as_ref())?,
            identity: tls::toward(written, &destination, &names.reader)?,
            may_be_private: written.private || destination.is_private(),
            is_direct: false,
        },
        credential: credential.transpose()?,
        named_persona: written.persona.as_ref().map(|name| name.get_ref().clone()),
        fields: fields(written, names)?,
        handling: handling(written)?,
        reply_persona: written.mask_replies.as_ref().map(|name| names.persona(name).cloned()).transpose()?,
        title: written.title.clone().unwrap_or_else(|| name.get_ref().to_string()),
        grant_days: within(&written.grant_days, 30, 1..=3650)? as u16,
        is_in_home: written.in_home,
        is_read_only: written.read_only,
        is_signed: written.sign,
        replaces_unreadable: written.unreadable == file::Unreadable::Replace,
        review: quarantine::routes(written.review.as_ref(), &destination)?,
        quarantine: quarantine::routes(written.quarantine.as_ref(), &destination)?,
        memory: match written.memory.as_ref() {
            Some(off) if off.get_ref().as_bool() == Some(false) => None,
            routes => Some(quarantine::routes(routes, &destination)?),
        },
        token_endpoint: None,
        destination,
        persona,
    })
}

fn token_endpoint(recipient: Recipient, url: &Spanned<String>) -> Result<Recipient, Mistake> {
    if recipient.destination.origin().is_none() || recipient.destination.prefix().is_empty() {
        return Err(Mistake::at(url, "write the whole URL of the token endpoint, with its path"));
    }
    let mut fields = Fields::default();
    for selector in OAUTH_PARAMETERS.iter().flat_map(|name| [format!("form:{name}"), format!("$.{name}")]) {
        fields.add(
            &selector.parse().map_err(|error| Mistake::at(url, error))?,
            FieldRule { selector, kind: None },
        );
    }
    Ok(Recipient {
        destination: recipient.destination.exact(),
        fields,
        credential: None,
        is_read_only: false,
        review: Routes::default(),
        quarantine: Routes::default(),
        memory: None,
        ..recipient
    })
}

fn handling(written: &file::Recipient) -> Result<Handling, Mistake> {
    let observes = written.mode.as_ref().is_some_and(|mode| *mode.get_ref() == file::Mode::Observe);
    if let Some(persona) = written.mask_replies.as_ref().filter(|_| observes) {
        return Err(Mistake::at(
            persona,
            "an observed recipient's replies are not changed, so the agent would see them in clear; remove one of the two",
        ));
    }
    let mut sealing = [&written.review, &written.quarantine].into_iter().flatten();
    if let Some(routes) = sealing.find(|routes| routes.get_ref().as_bool() != Some(false))
        && (observes || written.tunnel.as_ref().is_some_and(|tunnel| *tunnel.get_ref()))
    {
        return Err(Mistake::at(
            routes,
            "nothing is held for an observed or tunnelled recipient; remove one of the two",
        ));
    }
    let Some(tunnel) = written.tunnel.as_ref().filter(|tunnel| *tunnel.get_ref()) else {
        return Ok(if observes { Handling::Observe } else { Handling::Mask });
    };
    let needs_reading = [
        ("mode", observes),
        ("persona", written.persona.is_some()),
        ("mask_replies", written.mask_replies.is_some()),
        ("fields", !written.fields.is_empty()),
        ("accepts", !written.accepts.is_empty()),
        ("uninspected", !written.uninspected.is_empty()),
        ("credential", written.credential.is_some()),
        ("client_cert_file", written.client_cert_file.is_some()),
        ("token_url", written.token_url.is_some()),
        ("read_only", written.read_only),
        ("sign", written.sign),
        ("memory", written.memory.as_ref().is_some_and(|routes| routes.get_ref().as_bool() != Some(false))),
    ];
    match needs_reading.iter().find(|(_, is_set)| *is_set) {
        Some((setting, _)) => Err(Mistake::at(
            tunnel,
            format!("a tunnel is not read, so `{setting}` could never apply; remove one of the two"),
        )),
        None => Ok(Handling::Tunnel),
    }
}

/// The recipients that an agent may send to. Without a list, that is all but a `*`.
pub(super) fn allowed(
    listed: Option<&[Spanned<RecipientName>]>,
    declared: &[Arc<Recipient>],
) -> Result<Vec<RecipientName>, Mistake> {
    let Some(listed) = listed else {
        return Ok(declared
            .iter()
            .filter(|one| !one.destination.is_anywhere())
            .map(|one| one.name().clone())
            .collect());
    };
    let check = |name: &Spanned<RecipientName>| match declared.iter().any(|one| one.name() == name.get_ref())
    {
        true => Ok(name.get_ref().clone()),
        false => Err(Mistake::unknown("recipient", name, declared.iter().map(|one| one.name()))),
    };
    listed.iter().map(check).collect()
}

fn consent(
    name: &Spanned<RecipientName>,
    written: &file::Recipient,
    persona: &Persona,
    names: &Names<'_>,
) -> Result<Consent, Mistake> {
    if written.purposes.get_ref().is_empty() {
        return Err(Mistake::at(
            &written.purposes,
            "with no purpose, every exchange would be refused; list at least one",
        ));
    }
    let required = written.consent == file::Consent::Required;
    if let Some(basis) = written.basis.as_ref().filter(|basis| basis.get_ref().as_str() == "consent") {
        return Err(Mistake::at(
            basis,
            "a basis stands in for a grant; for consent, remove it and write `consent = \"required\"`",
        ));
    }
    if let Some(basis) = written.basis.as_ref().filter(|_| written.accepts.is_empty() && !required) {
        return Err(Mistake::at(
            basis,
            "a basis uncovers only the kinds in `accepts`, and there are none; list them",
        ));
    }
    let accepted = |written: &Spanned<String>| match names.kind(written)? {
        kind if kind == "secret" => Err(Mistake::at(
            written,
            "no grant uncovers a secret; remove it, or pass its field with a `clear` rule",
        )),
        kind if persona.action(kind) == Action::Block => Err(Mistake::at(
            written,
            format!("the persona blocks `{kind}`, and no grant lifts a block; remove one of the two"),
        )),
        kind => Ok(kind),
    };
    let accepts: Vec<_> = written.accepts.iter().map(accepted).collect::<Result<_, _>>()?;
    Ok(Consent {
        recipient: name.get_ref().clone(),
        role: written.role.clone(),
        purposes: written.purposes.get_ref().clone(),
        required,
        needs: needs(written.needs.as_deref(), &accepts, persona, names)?,
        accepts,
        basis: written.basis.as_ref().map(|basis| basis.get_ref().clone()),
    })
}

/// By default, the accepted kinds that would get an alias: no parcel must go to an invented address.
fn needs(
    written: Option<&[Spanned<String>]>,
    accepts: &[Kind],
    persona: &Persona,
    names: &Names<'_>,
) -> Result<Vec<Kind>, Mistake> {
    let Some(written) = written else {
        return Ok(accepts.iter().copied().filter(|&kind| persona.action(kind) == Action::Alias).collect());
    };
    let needed = |written| match names.kind(written)? {
        kind if accepts.contains(&kind) => Ok(kind),
        kind => Err(Mistake::at(
            written,
            format!("no grant could uncover `{kind}`, so its holds would never end; add it to `accepts`"),
        )),
    };
    written.iter().map(needed).collect()
}

fn fields(written: &file::Recipient, names: &Names<'_>) -> Result<Fields, Mistake> {
    let (mut fields, mut selectors) = (Fields::default(), Vec::new());
    fields.media_types = written.uninspected.iter().map(media_type).collect::<Result<_, _>>()?;
    for (text, value) in &written.fields {
        let selector = selector(text)?;
        if selectors.contains(&selector) {
            return Err(Mistake::at(text, "another rule names the same field; remove one of the two"));
        }
        let known = || names.kinds.iter().map(Kind::as_str).chain(["clear"]);
        let kind = (value.get_ref() != "clear")
            .then(|| names.kind(value).map_err(|_| Mistake::unknown("kind", value, known())));
        fields.add(&selector, FieldRule { selector: text.get_ref().clone(), kind: kind.transpose()? });
        selectors.push(selector);
    }
    Ok(fields)
}

fn selector(text: &Spanned<String>) -> Result<Selector, Mistake> {
    let selector: Selector = text
        .get_ref()
        .parse()
        .map_err(|error| Mistake::at(text, format!("this field cannot be matched: {error}")))?;
    match selector.header().map(|name| header_name(name, text)).transpose()? {
        Some(header) if !headers::is_inspected(&header) => Err(Mistake::at(
            text,
            format!("`{header}` is never inspected, so this rule can never fire; remove it"),
        )),
        _ => Ok(selector),
    }
}

fn media_type(pattern: &Spanned<String>) -> Result<String, Mistake> {
    let is_name = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-".contains(&byte))
    };
    let fix = match pattern.get_ref().split_once('/') {
        Some(("text", _)) => "text is always inspected; to pass some unread, use a `clear` field rule",
        Some((top, sub)) if (is_name(top) && (is_name(sub) || sub == "*")) || (top, sub) == ("*", "*") => {
            return Ok(pattern.get_ref().to_ascii_lowercase());
        }
        _ => "write a media type such as \"application/pdf\", or a pattern such as \"image/*\"",
    };
    Err(Mistake::at(pattern, fix))
}

fn header_name(name: &str, place: &Spanned<String>) -> Result<HeaderName, Mistake> {
    name.try_into().map_err(|_| Mistake::at(place, "no header can have this name; check its spelling"))
}

pub(super) fn credential(written: &file::Credential, reader: &Reader<'_>) -> Result<Credential, Mistake> {
    let place = &written.header;
    let header = header_name(place.get_ref(), place)?;
    let value = reader.read(place, "value", (&written.value_env, &written.value_file))?.map(|value| {
        let mut value = HeaderValue::try_from(value.reveal())
            .map_err(|_| Mistake::at(place, "the credential must be one line of text"))?;
        value.set_sensitive(true);
        Ok::<_, Mistake>(value)
    });
    Ok(Credential { header, value: value.transpose()? })
}
