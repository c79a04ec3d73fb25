//! Questions to the person at the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{screen, text};
use crate::diagnostic::Diagnostic;
use crate::secret::Secret;

/// Whether somebody is there to answer a question that they did not ask for.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && open_terminal().is_ok()
}

/// Asks without echo. It works while stdin is a pipe.
pub fn secret(question: &str) -> Result<Secret> {
    let terminal = terminal_for(question)?;
    let answer = screen::for_question(terminal.try_clone()?, || {
        let answer = rpassword::prompt_password(worded(question));
        // rpassword has raised SIGINT, which ends the process. An error would race with it.
        while answer.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
            std::thread::park();
        }
        answer
    });
    match answer {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            bail!(unanswered(question, &terminal))
        }
        answer => Ok(Secret::new(answer?)),
    }
}

/// Asks for yes or no. Anything but yes is no.
pub fn confirm(question: &str) -> Result<bool> {
    let answer = line(&format!("{question} [y/N]"))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn line(question: &str) -> Result<String> {
    let mut terminal = terminal_for(question)?;
    let answer = screen::for_question(terminal.try_clone()?, || {
        terminal.write_all(worded(question).as_bytes())?;
        BufReader::new(&terminal).lines().next().transpose()
    });
    match answer? {
        Some(answer) => Ok(answer),
        None => bail!(unanswered(question, &terminal)),
    }
}

/// Ctrl-D leaves the cursor behind the question, so this also ends that line.
fn unanswered(question: &str, mut terminal: &File) -> Diagnostic {
    terminal.write_all(b"\n").ok();
    Diagnostic::error(format!("no answer to \"{}\"", gist(question)))
}

fn open_terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

fn terminal_for(question: &str) -> Result<File, Diagnostic> {
    open_terminal().map_err(|_| {
        Diagnostic::error(format!("cannot ask \"{}\": there is no terminal", gist(question)))
            .with_hint("run this on a terminal, or give the answer in a file or a variable")
    })
}

fn gist(question: &str) -> &str {
    question.lines().last().unwrap_or_default().trim_end_matches([':', ' '])
}

fn worded(question: &str) -> String {
    let question = text::lines(question).lines().join("\n");
    let question = question.trim_end();
    let colon = if question.ends_with([':', '?', ']']) { "" } else { ":" };
    format!("{question}{colon} ")
}
