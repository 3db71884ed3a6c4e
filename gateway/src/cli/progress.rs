//! Shows on a terminal how far a large input has come.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    time::Duration,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::output;

/// Anything smaller is done before a bar could be read.
const LARGE_BYTES: u64 = 4 << 20;

/// An input whose bar appears once much of it has been read, and goes when it is dropped.
pub struct Progress {
    input: Box<dyn Read>,
    bar: ProgressBar,
}

/// The name of the input at `path`, and the input.
pub fn open(path: &Path, doing: &'static str) -> anyhow::Result<(String, Progress)> {
    if path == Path::new("-") {
        return Ok(("standard input".to_owned(), Progress::new(io::stdin().lock(), None, doing)));
    }
    let name = output::printable(&path.to_string_lossy());
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    let length = file.metadata()?.len();
    Ok((name, Progress::new(file, Some(length), doing)))
}

/// A bar for one pass over `length` things. It goes when it is dropped.
pub fn bar(doing: &str, length: usize) -> ProgressBar {
    let style = style(&format!("{doing} {{wide_bar}} {{percent}}%, {{eta}} left"));
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// For work whose length is not known. It goes when it is dropped.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_style(style("{spinner} {msg}, {elapsed}")).with_message(doing);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(ProgressFinish::AndClear)
}

impl Progress {
    fn new(input: impl Read + 'static, length: Option<u64>, doing: &'static str) -> Self {
        let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden());
        let template = length.map_or("{spinner} {msg} {bytes}", |_| "{msg} {wide_bar} {bytes}/{total_bytes}");
        Self {
            input: Box::new(input),
            bar: bar.with_message(doing).with_style(style(template)).with_finish(ProgressFinish::AndClear),
        }
    }

    /// For an input that is worked on whole, after it has been read.
    pub fn show_work(&self) {
        if !self.bar.is_hidden() {
            self.bar.set_style(style("{spinner} {msg} {bytes}, {elapsed}"));
            self.bar.enable_steady_tick(Duration::from_millis(100));
        }
    }
}

impl Read for Progress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (before, count) = (self.bar.position(), self.input.read(buffer)?);
        if (before..before + count as u64).contains(&LARGE_BYTES) {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(count as u64);
        Ok(count)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
