//! Counters for `/metrics`. No label holds anything that a caller chose.

use maskgate_schemas::RefusalCode;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

pub struct Metrics {
    registry: Registry,
    pub forwarded: Counter,
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    pub unrestored: Counter,
    pub audit_stale: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let (forwarded, refusals, unrestored) = (Counter::default(), Family::default(), Counter::default());
        let mut registry = Registry::with_prefix("maskgate");
        registry.register("forwarded", "Exchanges that were attested and sent on", forwarded.clone());
        registry.register(
            "refusals",
            "Refusals by code, with those of unknown callers, which have no record",
            refusals.clone(),
        );
        registry.register(
            "unrestored_masks",
            "Masks in replies that were left as they came",
            unrestored.clone(),
        );
        let audit_stale = Gauge::default();
        registry.register(
            "audit_stale",
            "Whether 48 hours have passed without a retention audit",
            audit_stale.clone(),
        );
        Self { registry, forwarded, refusals, unrestored, audit_stale }
    }

    pub fn count_refusal(&self, code: RefusalCode) {
        self.refusals.get_or_create(&[("code", code.as_str())]).inc();
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}
