//! What the listeners of one running gateway share.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Context;
use arc_swap::ArcSwap;
use maskgate_certs::{Authority, Credentials};
use maskgate_store::{Snapshot, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    boundary, config::Secrets, extract, metrics::Metrics, outcomes::Outcomes, policy::Policy,
    upstream::Upstream, watch::Watchers,
};

pub struct Gateway {
    pub store: Store,
    pub authority: Authority,
    pub upstream: Upstream,
    pub metrics: Metrics,
    pub watchers: Watchers,
    pub extracted: extract::Cache,
    pub outcomes: Outcomes,
    /// Wakes the delivery of webhooks.
    pub notifications: Notify,
    /// The state folder.
    pub state: PathBuf,
    /// Where the proxy listens.
    pub address: SocketAddr,
    /// Where the consent page does, if it is on.
    pub page_address: Option<SocketAddr>,
    config: PathBuf,
    loaded: ArcSwap<Loaded>,
    loading: Mutex<()>,
}

struct Loaded {
    policy: Arc<Policy>,
    /// The store's policy revision at the last attempt to load, and whether that worked.
    revision: i64,
    is_current: bool,
}

/// Everything that one attempt at an exchange is decided on.
pub struct Facts<'a> {
    pub policy: Arc<Policy>,
    /// If not, the configuration was edited and does not load, so `policy` may allow what it no longer should.
    pub is_current: bool,
    pub snapshot: Snapshot<'a>,
}

impl Gateway {
    /// `store` must have been opened before `policy` was read from `config`, so that no edit falls between.
    pub async fn new(
        store: Store,
        policy: Policy,
        config: PathBuf,
        state: PathBuf,
        address: SocketAddr,
        page_address: Option<SocketAddr>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            loaded: ArcSwap::from_pointee(Loaded {
                policy: Arc::new(policy.published(&store)?),
                revision: store.snapshot().policy_revision(),
                is_current: true,
            }),
            authority: Authority::new(&certificate_authority(&store).await?)?,
            upstream: Upstream::default(),
            metrics: Metrics::new(),
            loading: Mutex::new(()),
            watchers: Watchers::new(),
            extracted: extract::Cache::default(),
            outcomes: Outcomes::default(),
            notifications: Notify::new(),
            state,
            address,
            page_address,
            config,
            store,
        })
    }

    /// The facts as last seen. The attestation's transaction finds out if they are stale.
    pub fn facts(&self) -> Facts<'_> {
        self.with_policy(self.store.snapshot())
    }

    /// The facts with every change whose call has returned.
    pub async fn fresh_facts(&self) -> Result<Facts<'_>, maskgate_store::Error> {
        Ok(self.with_policy(self.store.fresh_snapshot().await?))
    }

    fn with_policy<'a>(&self, snapshot: Snapshot<'a>) -> Facts<'a> {
        if self.loaded.load().revision < snapshot.policy_revision() {
            self.reload(snapshot.policy_revision());
        }
        self.extracted.follow(snapshot.erasure_revision());
        let loaded = self.loaded.load();
        Facts { policy: loaded.policy.clone(), is_current: loaded.is_current, snapshot }
    }

    fn reload(&self, revision: i64) {
        let _only_loader = self.loading.lock();
        let old = self.loaded.load();
        if old.revision < revision {
            let new = boundary::load_covered(&self.config, Secrets::Optional)
                .and_then(|policy| Ok(policy.published(&self.store)?));
            let new = new.inspect_err(|error| {
                tracing::error!("exchanges are refused until the configuration is mended: {error:#}")
            });
            let is_current = new.is_ok();
            self.loaded.store(Arc::new(Loaded {
                policy: new.map_or_else(|_| old.policy.clone(), Arc::new),
                revision,
                is_current,
            }));
        }
    }
}

/// The state's CA, which is made on first use and sealed in the store.
pub async fn certificate_authority(store: &Store) -> anyhow::Result<Credentials> {
    let offer = Credentials::generate()?.to_bytes();
    Credentials::from_bytes(&store.secret("ca", offer).await?).context("the stored CA is damaged")
}
