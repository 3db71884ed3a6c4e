//! WebP.

use super::exif;

const HEADER_BYTES: usize = 12;
/// A chunk's name and length. The file has such a frame too.
const FRAME_BYTES: usize = 8;
const NEEDED: [&[u8]; 7] = [b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP"];
/// The flags in the first chunk that announce metadata.
const HAS_EXIF: u8 = 0x08;
const HAS_XMP: u8 = 0x04;

pub(super) fn copy(image: &[u8], kept: &mut Vec<u8>) -> Option<()> {
    let mut rest = image.get(..framed_length(image)?)?;
    kept.extend(rest.split_off(..HEADER_BYTES)?);
    let mut flags = 0;
    while !rest.is_empty() {
        let chunk = rest.split_off(..framed_length(rest)?.next_multiple_of(2).min(rest.len()))?;
        let (name, content) = (&chunk[..4], &chunk[FRAME_BYTES..]);
        if NEEDED.contains(&name) {
            kept.extend_from_slice(chunk);
        } else if name == b"EXIF"
            && let Some(tiff) = exif::orientation_only(content)
        {
            kept.extend([name, &(tiff.len() as u32).to_le_bytes(), &tiff].concat());
            flags = HAS_EXIF;
        }
    }
    if let [b'V', b'P', b'8', b'X', _, _, _, _, announced, ..] = &mut kept[HEADER_BYTES..] {
        *announced = *announced & !(HAS_EXIF | HAS_XMP) | flags;
    }
    let length = u32::try_from(kept.len() - FRAME_BYTES).ok()?;
    kept[4..FRAME_BYTES].copy_from_slice(&length.to_le_bytes());
    Some(())
}

fn framed_length(chunk: &[u8]) -> Option<usize> {
    (u32::from_le_bytes(*chunk.get(4..)?.first_chunk()?) as usize).checked_add(FRAME_BYTES)
}
