//! One of the regular dumps of the accounting database.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{Answer, Question};
use crate::cluster::basics::{HostName, paths};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub name: String,
    pub made_at: Timestamp,
    pub host: HostName,
}

impl Dump {
    /// Those that hosts have listed, the oldest first. Only format 1 is known.
    pub fn among(answers: &[Answer]) -> Vec<Self> {
        let listings = answers.iter().filter(|answer| answer.question == Question::Dumps);
        let dumps = listings.flat_map(|Answer { host, result, .. }| {
            result.iter().flat_map(|listing| listing.lines()).filter_map(move |name| {
                let time = name.strip_prefix("accounting-")?.strip_suffix("Z.v1.sql.gz")?;
                let time = DateTime::strptime("%Y%m%dT%H%M%S", time).ok()?;
                let made_at = TimeZone::UTC.to_timestamp(time).ok()?;
                Some(Self { name: name.into(), made_at, host: host.clone() })
            })
        });
        let mut dumps: Vec<_> = dumps.collect();
        dumps.sort_by_key(|dump| dump.made_at);
        dumps
    }

    pub fn path(&self) -> String {
        format!("{}/{}", paths::DUMPS, self.name)
    }
}
