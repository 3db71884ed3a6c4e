//! The files in a message: read where a format can, cleaned where it cannot, or else replaced by text.

use std::{collections::HashMap, mem};

use compact_str::CompactString;

use crate::{
    Error, Place, Protocol, Rewritten, Walk,
    formats::{image, office},
};

/// The label of text that stands in for a file.
pub(crate) const STAND_IN: &str = "text/plain; charset=utf-8";
const MAX_ATTACHMENTS: usize = 1024;
/// The fields in which a request offers a file. Any other text only quotes one.
pub(crate) const FILE_FIELDS: [&str; 9] =
    ["audio", "blob", "bytes", "data", "fileWithBytes", "file_data", "image_url", "raw", "url"];

/// A file that can neither be inspected nor leave unread.
pub struct Attachment {
    pub bytes: Vec<u8>,
    /// From its content.
    pub media_type: CompactString,
    /// Why it cannot leave.
    pub cause: Error,
    pub position: Position,
    /// Whether it is only there to be looked at, in a turn. An upload is not, and nor is a file that a source
    /// file quotes: text in its place could be saved as that file.
    pub is_shown: bool,
    /// Whether a text only quotes it. A file that is both quoted and attached is listed twice.
    pub is_quoted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// A part of a turn in a protocol that also has text parts, with its file name or title if it has one.
    Part(Option<String>),
    /// A body, a part of a multipart or base64, which could as well be labelled as text.
    Content,
    /// A field in which a protocol takes no text, such as a screenshot's.
    Fixed,
}

/// What a walk does at an attachment.
#[derive(Default)]
pub(crate) enum AtAttachment<'a> {
    #[default]
    Fail,
    /// Notes each distinct file by its bytes, and by whether it is quoted.
    List(HashMap<(Vec<u8>, bool), Listed>),
    Replace(HashMap<&'a [u8], &'a str>),
}

pub(crate) struct Listed {
    order: usize,
    media_type: CompactString,
    cause: Error,
    /// Whether it only stands in fields that offer a file.
    is_offered: bool,
}

impl<'a> Walk<'a> {
    /// The distinct attachments that would make a walk of `body` fail, in order.
    pub fn attachments(
        mut self,
        body: &[u8],
        content_type: &str,
        protocol: Protocol,
    ) -> Result<Vec<Attachment>, Error> {
        self.at_attachment = AtAttachment::List(HashMap::new());
        self.body(body, content_type)?;
        let AtAttachment::List(listed) = mem::take(&mut self.at_attachment) else { return Ok(Vec::new()) };
        let mut listed = Vec::from_iter(listed);
        listed.sort_by_key(|(_, file)| file.order);
        let mut positions = protocol.positions(body);
        let attachments =
            listed.into_iter().map(|((bytes, is_quoted), Listed { media_type, cause, is_offered, .. })| {
                let position =
                    (!is_quoted).then(|| positions.remove(&bytes)).flatten().unwrap_or(Position::Content);
                let is_shown = is_offered
                    && match position {
                        Position::Part(_) => true,
                        Position::Content => protocol.is_model(),
                        Position::Fixed => false,
                    };
                Attachment { bytes, media_type, cause, position, is_shown, is_quoted }
            });
        Ok(attachments.collect())
    }

    /// `body` with each text wherever its attachment stood. Fails if another remains, or a fixed one.
    pub fn replace(
        mut self,
        body: &[u8],
        content_type: &str,
        protocol: Protocol,
        texts: &'a [(Attachment, String)],
    ) -> Result<Rewritten, Error> {
        let movable = texts.iter().filter(|(attachment, _)| attachment.position != Position::Fixed);
        let texts = movable.map(|(attachment, text)| (&attachment.bytes[..], text.as_str())).collect();
        let body = protocol.with_text_parts(body, &texts).unwrap_or_else(|| body.to_vec());
        self.at_attachment = AtAttachment::Replace(texts);
        Ok(self.body(&body, content_type)?.unwrap_or_else(|| body.into()))
    }

    /// Walks content that is not text.
    pub(crate) fn file(
        &mut self,
        bytes: &[u8],
        sniffed: &str,
        place: &Place<'_>,
    ) -> Result<Option<Rewritten>, Error> {
        let media_type = office::media_type(bytes).unwrap_or(sniffed);
        let walked = if office::is_office(media_type) && !self.visitor.spares(media_type, place) {
            office::walk(self, bytes, place)
                .or_else(|cause| if self.visitor.protects(place) { Err(cause) } else { Ok(None) })
        } else {
            self.unread(bytes, media_type, place)
        };
        match walked {
            Ok(rewritten) => Ok(rewritten.map(Into::into)),
            // No text can take the place of a part of an Office file, so the whole file is the attachment.
            Err(cause) if self.open_files > 0 => Err(cause),
            Err(cause) => self.at_attachment.meet(bytes, media_type, cause, place),
        }
    }

    fn unread(
        &mut self,
        bytes: &[u8],
        media_type: &str,
        place: &Place<'_>,
    ) -> Result<Option<Vec<u8>>, Error> {
        if !self.visitor.allows_opaque(media_type, place) {
            return Err(Error::Opaque { media_type: media_type.into() });
        }
        if !self.strips_images || !self.visitor.protects(place) {
            return Ok(None);
        }
        if image::keeps_metadata(media_type) && !self.visitor.spares(media_type, place) {
            return Err(Error::Metadata { media_type: media_type.into() });
        }
        image::stripped(bytes, media_type)
    }
}

impl AtAttachment<'_> {
    fn meet(
        &mut self,
        bytes: &[u8],
        media_type: &str,
        cause: Error,
        place: &Place<'_>,
    ) -> Result<Option<Rewritten>, Error> {
        match self {
            Self::Fail => Err(cause),
            Self::List(listed) if listed.len() == MAX_ATTACHMENTS => {
                Err(Error::TooMuch { limit: MAX_ATTACHMENTS, of: "attachments" })
            }
            Self::List(listed) => {
                let new =
                    Listed { order: listed.len(), media_type: media_type.into(), cause, is_offered: true };
                listed.entry((bytes.to_vec(), place.is_quoted)).or_insert(new).is_offered &= !place.is_quoted
                    && place.layers == 1
                    && place.is_encoded
                    && FILE_FIELDS.contains(&place.label);
                Ok(None)
            }
            Self::Replace(texts) => {
                let text = texts.get(bytes).ok_or(cause)?;
                Ok(Some(Rewritten { bytes: text.as_bytes().to_vec(), content_type: Some(STAND_IN.into()) }))
            }
        }
    }
}
