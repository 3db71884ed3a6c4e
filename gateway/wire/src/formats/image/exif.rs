//! The one thing in EXIF data without which a photo would be shown wrongly.

pub(super) const HEADER: &[u8] = b"Exif\0\0";
const ORIENTATION: u16 = 0x0112;
const ENTRY_BYTES: usize = 12;

/// EXIF data with nothing but the orientation in `exif`, if that is not the usual one.
pub(super) fn orientation_only(exif: &[u8]) -> Option<Vec<u8>> {
    let orientation = orientation(exif.strip_prefix(HEADER).unwrap_or(exif))?;
    // Big-endian, with one directory at byte 8. That has one entry of one short, and none follows it.
    let (head, entry, end) = (b"MM\0*\0\0\0\x08\0\x01", b"\x01\x12\0\x03\0\0\0\x01", [0; 6]);
    (2..=8).contains(&orientation).then(|| [&head[..], entry, &orientation.to_be_bytes(), &end].concat())
}

fn orientation(tiff: &[u8]) -> Option<u16> {
    let is_little = tiff.starts_with(b"II");
    let short = |at: usize| {
        let bytes = *tiff.get(at..)?.first_chunk()?;
        Some(if is_little { u16::from_le_bytes(bytes) } else { u16::from_be_bytes(bytes) })
    };
    let offset = *tiff.get(4..)?.first_chunk()?;
    let directory = if is_little { u32::from_le_bytes(offset) } else { u32::from_be_bytes(offset) } as usize;
    let mut entries = (0..usize::from(short(directory)?)).map(|index| directory + 2 + index * ENTRY_BYTES);
    short(entries.find(|&entry| short(entry) == Some(ORIENTATION))? + 8)
}
