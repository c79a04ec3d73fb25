//! A text file that is edited line by line.

use anyhow::{Context, Result};

use crate::host::Observed;
use crate::modules::Action;
use crate::modules::common::{Write, WriteOptions};

/// A missing file has no lines.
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
