//! PNG. An editor that crops in place can leave the old image after the end, so that goes too.

use super::exif;

const SIGNATURE_BYTES: usize = 8;
/// A chunk's length, name and checksum.
const FRAME_BYTES: usize = 12;
/// Text, which also holds XMP and IPTC; the time; content credentials; and early names for EXIF.
const METADATA: [&[u8]; 7] = [b"tEXt", b"zTXt", b"iTXt", b"tIME", b"caBX", b"exIf", b"zxIf"];

pub(super) fn copy(mut rest: &[u8], kept: &mut Vec<u8>) -> Option<()> {
    kept.extend(rest.split_off(..SIGNATURE_BYTES)?);
    while !rest.is_empty() {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = rest.split_off(..length.checked_add(FRAME_BYTES)?)?;
        match &chunk[4..8] {
            b"IEND" => {
                kept.extend(chunk);
                break;
            }
            b"eXIf" => kept.extend(exif_chunk(&chunk[8..]).unwrap_or_default()),
            name if METADATA.contains(&name) => {}
            _ => kept.extend_from_slice(chunk),
        }
    }
    Some(())
}

fn exif_chunk(content: &[u8]) -> Option<Vec<u8>> {
    let tiff = exif::orientation_only(content)?;
    let named = [b"eXIf", &tiff[..]].concat();
    Some([&(tiff.len() as u32).to_be_bytes(), &named[..], &crc32fast::hash(&named).to_be_bytes()].concat())
}
