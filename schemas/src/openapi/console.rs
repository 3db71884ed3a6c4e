//! The routes that the console adds.

use super::Api;
use crate::{Activity, ActivityQuery, BoundaryState, Catalog, Check, Session, Trial, TrialRequest};

pub(super) fn describe(api: &mut Api) {
    let session = "/v1/session";
    api.route("post", session, "Trade a key for a browser's session (any operator)").gives::<Session>(201);
    api.route("get", session, "Who is calling (any operator)").gives::<Session>(200);
    api.route("delete", session, "End the session, on every node (any operator)").gives_nothing();

    api.route("get", "/v1/catalog", "The names that the configuration declares (app or auditor)")
        .gives::<Catalog>(200);
    api.route("get", "/v1/activity", "Count exchanges over time, and by agent and recipient (auditor)")
        .query::<ActivityQuery>()
        .gives::<Activity>(200);
    api.route("get", "/v1/attestations/{id}/check", "Check an attestation's HMAC and proof (auditor)")
        .gives::<Check>(200);
    api.route("get", "/v1/boundary", "What may cross, and the state of the manifest (auditor)")
        .gives::<BoundaryState>(200);
    api.route("post", "/v1/trials", "Try a text against a persona (admin)")
        .takes::<TrialRequest>()
        .gives::<Trial>(200);
}
