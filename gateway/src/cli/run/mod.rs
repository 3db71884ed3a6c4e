//! `maskgate run`

mod environment;
mod summary;

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, IsTerminal, Read, Seek},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{self, ExitCode, ExitStatus, Stdio},
};

use anyhow::{Context, bail};
use clap::Args;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use maskgate_schemas::{AgentName, Personal};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};
use uuid::Uuid;

use self::environment::Environment;
use super::{Places, output};
use crate::{
    config::LOCAL_AGENT,
    policy::Policy,
    runs::{self, Address, Pass},
};

const PASSED_ON: [Signal; 6] =
    [Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::USR1, Signal::USR2];

#[derive(Args)]
pub struct Run {
    /// [default: `local`, or the only agent]
    #[arg(long)]
    agent: Option<AgentName>,
    /// The subject of every exchange
    #[arg(long)]
    subject: Option<Personal>,
    /// The purpose of every exchange
    #[arg(long)]
    purpose: Option<Personal>,
    /// The conversation of every exchange
    #[arg(long)]
    conversation: Option<Personal>,
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self, places: &Places) -> anyhow::Result<ExitCode> {
        let (acts, started) = (places.acts().await?, Timestamp::now());
        let agent = choose_agent(&acts.policy, self.agent)?;
        let Self { subject, purpose, conversation, command, .. } = self;
        let pass =
            Pass { run: Uuid::now_v7(), process: process::id(), agent, subject, purpose, conversation };
        let _running = runs::begin(&places.state()?, pass.run)?;
        let environment = Environment::new(&acts, &places.state()?, &pass, gateway(places)?.proxy).await?;
        let (program, arguments) = command.split_first().context("name a command")?;
        environment::warn_of_old_node(program);

        let mut command = process::Command::new(program);
        environment.apply(command.args(arguments));
        let status = match supervise(command).await {
            Ok(status) => status,
            Err(error) => {
                eprintln!("maskgate: cannot run {}: {error}", program.display());
                return Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
            }
        };
        // The command's own status matters more than a summary that failed.
        eprintln!(
            "{}",
            summary::of(&acts.store, &pass, started)
                .await
                .unwrap_or_else(|error| format!("maskgate: no summary: {error}"))
        );
        Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
    }
}

fn choose_agent(policy: &Policy, named: Option<AgentName>) -> anyhow::Result<AgentName> {
    let agent = match (&named, policy.agents.as_slice()) {
        (Some(name), _) => policy.agent(name.as_str()),
        (None, [only]) => Some(only),
        (None, _) => policy.agent(LOCAL_AGENT),
    };
    let agents = || output::joined(policy.agents.iter().map(|agent| &agent.name));
    Ok(agent.with_context(|| format!("name one of the agents with --agent: {}", agents()))?.name.clone())
}

/// The gateway that runs on this configuration and state. If there is none, this starts one.
fn gateway(places: &Places) -> anyhow::Result<Address> {
    let (config, state) = (std::fs::canonicalize(places.config()?)?, std::path::absolute(places.state()?)?);
    let running = || {
        Ok::<_, io::Error>(Address::of_running(&state)?.into_iter().find(|address| address.config == config))
    };
    let _turn = runs::take_turn(&state)?;
    if let Some(address) = running()? {
        return Ok(address);
    }
    // It may outlive this process, so it shares no terminal, pipe or process group with it.
    let mut log = tempfile::tempfile()?;
    let mut serve = process::Command::new(std::env::current_exe()?);
    serve
        .args(["serve", "--for-runs", "--config"])
        .arg(std::path::absolute(places.config()?)?)
        .arg("--state")
        .arg(&state);
    let mut gateway = serve
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?)
        .spawn()?;
    BufReader::new(gateway.stdout.take().context("the gateway has no output")?)
        .read_line(&mut String::new())?;
    if let Some(address) = running()? {
        return Ok(address);
    }
    let mut reason = String::new();
    gateway.wait().and_then(|_| log.rewind()).and_then(|()| log.read_to_string(&mut reason))?;
    bail!("the gateway did not start: {}", reason.trim().trim_start_matches("maskgate: "))
}

/// Runs `command` to its end, and passes signals on to it.
async fn supervise(mut command: process::Command) -> io::Result<ExitStatus> {
    let listen = |sort: Signal| {
        let mut received = signal(SignalKind::from_raw(sort.as_raw()))?;
        Ok(stream::poll_fn(move |context| received.poll_recv(context)).map(move |()| sort))
    };
    let mut signals = stream::select_all(
        PASSED_ON.into_iter().chain([Signal::CHILD]).map(listen).collect::<io::Result<Vec<_>>>()?,
    );
    // A server that the command leaves running in the background then stays a descendant of this process.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let child = Pid::from_child(&command.spawn()?);
    while let Some(received) = signals.next().await {
        // A terminal sends its keys to the command too, and a second Ctrl-C often means "quit".
        let came_to_both = io::stdin().is_terminal() && matches!(received, Signal::INT | Signal::QUIT);
        if received != Signal::CHILD && !came_to_both {
            kill_process(child, received)?;
        }
        // Such orphans are this process's to collect, too.
        while let Some((ended, status)) = wait(WaitOptions::NOHANG)? {
            if ended == child {
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
        }
    }
    Err(io::Error::other("signals stopped arriving"))
}
