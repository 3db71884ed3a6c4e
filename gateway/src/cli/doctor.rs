//! `maskgate doctor`

use anyhow::ensure;
use jiff::Timestamp;
use maskgate_store::Store;

use super::{Places, output};
use crate::{boundary, config::Secrets};

/// What was found, or what is wrong and how to mend it.
type Finding = anyhow::Result<String>;

pub async fn run(places: &Places) -> anyhow::Result<()> {
    let mut checks = vec![("configuration", configuration(places))];
    match open(places).await {
        Ok(store) => {
            checks.push(("state", Ok(format!("{} takes writes", places.state()?.display()))));
            checks.push(("retention", retention(&store).await));
        }
        Err(error) => checks.push(("state", Err(error))),
    }
    for (name, finding) in &checks {
        match finding {
            Ok(found) => output::line(format_args!("ok    {name}: {found}"))?,
            Err(fault) => output::line(format_args!("FAIL  {name}: {fault:#}"))?,
        }
    }
    let failed = checks.iter().filter(|(_, finding)| finding.is_err()).count();
    ensure!(failed == 0, "{failed} of {} checks failed", checks.len());
    Ok(())
}

fn configuration(places: &Places) -> Finding {
    let path = places.config()?;
    boundary::load_covered(&path, Secrets::Required)?;
    Ok(format!("{} loads, with all its keys", path.display()))
}

async fn open(places: &Places) -> anyhow::Result<Store> {
    places.require_state()?;
    let store = places.store().await?;
    store.check_writable().await?;
    Ok(store)
}

async fn retention(store: &Store) -> Finding {
    let is_stale = store.is_audit_stale(Timestamp::now()).await?;
    ensure!(!is_stale, "audit_stale: no audit has run for 48 hours; run `maskgate retention run`");
    Ok("the audit is not stale".into())
}
