//! Why a message could not be read. An error names a position, never the text there.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not valid {format}: {expected} was expected at byte {at}")]
    Malformed { format: &'static str, expected: &'static str, at: usize },
    #[error("it is not UTF-8 text: byte {at} belongs to no character; send UTF-8, or declare its charset")]
    NotText { at: usize },
    #[error("its charset is not one that can be read, or its bytes are not in that charset; send UTF-8")]
    Charset,
    #[error(
        "it holds {media_type}, which is not UTF-8 text and is not among the recipient's `uninspected`; if it is text, declare its charset or coding"
    )]
    Opaque { media_type: compact_str::CompactString },
    #[error(
        "it holds {media_type}, whose metadata cannot be taken out; send JPEG, PNG or WebP, or name this very type in the recipient's `uninspected`"
    )]
    Metadata { media_type: compact_str::CompactString },
    #[error("it holds an Office file that cannot be read: {0}")]
    Office(&'static str),
    #[error(
        "it holds application/pdf, which is not among the recipient's `uninspected` and cannot be read: {0}"
    )]
    Pdf(String),
    #[error("it has more than the limit of {limit} {of}")]
    TooMuch { limit: usize, of: &'static str },
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("it nests deeper than the limit of {limit} levels")]
    TooDeep { limit: usize },
    #[error("it has documents inside strings more than {limit} layers deep")]
    TooManyLayers { limit: usize },
}

impl Error {
    /// Whether the message is past a limit, as opposed to unreadable.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TooDeep { .. } | Self::TooManyLayers { .. } | Self::TooMuch { .. })
    }
}
