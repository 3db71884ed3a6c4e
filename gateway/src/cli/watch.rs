//! `maskgate watch`

use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::ensure;
use clap::Args;
use http::{Request, header::AUTHORIZATION};
use maskgate_schemas::{Verdict, Watched};
use maskgate_store::Store;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{Places, output};
use crate::{
    body,
    runs::Address,
    upstream::{Line, Upstream},
    watch,
};

/// How often to look for a gateway while none runs.
const PAUSE: Duration = Duration::from_millis(50);
const SHOWN_CHARACTERS: usize = 600;

#[derive(Args)]
pub struct Watch {
    /// Show up to 16 KiB of each body, and not only its last lines
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    style: output::Style,
}

impl Watch {
    /// Outlasts gateways, because one that `run` starts comes and goes.
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let (store, state) = (places.store().await?, places.state()?);
        let mut has_said = false;
        loop {
            match Address::of_running(&state)?.first() {
                Some(address) => has_said = self.follow(address, &store).await.map(|()| false)?,
                None if !std::mem::replace(&mut has_said, true) => {
                    eprintln!("Waiting for a gateway: start `maskgate serve` or `maskgate run`")
                }
                None => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Returns when the gateway has gone, or a rotation has ended the ticket.
    async fn follow(&self, address: &Address, store: &Store) -> anyhow::Result<()> {
        let ticket = store.fresh_snapshot().await.and_then(|_| watch::ticket(store))?;
        let request = Request::get(format!("http://{}/v1/watch", address.admin))
            .header(AUTHORIZATION, format!("Bearer {ticket}"));
        let Ok(reply) = Upstream::default().send(&Line::local(), request.body(Default::default())?).await
        else {
            return Ok(());
        };
        ensure!(reply.status().is_success(), "the gateway answered {}", reply.status());
        eprintln!("Watching the gateway on {}", address.proxy);
        let mut lines = StreamReader::new(body::chunks(reply.into_body())).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            output::line(if self.style.json { line } else { self.describe(&serde_json::from_str(&line)?) })?;
        }
        Ok(())
    }

    fn describe(&self, Watched { record, request, body, message, .. }: &Watched) -> String {
        let is_refused = matches!(record.verdict, Some(Verdict::Refused | Verdict::Held));
        let colour = if is_refused { AnsiColor::Red } else { AnsiColor::Green }.on_default().bold();
        let (agent, recipient) = (output::joined(&record.agent), output::joined(&record.recipient));
        let mut lines = vec![format!(
            "{} {agent} -> {recipient} {colour}{}{colour:#}",
            record.time.strftime("%T"),
            output::outcome(record)
        )];
        let shown = body.as_deref().filter(|body| !body.is_empty()).map(|body| {
            match body.char_indices().nth_back(SHOWN_CHARACTERS) {
                Some((start, _)) if !self.full => format!("...{}", &body[start..]),
                _ => body.to_owned(),
            }
        });
        let findings = (!record.findings.is_empty()).then(|| output::findings(record));
        let withheld = (!is_refused && request.is_none())
            .then(|| "(not shown: some of it left in clear or unread)".to_owned());
        let details = [request.clone(), shown, withheld, findings, message.clone()];
        lines.extend(details.iter().flatten().map(|detail| format!("  {}", output::printable(detail))));
        lines.join("\n")
    }
}
