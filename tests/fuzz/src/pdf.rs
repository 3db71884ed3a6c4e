//! What is done to a PDF before its parser reads it, and to the glyphs that the parser gives.

#[path = "../../../gateway/src/extract/pdf/lines.rs"]
mod lines;
#[path = "../../../gateway/src/extract/pdf/repair.rs"]
mod repair;
#[path = "../../../gateway/src/extract/pdf/rows.rs"]
mod rows;

use pdf_extract::{Dictionary, Document, Object, Stream, content::Content};

use self::lines::Glyph;

pub fn check(input: &[u8]) {
    // The library panics at a damaged inline image. In the gateway that ends a child process, and refuses the file.
    if !input.array_windows().any(|pair| pair == b"BI") {
        repair::for_the_parser(&mut document(input));
    }
    let drawn = String::from_utf8_lossy(input);
    let read = rows::text(lines::of(&glyphs(&drawn)));
    let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
    assert_eq!(letters(&read), letters(&drawn));
}

/// A form with this content, and a font whose widths are the operands of its first operator.
fn document(content: &[u8]) -> Document {
    let mut document = Document::new();
    let first = Content::decode(content).ok().and_then(|content| content.operations.into_iter().next());
    let widths = first.map(|operation| operation.operands).unwrap_or_default();
    document.add_object(Dictionary::from_iter([("CIDSystemInfo", Object::Null), ("W", widths.into())]));
    document.add_object(Stream::new(Dictionary::from_iter([("Subtype", "Form".into())]), content.to_vec()));
    document
}

/// Control characters move the pen, and all others are drawn.
fn glyphs(drawn: &str) -> Vec<Glyph> {
    let (mut glyphs, mut left, mut baseline, mut size) = (Vec::new(), 0.0, 0.0, 10.0);
    for character in drawn.chars() {
        match character {
            '\n' => (left, baseline) = (0.0, baseline + 1.2 * size),
            '\t' => left += 8.0 * size,
            '\x01' => left += 0.2 * size,
            '\x02' => left -= 3.0 * size,
            '\x03' => baseline -= 0.4 * size,
            '\x04' => baseline += 1.2 * size,
            '\x05' => size *= 0.5,
            '\x06' => size = [0.0, 10.0, f64::INFINITY, f64::NAN][glyphs.len() % 4],
            _ => {
                glyphs.push(Glyph {
                    text: [character].iter().collect(),
                    left,
                    right: left + size / 2.0,
                    baseline,
                    size,
                });
                left += size / 2.0;
            }
        }
    }
    glyphs
}
