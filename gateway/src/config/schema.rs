//! The configuration's JSON Schema, for editors.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use super::file::File;

/// `true`, or a list of methods and paths.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it describes a setting that is read from any value, for a better error")]
pub enum Routes {
    All(bool),
    Listed(Vec<String>),
}

/// In draft 7, which is the latest that every TOML editor reads.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    settings.into_generator().into_root_schema_for::<File>().to_value()
}

/// TOML has no null, so an editor must not offer one.
fn without_null(schema: &mut Schema) {
    for keyword in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| choice != "null" && choice["type"] != "null");
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".into(), only.clone());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}
