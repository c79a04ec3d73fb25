//! Parameters and edits that several system modules share.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::host::Observed;
use crate::modules::Action;
use crate::modules::common::{Write, WriteOptions};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    Present,
    Absent,
}

impl Presence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::Absent => "absent",
        }
    }
}

/// A length of time. Less than nothing is nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(from = "f64")]
pub struct Seconds(pub Duration);

impl Seconds {
    pub fn of<const N: u64>() -> Self {
        Self(Duration::from_secs(N))
    }
}

impl From<f64> for Seconds {
    fn from(seconds: f64) -> Self {
        let seconds = seconds.clamp(0.0, u32::MAX.into());
        Self(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

/// Refuses text that would add a line to a file.
pub fn one_line<'a>(parameter: &str, texts: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let is_clean = texts.into_iter().all(|text| !text.contains(['\n', '\r']));
    ensure!(is_clean, "`{parameter}` cannot contain a line break");
    Ok(())
}

/// Refuses text that would be several fields of a line, or an option of a command.
pub fn one_word(parameter: &str, text: &str) -> Result<()> {
    let is_word = !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_whitespace);
    ensure!(is_word, "`{parameter}` must be one word that does not start with a dash");
    Ok(())
}

/// A text file that is edited line by line. A missing one has no lines.
pub struct Lines {
    path: String,
    original: Vec<String>,
    pub lines: Vec<String>,
}

impl Lines {
    pub fn read(seen: &Observed, path: &str) -> Result<Self> {
        seen.need(Write::edit_probes(path))?;
        let content = seen.content(path)?.unwrap_or_default();
        let text = str::from_utf8(&content).with_context(|| format!("{path} is not UTF-8 text"))?;
        let lines: Vec<_> = text.lines().map(String::from).collect();
        Ok(Self { path: path.into(), original: lines.clone(), lines })
    }

    pub fn is_edited(&self) -> bool {
        self.lines != self.original
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The actions that save the edits, if there are any.
    pub fn save(&self, seen: &Observed, options: &WriteOptions) -> Result<Vec<Action>> {
        if !self.is_edited() {
            return Ok(Vec::new());
        }
        let mut write = Write::edit(&self.path, self.text().as_bytes(), options);
        write.create_folders = true;
        Ok(write.decide(seen)?.actions)
    }
}
