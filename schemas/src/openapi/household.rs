//! The routes of the household's local API.

use serde_json::json;

use super::{Api, Route};
use crate::household::{
    ConsentGrant, ConstraintRequest, Derivation, EraseRequest, ErasureEntry, Facet, HouseholdContext,
    LocalIncident,
};

pub(super) fn describe(api: &mut Api) {
    api.route("get", "/household/context", "Read all that is held on the home (owner or adult member)")
        .gives::<HouseholdContext>(200);
    api.route("put", "/household/facets", "Add or replace facets, all or none (any household role)")
        .takes_once::<Vec<Facet>>()
        .gives_nothing();
    api.route("delete", "/household/facets/{id}", "Erase a facet (owner, adult member or guardian)")
        .gives_nothing();
    api.route("post", "/household/incidents", "Add or replace an incident (any household role)")
        .takes_once::<LocalIncident>()
        .gives::<LocalIncident>(201);
    api.route("delete", "/household/incidents/{id}", "Erase an incident (owner, adult member or guardian)")
        .gives_nothing();
    api.route("post", "/household/consents", "Record a grant (owner, adult member or guardian)")
        .takes_once::<ConsentGrant>()
        .gives::<ConsentGrant>(201);
    api.route("delete", "/household/consents/{id}", "Withdraw a grant (owner, adult member or guardian)")
        .gives_nothing();
    api.route("post", "/household/constraints", "Derive what a recipient may have (any household role)")
        .takes_once::<ConstraintRequest>()
        .gives::<Derivation>(200);
    api.route("post", "/household/erase", "Erase, and log that (owner or adult member)")
        .takes_once::<EraseRequest>()
        .gives::<ErasureEntry>(202);
}

impl Route<'_> {
    fn takes_once<T: schemars::JsonSchema>(self) -> Self {
        let route = self.takes::<T>();
        let content = &mut route.operation["requestBody"]["content"];
        content["application/vnd.cookwala+json"] = content["application/json"].clone();
        let schema = json!({"type": "string", "minLength": 8, "maxLength": 128});
        route.operation["parameters"] =
            json!([{"name": "Idempotency-Key", "in": "header", "required": true, "schema": schema}]);
        route
    }
}
