//! Settings that hold for a while, laid over a configuration's text so that any template gets them.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Conf, ConfSet, Config, Difference, File, What, keys};

/// Starts each line that is set aside.
const ASIDE: &str = "#slurmforge# ";
const HEADING: &str = "# Set by slurmforge until its upgrade or key rotation has finished.\n";

/// The most that Slurm takes: 18 hours.
const LONGEST_TIMEOUT: &str = "65533";

/// A day of ten records a second, in well under a gigabyte.
const BACKLOG: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub file: String,
    pub key: String,
    /// `None` leaves the key unset.
    pub value: Option<String>,
}

impl Setting {
    /// What a difference sets, if it is about a key of a whole file.
    pub fn of(difference: &Difference) -> Option<Self> {
        let What::Setting { file, key, new, .. } = &difference.what else { return None };
        Some(Self { file: file.name().into(), key: key.clone(), value: new.clone() })
    }

    /// Whether the controller and the nodes must agree on it, so that it cannot roll.
    pub fn is_all_or_none(&self) -> bool {
        matches!(&*self.key, "PrologFlags" | "JobAcctGatherType")
    }

    pub fn holds_in(&self, files: &ConfSet) -> bool {
        let conf = files.files().find(|it| Some(it.file()) == File::named(&self.file));
        conf.and_then(|it| it.get(&self.key)) == self.value.as_deref()
    }

    fn is_on(&self, line: &str) -> bool {
        line.split_once('=').is_some_and(|(key, _)| key.trim().eq_ignore_ascii_case(&self.key))
    }
}

/// `text` is that of `file`.
pub fn lay_over<'a>(
    text: &Arc<str>,
    file: File,
    settings: impl IntoIterator<Item = &'a Setting>,
) -> Arc<str> {
    let settings = settings.into_iter().filter(|it| it.file == file.name()).collect_vec();
    if settings.is_empty() {
        return Arc::clone(text);
    }
    let old = text.split_inclusive('\n').map(|line| {
        let mark = if settings.iter().any(|it| it.is_on(line)) { ASIDE } else { "" };
        format!("{mark}{line}")
    });
    let new = settings.iter().filter_map(|Setting { key, value, .. }| {
        let value = value.as_deref()?;
        Some(format!("{key}={}\n", keys::write_value(key, value).unwrap_or(value.into())))
    });
    old.chain([format!("\n{HEADING}")]).chain(new).collect::<String>().into()
}

/// Under it, no node is set down for its silence, and no backup takes over within two minutes.
pub fn with_raised_timeouts(config: &Config) -> Config {
    laid_over(config, |slurm| {
        // A client that reaches a standby sleeps for half of it, and a job keeps the value for life.
        let takeover = number(slurm, "SlurmctldTimeout").max(Some(120));
        let mut settings = vec![
            ("SlurmdTimeout", Some(LONGEST_TIMEOUT.into())),
            ("SlurmctldTimeout", takeover.map(|it| it.to_string())),
        ];
        // A controller that starts must not tell nodes with another key to reconfigure.
        let parameters = slurm.get("SlurmctldParameters").unwrap_or_default().split(',');
        let (harmful, rest): (Vec<_>, Vec<_>) =
            parameters.partition(|it| it.eq_ignore_ascii_case("reconfig_on_restart"));
        if !harmful.is_empty() {
            settings.push(("SlurmctldParameters", (!rest.is_empty()).then(|| rest.join(","))));
        }
        settings
    })
}

/// Under it, slurmctld keeps its records through a long absence of slurmdbd.
pub fn with_room_for_backlog(config: &Config) -> Config {
    laid_over(config, |slurm| {
        let jobs = number(slurm, "MaxJobCount").unwrap_or(10_000);
        let own = number(slurm, "MaxDBDMsgs").unwrap_or(2 * jobs + 4 * slurm.nodes().len() as u64);
        vec![("MaxDBDMsgs", Some(own.max(BACKLOG).to_string()))]
    })
}

fn number(slurm: &Conf, key: &str) -> Option<u64> {
    slurm.get(key)?.parse::<u32>().ok().map(Into::into)
}

/// In place of whatever was laid over slurm.conf before.
fn laid_over(
    config: &Config,
    values: impl FnOnce(&Conf) -> Vec<(&'static str, Option<String>)>,
) -> Config {
    let mut config = lifted(config);
    let setting = |(key, value): (&str, _)| Setting {
        file: File::Slurm.name().into(),
        key: key.into(),
        value,
    };
    let settings = values(&config.parse().slurm).into_iter().map(setting).collect_vec();
    config.set(File::Slurm, config.get(File::Slurm).map(|it| lay_over(it, File::Slurm, &settings)));
    config
}

/// Undoes [`with_raised_timeouts`] and [`with_room_for_backlog`], to the byte.
pub fn lifted(config: &Config) -> Config {
    let mut config = config.clone();
    let heading = format!("\n{HEADING}");
    if let Some((own, _)) = config.get(File::Slurm).and_then(|text| text.split_once(&heading)) {
        let lines = own.split_inclusive('\n').map(|it| it.strip_prefix(ASIDE).unwrap_or(it));
        config.set(File::Slurm, Some(lines.collect::<String>().into()));
    }
    config
}

pub fn is_temporary(config: &Config) -> bool {
    config.get(File::Slurm).is_some_and(|text| text.contains(HEADING))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raised_timeouts_replace_the_sites_own_and_come_off_without_a_trace() {
        for text in [
            "ClusterName=a\n",
            " slurmdtimeout = 30\r\nSlurmctldParameters=reconfig_on_restart,idle_on_node_suspend",
        ] {
            let mut usual = Config::default();
            usual.set(File::Slurm, Some(text.into()));
            let raised = with_raised_timeouts(&usual);
            let slurm = raised.parse().slurm;
            let timeouts = slurm.settings().iter().filter(|it| it.key.ends_with("Timeout"));
            assert_eq!(timeouts.map(|it| &it.value).collect_vec(), [LONGEST_TIMEOUT, "120"]);
            assert!(slurm.get("SlurmctldParameters").is_none_or(|it| it == "idle_on_node_suspend"));
            assert!(with_raised_timeouts(&raised) == raised && is_temporary(&raised));
            assert!(lifted(&raised) == usual && !is_temporary(&usual));
        }
    }

    #[test]
    fn the_room_for_the_backlog_is_never_less_than_the_sites_own() {
        for (text, expected) in [
            ("MaxDBDMsgs=20000\n", "1000000"),
            ("MaxDBDMsgs=5000000\n", "5000000"),
            ("MaxJobCount=3000000\nNodeName=g[1-10]\n", "6000040"),
        ] {
            let mut usual = Config::default();
            usual.set(File::Slurm, Some(text.into()));
            let roomy = with_room_for_backlog(&with_raised_timeouts(&usual));
            assert_eq!(roomy.parse().slurm.get("MaxDBDMsgs"), Some(expected));
            assert!(roomy.parse().slurm.get("SlurmdTimeout").is_none() && lifted(&roomy) == usual);
        }
    }
}
