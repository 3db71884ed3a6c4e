//! What a command under `maskgate run` has in place of an agent's key.

use std::path::Path;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use maskgate_schemas::{AgentName, Personal};
use maskgate_store::Store;
use uuid::Uuid;

use super::{Lease, RUNS, processes};
use crate::policy::{Origin, Policy, Recipient};

const PREFIX: &str = "mgrun_";
const PURPOSE: &str = "pass";

/// It is sealed, so the command can neither read nor change it, and it is worthless once the run has ended.
pub struct Pass {
    pub run: Uuid,
    /// The process of `maskgate run`.
    pub process: u32,
    pub agent: AgentName,
    pub subject: Option<Personal>,
    pub purpose: Option<Personal>,
    pub conversation: Option<Personal>,
}

impl Pass {
    pub fn seal(&self, store: &Store) -> anyhow::Result<String> {
        // Without names, so that it fits clients that limit the length of a proxy's password.
        let fields = serde_json::to_vec(&(
            self.run.simple().to_string(),
            self.process,
            &self.agent,
            &self.subject,
            &self.purpose,
            &self.conversation,
        ))?;
        Ok(format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(store.seal(PURPOSE, &fields)?)))
    }

    pub fn open(store: &Store, state: &Path, key: &[u8]) -> Option<Self> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(key.strip_prefix(PREFIX.as_bytes())?).ok()?;
        let (run, process, agent, subject, purpose, conversation) =
            serde_json::from_slice(&store.unseal(PURPOSE, &sealed)?).ok()?;
        Lease::is_held(&state.join(RUNS), run).then_some(Self {
            run,
            process,
            agent,
            subject,
            purpose,
            conversation,
        })
    }

    pub fn looks_like_one(key: &[u8]) -> bool {
        key.starts_with(PREFIX.as_bytes())
    }

    /// What the command sends to a server of its own does not leave it. Any other local server is a
    /// recipient like the rest.
    pub fn own_server(&self, policy: &Policy, origin: &Origin) -> Option<Recipient> {
        let is_own = origin.is_loopback()
            && !policy.has_loopback(origin.port)
            && processes::only_descendants_listen(self.process, origin.port);
        is_own.then(|| Recipient::own_server(policy, origin))?
    }
}
