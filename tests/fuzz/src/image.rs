//! Taking the metadata out of JPEG, PNG, WebP and GIF.

use maskgate_wire::{Protocol, media_type_of};

use crate::visitor::{Edits, Witness};

pub fn check(image: &[u8]) {
    let media_type = media_type_of(image, "");
    let stripped = |image: &[u8]| {
        let mut witness = Witness::new(Edits::None);
        witness.allows_files = true;
        witness.walk(Protocol::Plain, |walk| walk.body(image, "")).map(|new| new.map(|new| new.bytes))
    };
    if let Some(Ok(Some(bare))) = (media_type.starts_with("image/")).then(|| stripped(image)) {
        assert!(!matches!(stripped(&bare), Ok(Some(_))), "something is left in {}", bare.escape_ascii());
    }
}
