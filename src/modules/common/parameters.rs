//! Kinds of parameter that many modules have, and checks of their text.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// For `#[serde(default = "yes")]`.
pub fn yes() -> bool {
    true
}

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

/// Refuses the name of any encoding but UTF-8.
pub fn only_utf8(parameter: &str, encoding: Option<&str>) -> Result<()> {
    let is_utf8 = |name: &str| name.replace(['-', '_'], "").eq_ignore_ascii_case("utf8");
    ensure!(encoding.is_none_or(is_utf8), "`{parameter}` can only be utf-8");
    Ok(())
}
