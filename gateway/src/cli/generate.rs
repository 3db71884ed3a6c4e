//! `maskgate generate`: the files that a package installs beside the binary.

use std::{fs, path::PathBuf};

use anyhow::Context;
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use super::{CommandLine, output};
use crate::config;

#[derive(Subcommand)]
pub enum Command {
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
    /// Print the configuration's JSON Schema, for editors
    Schema,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Completions { shell } => {
                // Writing straight to a closed pipe would panic.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut CommandLine::command(), "maskgate", &mut script);
                output::line(String::from_utf8(script)?.trim_end())?
            }
            Self::Man { folder } => fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(CommandLine::command(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
            Self::Schema => output::line(format!("{:#}", config::schema()))?,
        }
        Ok(())
    }
}
