//! Questions to the person at the terminal.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

use crate::secret::Secret;

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Asks without echo. The question is shown as it is, followed by `: `.
pub fn secret(question: &str) -> Result<Secret> {
    Ok(Secret::new(rpassword::prompt_password(format!("{question}: "))?))
}

/// Asks for yes or no. Anything but yes is no.
pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(line(&format!("{question} [y/N]"))?.as_str(), "y" | "yes"))
}

pub fn line(question: &str) -> Result<String> {
    ensure!(is_interactive(), "there is no terminal to ask on");
    write!(io::stderr(), "{question} ")?;
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}
