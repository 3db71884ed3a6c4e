//! The OpenAPI description of the admin API, and the files generated from this crate's types.

mod console;
mod household;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, schema_for, transform::RecursiveTransform,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    AnyHold, Approval, Attestation, AttestationFilter, Blob, ConsentReceipt, ConsistencyProof,
    ConsistencyQuery, ControlRequest, Denial, Erasure, ErasureReceipt, ExportEnd, ExportLine, Forecast,
    Grant, GrantFilter, GrantId, GrantRequest, InclusionProof, Link, LinkRequest, Listing, Manifest,
    Notification, Page, Plan, PolicyDocument, Problem, Purge, Purged, Registration, Retention, Review,
    ScanInput, ScanOutput, SizeQuery, SubjectExport, SubjectSummary, TopicNotice, TopicPolicy, TransformCall,
    Transformed, Watched,
};

/// Each generated file's name and content.
pub fn generated_files() -> Vec<(&'static str, Value)> {
    vec![
        ("attestation.schema.json", schema_for!(Attestation).to_value()),
        ("boundary.schema.json", schema_for!(Manifest).to_value()),
        ("export-line.schema.json", schema_for!(ExportLine<'_>).to_value()),
        ("export-end.schema.json", schema_for!(ExportEnd).to_value()),
        ("household.schema.json", schema_for!(crate::household::HouseholdDocument).to_value()),
        ("plan.schema.json", schema_for!(Plan).to_value()),
        ("review.schema.json", schema_for!(Review).to_value()),
        ("transform-call.schema.json", schema_for!(TransformCall).to_value()),
        ("transformed.schema.json", schema_for!(Transformed).to_value()),
        ("topic-policy.schema.json", schema_for!(TopicPolicy).to_value()),
        ("topic-notice.schema.json", schema_for!(TopicNotice).to_value()),
        ("control.schema.json", schema_for!(ControlRequest).to_value()),
        ("dry-run.schema.json", schema_for!(Forecast).to_value()),
        ("webhook.schema.json", schema_for!(Notification).to_value()),
        ("problem.schema.json", schema_for!(Problem).to_value()),
        ("scan-input.schema.json", schema_for!(ScanInput).to_value()),
        ("scan-output.schema.json", schema_for!(ScanOutput).to_value()),
        ("openapi.json", openapi()),
    ]
}

pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|s| s.definitions_path = "/components/schemas".into());
    let settings = settings.with_transform(RecursiveTransform(bound_integer));
    let mut api = Api { schemas: settings.into_generator(), paths: json!({}) };

    api.route("get", "/v1/subjects", "List subjects (app)")
        .query::<Page>()
        .gives::<Listing<SubjectSummary>>(200);
    let subject = "/v1/subjects/{id}";
    api.route("put", subject, "Register a subject (app)")
        .takes::<Registration>()
        .gives::<SubjectSummary>(200);
    api.route("get", subject, "Export a subject (app)").gives::<SubjectExport>(200);
    api.route("delete", subject, "Erase a subject (app)").gives::<ErasureReceipt>(200);
    api.route("post", "/v1/erasures", "Erase a subject, a conversation or a value (app)")
        .takes::<Erasure>()
        .gives::<ErasureReceipt>(200);

    let (grants, grant) = ("/v1/grants", "/v1/grants/{id}");
    api.route("get", grants, "List grants (app)").query::<GrantFilter>().gives::<Listing<Grant>>(200);
    api.route("post", grants, "Record a grant (app)").takes::<GrantRequest>().gives::<Grant>(201);
    api.route("delete", grants, "Withdraw a subject's matching grants (app)")
        .query::<GrantFilter>()
        .requires("subject")
        .gives::<Listing<Grant>>(200);
    api.route("get", grant, "Fetch a grant (app)").gives::<Grant>(200);
    api.route("put", grant, "Record a grant under the caller's id, once (app)")
        .takes::<GrantRequest>()
        .gives::<Grant>(200)
        .gives::<Grant>(201);
    api.route("delete", grant, "Withdraw a grant (app)").gives::<Grant>(200);
    api.route("get", "/v1/grants/{id}/receipt", "Export a grant as a consent receipt (app)")
        .gives::<ConsentReceipt>(200);
    api.route("post", "/v1/grants/{id}/link", "Mint a link to the page that withdraws a grant (app)")
        .may_take::<LinkRequest>()
        .gives::<Link>(201);

    api.route("get", "/v1/holds", "List the open holds (app or approver)")
        .query::<Page>()
        .gives::<Listing<AnyHold>>(200);
    api.route("get", "/v1/holds/{id}", "Fetch a hold (app or approver)").gives::<AnyHold>(200);
    api.route(
        "post",
        "/v1/holds/{id}/approve",
        "Approve a review, or record the grant that a hold asks for (approver)",
    )
    .may_take::<Approval>()
    .gives::<AnyHold>(200);
    api.route("post", "/v1/holds/{id}/deny", "Deny a hold (approver)")
        .may_take::<Denial>()
        .gives::<AnyHold>(200);
    api.route("post", "/v1/holds/{id}/apply", "Send what was approved, once (approver)").gives::<Review>(200);
    api.route("post", "/v1/holds/{id}/rollback", "Undo a plan (approver)").gives::<Review>(200);
    api.route("post", "/v1/holds/{id}/link", "Mint a link to the page that decides a hold (app)")
        .may_take::<LinkRequest>()
        .gives::<Link>(201);

    api.route("get", "/v1/quarantine", "List quarantined blobs (app)")
        .query::<Page>()
        .gives::<Listing<Blob>>(200);
    api.route("delete", "/v1/quarantine", "Purge a session's or a sender's blobs (app)")
        .query::<Purge>()
        .gives::<Purged>(200);

    api.route("get", "/v1/attestations", "List attestations (auditor)")
        .query::<AttestationFilter>()
        .gives::<Listing<Attestation>>(200);
    api.route("get", "/v1/attestations/{id}", "Fetch an attestation (auditor)").gives::<Attestation>(200);
    api.route("get", "/v1/attestations/{id}/proof", "Prove that an attestation is in the log (auditor)")
        .query::<SizeQuery>()
        .gives::<InclusionProof>(200);
    api.route("get", "/v1/checkpoint", "Sign the log, as a C2SP note (auditor)")
        .query::<SizeQuery>()
        .gives_text();
    api.route("get", "/v1/consistency", "Prove that the log has only grown since a checkpoint (auditor)")
        .query::<ConsistencyQuery>()
        .gives::<ConsistencyProof>(200);
    api.route("get", "/v1/policies/{id}", "Fetch a policy by its digest (auditor)")
        .gives::<PolicyDocument>(200);

    api.route("get", "/v1/retention", "The topic policy and its latest audits (auditor)")
        .gives::<Retention>(200);
    household::describe(&mut api);
    console::describe(&mut api);

    api.route("get", "/v1/watch", "Stream exchanges as they leave, one JSON object a line (admin)")
        .streams::<Watched>();
    api.route("post", "/v1/reload", "Load this node's configuration again, unless it is wrong (admin)")
        .gives::<crate::Reloaded>(200);
    api.route("get", "/metrics", "Counters in the OpenMetrics format (any operator)").gives_text();
    api.route("get", "/healthz", "Whether the process answers").gives_text().needs_no_key();
    api.route("get", "/readyz", "Whether this node should be sent exchanges").gives_text().needs_no_key();
    api.route("get", "/openapi.json", "This document").gives::<Value>(200).needs_no_key();

    json!({
        "openapi": "3.1.0",
        "info": {"title": "maskgate admin API", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"operatorKey": []}],
        "paths": api.paths,
        "components": {
            "securitySchemes": {"operatorKey": {"type": "http", "scheme": "bearer"}},
            "schemas": api.schemas.take_definitions(true),
        },
    })
}

