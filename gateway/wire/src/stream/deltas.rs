//! Which fields of a stream's events are pieces of a longer text, and which text each belongs to.
//!
//! The protocols' events differ in shape, so one table serves them all and no route has to be known.

use std::sync::LazyLock;

use crate::{Mark, Marks, Place};

pub(super) enum Part {
    /// The next piece of the channel that this field and the keys around it name.
    Delta,
    /// A field that is often a delta, but may be whole. Less of it is held back, and its event waits longer
    /// for the next, so that text hardly ever moves unless a mask is found.
    Guess,
    Key(Key),
    /// Says which channels end with this event, if any.
    End(fn(&str) -> Option<&'static [Key]>),
}

/// What tells channels of one field apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// One of several responses on a WebSocket.
    Stream,
    /// A choice, candidate, content block, output item or artifact.
    Item,
    /// A tool call or part within an item.
    Part,
    Summary,
}

/// The fields that a made-up event keeps beside its delta. A client would append others a second time.
pub(super) const ENVELOPE: [&str; 19] = [
    "type",
    "index",
    "object",
    "created",
    "model",
    "item_id",
    "response_id",
    "stream_id",
    "output_index",
    "content_index",
    "summary_index",
    "command_index",
    "sequence_number",
    "thought",
    "jsonPath",
    "jsonrpc",
    "kind",
    "taskId",
    "contextId",
];

/// The first of the table, which a protocol may seal.
pub(super) const SEALED_FIELD: usize = 0;
const EVERY_CHANNEL: Option<&[Key]> = Some(&[]);
const ITS_ITEM: Option<&[Key]> = Some(&[Key::Stream, Key::Item]);

/// In a selector, `{a,b}` stands for each of `a` and `b`.
static TABLE: [(&str, Part); 24] = [
    ("$.delta.thinking", Part::Delta),
    // OpenAI Chat Completions, and servers that imitate it.
    (
        "$.choices[*].delta.{content,refusal,reasoning,reasoning_content,audio.transcript,function_call.arguments}",
        Part::Delta,
    ),
    (
        "$.choices[*].{text,delta.tool_calls[*].function.arguments,delta.tool_calls[*].custom.input}",
        Part::Delta,
    ),
    ("$.choices[*].index", Part::Key(Key::Item)),
    ("$.choices[*].delta.tool_calls[*].index", Part::Key(Key::Part)),
    ("$.choices[*].finish_reason", Part::End(|reason| ITS_ITEM.filter(|_| !reason.is_empty()))),
    // OpenAI Responses and Realtime, and Anthropic Messages.
    ("$.{delta,delta.stdout,delta.stderr,delta.text,delta.partial_json}", Part::Delta),
    ("$.stream_id", Part::Key(Key::Stream)),
    ("$.{index,output_index}", Part::Key(Key::Item)),
    ("$.{content_index,command_index}", Part::Key(Key::Part)),
    ("$.summary_index", Part::Key(Key::Summary)),
    ("$.type", Part::End(by_event_type)),
    // Gemini, as events or as one array.
    ("${,[*]}.candidates[*].content.parts[*].{text,functionCall.partialArgs[*].stringValue}", Part::Delta),
    ("${,[*]}.candidates[*].index", Part::Key(Key::Item)),
    (
        "${,[*]}.candidates[*].content.parts[*].{thought,functionCall.partialArgs[*].jsonPath}",
        Part::Key(Key::Part),
    ),
    ("${,[*]}.candidates[*].{finishReason,content.parts[*].functionCall.name}", Part::End(|_| ITS_ITEM)),
    // A2A 1.0 and 0.3, by JSON-RPC or REST.
    ("${.result,.result.artifactUpdate,.artifactUpdate}.artifact.parts[*].text", Part::Delta),
    ("${.result,.result.artifactUpdate,.artifactUpdate}.artifact.artifactId", Part::Key(Key::Item)),
    ("${.result,.result.artifactUpdate,.artifactUpdate}.lastChunk", Part::End(|_| ITS_ITEM)),
    (
        "${.result,.result.statusUpdate,.statusUpdate,.result.task,.task}.status.state",
        Part::End(by_task_state),
    ),
    // Anything else.
    (
        "$.{text,content,token,token.text,chunk,data,completion,response,answer,message.content,message.thinking,data.text}",
        Part::Guess,
    ),
    ("$", Part::Guess),
    ("$.done", Part::End(|_| EVERY_CHANNEL)),
    ("$.error.{message,code}", Part::End(|_| EVERY_CHANNEL)),
];

/// Each selector with its row, numbered so that no two fields share a channel.
static FIELDS: LazyLock<Vec<(String, &Part)>> = LazyLock::new(|| {
    TABLE
        .iter()
        .flat_map(|(pattern, part)| crate::marks::expand(pattern).into_iter().map(move |one| (one, part)))
        .collect()
});

pub(super) static MARKS: LazyLock<Marks> = LazyLock::new(|| {
    Marks::of(FIELDS.iter().enumerate().map(|(number, (selector, _))| (selector, Mark::Stream(number))))
});

pub(super) fn part(field: usize) -> &'static Part {
    FIELDS[field].1
}

/// The number of the field at `place`, if it plays a part. A visitor sees sealed pieces only if it asks to.
pub(super) fn field_at(place: &Place<'_>) -> Option<usize> {
    match place.mark? {
        Mark::Stream(field) => Some(field),
        Mark::SealedPiece => Some(SEALED_FIELD),
        _ => None,
    }
}

pub(super) fn is_delta(field: usize) -> bool {
    matches!(part(field), Part::Delta | Part::Guess)
}

pub(super) fn is_sound(event_type: &str) -> bool {
    event_type.ends_with("audio.delta")
}

/// Reasoning returns to its issuer as it came.
pub(super) fn is_reasoning(event_type: &str) -> bool {
    event_type.starts_with("response.reasoning")
}

fn by_event_type(event_type: &str) -> Option<&'static [Key]> {
    match event_type {
        "response.completed" | "response.incomplete" | "response.failed" | "response.done" | "error" => {
            Some(&[Key::Stream])
        }
        "message_delta" | "message_stop" => EVERY_CHANNEL,
        "content_block_stop" => ITS_ITEM,
        _ => ITS_ITEM.filter(|_| event_type.ends_with(".done") && !event_type.ends_with("audio.done")),
    }
}

/// A task that ends or pauses sends no more of its artifacts.
fn by_task_state(state: &str) -> Option<&'static [Key]> {
    let state = state.to_ascii_lowercase();
    EVERY_CHANNEL.filter(|_| !state.ends_with("working") && !state.ends_with("submitted"))
}

pub(super) fn can_be_cited(field: usize) -> bool {
    ["content", "text", "$.delta"].iter().any(|ending| FIELDS[field].0.ends_with(ending))
        && !FIELDS[field].0.contains("reasoning")
}
