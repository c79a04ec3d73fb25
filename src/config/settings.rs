//! Finds ansible.cfg, and reads one setting from it or from the environment.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use super::file::{self, Entries};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::value::Value;
use crate::vault::Vault;

const NAME: &str = "ansible.cfg";

#[derive(Default)]
pub(super) struct Settings {
    environment: HashMap<String, String>,
    cwd: PathBuf,
    file: Option<PathBuf>,
    entries: Entries,
    findings: RefCell<Diagnostics>,
}

impl Settings {
    pub fn find(environment: HashMap<String, String>, cwd: &Path) -> Result<Self> {
        let mut settings = Self { environment, cwd: cwd.into(), ..Self::default() };
        settings.file = settings.search();
        if let Some(path) = &settings.file {
            settings.entries = file::parse(&Vault::default().read_source(path)?)?;
        }
        Ok(settings)
    }

    fn search(&self) -> Option<PathBuf> {
        if let Some(named) = self.environment.get("ANSIBLE_CONFIG").filter(|it| !it.is_empty()) {
            let path = self.cwd.join(self.expand(named));
            let path = if path.is_dir() { path.join(NAME) } else { path };
            if path.exists() {
                return Some(path);
            }
            self.note(Diagnostic::warning(format!(
                "ANSIBLE_CONFIG names {named}, which is missing"
            )));
        }
        let here = self.cwd.join(NAME);
        if here.is_file() {
            // Anybody could have put it there, and it can name programs to run.
            if self.cwd.metadata().is_ok_and(|folder| folder.permissions().mode() & 0o002 == 0) {
                return Some(here);
            }
            let message = format!("{NAME} is ignored, because anybody can write to its folder");
            let hint = "run `chmod o-w .`, or name the file in ANSIBLE_CONFIG";
            self.note(Diagnostic::warning(message).with_hint(hint));
        }
        let personal =
            self.environment.get("HOME").map(|home| Path::new(home).join(".ansible.cfg"));
        personal.into_iter().chain([Path::new("/etc/ansible").join(NAME)]).find(|it| it.is_file())
    }

    pub fn file(&self) -> Option<PathBuf> {
        self.file.clone()
    }

    pub fn findings(self) -> Diagnostics {
        self.findings.into_inner()
    }

    fn note(&self, finding: Diagnostic) {
        self.findings.borrow_mut().push(finding);
    }

    /// The first that is set of `variables` (without `ANSIBLE_`), then of `keys` (`section.key`).
    /// Both are lists of words.
    pub fn get(&self, keys: &str, variables: &str) -> Setting<'_> {
        let variable = variables.split_whitespace().find_map(|name| {
            let (name, text) = self.environment.get_key_value(&format!("ANSIBLE_{name}"))?;
            Some(Found { name: name.clone(), text: text.trim(), place: None })
        });
        let entry = keys.split_whitespace().find_map(|key| {
            let (_, name) = key.split_once('.')?;
            let shared = || self.entries.get(&format!("DEFAULT.{name}"));
            let (text, place) = self.entries.get(key).or_else(shared)?;
            Some(Found { name: name.into(), text: unquoted(text), place: Some(place) })
        });
        Setting { settings: self, found: variable.or(entry).filter(|it| !it.text.is_empty()) }
    }

    pub fn usual(&self, name: &str) -> Setting<'_> {
        self.get(&format!("defaults.{name}"), &name.to_uppercase())
    }

    /// `name` in Ansible's home folder and in each of `system`.
    pub fn default_folders(&self, name: &str, system: &[&str]) -> Vec<PathBuf> {
        let home = self.usual("home").path().unwrap_or_else(|| self.expand("~/.ansible").into());
        [home].into_iter().chain(system.iter().map(PathBuf::from)).map(|it| it.join(name)).collect()
    }

    /// Fills in `~`, `$NAME`, `${NAME}` and `{{CWD}}`. An unset variable stays as it is.
    fn expand(&self, path: &str) -> String {
        let path = match path.strip_prefix('~').zip(self.environment.get("HOME")) {
            Some((rest, home)) if rest.is_empty() || rest.starts_with('/') => home.clone() + rest,
            _ => path.replace("{{CWD}}", &self.cwd.to_string_lossy()),
        };
        let mut parts = path.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
            let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
            expanded += &match self.environment.get(name) {
                Some(value) => format!("{value}{rest}"),
                None => format!("${part}"),
            };
        }
        expanded
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

struct Found<'a> {
    name: String,
    text: &'a str,
    /// `None` for an environment variable.
    place: Option<&'a Place>,
}

/// A setting, made or not. Reading it as the wrong type notes an error and gives nothing.
pub(super) struct Setting<'a> {
    settings: &'a Settings,
    found: Option<Found<'a>>,
}

impl Setting<'_> {
    pub fn text(&self) -> Option<String> {
        Some(self.found.as_ref()?.text.to_owned())
    }

    pub fn flag(&self, default: bool) -> bool {
        self.read("true or false", |text| Value::from(text).to_flag()).unwrap_or(default)
    }

    pub fn number<T: FromStr>(&self) -> Option<T> {
        self.read("a whole number in its usual range", |text| text.parse().ok())
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let expected = format!("one of {}", choices.iter().map(|(name, _)| name).join(", "));
        self.read(&expected, |text| Some(choices.iter().find(|(name, _)| *name == text)?.1))
    }

    pub fn words(&self) -> Vec<String> {
        self.read("arguments with their quotes closed", shlex::split).unwrap_or_default()
    }

    pub fn list(&self) -> Option<Vec<String>> {
        Some(self.items(',')?.map(String::from).collect())
    }

    pub fn patterns(&self) -> Vec<Regex> {
        let compile = |_: &str| self.items(',')?.map(|item| Regex::new(item).ok()).collect();
        self.read("a list of regular expressions", compile).unwrap_or_default()
    }

    pub fn path(&self) -> Option<PathBuf> {
        Some(self.resolve(self.found.as_ref()?.text))
    }

    pub fn paths(&self, separator: char) -> Option<Vec<PathBuf>> {
        Some(self.items(separator)?.map(|item| self.resolve(item)).collect())
    }

    /// Notes an error if the setting has a value that is not `supported`.
    pub fn refuse_unless(&self, supported: impl Fn(&str) -> bool, hint: &str) {
        if let Some(found) = self.found.as_ref().filter(|found| !supported(found.text)) {
            let message = format!("{} = {} is not supported", found.name, found.text);
            self.settings.note(Diagnostic::error(message).at(found.place).with_hint(hint));
        }
    }

    fn items(&self, separator: char) -> Option<impl Iterator<Item = &str>> {
        let items = self.found.as_ref()?.text.split(separator);
        Some(items.map(|item| unquoted(item.trim())).filter(|item| !item.is_empty()))
    }

    /// A path in the file is relative to the file. It stays relative, and so short in messages,
    /// if the file is in the current folder.
    fn resolve(&self, path: &str) -> PathBuf {
        let file = self.found.as_ref().and_then(|found| found.place).map(Place::path);
        let folder = file.and_then(Path::parent).filter(|&folder| folder != self.settings.cwd);
        folder.unwrap_or(Path::new("")).join(self.settings.expand(path))
    }

    fn read<T>(&self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let found = self.found.as_ref()?;
        let value = parse(found.text);
        if value.is_none() {
            let message = format!("{} must be {expected}, not `{}`", found.name, found.text);
            let mut error = Diagnostic::error(message).at(found.place);
            if found.text.contains('#') {
                error = error.with_hint("after a value, a comment starts with `;`, not `#`");
            }
            self.settings.note(error);
        }
        value
    }
}
