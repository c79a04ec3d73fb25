//! What to run on a host, and the one place where it is quoted.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::failed;

/// Programs speak English, and those for administrators are found for any user.
const TOOL_ENVIRONMENT: &str = r#"export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"; "#;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Command {
    script: Option<Cow<'static, str>>,
    arguments: Vec<String>,
    pub(super) stdin: Option<Arc<[u8]>>,
    env: Vec<(String, String)>,
    cwd: Option<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) patience: Option<Duration>,
    login_environment: bool,
}

impl Command {
    /// A program and its arguments. They show in `ps`: secrets go in `stdin` or `env`.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            script: None,
            arguments: argv.into_iter().map(Into::into).collect(),
            stdin: None,
            env: Vec::new(),
            cwd: None,
            timeout: None,
            patience: None,
            login_environment: false,
        }
    }

    /// A POSIX shell script and its `"$@"`. Neither appears on a command line.
    pub fn script(
        text: impl Into<Cow<'static, str>>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { script: Some(text.into()), ..Self::new(arguments) }
    }

    /// A script that takes no arguments.
    pub fn shell(text: impl Into<Cow<'static, str>>) -> Self {
        Self::script(text, Vec::<String>::new())
    }

    pub fn arg(self, argument: impl Into<String>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.stdin = Some(bytes.as_ref().into());
        self
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn cwd(mut self, folder: impl Into<String>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// The host ends the command and its children after this long, rounded up to seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// How long a slow probe may be silent before its host counts as hung.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Keeps the login's locale and PATH, as an admin's own command expects.
    pub fn login_environment(mut self) -> Self {
        self.login_environment = true;
        self
    }

    /// Adds a task's `environment` and `timeout`, under the command's own.
    pub fn inheriting(mut self, env: &[(String, String)], timeout: Option<Duration>) -> Self {
        self.env.splice(0..0, env.iter().cloned());
        self.timeout = self.timeout.into_iter().chain(timeout).min();
        self
    }

    /// The program and its arguments, or a script's arguments.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    pub fn input(&self) -> Option<&[u8]> {
        self.stdin.as_deref()
    }

    /// The command as one quoted word, for `eval`.
    pub(super) fn code(&self) -> Result<String> {
        let mut code = String::new();
        if let Some(folder) = &self.cwd {
            write!(code, "cd -P -- {} >/dev/null || exit 126; ", quote(folder))?;
        }
        for (name, value) in &self.env {
            let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                Err(failed(format!("`{name}` is not a valid name for an environment variable")))?;
            }
            write!(code, "export {name}={}; ", quote(value))?;
        }
        if !self.login_environment {
            code += TOOL_ENVIRONMENT;
        }
        let arguments = itertools::join(self.arguments.iter().map(|word| quote(word)), " ");
        let body = self.script.as_deref().unwrap_or(r#"exec "$@""#);
        write!(code, "set -- {arguments}; {body}")?;
        if code.contains('\0') {
            Err(failed("a command or path cannot contain a NUL character"))?;
        }
        Ok(quote(&code).into_owned())
    }
}

/// Leaves out the input and the environment, which carry secrets.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let script = self.script.iter().map(|_| Cow::Borrowed("(script)"));
        let words = script.chain(self.arguments.iter().map(|word| quote(word)));
        f.write_str(&itertools::join(words, " "))
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+./:,@=".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// A call of the shell's built-in `printf` that writes exactly these bytes.
pub(super) fn printf(bytes: &[u8]) -> String {
    let mut call = String::from("printf '");
    for (index, &byte) in bytes.iter().enumerate() {
        let is_special = b"%\\'".contains(&byte) || (index, byte) == (0, b'-');
        if matches!(byte, b' '..=b'~' | b'\n') && !is_special {
            call.push(byte.into());
        } else {
            call.push('\\');
            call.extend([byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| char::from(b'0' + digit)));
        }
    }
    call + "'"
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Output {
    /// As the shell reports it: 127 for a missing program, 128 + N after signal N.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn new(code: i32, stdout: impl Into<Vec<u8>>) -> Self {
        Self { code, stdout: stdout.into(), stderr: Vec::new() }
    }

    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    pub fn error_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }

    /// The last lines of what a failed command said.
    pub fn complaint(&self) -> String {
        let said = [self.error_text(), self.text()];
        let Some(said) = said.iter().map(|text| text.trim()).find(|text| !text.is_empty()) else {
            return format!("exit code {}", self.code);
        };
        let start = said.rmatch_indices('\n').nth(19).map_or(0, |(index, _)| index + 1);
        said[said.ceil_char_boundary(start.max(said.len().saturating_sub(4000)))..].to_owned()
    }

    /// Why the program never started: it, or the folder to run it in, is missing or closed.
    pub fn start_failure(&self) -> Option<String> {
        let errors = self.error_text();
        // The session's shell goes by this name, and puts a line number after it.
        let said = errors
            .lines()
            .next_back()?
            .strip_prefix("slurmforge: ")
            .filter(|_| matches!(self.code, 126 | 127))?;
        let words = said.trim().split(": ").skip_while(|part| {
            matches!(*part, "exec" | "cd" | "eval")
                || part.trim_start_matches("line ").parse::<u32>().is_ok()
        });
        Some(itertools::join(words, ": "))
    }

    /// The complaint as an error, unless the command succeeded.
    pub fn check(&self) -> Result<&Self> {
        if self.succeeded() { Ok(self) } else { Err(failed(self.complaint()).into()) }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}, {} + {} bytes", self.code, self.stdout.len(), self.stderr.len())
    }
}
