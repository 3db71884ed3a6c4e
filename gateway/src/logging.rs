//! The log on standard error, as text or as one JSON object a line.

use std::io;

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format) {
    let level = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // At their verbose levels, HTTP libraries log URLs and headers. No setting lets those through.
    let own = filter_fn(|event| event.target().starts_with("maskgate"));
    // It would report a log that cannot be written by panicking.
    let output = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let output = match format {
        Format::Text => output.with_ansi(io::IsTerminal::is_terminal(&io::stderr())).boxed(),
        Format::Json => {
            output.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    tracing_subscriber::registry().with(output.with_filter(own)).with(level).init();
    // A panic's own message can quote the text that was being read.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(display), "panicked")));
}

/// The error that ends the process.
pub fn fatal(format: Format, error: &anyhow::Error) {
    if format == Format::Json && tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{error:#}");
    } else {
        eprintln!("maskgate: {error:#}");
    }
}
