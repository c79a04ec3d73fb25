//! `slurmforge vault`

mod args;

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

pub use self::args::Args;
use self::args::{Action, FileFlags, KeyFlags, StringFlags};
use super::flags::VaultFlags;
use super::setup;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::report::{Reporter, prompt};
use crate::value::Value;
use crate::vault::{Draft, Password, PasswordSource, Staged, Vault, is_encrypted};
use crate::{files, inventory, yaml};

/// The file name that stands for standard input or output.
const STREAM: &str = "-";

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let config = setup::config(reporter)?;
    match args.action {
        Action::Create { file, key, .. } => {
            check_new(&file)?;
            Draft::new(&file, None, Vec::new(), key.password(&config)?)?.edit().await?;
        }
        Action::Encrypt { files, key } => {
            let (inputs, password) = (files.read(false)?, key.password(&config)?);
            convert(inputs, reporter, |plain, _| Ok(password.encrypt(plain).into()))?;
        }
        Action::Decrypt { files, vault } => decrypt(files.read(true)?, &vault, &config, reporter)?,
        Action::View { files, vault } => {
            let inputs = read(&files, Some(Path::new(STREAM)), true)?;
            decrypt(inputs, &vault, &config, reporter)?;
        }
        Action::Edit { files, vault } => {
            let (inputs, vault) = (read(&files, None, true)?, unlock(&vault, &config)?);
            for Input { name, bytes, destination } in inputs {
                ensure!(destination != Path::new(STREAM), "standard input cannot be edited");
                let opened = vault.decrypt(&bytes, &name)?;
                Draft::new(&destination, Some(bytes), opened.bytes, opened.password)?
                    .edit()
                    .await?;
            }
        }
        Action::Rekey { files, new_vault_password_file, new_vault_id, key } => {
            let (inputs, vault) = (read(&files, None, true)?, unlock(&key.vault, &config)?);
            let named = new_vault_id.as_deref().map(PasswordSource::from_id);
            let source = match named.or(new_vault_password_file.map(PasswordSource::file)) {
                Some(source) => choose(vec![source], key.encrypt_vault_id.as_ref())?,
                None if key.encrypt_vault_id.is_some() => key.source(&config)?,
                None => PasswordSource::prompt(),
            };
            let password = source.fetch_new(&vault, &prompt::secret)?;
            convert(inputs, reporter, |bytes, name| {
                Ok(password.encrypt(&vault.decrypt(bytes, name)?.bytes).into())
            })?;
        }
        Action::EncryptString { strings, key } => {
            let password = key.password(&config)?;
            let values = strings.read()?.into_iter();
            let text = values.map(|(name, text)| as_yaml(name, &password.encrypt(&text))).join("");
            let destination = strings.output.unwrap_or(STREAM.into());
            write(vec![(destination, text.into())], reporter)?;
        }
    }
    Ok(0)
}

fn check_new(file: &Path) -> Result<()> {
    if file.symlink_metadata().is_ok() {
        let error = Diagnostic::error(format!("{} already exists", file.display()));
        bail!(error.with_hint("change it with `vault edit`, or use `vault encrypt`"));
    }
    for folder in file.ancestors().skip(1) {
        if let Some(hidden) = inventory::hidden_by_new(folder) {
            let (folder, hidden) = (folder.display(), hidden.display());
            let error = format!("{hidden} would no longer be read, once {folder} is a folder");
            bail!(Diagnostic::error(error).with_hint(
                "make that folder and move the file into it, or add a value from \
                 `vault encrypt_string` to the file"
            ));
        }
    }
    Ok(())
}

impl KeyFlags {
    fn source(&self, config: &Config) -> Result<PasswordSource> {
        let label = self.encrypt_vault_id.as_ref().or(config.vault_encrypt_identity.as_ref());
        choose(sources(&self.vault, config), label)
    }

    fn password(&self, config: &Config) -> Result<Password> {
        let source = self.source(config)?;
        source.fetch_new(&Vault::default(), &prompt::secret)
    }
}

/// With no other source, the password is asked for.
fn sources(flags: &VaultFlags, config: &Config) -> Vec<PasswordSource> {
    let with = |ask| config.vault_sources(&flags.vault_id, &flags.vault_password_file, ask);
    with(flags.ask_vault_pass || with(false).is_empty())
}

fn unlock(flags: &VaultFlags, config: &Config) -> Result<Vault> {
    Vault::new(&sources(flags, config), &prompt::secret)
}

fn choose(sources: Vec<PasswordSource>, label: Option<&String>) -> Result<PasswordSource> {
    let all = sources.iter().map(|source| format!("{}@{source}", source.label)).join(", ");
    let fitting = sources.into_iter().filter(|it| label.is_none_or(|label| it.label == *label));
    match (fitting.at_most_one(), label) {
        (Ok(Some(source)), _) => Ok(source),
        (Ok(None), Some(label)) => bail!("no vault id has the label `{label}`; there are: {all}"),
        _ => bail!(
            Diagnostic::error(format!("there are several passwords to encrypt with: {all}"))
                .with_hint("give each its own label, and choose one with --encrypt-vault-id")
        ),
    }
}

