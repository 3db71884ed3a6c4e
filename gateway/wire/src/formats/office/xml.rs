//! The tags and text of a part, with their positions.

use std::ops::Range;

use xmlparser::{ElementEnd, Token, Tokenizer};

use crate::{Error, formats::markup_text::Context};

const MAX_DEPTH: usize = 256;
const MAX_ATTRIBUTES: usize = 256;
const MALFORMED: Error = Error::Office("one of its parts is not well-formed XML");

/// Names are without their prefixes.
#[derive(Default)]
pub(super) struct Tag<'x> {
    pub(super) prefix: &'x str,
    pub(super) name: &'x str,
    /// From the `<` to the end of the name.
    pub(super) opening: Range<usize>,
    pub(super) attributes: Vec<Attribute<'x>>,
}

pub(super) struct Attribute<'x> {
    pub(super) prefix: &'x str,
    pub(super) name: &'x str,
    /// As it is written.
    pub(super) value: &'x str,
    /// From the name to the closing quote.
    pub(super) range: Range<usize>,
}

pub(super) enum Event {
    Open,
    /// With where the element ends.
    Close(usize),
    Text(Range<usize>, Context),
}

/// Shows each event with the elements that are open, of which the last is its own.
pub(super) fn read<'x>(
    xml: &'x str,
    mut each: impl FnMut(Event, &[Tag<'x>]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut path: Vec<Tag<'x>> = Vec::new();
    for token in Tokenizer::from(xml) {
        match token.map_err(|_| MALFORMED)? {
            Token::ElementStart { .. } if path.len() == MAX_DEPTH => {
                return Err(Error::TooDeep { limit: MAX_DEPTH });
            }
            Token::ElementStart { prefix, local, span } => {
                let (prefix, name) = (prefix.as_str(), local.as_str());
                path.push(Tag { prefix, name, opening: span.range(), attributes: Vec::new() });
            }
            Token::Attribute { prefix, local, value, span } => {
                let (prefix, name, value) = (prefix.as_str(), local.as_str(), value.as_str());
                path.last_mut().ok_or(MALFORMED)?.add(Attribute {
                    prefix,
                    name,
                    value,
                    range: span.range(),
                })?;
            }
            Token::ElementEnd { end, span } => end_of_tag(end, span.end(), &mut path, &mut each)?,
            Token::Text { text } => each(Event::Text(text.range(), Context::Text), &path)?,
            Token::Cdata { text, .. } => each(Event::Text(text.range(), Context::Cdata), &path)?,
            Token::Comment { text, .. } | Token::ProcessingInstruction { content: Some(text), .. } => {
                each(Event::Text(text.range(), Context::Comment), &path)?
            }
            Token::Declaration { .. } | Token::ProcessingInstruction { .. } => {}
            _ => return Err(Error::Office("one of its parts has a DOCTYPE, which could spell anything")),
        }
    }
    path.is_empty().then_some(()).ok_or(MALFORMED)
}

/// The namespaces that the root of `xml` declares, if it is XML.
pub(super) fn namespaces(xml: &str) -> impl Iterator<Item = &str> {
    let tokens = Tokenizer::from(xml).map_while(Result::ok);
    tokens.take_while(|token| !matches!(token, Token::ElementEnd { .. })).filter_map(|token| match token {
        Token::Attribute { prefix, local, value, .. } if prefix == "xmlns" || local == "xmlns" => {
            Some(value.as_str())
        }
        _ => None,
    })
}

/// An end tag also closes what is open inside its element: Excel leaves `<br>` open in its drawings.
fn end_of_tag<'x>(
    end: ElementEnd<'_>,
    at: usize,
    path: &mut Vec<Tag<'x>>,
    each: &mut impl FnMut(Event, &[Tag<'x>]) -> Result<(), Error>,
) -> Result<(), Error> {
    let depth = match end {
        ElementEnd::Open => return each(Event::Open, path),
        ElementEnd::Empty => each(Event::Open, path).map(|()| path.len().saturating_sub(1))?,
        ElementEnd::Close(_, name) => path.iter().rposition(|tag| name == tag.name).ok_or(MALFORMED)?,
    };
    while path.len() > depth {
        each(Event::Close(at), path)?;
        path.pop();
    }
    Ok(())
}

impl<'x> Tag<'x> {
    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute<'x>> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// The value of an attribute, or nothing.
    pub(super) fn get(&self, name: &str) -> &'x str {
        self.attribute(name).map_or("", |attribute| attribute.value)
    }

    fn add(&mut self, attribute: Attribute<'x>) -> Result<(), Error> {
        self.attributes.push(attribute);
        let too_many = Error::TooMuch { limit: MAX_ATTRIBUTES, of: "attributes in one tag" };
        (self.attributes.len() <= MAX_ATTRIBUTES).then_some(()).ok_or(too_many)
    }
}

impl Attribute<'_> {
    pub(super) fn value_range(&self) -> Range<usize> {
        self.range.end - 1 - self.value.len()..self.range.end - 1
    }
}
