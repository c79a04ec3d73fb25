//! Where new text goes.

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::pattern::{self, Pattern};

/// Use it as `#[serde(rename = "..position")] position: Position`.
#[derive(Deserialize)]
pub struct Position {
    insertafter: Option<String>,
    insertbefore: Option<String>,
}

pub enum Anchor {
    Start,
    End,
    Before(Pattern),
    After(Pattern),
}

impl Position {
    pub fn anchor(&self) -> Result<Anchor> {
        Ok(match (self.insertafter.as_deref(), self.insertbefore.as_deref()) {
            (Some(_), Some(_)) => bail!("give either `insertafter` or `insertbefore`, not both"),
            (Some("BOF"), _) | (_, Some("BOF")) => Anchor::Start,
            (None | Some("EOF"), None) => Anchor::End,
            (Some(after), _) => Anchor::After(Pattern::new(after).context("`insertafter`")?),
            (_, Some(before)) => Anchor::Before(Pattern::new(before).context("`insertbefore`")?),
        })
    }

    pub fn is_multiline(&self) -> bool {
        self.insertafter.iter().chain(&self.insertbefore).any(|it| pattern::is_multiline(it))
    }
}

impl Anchor {
    /// The index for a new line, by the last or the first line that matches. `None` if none does.
    pub fn index_in(&self, lines: &[&str], first: bool) -> Result<Option<usize>> {
        let (pattern, offset) = match self {
            Self::Start => return Ok(Some(0)),
            Self::End => return Ok(None),
            Self::Before(pattern) => (pattern, 0),
            Self::After(pattern) => (pattern, 1),
        };
        Ok(find_line(lines, first, |line| pattern.is_found_in(line))?.map(|index| index + offset))
    }
}

/// The index of the last line that passes the test, or of the first.
pub fn find_line(
    lines: &[&str],
    first: bool,
    test: impl Fn(&str) -> Result<bool>,
) -> Result<Option<usize>> {
    for step in 0..lines.len() {
        let index = if first { step } else { lines.len() - 1 - step };
        if test(lines[index])? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
