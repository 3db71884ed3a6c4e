//! Changes to a file that is signed or summed, and so could not be made up by the fuzzer.

/// Each line of `changes` has two bytes of a position, one of a length, and what replaces that stretch.
pub fn applied(original: &[u8], changes: &[u8]) -> Vec<u8> {
    let mut file = original.to_vec();
    for change in changes.split(|&byte| byte == b'\n').take(16) {
        if let &[high, low, length, ref with @ ..] = change {
            let start = usize::from(u16::from_be_bytes([high, low])) % (file.len() + 1);
            file.splice(start..file.len().min(start + usize::from(length)), with.iter().copied());
        }
    }
    file
}
