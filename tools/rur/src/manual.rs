//! Shell completions and manual pages, from the definition of the command line. Packages hold them.

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/rur"),
    (Shell::Zsh, "zsh/site-functions/_rur"),
    (Shell::Fish, "fish/vendor_completions.d/rur.fish"),
];

/// What the command line does not say.
const MORE_SECTIONS: &str = include_str!("manual.roff");

/// Writes them where they belong in a prefix's `share` folder.
pub fn write(rur: Command, share: &Path) -> Result<ExitCode> {
    // The first page has examples of its own.
    let mut rur = rur.disable_help_subcommand(true).after_help(None::<&str>);
    rur.build();
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut rur, "rur", &mut script);
        save(&share.join(path), &script)?;
    }
    let pages = rur.get_subcommands().map(|command| (command, ""));
    for (command, more) in pages.chain([(&rur, MORE_SECTIONS)]) {
        let page = Man::new(command.clone()).source(concat!("rur ", env!("CARGO_PKG_VERSION")));
        let mut text = Vec::new();
        page.render(&mut text)?;
        text.extend(more.bytes());
        save(&share.join("man/man1").join(page.get_filename()), &text)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn save(path: &Path, text: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).with_context(|| format!("cannot write {path:?}"))
}
