//! The binary's own readers of tables: files to import, the cuts between a quarantine's pages, and a PDF's glyphs.

#[path = "../../../gateway/src/quarantine/cuts.rs"]
mod cuts;
#[path = "../../../gateway/src/extract/pdf/lines.rs"]
mod lines;
#[path = "../../../gateway/src/extract/pdf/rows.rs"]
mod rows;
#[path = "../../../gateway/src/quarantine/sheets.rs"]
mod sheets;
#[path = "../../../gateway/src/cli/import/table.rs"]
mod table;

use maskgate_wire::Format;

use self::{cuts::Cut, lines::Glyph, table::Record};

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let mut last = 0;
    for Record { line, cells, is_short: _is_short } in
        table::records(text, |name| name == "subject").into_iter().flatten().flatten()
    {
        assert!(line >= std::mem::replace(&mut last, line) && cells.iter().all(|(_, cell)| !cell.is_empty()));
    }
    check_cuts(text);
    check_page(text);
}

fn check_cuts(text: &str) {
    for format in [Format::Table, Format::Text] {
        if let Cut::At(place) = cuts::of(text, format) {
            assert!(place > 0 && text.is_char_boundary(place));
        }
    }
    let place = text.floor_char_boundary(text.len() - text.len() / 8);
    let around = cuts::table_around(text, place);
    assert!(around.iter().all(|(header, row)| header.end <= *row && *row <= place));
    let headers = [cuts::header_of_table(text), sheets::header(text), around.map(|(header, _)| header)];
    assert!(headers.into_iter().flatten().all(|header| text.get(header).is_some()));
    assert_eq!(sheets::unpadded(&sheets::padded(text)), sheets::unpadded(text));
}

/// Draws `text` as a typewriter would, with control characters that move the page or change the size. Every
/// letter and digit must be read, once.
fn check_page(text: &str) {
    let (mut glyphs, mut left, mut baseline, mut size) = (Vec::new(), 0.0_f64, 0.0, 10.0);
    for character in text.chars() {
        match character {
            '\n' => (left, baseline) = (0.0, baseline + 12.0),
            '\t' => left = (left / 100.0).floor() * 100.0 + 100.0,
            '\x0b' => baseline -= 12.0,
            '\x01' => size /= 2.0,
            '\x02' => size *= 2.0,
            '\x03' => size = 0.0,
            ..' ' => left += f64::from(u32::from(character)) - 16.0,
            _ => {
                let right = left + size / 2.0;
                glyphs.push(Glyph { text: [character].into_iter().collect(), left, right, baseline, size });
                left = right;
            }
        }
    }
    let sorted = |text: &str| {
        let mut letters = Vec::from_iter(text.chars().filter(|character| character.is_alphanumeric()));
        letters.sort_unstable();
        letters
    };
    assert_eq!(sorted(&rows::text(lines::of(&glyphs))), sorted(text));
}
