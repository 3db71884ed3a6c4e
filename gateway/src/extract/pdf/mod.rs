//! The text of a PDF. It only has glyphs at positions, and a value is not found if they are joined wrongly.

mod lines;
mod repair;
mod rows;

use std::mem;

use pdf_extract::{Document, MediaBox, OutputDev, OutputError, Transform};

use self::lines::Glyph;
use super::Unreadable;

#[derive(Default)]
struct Pages {
    texts: Vec<String>,
    glyphs: Vec<Glyph>,
}

pub(super) fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let mut document = Document::load_mem(bytes).map_err(|_| Unreadable::Damaged)?;
    if document.is_encrypted() || document.was_encrypted() {
        return Err(Unreadable::Encrypted);
    }
    repair::for_the_parser(&mut document);
    let mut pages = Pages::default();
    pdf_extract::output_doc(&document, &mut pages).map_err(|_| Unreadable::Damaged)?;
    let text = pages.texts.join("\n\n");
    text.contains(char::is_alphanumeric).then(|| text.trim_matches('\n').to_owned()).ok_or(Unreadable::NoText)
}

impl OutputDev for Pages {
    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _spacing: f64,
        font_size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        // Each glyph is placed as if the page were turned until its line is level.
        let scale = at.m11.hypot(at.m12).max(f64::MIN_POSITIVE);
        let (cos, sin) = (at.m11 / scale, at.m12 / scale);
        let left = at.m31 * cos + at.m32 * sin;
        self.glyphs.push(Glyph {
            text: text.chars().filter(|c| !c.is_control() || c.is_whitespace()).collect(),
            left,
            right: left + width * font_size * scale,
            baseline: at.m31 * sin - at.m32 * cos,
            size: (font_size * at.m21.hypot(at.m22)).abs(),
        });
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        self.texts.push(rows::text(lines::of(&mem::take(&mut self.glyphs))));
        Ok(())
    }

    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
