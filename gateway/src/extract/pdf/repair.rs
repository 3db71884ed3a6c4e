//! Rewrites what the parser would misread into forms that it reads well.

use pdf_extract::{
    Dictionary, Document, Object, ObjectId, Stream,
    content::{Content, Operation},
};

const MAX_GLYPH_ID: i64 = 0xffff;

pub(super) fn for_the_parser(document: &mut Document) {
    let widths = document.objects.iter().filter_map(|(&id, font)| Some((id, listed_widths(document, font)?)));
    for (id, widths) in widths.collect::<Vec<_>>() {
        document.get_dictionary_mut(id).into_iter().for_each(|font| font.set("W", widths.clone()));
    }
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        match stream.dict.get(b"Subtype").and_then(Object::as_name) {
            // Its pixels would be run as operators.
            Ok(b"Image") => stream.set_plain_content(Vec::new()),
            Ok(b"Form") => {
                let content = stream.get_plain_content().ok().and_then(|old| without_shorthands(&old));
                content.into_iter().for_each(|content| stream.set_plain_content(content));
            }
            _ => {}
        }
    }
    for page in document.get_pages().into_values() {
        repair_page(document, page);
    }
}

fn repair_page(document: &mut Document, page: ObjectId) -> Option<()> {
    let content = without_shorthands(&document.get_page_content(page).ok()?)?;
    let stream = document.add_object(Stream::new(Dictionary::new(), content));
    document.get_dictionary_mut(page).ok()?.set("Contents", stream);
    Some(())
}

/// A font's widths, with a list for each range of glyphs. The parser gives a range's glyphs a wrong width,
/// which hides the gap after them, and browsers write the digits as one.
fn listed_widths(document: &Document, font: &Object) -> Option<Vec<Object>> {
    let font = font.as_dict().ok().filter(|font| font.has(b"CIDSystemInfo"))?;
    let widths = font.get_deref(b"W", document).ok()?.as_array().ok()?;
    let mut rest = widths.iter().filter_map(|item| Some(document.dereference(item).ok()?.1));
    let mut listed = Vec::new();
    while let Some(first) = rest.next() {
        let list = match rest.next()? {
            &Object::Integer(last) => {
                let (ids, width) = (first.as_i64().ok()?.max(0)..=last.min(MAX_GLYPH_ID), rest.next()?);
                Object::Array(ids.map(|_| width.clone()).collect())
            }
            list => list.clone(),
        };
        listed.extend([first.clone(), list]);
    }
    Some(listed)
}

/// Spells out the two operators that start a line and show text on it, which the parser would skip.
fn without_shorthands(content: &[u8]) -> Option<Vec<u8>> {
    content.iter().find(|byte| b"'\"".contains(byte))?;
    let old = Content::decode(content).ok()?.operations;
    old.iter().find(|operation| matches!(operation.operator.as_str(), "'" | "\""))?;
    let mut operations = Vec::new();
    for operation in old {
        let steps: &[&str] = match operation.operator.as_str() {
            "'" => &["T*", "Tj"],
            "\"" => &["Tw", "Tc", "T*", "Tj"],
            // An image among the operators.
            "BI" => &[],
            _ => {
                operations.push(operation);
                continue;
            }
        };
        let mut operands = operation.operands.into_iter();
        let step = |&step| Operation::new(step, operands.by_ref().take(usize::from(step != "T*")).collect());
        operations.extend(steps.iter().map(step));
    }
    Content { operations }.encode().ok()
}
