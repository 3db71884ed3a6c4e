//! `maskgate doctor`

mod machine;
mod network;

use anyhow::ensure;
use clap::Args;
use jiff::Timestamp;
use maskgate_store::Store;
use serde::Serialize;

use super::{Places, output};
use crate::{boundary, config::Secrets, gateway::certificate_authority, policy::Policy, runs::Address};

#[derive(Args)]
pub struct Doctor {
    /// Also connect to each recipient, as far as the TLS handshake. No request is sent
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    style: output::Style,
}

/// What was found, or what is wrong and how to mend it.
type Finding = anyhow::Result<(Grade, String)>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Grade {
    Ok,
    Warn,
    Fail,
}

#[derive(Default, Serialize)]
struct Report {
    items: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    result: Grade,
    detail: String,
}

impl Doctor {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let (mut report, config, state) = (Report::default(), places.config()?, places.state()?);
        let loaded = boundary::load_covered(&config, Secrets::Required);
        let mut policy =
            report.keep("configuration", loaded, format!("{} loads, with all its keys", config.display()));
        if let Some(store) = report.keep("state", open(places).await, "it opens, and takes writes".into()) {
            policy = policy.map(|policy| policy.published(&store)).transpose()?;
            report.add("retention", retention(&store).await);
            report.add("local CA", authority(&store).await);
            report.add("file modes", machine::modes(&state, &config));
            match store.syncs_commits().await? {
                None => report.add("disk", machine::disk(&state)),
                Some(syncs) => report.add("database", durability(syncs)),
            }
            gateways(places, policy.as_ref(), &mut report).await?;
        }
        report.add("open files", machine::descriptors());
        report.add("roots", machine::roots());
        if let Some(policy) = &policy {
            network::certificates(policy, &mut report);
            report.add("outbound", network::outbound(policy));
            if self.connect {
                network::recipients(policy, &mut report).await;
            }
        }
        self.style.one(&report, report.text())?;
        let failed = report.items.iter().filter(|check| check.result == Grade::Fail).count();
        ensure!(failed == 0, "{failed} of {} checks failed", report.items.len());
        Ok(())
    }
}

async fn open(places: &Places) -> anyhow::Result<Store> {
    places.require_state()?;
    let store = places.store().await?;
    store.probe().await?;
    Ok(store)
}

fn durability(syncs: bool) -> Finding {
    ensure!(
        syncs,
        "PostgreSQL runs with `fsync = off`, so a crash can lose records of what has left; turn it on"
    );
    fine("PostgreSQL syncs its commits")
}

async fn retention(store: &Store) -> Finding {
    let is_stale = store.is_audit_stale(Timestamp::now()).await?;
    ensure!(!is_stale, "audit_stale: no audit has run for 48 hours; run `maskgate retention run`");
    fine("the audit is not stale")
}

async fn authority(store: &Store) -> Finding {
    network::expiry(maskgate_certs::expiry(certificate_authority(store).await?.certificate.as_bytes())?)
}

async fn gateways(places: &Places, policy: Option<&Policy>, report: &mut Report) -> anyhow::Result<()> {
    let config = std::fs::canonicalize(places.config()?).ok();
    let mut running = Address::of_running(&places.state()?)?;
    running.retain(|address| Some(&address.config) == config.as_ref());
    for address in &running {
        report.add("gateway", network::running(address, policy.map(|policy| policy.digest.as_str())).await);
    }
    if let Some(policy) = policy.filter(|_| running.is_empty()) {
        report.add("gateway", network::ports(policy));
    }
    Ok(())
}

fn fine(found: impl Into<String>) -> Finding {
    Ok((Grade::Ok, found.into()))
}

fn warning(found: impl Into<String>) -> Finding {
    Ok((Grade::Warn, found.into()))
}

impl Report {
    fn add(&mut self, name: impl Into<String>, finding: Finding) {
        let (result, detail) = finding.unwrap_or_else(|fault| (Grade::Fail, format!("{fault:#}")));
        self.items.push(Check { name: name.into(), result, detail });
    }

    /// For a check that makes what later ones need.
    fn keep<T>(&mut self, name: &str, made: anyhow::Result<T>, found: String) -> Option<T> {
        let mut kept = None;
        self.add(name, made.map(|made| kept = Some(made)).and_then(|()| fine(found)));
        kept
    }

    fn text(&self) -> String {
        let line = |Check { name, result, detail }: &Check| {
            format!("{:<6}{name}: {detail}", ["ok", "warn", "FAIL"][*result as usize])
        };
        self.items.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
