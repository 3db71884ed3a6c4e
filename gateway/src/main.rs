//! maskgate: a proxy that enforces consent, masks personal data and attests every exchange.
//!
//! [`exchange`] tells the story of one request. `docs/architecture.md` has the map.

mod acts;
mod admin;
mod body;
mod boundary;
mod checkpoints;
mod cli;
mod coding;
mod config;
mod exchange;
mod extract;
mod gateway;
mod headers;
mod listen;
mod metrics;
mod outcomes;
mod own_routes;
mod page;
mod pieces;
mod policy;
mod quarantine;
mod quote;
mod reply;
mod review;
mod runs;
mod topics;
mod tunnel;
mod upstream;
mod watch;
mod webhook;
mod websocket;
mod work;

use std::{io, process::ExitCode};

use clap::Parser;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if extract::child::is_called() {
        return extract::child::run().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let command_line = cli::CommandLine::parse();
    start_log();
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(command_line.run()));
    match outcome {
        Ok(code) => code,
        // Whoever reads the output has had enough, as with `| head`.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("maskgate: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_log() {
    let level = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // At their verbose levels, HTTP libraries log URLs and headers. No setting lets those through.
    let own = filter_fn(|event| event.target().starts_with("maskgate"));
    let output = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // It would report a log that cannot be written by panicking.
        .log_internal_errors(false)
        .with_ansi(io::IsTerminal::is_terminal(&io::stderr()));
    tracing_subscriber::registry().with(output.with_filter(own)).with(level).init();
    // A panic's own message can quote the text that was being read.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(display), "panicked")));
}
