//! What the listeners of one running gateway share.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Context;
use arc_swap::ArcSwap;
use maskgate_certs::{Authority, Credentials};
use maskgate_store::{Snapshot, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    allowance::Usage,
    boundary, buffers,
    config::Secrets,
    drain::Drain,
    extract,
    metrics::Metrics,
    outcomes::Outcomes,
    policy::{Layout, Policy},
    traces::Spans,
    upstream::Upstream,
    watch::Watchers,
};

pub struct Gateway {
    pub store: Store,
    pub authority: Authority,
    pub upstream: Upstream,
    pub metrics: Metrics,
    pub watchers: Watchers,
    pub extracted: extract::Cache,
    pub outcomes: Outcomes,
    pub usage: Usage,
    pub spans: Spans,
    /// For agents' connections and for work that must not stop half way.
    pub drain: Drain,
    /// For the connections of the other listeners, which close last.
    pub admin_drain: Drain,
    /// Wakes the delivery of webhooks.
    pub notifications: Notify,
    /// The state folder.
    pub state: PathBuf,
    /// Where the proxy listens for plain HTTP.
    pub address: SocketAddr,
    /// Where the consent page does, if it is on.
    pub page_address: Option<SocketAddr>,
    pub config: PathBuf,
    /// The listeners and the store as they were configured at the start.
    pub layout: Layout,
    /// Whether a reload needs every key, as the start did.
    pub secrets: Secrets,
    pub reloading: tokio::sync::Mutex<()>,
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
        let gateway = Self {
            layout: policy.layout(),
            secrets: Secrets::Required,
            reloading: Default::default(),
            usage: Usage::default(),
            spans: Spans::default(),
            drain: Drain::default(),
            admin_drain: Drain::default(),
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
        };
        gateway.follow(&gateway.loaded.load().policy);
        Ok(gateway)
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
            self.metrics.count_reload(new.is_ok());
            match new {
                Ok(policy) => self.adopt(policy, revision),
                Err(error) => {
                    tracing::error!("exchanges are refused until the configuration is mended: {error:#}");
                    self.loaded.store(Arc::new(Loaded {
                        policy: old.policy.clone(),
                        revision,
                        is_current: false,
                    }));
                }
            }
        }
    }

    /// Puts `policy`, which was read at `revision`, in force, unless a command's edit has been loaded since.
    pub fn replace_policy(&self, policy: Policy, revision: i64) {
        let _only_loader = self.loading.lock();
        if self.loaded.load().revision <= revision {
            self.adopt(policy, revision);
        }
    }

    fn adopt(&self, mut policy: Policy, revision: i64) {
        if let Err(error) = self.layout.check(&policy.layout()) {
            tracing::warn!("{error}");
        }
        policy.tls.inherit(&self.loaded.load().policy.tls);
        self.follow(&policy);
        self.loaded.store(Arc::new(Loaded { policy: Arc::new(policy), revision, is_current: true }));
    }

    fn follow(&self, policy: &Policy) {
        self.upstream.follow(policy);
        self.spans.follow(policy);
        buffers::set_limit(policy.limits.buffer_bytes);
    }
}

/// The state's CA, which is made on first use and sealed in the store.
pub async fn certificate_authority(store: &Store) -> anyhow::Result<Credentials> {
    let offer = Credentials::generate()?.to_bytes();
    Credentials::from_bytes(&store.secret("ca", offer).await?).context("the stored CA is damaged")
}
