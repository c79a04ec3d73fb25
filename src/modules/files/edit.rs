//! What the modules that edit a text file have in common.

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::host::{Observed, Probe};
use crate::modules::Decision;
use crate::modules::common::{HostPath, Write, WriteOptions};
use crate::secret;
use crate::template::{bytes_of, text_of};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Use it as `#[serde(rename = "..target")] target: Target`.
#[derive(Deserialize)]
pub struct Target {
    #[serde(alias = "dest", alias = "destfile", alias = "name")]
    path: HostPath,
    #[serde(rename = "..write")]
    write: WriteOptions,
    /// Older trees give it. A link is always followed, so that it stays one.
    #[serde(rename = "follow")]
    _follow: Option<bool>,
}

impl Target {
    pub fn check(&self) -> Result<()> {
        self.write.check()
    }

    pub fn probes(&self) -> Vec<Probe> {
        Write::edit_probes(&self.path.guess())
    }

    pub fn open<'a>(&'a self, seen: &'a Observed) -> Result<Document<'a>> {
        Document::open(seen, &self.path, &self.write)
    }
}

/// A file as clean text. Its byte order mark, CRLF line endings and bytes that are not UTF-8 are
/// kept out of an edit's way, and survive it.
pub struct Document<'a> {
    pub path: String,
    pub exists: bool,
    text: String,
    mark: &'static str,
    /// Every line of the file ends in CRLF, and in `text` none does.
    hides_crlf: bool,
    seen: &'a Observed,
    options: &'a WriteOptions,
}

impl<'a> Document<'a> {
    pub fn open(seen: &'a Observed, path: &HostPath, options: &'a WriteOptions) -> Result<Self> {
        let path = path.resolve(seen)?;
        seen.need(Write::edit_probes(&path))?;
        let bytes = seen.content(&path)?;
        let (exists, bytes) = (bytes.is_some(), bytes.unwrap_or_default());
        if matches!(*bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            bail!("{path} is in UTF-16, which an edit would damage");
        }
        let mark = if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
        let mut text = text_of(&bytes[mark.len()..]);
        let hides_crlf = text.contains("\r\n")
            && text.matches("\r\n").count() == text.matches('\n').count()
            && !text.contains("\r\r\n");
        if hides_crlf {
            text = text.replace("\r\n", "\n");
        }
        Ok(Self { path, exists, text, mark, hides_crlf, seen, options })
    }

    /// For an edit that is about the carriage returns themselves.
    pub fn show_carriage_returns(&mut self) {
        self.text = self.with_own_endings(&self.text);
        self.hides_crlf = false;
    }

    fn with_own_endings(&self, text: &str) -> String {
        if self.hides_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each with its line ending.
    pub fn lines(&self) -> Vec<&str> {
        self.text().split_inclusive('\n').collect()
    }

    /// The failure of an edit that may not create the file.
    pub fn missing(&self) -> Decision {
        Decision::new().with("rc", 257).failing(format!("{} does not exist", self.path))
    }

    /// Gives the file only the attributes that were asked for. A missing one stays missing.
    pub fn keep(&self) -> Result<Decision> {
        if self.exists { self.save(&self.text, "") } else { Ok(Decision::new().with("msg", "")) }
    }

    /// Gives the file this text and the attributes that were asked for. `message` is the result's
    /// `msg` if the text is new.
    pub fn save(&self, text: &str, message: &str) -> Result<Decision> {
        let text = &self.with_own_endings(text);
        let is_new = !self.exists || *text != self.with_own_endings(&self.text);
        let bytes = [self.mark.as_bytes(), &bytes_of(text)].concat();
        let mut write = Write::edit(&self.path, bytes, self.options);
        write.create_folders = true;
        write.secret = is_new && secret::redact(text) != *text;
        let decision = write.decide(self.seen)?;
        let message = match (is_new, decision.actions.is_empty()) {
            (true, _) => message,
            (false, true) => "",
            (false, false) => "ownership, perms or SE linux context changed",
        };
        Ok(decision.with("msg", message).with("path", &self.path))
    }
}

pub fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// The lines with `new` put in at an index. The line before it is ended, if it was not.
pub fn inserted(lines: &[&str], index: usize, new: &str) -> String {
    let mut text = lines[..index].concat();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text + new + &lines[index..].concat()
}

pub fn ended(text: &str) -> String {
    format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
}
