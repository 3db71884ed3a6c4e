//! The head of a message: path, query and header values.

use percent_encoding::percent_encode_byte;

use crate::{
    Edit, Error, Mark, Walk,
    edit::changed,
    formats::{
        carriers, encoded_words,
        form::{self, Percent},
        json,
    },
    marks::Part,
};

impl Walk<'_> {
    pub fn path(&mut self, path: &str) -> Result<Option<String>, Error> {
        let mut edits = self.escaped(path, &Percent::Path, &self.root(Part::Path))?;
        // Without its first slash, a path would run into the host before it.
        if let Some(first) = edits.first_mut().filter(|edit| edit.range.start == 0 && path.starts_with('/')) {
            first.with.insert(0, '/');
        }
        Ok(changed(path, &edits))
    }

    pub fn query(&mut self, query: &str) -> Result<Option<String>, Error> {
        let edits = form::walk(self, query, &self.root(Part::Query))?;
        Ok(changed(query, &edits))
    }

    /// A whole URL or a reference to one, as in `Location`.
    pub fn url(&mut self, url: &str) -> Result<Option<String>, Error> {
        let (path, query) = url.split_once('?').map_or((url, None), |(path, query)| (path, Some(query)));
        let new_path = self.path(path)?;
        let Some(query) = query else { return Ok(new_path) };
        Ok(match (new_path, self.query(query)?) {
            (None, None) => None,
            (new_path, new_query) => Some(format!(
                "{}?{}",
                new_path.as_deref().unwrap_or(path),
                new_query.as_deref().unwrap_or(query)
            )),
        })
    }

    /// Whether a header's value carries text in a way that a search of its bytes would not see.
    pub fn header_hides_text(value: &str) -> bool {
        encoded_words::are_in(value)
    }

    /// `name` is in lower case.
    pub fn header(&mut self, name: &str, value: &[u8]) -> Result<Option<String>, Error> {
        let value = str::from_utf8(value).map_err(|error| Error::NotText { at: error.valid_up_to() })?;
        let mut place = self.root(Part::Header).field(name);
        // This mirrors a tool's name, which is structural, or else a resource's URI, which is not.
        place.mark.take_if(|mark| *mark == Mark::Structural && name == "mcp-name" && value.contains(':'));
        // MCP wraps a value that a header could not hold.
        if let Some(wrapped) = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
            return Ok(
                carriers::walk_text(self, wrapped, &place)?.map(|wrapped| format!("=?base64?{wrapped}?="))
            );
        }
        let mut edits = self.value(value, &place)?;
        if !edits.is_empty() && !json::is_container(value, self.max_depth)? {
            keep_inside_header(value, &mut edits);
        }
        Ok(changed(value, &edits))
    }
}

/// Escapes what would let a replacement end the header, or the quoted string that it stands in.
fn keep_inside_header(value: &str, edits: &mut [Edit]) {
    let (mut quotes, mut counted, last_quote) = (0, 0, value.rfind('"'));
    for edit in edits {
        quotes += value[counted..edit.range.start].matches('"').count();
        counted = edit.range.end;
        for character in std::mem::take(&mut edit.with).chars() {
            match character {
                '"' | '\\' if quotes % 2 == 1 && last_quote >= Some(counted) => {
                    edit.with.extend(['\\', character])
                }
                _ if character.is_ascii_control() => edit.with.push_str(percent_encode_byte(character as u8)),
                _ => edit.with.push(character),
            }
        }
    }
}
