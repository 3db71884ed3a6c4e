//! Content that has no text to show. It is known by its bytes, because a label can be wrong.

use compact_str::CompactString;

use super::label;

pub(super) const UNKNOWN: &str = "application/octet-stream";
/// Files that can be all ASCII and still hide their text from a reader of it.
const ASCII_FILES: [&str; 2] = ["application/pdf", "application/rtf"];
/// Files whose first bytes are too many to turn up by chance in a hash or a signature.
const UNMISTAKABLE: [&str; 17] = [
    "png", "jpg", "gif", "webp", "tif", "heif", "avif", "pdf", "zip", "docx", "xlsx", "pptx", "gz", "wav",
    "ogg", "flac", "mp4",
];
/// Sound that has no header, so that only its label tells what it is.
pub(super) const RAW_AUDIO: [&str; 5] = ["audio/pcm", "audio/l16", "audio/basic", "audio/pcma", "audio/pcmu"];
const MAX_MEDIA_TYPE_BYTES: usize = 80;

/// The media type of `bytes`, or `None` if they are text, even text that cannot be decoded.
pub(super) fn media_type(bytes: &[u8], content_type: &str, decodes: bool) -> Option<CompactString> {
    let sniffed = || {
        infer::get(bytes)
            .filter(|file| file.matcher_type() != infer::MatcherType::Text)
            .map(|file| file.mime_type())
    };
    if decodes || is_textual(bytes) {
        let is_file = bytes.starts_with(b"%PDF-") || bytes.starts_with(b"{\\rtf");
        return is_file.then(sniffed)?.filter(|sniffed| ASCII_FILES.contains(sniffed)).map(Into::into);
    }
    let label = label::essence(content_type);
    // It goes into the record, so it must not be able to hold a number of somebody's.
    let is_name = label.len() <= MAX_MEDIA_TYPE_BYTES
        && label.bytes().filter(u8::is_ascii_digit).count() <= 4
        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.+-".contains(&byte));
    let is_trusted = RAW_AUDIO.contains(&label.as_str())
        || (is_name && label.starts_with("application/") && !infer::is_mime_supported(&label));
    match sniffed().or_else(|| metafile(bytes)) {
        Some("audio/x-wav") => Some("audio/wav".into()),
        _ if RAW_AUDIO.contains(&label.as_str()) => Some(label),
        Some(sniffed) => Some(sniffed.into()),
        None => Some(if is_trusted && super::Format::of(&label) == super::Format::Binary {
            label
        } else {
            UNKNOWN.into()
        }),
    }
}

/// Windows' drawings, which Office files are full of.
fn metafile(bytes: &[u8]) -> Option<&'static str> {
    let is_enhanced = bytes.starts_with(b"\x01\0\0\0") && bytes.get(40..44) == Some(b" EMF");
    is_enhanced.then_some("image/emf").or(bytes.starts_with(b"\xd7\xcd\xc6\x9a").then_some("image/wmf"))
}

/// Whether `start` is beyond doubt the start of a file.
pub(super) fn opens_file(start: &[u8]) -> bool {
    start.starts_with(b"ID3")
        || infer::get(start).is_some_and(|file| UNMISTAKABLE.contains(&file.extension()))
}

/// Whether `bytes` have padding or a stretch of text, as files do and as hashes and ciphertext do not.
pub(super) fn has_structure(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte != 0).any(|zeros| zeros.len() >= 16)
        || bytes.split(|byte| !matches!(byte, b' '..=b'~')).any(|text| text.len() >= 32)
}

/// Whether `bytes` are text in some charset that extends ASCII.
pub(super) fn is_textual(bytes: &[u8]) -> bool {
    !bytes.iter().any(|&byte| byte < b' ' && !b"\t\n\r\x0c\x1b".contains(&byte))
}
