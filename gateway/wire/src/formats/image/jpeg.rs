//! JPEG. Metadata may also stand between scans, and phones put whole images and videos after the end.

use super::exif;

const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;
const APP1: u8 = 0xe1;
const COMMENT: u8 = 0xfe;
/// The application segments that say how to show the pixels.
const NEEDED: [(u8, &[u8]); 3] = [(0xe0, b"JFIF\0"), (0xe2, b"ICC_PROFILE\0"), (0xee, b"Adobe")];

pub(super) fn copy(mut rest: &[u8], kept: &mut Vec<u8>) -> Option<()> {
    while !rest.is_empty() {
        let &[0xff, marker] = rest.first_chunk()? else { return None };
        let segment = rest.split_off(..length(marker, rest)?)?;
        let content = segment.get(4..).unwrap_or_default();
        match marker {
            END_OF_IMAGE => {
                kept.extend(segment);
                break;
            }
            APP1 if content.starts_with(exif::HEADER) => {
                kept.extend(exif_segment(content).unwrap_or_default())
            }
            0xe0..=0xef | COMMENT
                if !NEEDED.iter().any(|&(own, id)| own == marker && content.starts_with(id)) => {}
            _ => kept.extend_from_slice(segment),
        }
    }
    Some(())
}

/// The length of the segment that `rest` starts with, and of the pixels that follow it.
fn length(marker: u8, rest: &[u8]) -> Option<usize> {
    let own = || Some(2 + usize::from(u16::from_be_bytes(*rest.get(2..)?.first_chunk()?)));
    match marker {
        0xff => Some(1),
        0x01 | 0xd0..=END_OF_IMAGE => Some(2),
        START_OF_SCAN => {
            let pixels = rest.get(own()?..)?;
            let is_marker = |&at: &usize| !matches!(pixels.get(at + 1), None | Some(0 | 0xd0..=0xd7));
            Some(own()? + memchr::memchr_iter(0xff, pixels).find(is_marker).unwrap_or(pixels.len()))
        }
        _ => own(),
    }
}

fn exif_segment(content: &[u8]) -> Option<Vec<u8>> {
    let tiff = exif::orientation_only(content)?;
    let length = u16::try_from(2 + exif::HEADER.len() + tiff.len()).ok()?;
    Some([&[0xff, APP1], &length.to_be_bytes(), exif::HEADER, &tiff].concat())
}
