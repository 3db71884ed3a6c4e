//! Which of Office's elements and attributes hold text, and which only structure.
//!
//! An element's text is read unless it is known to be structure. Attributes are mostly ids and measures, so
//! one is read if it is known to hold text, or if it looks like text.

use std::ops::Range;

use super::{
    names::Sort,
    xml::{Attribute, Tag},
};

const NAMESPACES: [&str; 4] = [
    "http://schemas.openxmlformats.org/",
    "http://schemas.microsoft.com/office/",
    "http://purl.oclc.org/ooxml/",
    "urn:schemas-microsoft-com:",
];

#[derive(Clone, Copy)]
pub(super) enum Reading<'a> {
    /// Text, with its label.
    Value(&'a str),
    /// A number or date where no text may stand, with its label.
    Typed(&'a str),
    /// The name of a style, a font or the like, in which no person's name is guessed.
    Keyword,
    Author,
    /// A name by which other places refer to something.
    Name(Sort),
    Formula,
    FieldCode,
    /// A sheet's header or footer.
    Margin,
    NumberFormat,
    Url,
    PartName,
}

pub(super) fn is_own(namespace: &str) -> bool {
    NAMESPACES.iter().any(|own| namespace.starts_with(own))
}

/// Whether the runs in an element are apart from those around it.
pub(super) fn has_own_flow(parent: &str, name: &str) -> bool {
    match name {
        "txBody" => parent != "tc",
        "c" | "cell" => parent == "row",
        _ => matches!(
            name,
            "tc" | "si" | "txbxContent" | "comment" | "footnote" | "endnote" | "rich" | "rPh" | "rt"
        ),
    }
}

pub(super) fn of_element<'x>(tag: &Tag<'x>, around: &[Tag<'x>]) -> Option<Reading<'x>> {
    Some(match tag.name {
        "posOffset" | "pctWidth" | "pctHeight" | "pctPosHOffset" | "pctPosVOffset" | "align" | "col"
        | "colOff" | "row" | "rowOff" | "x" | "y" | "Anchor" | "tableStyleId" | "attrName" | "sqref"
        | "created" | "modified" | "lastPrinted" | "revision" | "TotalTime" | "Application"
        | "AppVersion" | "Guid" | "clsid" => return None,
        "f"
        | "formula"
        | "formula1"
        | "formula2"
        | "definedName"
        | "calculatedColumnFormula"
        | "totalsRowFormula"
        | "FmlaLink"
        | "FmlaRange" => Reading::Formula,
        "oddHeader" | "oddFooter" | "evenHeader" | "evenFooter" | "firstHeader" | "firstFooter" => {
            Reading::Margin
        }
        "formatCode" => Reading::NumberFormat,
        "creator" | "lastModifiedBy" | "Manager" | "author" => Reading::Author,
        "i4" | "i8" | "int" | "ui4" | "ui8" | "r8" | "decimal" | "filetime" | "date"
            if tag.prefix == "vt" =>
        {
            Reading::Typed(field_name(around)?)
        }
        name => Reading::Value(field_name(around).unwrap_or(name)),
    })
}

pub(super) fn of_attribute<'x>(
    tag: &Tag<'x>,
    attribute: &Attribute<'x>,
    around: &[Tag<'x>],
) -> Option<Reading<'x>> {
    let field = || field_name(around).unwrap_or_default();
    Some(match (tag.name, attribute.name) {
        _ if attribute.prefix == "xmlns" => return None,
        ("Relationship", "Target") if attribute.value.starts_with('#') => Reading::Formula,
        ("Relationship", "Target")
            if tag.get("TargetMode") == "External" || attribute.value.contains(':') =>
        {
            Reading::Url
        }
        ("Relationship", "Target") | ("Override", "PartName") => Reading::PartName,
        ("sheet", "name") | ("worksheetSource" | "dataRef", "sheet") | ("sheetName", "val") => {
            Reading::Name(Sort::Sheet)
        }
        ("definedName" | "bookmarkStart" | "table" | "worksheetSource", "name")
        | ("table", "displayName")
        | ("hyperlink", "anchor") => Reading::Name(Sort::Identifier),
        ("hyperlink", "location") | ("definedName", "refersTo") => Reading::Formula,
        (_, "formatCode") => Reading::NumberFormat,
        ("fldSimple", "instr") => Reading::FieldCode,
        (_, "author" | "userName" | "refreshedBy")
        | ("cmAuthor" | "author" | "userInfo", "name")
        | ("person", "displayName") => Reading::Author,
        (_, "userId" | "user") => Reading::Value("username"),
        ("s", "v") => Reading::Value(field()),
        ("n" | "d", "v") | ("sharedItems", "minValue" | "maxValue" | "minDate" | "maxDate") => {
            Reading::Typed(field())
        }
        ("docVar" | "tag" | "attr", "val") => Reading::Value(tag.get("name")),
        (element, name) if holds_text(element, name) => Reading::Value(""),
        (_, name) if looks_like_text(attribute.value) && !is_structure(name) => Reading::Keyword,
        _ => return None,
    })
}

/// Whether a part is a picture of the first page, or a printer's settings.
pub(super) fn is_dispensable(part: &str) -> bool {
    let part = part.trim_start_matches('/').to_ascii_lowercase();
    part.starts_with("docprops/thumbnail") || part.contains("printersettings/")
}

/// Whether an element only points to a dispensable part.
pub(super) fn is_dispensable_element(tag: &Tag<'_>) -> bool {
    match tag.name {
        "Relationship" => {
            ["/thumbnail", "/printerSettings"].iter().any(|kind| tag.get("Type").ends_with(kind))
        }
        "Override" => is_dispensable(tag.get("PartName")),
        name => name == "printerSettings",
    }
}

/// What to cut of an attribute that points to a dispensable part, or repeats text in a form that hides it.
pub(super) fn dispensable_attribute(tag: &Tag<'_>, attribute: &Attribute<'_>) -> Option<Range<usize>> {
    match (tag.name, attribute.name) {
        ("pageSetup", "id") | ("date", "fullDate") | (_, "gfxdata" | "equationxml") => {
            Some(attribute.range.clone())
        }
        (_, "initials") => Some(attribute.value_range()),
        _ => None,
    }
}

/// The name of the custom property or pivot field that `path` leads into.
fn field_name<'x>(path: &[Tag<'x>]) -> Option<&'x str> {
    let mut near = path.iter().rev().take(2);
    near.find(|tag| matches!(tag.name, "property" | "cacheField")).map(|tag| tag.get("name"))
}