struct Api {
    schemas: SchemaGenerator,
    paths: Value,
}

struct Route<'a> {
    schemas: &'a mut SchemaGenerator,
    operation: &'a mut Value,
}

impl Api {
    fn route(&mut self, method: &str, path: &str, summary: &str) -> Route<'_> {
        let problem =
            json!({"application/problem+json": {"schema": self.schemas.subschema_for::<Problem>()}});
        let operation = &mut self.paths[path][method];
        *operation = json!({"summary": summary, "responses": {"default": {"description": "An error", "content": problem}}});
        if path.contains("{id}") {
            let schema = match path.split('/').nth(2) {
                Some("attestations" | "holds") => self.schemas.subschema_for::<Uuid>(),
                Some("consents" | "grants") => self.schemas.subschema_for::<GrantId>(),
                _ => self.schemas.subschema_for::<String>(),
            };
            operation["parameters"] =
                json!([{"name": "id", "in": "path", "required": true, "schema": schema}]);
        }
        Route { schemas: &mut self.schemas, operation }
    }
}

impl Route<'_> {
    fn query<T: JsonSchema>(self) -> Self {
        let mut schema = T::json_schema(self.schemas);
        self.schemas.transforms_mut().for_each(|transform| transform.transform(&mut schema));
        let schema = schema.to_value();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let is_required =
            |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let fields = fields.map(|(name, schema)| {
            let schema = without_null(schema.clone());
            json!({"name": name, "in": "query", "required": is_required(name), "schema": schema})
        });
        let in_path = self.operation["parameters"].as_array().cloned().unwrap_or_default();
        self.operation["parameters"] = in_path.into_iter().chain(fields).collect();
        self
    }

    fn requires(self, name: &str) -> Self {
        let parameters = self.operation["parameters"].as_array_mut().into_iter().flatten();
        parameters.filter(|one| one["name"] == name).for_each(|one| one["required"] = true.into());
        self
    }

    fn takes<T: JsonSchema>(mut self) -> Self {
        self.operation["requestBody"] = json!({"required": true, "content": self.content::<T>()});
        self
    }

    fn may_take<T: JsonSchema>(mut self) -> Self {
        self.operation["requestBody"] = json!({"content": self.content::<T>()});
        self
    }

    fn gives<T: JsonSchema>(mut self, status: u16) -> Self {
        self.operation["responses"][status.to_string()] =
            json!({"description": "Done", "content": self.content::<T>()});
        self
    }

    fn streams<T: JsonSchema>(self) {
        let content = json!({"application/x-ndjson": {"schema": self.schemas.subschema_for::<T>()}});
        self.operation["responses"]["200"] =
            json!({"description": "A stream that does not end", "content": content});
    }

    fn gives_text(self) -> Self {
        self.operation["responses"]["200"] = json!({"description": "Done", "content": {"*/*": {}}});
        self
    }

    fn gives_nothing(self) {
        self.operation["responses"]["204"] = json!({"description": "Done"});
    }

    fn needs_no_key(self) {
        self.operation["security"] = json!([]);
    }

    fn content<T: JsonSchema>(&mut self) -> Value {
        json!({"application/json": {"schema": self.schemas.subschema_for::<T>()}})
    }
}

/// A `format` is only a note, so validators and generated clients need the limit too.
fn bound_integer(schema: &mut Schema) {
    let maximum = match schema.get("format").and_then(Value::as_str) {
        Some("uint32") => u64::from(u32::MAX),
        Some("uint64") => u64::MAX,
        _ => return,
    };
    schema.ensure_object().entry("maximum").or_insert(maximum.into());
}

/// A query leaves a parameter out, and has no way to say `null`.
fn without_null(mut schema: Value) -> Value {
    for (key, null) in [("type", json!("null")), ("anyOf", json!({"type": "null"}))] {
        if let Some(choices) = schema.get_mut(key).and_then(Value::as_array_mut) {
            choices.retain(|choice| *choice != null);
        }
    }
    schema
}

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path};

    #[test]
    fn the_generated_files_match_the_types() {
        for (name, content) in super::generated_files() {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
            let expected = format!("{content:#}\n");
            if env::var_os("UPDATE_SCHEMAS").is_some() {
                fs::write(&path, &expected).unwrap();
            }
            let current = fs::read_to_string(&path).is_ok_and(|found| found == expected);
            assert!(current, "{name} is out of date: run `UPDATE_SCHEMAS=1 cargo test -p maskgate-schemas`");
        }
    }
}
