//! The binary's own readers of tables: files to import, and the cuts between a quarantine's pages.

#[path = "../../../gateway/src/quarantine/cuts.rs"]
mod cuts;
#[path = "../../../gateway/src/quarantine/sheets.rs"]
mod sheets;
#[path = "../../../gateway/src/cli/import/table.rs"]
mod table;

use maskgate_wire::Format;

use self::{cuts::Cut, table::Record};

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let mut last = 0;
    for Record { line, cells, is_short: _is_short } in
        table::records(text, |name| name == "subject").into_iter().flatten().flatten()
    {
        assert!(line >= std::mem::replace(&mut last, line) && cells.iter().all(|(_, cell)| !cell.is_empty()));
    }
    check_cuts(text);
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
