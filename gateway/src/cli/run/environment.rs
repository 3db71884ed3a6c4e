//! The variables that put a command behind the gateway, and those that it must not see.

use std::{
    env,
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::{self, Path},
    process::Command,
};

use maskgate_store::write_private;

use crate::{
    acts::Acts,
    gateway::certificate_authority,
    headers,
    policy::{Handling, KeyHolder},
    runs::Pass,
};

const PROXY_VARIABLES: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
];
const CA_VARIABLES: [&str; 14] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];
/// An exception from the proxy would be a way around it.
const EXCEPTIONS: [&str; 2] = ["no_proxy", "npm_config_noproxy"];

pub struct Environment {
    /// A variable without a value is removed. Of two changes to one, the later holds.
    changes: Vec<(OsString, Option<OsString>)>,
}

impl Environment {
    pub async fn new(acts: &Acts, state: &Path, pass: &Pass, proxy: SocketAddr) -> anyhow::Result<Self> {
        // Most of the variables replace a client's roots, and a tunnel that is not read needs the real ones.
        let tunnels =
            acts.policy.recipients.iter().filter(|recipient| recipient.handling == Handling::Tunnel);
        let bundle = maskgate_certs::root_bundle(tunnels.map(|recipient| &recipient.line.roots));
        let roots = path::absolute(state.join("roots.pem"))?;
        write_private(&roots, (bundle + &certificate_authority(&acts.store).await?.certificate).as_bytes())?;

        let key = pass.seal(&acts.store)?;
        let set = |name: &str, value: &dyn AsRef<OsStr>| (name.into(), Some(value.as_ref().to_owned()));
        let mut changes: Vec<_> =
            acts.policy.secret_variables.iter().map(|name| (name.into(), None)).collect();
        changes.extend(env::vars_os().filter_map(|(name, value)| {
            let is_exception = EXCEPTIONS.iter().any(|exception| name.eq_ignore_ascii_case(exception));
            Some((name, if is_exception { None } else { without_secret(acts, pass, &key, &value)? }))
        }));
        changes
            .extend(PROXY_VARIABLES.map(|name| set(name, &format!("http://{}:{key}@{proxy}", pass.agent))));
        changes.extend(CA_VARIABLES.map(|name| set(name, &roots)));
        changes.extend([set("NODE_USE_ENV_PROXY", &"1"), set("GIT_HTTP_PROXY_AUTHMETHOD", &"basic")]);
        changes.extend([set("MASKGATE_URL", &format!("http://{proxy}")), set("MASKGATE_KEY", &key)]);
        Ok(Self { changes })
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// What a variable becomes, if it holds a key to the gateway or a credential that the gateway adds. Where
/// an SDK will want an API key, it gets the pass.
fn without_secret(acts: &Acts, pass: &Pass, key: &str, value: &OsStr) -> Option<Option<OsString>> {
    let value = headers::bare_key(value.as_encoded_bytes().trim_ascii());
    let mut credentials =
        acts.policy.recipients.iter().filter_map(|recipient| recipient.credential.as_ref()?.value.as_ref());
    // With the outbound proxy's password, the command could go round the gateway.
    let outbound = acts.policy.outbound.as_ref().and_then(|proxy| proxy.credential.as_ref());
    if outbound.is_some_and(|credential| Some(credential) == crate::config::basic(value).as_ref()) {
        return Some(None);
    }
    match acts.policy.keys.holder(value) {
        Some(KeyHolder::Agent(agent)) if agent.name == pass.agent => Some(Some(key.into())),
        Some(_) => Some(None),
        None if value
            .split(|byte| b" :@=,;\"'".contains(byte))
            .any(|word| acts.policy.keys.holder(word).is_some()) =>
        {
            Some(None)
        }
        None => credentials
            .any(|credential| headers::bare_key(credential.as_bytes()) == value)
            .then(|| Some(key.into())),
    }
}

/// Node reads proxy variables only from 22.21 and from 24 on. An older one connects directly and says nothing.
pub fn warn_of_old_node(program: &OsStr) {
    let node = match Path::new(program).file_name().and_then(OsStr::to_str) {
        Some("node" | "nodejs") => program,
        Some("tsx" | "ts-node") => "node".as_ref(),
        _ => return,
    };
    let version = Command::new(node)
        .arg("--version")
        .output()
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let version = version.unwrap_or_default();
    let numbers: Vec<u32> =
        version.trim_start_matches('v').split('.').map_while(|number| number.parse().ok()).collect();
    if matches!(numbers[..], [..=21 | 23, ..] | [22, ..=20, ..]) {
        eprintln!(
            "maskgate: warning: Node {version} is too old to use a proxy by itself, so its requests may leave unmasked; use 22.21, or 24 or later"
        );
    }
}
