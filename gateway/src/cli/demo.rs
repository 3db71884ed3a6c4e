//! `maskgate demo`: a real gateway, a partner on loopback, and an agent, all thrown away afterwards.

use std::{fs, net::SocketAddr};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, ensure};
use bytes::Bytes;
use comfy_table::{ContentArrangement, Table, presets};
use http::{Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use maskgate_schemas::{GrantRequest, Registration};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{net::TcpListener, sync::mpsc};

use super::{Places, output, serve::Serve};
use crate::{
    acts::Acts,
    body, config, headers, listen,
    upstream::{Line, Upstream},
};

const SUBJECT: &str = "customer-17";
/// Each field of the record that the agent sends, and the personal value in it.
const RECORD: [(&str, &str, &str); 5] = [
    ("customer", "Quinn Tate", "Quinn Tate"),
    ("email", "qt@example.test", "qt@example.test"),
    ("note", "Call +44 20 7946 0958", "+44 20 7946 0958"),
    ("paid_with", "5555 5555 5555 4444", "5555 5555 5555 4444"),
    ("refund_to", "GB82WEST12345698765432", "GB82WEST12345698765432"),
];
const HEADING: Style = Style::new().bold();
const PASSED: Style = AnsiColor::Green.on_default();

struct Demo {
    proxy: SocketAddr,
    key: String,
    acts: Acts,
    /// The bodies that reach the partner.
    received: mpsc::Receiver<Bytes>,
}

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut demo = Demo::start(&Places {
        config: Some(folder.path().join("maskgate.toml")),
        state: Some(folder.path().join("state")),
    })
    .await?;
    let record: Value = RECORD.iter().map(|&(field, text, _)| (field, text)).collect();

    heading("1. Without consent, nothing leaves")?;
    let refusal = demo.send(&record).await?;
    let problem: Value = serde_json::from_slice(refusal.body())?;
    output::line(format_args!(
        "{} {}\n{}",
        refusal.status(),
        text(&problem["code"]),
        text(&problem["detail"])
    ))?;
    check(problem["code"] == "consent_required" && demo.received.is_empty(), "the partner received nothing")?;

    heading("2. With the customer's grant, the record leaves masked and the reply comes back restored")?;
    let grant: GrantRequest =
        serde_json::from_value(json!({"subject": SUBJECT, "recipient": "partner", "purpose": "support"}))?;
    demo.acts.give(None, grant).await?;
    let reply = demo.send(&record).await?;
    let left = demo.received.try_recv().context("the partner received nothing")?;
    let restored: Value = serde_json::from_slice(reply.body())?;
    side_by_side([&record, &serde_json::from_slice(&left)?, &restored["received"]])?;
    let seen = String::from_utf8_lossy(&left);
    check(!RECORD.iter().any(|(_, _, value)| seen.contains(value)), "the partner saw none of the values")?;
    check(restored["received"] == record, "the agent got every value back")?;

    heading("3. The exchange left a signed record, with no personal value in it")?;
    let id = reply
        .headers()
        .get(headers::ATTESTATION)
        .context("the reply names no attestation")?
        .to_str()?
        .parse()?;
    let attestation = demo.acts.store.attestation(id).await?.context("the attestation was not stored")?;
    let shown = serde_json::to_string(&attestation)?;
    output::line(&shown)?;
    check(demo.acts.store.verifies(&attestation), "its HMAC is right")?;
    check(
        attestation.parse()?.sent_sha256 == Some(hex::encode(Sha256::digest(&left))),
        "its sent_sha256 is that of the body that the partner got",
    )?;
    check(!RECORD.iter().any(|(_, _, value)| shown.contains(value)), "it holds none of the values")?;
    Ok(output::line("\nNext, `maskgate serve` starts a gateway for your own agents.")?)
}

impl Demo {
    async fn start(places: &Places) -> anyhow::Result<Self> {
        let (partner, received) = partner().await?;
        let (path, key) = (places.config()?, config::new_key()?);
        fs::write(path.with_file_name("agent.key"), &key)?;
        fs::write(path, format!(include_str!("demo.toml"), partner = partner))?;
        let server = Serve::default().start(places).await?;
        let (proxy, acts) = (server.gateway.address, places.acts().await?);
        tokio::spawn(server.serve());
        let registration: Registration =
            serde_json::from_value(json!({"values": {"person": ["Quinn Tate"]}}))?;
        acts.register(SUBJECT.into(), registration).await?;
        Ok(Self { proxy, key, acts, received })
    }

    async fn send(&self, record: &Value) -> anyhow::Result<Response<Bytes>> {
        let request = Request::post(format!("http://{}/partner/tickets", self.proxy))
            .header(headers::KEY, &self.key)
            .header(headers::SUBJECT, SUBJECT)
            .header(CONTENT_TYPE, "application/json")
            .body(Full::from(record.to_string()))?;

        let (head, body) = Upstream::default()
            .send(&Line::local(), request)
            .await
            .map_err(anyhow::Error::from_boxed)?
            .into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}

/// Starts a partner that answers with what it received.
async fn partner() -> anyhow::Result<(SocketAddr, mpsc::Receiver<Bytes>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, (sender, received)) = (listener.local_addr()?, mpsc::channel(8));
    let answer = move |request: Request<hyper::body::Incoming>| {
        let sender = sender.clone();
        async move {
            let bytes = request.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            let mut reply = Response::new(body::full([b"{\"received\":", &bytes[..], b"}"].concat()));
            reply.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
            _ = sender.send(bytes).await;
            reply
        }
    };
    tokio::spawn(async move {
        let drain = crate::drain::Drain::default();
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(listen::connection(stream, drain.busy(), answer.clone()));
        }
    });
    Ok((address, received))
}

fn side_by_side(views: [&Value; 3]) -> anyhow::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(["", "The agent sent", "The partner got", "The agent got back"]);
    table.add_rows(
        RECORD.map(|(field, ..)| {
            [field, text(&views[0][field]), text(&views[1][field]), text(&views[2][field])]
        }),
    );
    Ok(output::line(table)?)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("(missing)")
}

fn heading(title: &str) -> std::io::Result<()> {
    output::line(format_args!("\n{HEADING}{title}{HEADING:#}"))
}

fn check(holds: bool, claim: &str) -> anyhow::Result<()> {
    ensure!(holds, "the demo failed: it is not true that {claim}");
    Ok(output::line(format_args!("{PASSED}checked:{PASSED:#} {claim}"))?)
}
