//! `access_time` and `modification_time`.

use anyhow::{Context, Result};
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Observed};
use crate::modules::Action;

/// Ansible's default, which is also that of `touch -t`.
const FORMAT: &str = "%Y%m%d%H%M.%S";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Times {
    access_time: Option<String>,
    access_time_format: Option<String>,
    modification_time: Option<String>,
    modification_time_format: Option<String>,
}

enum Time {
    Preserve,
    Now,
    /// In the host's time zone.
    At(DateTime),
}

impl Times {
    pub fn check(&self) -> Result<()> {
        self.wanted(false).map(drop)
    }

    /// With `touch`, a time that is not given is now.
    pub fn action(&self, seen: &Observed, path: &str, touch: bool) -> Result<Option<Action>> {
        let mut change = Change::new(Verb::Modify, path);
        let mut command = Command::script(include_str!("../scripts/times.sh"), [path]);
        let kinds = [("access", "-a", "%x"), ("modification", "-m", "%y")];
        for (time, (name, option, field)) in self.wanted(touch)?.into_iter().zip(kinds) {
            let stamp = match time {
                Time::Preserve => continue,
                Time::Now => "now".into(),
                Time::At(time) => {
                    let current = seen.query(&Command::new(["stat", "-c", field, "--", path]))?;
                    if current.text().starts_with(&time.strftime("%F %T").to_string()) {
                        continue;
                    }
                    time.strftime(FORMAT).to_string()
                }
            };
            change.details.push(format!("{name} time {stamp}"));
            command = command.args([option, &stamp]);
        }
        Ok((!change.details.is_empty()).then(|| Action::run(change, command)))
    }

    fn wanted(&self, touch: bool) -> Result<[Time; 2]> {
        let read = |time: &Option<String>, format: &Option<String>| match time.as_deref() {
            None if touch => Ok(Time::Now),
            None | Some("preserve") => Ok(Time::Preserve),
            Some("now") => Ok(Time::Now),
            Some(text) => {
                let format = format.as_deref().unwrap_or(FORMAT);
                let time = strtime::parse(format, text).and_then(|time| time.to_datetime());
                time.map(Time::At)
                    .with_context(|| format!("`{text}` is no time of the form {format}"))
            }
        };
        Ok([
            read(&self.access_time, &self.access_time_format)?,
            read(&self.modification_time, &self.modification_time_format)?,
        ])
    }
}
