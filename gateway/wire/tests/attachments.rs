//! Listing a body's attachments, and putting text in their place.

use base64::{Engine, engine::general_purpose::STANDARD};
use maskgate_wire::{Attachment, Edit, Error, Place, Position, Protocol, Rewritten, Visitor, Walk};
use serde_json::{Value, json};

const SOUND: &[u8] =
    b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\0\0\0\0";
const NOTE: &str = "A \"recording\" was withheld.";
const JSON: &str = "application/json";
const MAX_DEPTH: usize = 16;

/// Allows no file, and edits no text.
struct Strict;

impl Visitor for Strict {
    fn text(&mut self, _: &str, _: &Place<'_>) -> Vec<Edit> {
        Vec::new()
    }

    fn allows_opaque(&mut self, _: &str, _: &Place<'_>) -> bool {
        false
    }

    fn protects(&self, _: &Place<'_>) -> bool {
        true
    }
}

fn listed(body: &[u8], content_type: &str, protocol: Protocol) -> Result<Vec<Attachment>, Error> {
    Walk::new(&mut Strict, &[protocol.marks()], MAX_DEPTH).attachments(body, content_type, protocol)
}

fn replaced(body: &[u8], content_type: &str, protocol: Protocol) -> Result<Rewritten, Error> {
    let attachments = listed(body, content_type, protocol)?.into_iter();
    let notes: Vec<_> = attachments.map(|attachment| (attachment, NOTE.to_owned())).collect();
    Walk::new(&mut Strict, &[protocol.marks()], MAX_DEPTH).replace(body, content_type, protocol, &notes)
}

fn replaced_json(body: &Value, protocol: Protocol) -> Option<Value> {
    serde_json::from_slice(&replaced(body.to_string().as_bytes(), JSON, protocol).ok()?.bytes).ok()
}

fn data_url() -> String {
    format!("data:audio/wav;base64,{}", STANDARD.encode(SOUND))
}

#[test]
fn a_file_is_listed_once_with_its_bytes_its_type_and_its_first_name() {
    let part = |name| json!({"type": "file", "file": {"filename": name, "file_data": data_url()}});
    let body = json!({"messages": [{"content": [part("a.wav"), part("b.wav")]}]}).to_string();

    let found = listed(body.as_bytes(), JSON, Protocol::Chat).unwrap();

    let [Attachment { bytes, media_type, position, cause, is_shown: true, .. }] = &found[..] else {
        panic!("not one")
    };
    assert_eq!((&bytes[..], media_type.as_str()), (SOUND, "audio/wav"));
    assert_eq!(*position, Position::Part(Some("a.wav".into())));
    assert_eq!(*cause, Error::Opaque { media_type: "audio/wav".into() });
}

#[test]
fn a_part_of_a_turn_becomes_a_text_part() {
    let (data, text) = (STANDARD.encode(SOUND), json!({"type": "text", "text": NOTE}));
    let chat: fn(Value) -> Value = |part| json!({"messages": [{"content": [part]}]});
    let cases = [
        (Protocol::Chat, chat, json!({"type": "image_url", "image_url": {"url": data_url()}}), text.clone()),
        (Protocol::Chat, chat, json!({"type": "input_audio", "input_audio": {"data": data}}), text.clone()),
        (Protocol::Anthropic, chat, json!({"type": "image", "source": {"data": data}}), text),
        (
            Protocol::Responses,
            |part| json!({"input": [{"content": [part]}]}),
            json!({"type": "input_image", "image_url": data_url()}),
            json!({"type": "input_text", "text": NOTE}),
        ),
        (
            Protocol::Gemini,
            |part| json!({"contents": [{"parts": [part]}]}),
            json!({"inlineData": {"mimeType": "audio/wav", "data": data}}),
            json!({"text": NOTE}),
        ),
    ];
    for (protocol, around, before, after) in cases {
        assert_eq!(replaced_json(&around(before), protocol), Some(around(after)));
    }
}

#[test]
fn base64_elsewhere_becomes_text_and_is_labelled_so() {
    let body = |label: &str, data: &str, url: &str| json!({"file": {"blob": data, "about": {"mimeType": "a/b"}, "mimeType": label}, "page": format!("<{url}>")});
    let note = STANDARD.encode(NOTE);

    let after = replaced_json(&body("audio/wav", &STANDARD.encode(SOUND), &data_url()), Protocol::Plain);

    assert_eq!(
        after,
        Some(body("text/plain", &note, &format!("data:text/plain;charset=utf-8;base64,{note}")))
    );
}

#[test]
fn a_body_and_a_part_of_a_multipart_become_text_and_are_labelled_so() {
    let label = "text/plain; charset=utf-8";
    let form = |label: &str, content: &[u8]| {
        let head = format!("--b\r\nContent-Disposition: form-data; name=f\r\nContent-Type: {label}\r\n\r\n");
        [head.as_bytes(), content, b"\r\n--b--\r\n"].concat()
    };

    let body = replaced(SOUND, "audio/wav", Protocol::Plain).unwrap();
    let parts =
        replaced(&form("audio/wav", SOUND), "multipart/form-data; boundary=b", Protocol::Plain).unwrap();

    assert_eq!((&body.bytes[..], body.content_type.as_deref()), (NOTE.as_bytes(), Some(label)));
    assert_eq!((parts.bytes, parts.content_type), (form(label, NOTE.as_bytes()), None));
}

#[test]
fn a_file_stays_a_refusal_where_no_text_is_taken() {
    let body = json!({"input": [{"type": "computer_call_output", "output": {"image_url": data_url()}}]});

    let found = listed(body.to_string().as_bytes(), JSON, Protocol::Responses).unwrap();

    assert_eq!(found[0].position, Position::Fixed);
    assert_eq!(replaced_json(&body, Protocol::Responses), None);
}

#[test]
fn a_panic_inside_an_office_file_is_an_error() {
    struct Panicking;
    impl Visitor for Panicking {
        fn text(&mut self, _: &str, _: &Place<'_>) -> Vec<Edit> {
            panic!("on purpose")
        }

        fn protects(&self, _: &Place<'_>) -> bool {
            true
        }
    }
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["[Content_Types].xml", "word/A Name.xml"] {
        zip.start_file(name, zip::write::SimpleFileOptions::DEFAULT).unwrap();
    }

    let walked = Walk::new(&mut Panicking, &[], MAX_DEPTH).body(&zip.finish().unwrap().into_inner(), "");

    assert_eq!(walked.err(), Some(Error::Office("its parser failed")));
}