fn holds_text(element: &str, attribute: &str) -> bool {
    match attribute {
        "alt" | "altText" | "altTextSummary" | "caption" | "command" | "comment" | "connection" | "descr"
        | "description" | "display" | "displayName" | "displayText" | "email" | "error" | "errorTitle"
        | "href" | "prompt" | "promptTitle" | "sourceFile" | "string" | "text" | "title" | "tooltip"
        | "totalsRowLabel" | "url" => true,
        "name" => matches!(
            element,
            "docPr"
                | "cNvPr"
                | "cSld"
                | "section"
                | "custShow"
                | "property"
                | "tableColumn"
                | "cacheField"
                | "dataField"
                | "pivotField"
                | "scenario"
                | "customWorkbookView"
                | "protectedRange"
        ),
        "val" => matches!(
            element,
            "alias"
                | "default"
                | "listEntry"
                | "tblCaption"
                | "tblDescription"
                | "filter"
                | "customFilter"
                | "helpText"
                | "statusText"
                | "query"
                | "connectString"
                | "mailSubject"
                | "inputCells"
        ),
        "value" | "lastValue" => matches!(element, "listItem" | "comboBox" | "dropDownList" | "property"),
        "n" => element == "item",
        _ => false,
    }
}

fn looks_like_text(value: &str) -> bool {
    value.bytes().any(|byte| matches!(byte, b' ' | b'@' | b'\\' | b'&' | 0x80..)) || value.contains("://")
}

/// Lists of measures, cells or prefixes, and the URIs that name a vocabulary.
fn is_structure(attribute: &str) -> bool {
    matches!(
        attribute,
        "xmlns"
            | "Type"
            | "uri"
            | "namespace"
            | "targetNamespace"
            | "schemaLocation"
            | "prefixMappings"
            | "xpath"
            | "Ignorable"
            | "Requires"
            | "sqref"
            | "spans"
            | "style"
            | "path"
            | "eqn"
            | "fmla"
            | "adj"
            | "points"
            | "wrapcoords"
            | "connectlocs"
            | "textboxrect"
            | "position"
            | "Algorithm"
    )
}