struct Input {
    name: String,
    bytes: Vec<u8>,
    destination: PathBuf,
}

impl FileFlags {
    fn read(&self, encrypted: bool) -> Result<Vec<Input>> {
        ensure!(self.output.is_none() || self.files.len() <= 1, "--output takes one input file");
        let stream = [PathBuf::from(STREAM)];
        let files = if self.files.is_empty() { &stream[..] } else { &self.files };
        read(files, self.output.as_deref(), encrypted)
    }
}

/// Reads every file, and refuses all if one is not `encrypted` as it should be.
fn read(paths: &[PathBuf], output: Option<&Path>, encrypted: bool) -> Result<Vec<Input>> {
    let read_one = |path: &PathBuf| {
        let (name, bytes) = match path == Path::new(STREAM) {
            true => ("standard input".to_owned(), standard_input()?),
            false => (path.display().to_string(), files::read(path)?),
        };
        let state = if encrypted { "not" } else { "already" };
        ensure!(is_encrypted(&bytes) == encrypted, "{name} is {state} encrypted");
        Ok(Input { name, bytes, destination: output.unwrap_or(path).into() })
    };
    all_or_none(paths.iter().map(read_one))
}

fn all_or_none<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut problems = Diagnostics::default();
    let values = results.filter_map(|result| problems.keep(result)).collect();
    problems.into_result()?;
    Ok(values)
}

fn standard_input() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        tracing::warn!("reading from the terminal, until Ctrl-D");
    }
    let mut bytes = Vec::new();
    let mut input = io::stdin().take(files::MAX_INPUT_BYTES + 1);
    input.read_to_end(&mut bytes).context("cannot read standard input")?;
    let limit = files::MAX_INPUT_BYTES >> 20;
    ensure!(input.limit() > 0, "standard input is over the limit of {limit} MiB");
    Ok(bytes)
}

fn decrypt(
    inputs: Vec<Input>,
    flags: &VaultFlags,
    config: &Config,
    reporter: &Reporter,
) -> Result<()> {
    let vault = unlock(flags, config)?;
    convert(inputs, reporter, |bytes, name| Ok(vault.decrypt(bytes, name)?.bytes))
}

fn convert(
    inputs: Vec<Input>,
    reporter: &Reporter,
    change: impl Fn(&[u8], &str) -> Result<Vec<u8>>,
) -> Result<()> {
    let results = inputs.into_iter().map(|it| Ok((it.destination, change(&it.bytes, &it.name)?)));
    write(all_or_none(results)?, reporter)
}

/// Replaces no file until all the new ones are on disk.
fn write(outputs: Vec<(PathBuf, Vec<u8>)>, reporter: &Reporter) -> Result<()> {
    let (printed, files): (Vec<_>, Vec<_>) = outputs
        .into_iter()
        .partition(|(path, _)| [STREAM, "/dev/stdout"].map(Path::new).contains(&&**path));
    // People check a password with `--output /dev/null`.
    let files = files.iter().filter(|(path, _)| path != Path::new("/dev/null"));
    let staged = all_or_none(files.map(|(path, bytes)| Staged::new(path, bytes)))?;
    staged.into_iter().try_for_each(Staged::commit)?;
    printed.iter().for_each(|(_, bytes)| reporter.print_unredacted(bytes));
    Ok(())
}

impl StringFlags {
    /// Each text, with its variable's name.
    fn read(&self) -> Result<Vec<(Option<&str>, Vec<u8>)>> {
        let mut names = self.name.iter().map(String::as_str);
        let given = self.texts.iter().filter(|&text| text != STREAM);
        let mut values = given.map(|text| (names.next(), text.clone().into_bytes())).collect_vec();
        if self.prompt {
            let text = match self.show_input {
                true => prompt::line("Text to encrypt")?,
                false => prompt::secret("Text to encrypt")?.expose().to_owned(),
            };
            values.push((names.next(), text.into()));
        } else if values.len() < self.texts.len().max(1) || self.stdin_name.is_some() {
            values.push((self.stdin_name.as_deref().or_else(|| names.next()), standard_input()?));
        }
        ensure!(names.next().is_none(), "there are more names than texts");
        ensure!(values.iter().all(|(_, text)| !text.is_empty()), "the text to encrypt is empty");
        Ok(values)
    }
}

fn as_yaml(name: Option<&str>, ciphertext: &str) -> String {
    let key = name.map_or(String::new(), |name| {
        let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        match is_word && yaml::scalar(name) == Value::from(name) {
            true => format!("{name}: "),
            false => format!("{}: ", serde_json::json!(name)),
        }
    });
    let lines = ciphertext.lines().map(|line| format!("          {line}\n")).join("");
    format!("{key}!vault |\n{lines}")
}
