//! Puts text or tokens in the place of the files that made a request's first walk fail.

use std::time::Duration;

use maskgate_rules::Texts;
use maskgate_schemas::{Action, Record};
use maskgate_vocab::Kind;
use maskgate_wire::{Attachment, Error, Position};
use tokio::time::{Instant, timeout_at};

use super::{Caller, Errand, Refusal, message::Message, sealed::Sealed};
use crate::{
    extract::{PDF, Unreadable},
    gateway::{Facts, Gateway},
    pieces::Masker,
    policy::Handling,
    quarantine,
};

/// For all the PDFs of one request together.
const MAX_READING_TIME: Duration = Duration::from_secs(60);
/// Of the base64 of all quoted files in one request. The vault keeps each for as long as any token.
const MAX_QUOTED_MIB: usize = 8;

/// Rewrites the body so that it can be inspected, or says why it cannot be.
pub async fn replace(
    gateway: &Gateway,
    facts: &Facts<'_>,
    caller: &Caller,
    message: &mut Message<'_>,
    sealed: &Sealed,
    record: &mut Record,
) -> Result<(), Refusal> {
    let (policy, protocol, limit) = (&facts.policy, message.protocol, facts.policy.limits.body_bytes);
    let (marks, body, content_type) = (message.marks(caller), &message.body, &message.content_type);
    // With no patches it edits nothing, and it spares what the inspection will.
    let mut visitor = Masker::new(&caller.recipient.fields, Vec::new()).sparing(&sealed.issued, protocol);
    let attachments = Message::walker(policy, &marks, &mut visitor).attachments(body, content_type, protocol);

    // Only a model gives a token back. Any other recipient could save it in the file's place.
    let takes_tokens = protocol.is_model() && caller.recipient.persona.action(Kind::file()) == Action::Token;
    let (quoted, attachments): (Vec<_>, _) =
        attachments.map_err(refusal)?.into_iter().partition(|file| file.is_quoted && takes_tokens);
    message.quoted_files = Some(quoted.into_iter().map(|file| file.bytes).collect());
    if attachments.is_empty() {
        return Ok(());
    }

    let (mut texts, unreadable) = read(gateway, attachments, limit).await?;
    texts.extend(set_aside(gateway, caller, unreadable, record).await?);

    let mut walk = Message::walker(policy, &marks, &mut visitor);
    walk.quoted_files = message.quoted_files.as_ref();
    let replaced = walk.replace(body, content_type, protocol, &texts).map_err(refusal)?;
    (replaced.bytes.len() <= limit).then(|| message.rewrite(replaced)).ok_or(Refusal::TooLarge(limit))
}

pub fn check_quoted(texts: &Texts) -> Result<(), Refusal> {
    let cause = Error::TooMuch { limit: MAX_QUOTED_MIB, of: "MiB of base64 in files that its text quotes" };
    if texts.file_bytes() > MAX_QUOTED_MIB << 20 { Err(refusal(cause)) } else { Ok(()) }
}

/// The attachments that gave a text, each with it, and those that gave none, each with its cause.
async fn read(
    gateway: &Gateway,
    attachments: Vec<Attachment>,
    limit: usize,
) -> Result<(Vec<(Attachment, String)>, Vec<Attachment>), Refusal> {
    let (mut texts, mut unreadable, mut room) = (Vec::new(), Vec::new(), limit);
    let deadline = Instant::now() + MAX_READING_TIME;
    for attachment in attachments {
        match text(gateway, &attachment, deadline).await {
            Ok(text) => {
                room = room.checked_sub(text.len()).ok_or(Refusal::TooLarge(limit))?;
                texts.push((attachment, text));
            }
            Err(cause) => unreadable.push(Attachment { cause, ..attachment }),
        }
    }
    Ok((texts, unreadable))
}

/// Quarantines each file, and gives it a note if the recipient takes one in its place.
async fn set_aside(
    gateway: &Gateway,
    caller: &Caller,
    files: Vec<Attachment>,
    record: &mut Record,
) -> Result<Vec<(Attachment, String)>, Refusal> {
    // An observed request leaves with its files, and a dry run keeps nothing.
    let keeps = caller.recipient.handling == Handling::Mask && caller.errand != Errand::DryRun;
    for file in files.iter().filter(|_| keeps) {
        record
            .pointers
            .push(quarantine::keep_attachment(gateway, caller, &file.bytes, &file.media_type).await?);
    }
    let notes = files.into_iter().enumerate().map(|(index, file)| {
        let pointer = record.pointers.get(index).cloned();
        if !caller.recipient.replaces_unreadable || !file.is_shown {
            return Err(pointer.map_or(refusal(file.cause.clone()), |pointer| Refusal::Quarantined {
                cause: file.cause,
                pointer,
            }));
        }
        let place = pointer.map(|pointer| format!(" It is quarantined as {pointer}.")).unwrap_or_default();
        let note = format!(
            "[maskgate withheld a file of type {}, which it cannot inspect.{place}]",
            file.media_type
        );
        Ok((file, note))
    });
    notes.collect()
}

/// Only a model takes a PDF's text for the PDF.
async fn text(gateway: &Gateway, attachment: &Attachment, deadline: Instant) -> Result<String, Error> {
    let (Position::Part(name), PDF, true) =
        (&attachment.position, attachment.media_type.as_str(), attachment.is_shown)
    else {
        return Err(attachment.cause.clone());
    };
    let text = timeout_at(deadline, gateway.extracted.pdf(&attachment.bytes)).await;
    let text = text.unwrap_or(Err(Unreadable::TimedOut)).map_err(|cause| Error::Pdf(cause.to_string()))?;
    Ok(name.as_ref().map_or_else(|| text.to_string(), |name| format!("{name}\n\n{text}")))
}

fn refusal(cause: Error) -> Refusal {
    Refusal::Wire { part: "body", cause }
}
