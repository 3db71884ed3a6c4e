//! Takes the metadata out of an image, and copies its pixels as they are.

mod exif;
mod gif;
mod jpeg;
mod png;
mod webp;

use crate::Error;

/// Formats that have no place for metadata.
const BARE: [&str; 2] = ["image/bmp", "image/vnd.microsoft.icon"];
/// What shows that there is metadata in an image whose structure cannot be followed.
const SIGNS: [&[u8]; 9] =
    [b"Exif\0", b"EXIF", b"eXIf", b"xmpmeta", b"ns.adobe.com", b"8BIM", b"tEXt", b"iTXt", b"zTXt"];

/// Copies what may stay of an image, or stops where its structure is broken.
type Copier = fn(&[u8], &mut Vec<u8>) -> Option<()>;

/// Whether this is a type of image whose metadata cannot be taken out.
pub(crate) fn keeps_metadata(media_type: &str) -> bool {
    media_type.starts_with("image/") && copier(media_type).is_none() && !BARE.contains(&media_type)
}

/// Returns the image if it had metadata.
pub(crate) fn stripped(image: &[u8], media_type: &str) -> Result<Option<Vec<u8>>, Error> {
    let Some(copy) = copier(media_type) else { return Ok(None) };
    let mut kept = Vec::with_capacity(image.len());
    if copy(image, &mut kept).is_some() {
        return Ok((kept != image).then_some(kept));
    }
    if image.starts_with(&kept) && SIGNS.iter().all(|sign| memchr::memmem::find(image, sign).is_none()) {
        return Ok(None);
    }
    Err(Error::Unsupported("it holds an image that is damaged, so that its metadata cannot be taken out"))
}

fn copier(media_type: &str) -> Option<Copier> {
    match media_type {
        "image/jpeg" => Some(jpeg::copy),
        "image/png" => Some(png::copy),
        "image/webp" => Some(webp::copy),
        "image/gif" => Some(gif::copy),
        _ => None,
    }
}
