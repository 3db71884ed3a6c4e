//! maskgate: a proxy that enforces consent, masks personal data and attests every exchange.
//!
//! [`exchange`] tells the story of one request. `docs/architecture.md` has the map.

mod activity;
mod acts;
mod admin;
mod allowance;
mod body;
mod boundary;
mod buffers;
mod checkpoints;
mod cli;
mod coding;
mod config;
mod dial;
mod drain;
mod exchange;
mod extract;
mod gateway;
mod headers;
mod listen;
mod logging;
mod metrics;
mod outcomes;
mod own_routes;
mod page;
mod pieces;
mod policy;
mod quarantine;
mod quote;
mod reload;
mod reply;
mod review;
mod runs;
mod stall;
mod topics;
mod traces;
mod trial;
mod tunnel;
mod upstream;
mod watch;
mod webhook;
mod websocket;
mod work;

use std::{io, process::ExitCode};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// A freed block this large goes back to the system at once, or each step on a large body would add to the peak.
const RETURNED_KIB: std::ffi::c_long = 2048;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, RETURNED_KIB);
    if extract::child::is_called() {
        return extract::child::run().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let command_line = cli::CommandLine::parse();
    let log_format = command_line.log_format;
    logging::start(log_format);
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
            logging::fatal(log_format, &error);
            ExitCode::FAILURE
        }
    }
}
