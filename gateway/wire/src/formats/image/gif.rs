//! GIF.

const SCREEN_BYTES: usize = 13;
const DESCRIPTOR_BYTES: usize = 10;
const EXTENSION: u8 = 0x21;
const IMAGE: u8 = 0x2c;
const TRAILER: u8 = 0x3b;
/// How the extensions start that time a frame, loop an animation or give a colour profile.
const NEEDED: [&[u8]; 4] = [b"\xf9", b"\xff\x0bNETSCAPE", b"\xff\x0bANIMEXTS", b"\xff\x0bICCRGBG1"];

pub(super) fn copy(mut rest: &[u8], kept: &mut Vec<u8>) -> Option<()> {
    kept.extend(rest.split_off(..SCREEN_BYTES + palette_bytes(*rest.get(10)?))?);
    loop {
        let head = match *rest.first()? {
            TRAILER => break,
            IMAGE => DESCRIPTOR_BYTES + palette_bytes(*rest.get(DESCRIPTOR_BYTES - 1)?) + 1,
            EXTENSION => 2,
            _ => return None,
        };
        let block = rest.split_off(..end_of_data(rest, head)?)?;
        if block[0] == IMAGE || NEEDED.iter().any(|start| block[1..].starts_with(start)) {
            kept.extend_from_slice(block);
        }
    }
    kept.push(TRAILER);
    Some(())
}

fn palette_bytes(flags: u8) -> usize {
    if flags & 0x80 == 0 { 0 } else { 3 << ((flags & 7) + 1) }
}

/// Data is a series of pieces, each after its length, and the last is empty.
fn end_of_data(block: &[u8], mut at: usize) -> Option<usize> {
    while *block.get(at)? != 0 {
        at += 1 + usize::from(block[at]);
    }
    Some(at + 1)
}
