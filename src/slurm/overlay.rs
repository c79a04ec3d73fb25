//! Settings that hold for a while, laid over a configuration's text so that any template gets them.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ConfSet, Config, Difference, File, What, keys};

/// Starts each line that is set aside.
const ASIDE: &str = "#slurmforge# ";
const HEADING: &str = "# Set by slurmforge until its upgrade or key rotation has finished.\n";

/// The most that Slurm takes: 18 hours.
const LONGEST_TIMEOUT: &str = "65533";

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

/// Under it, no node is set down for its silence, and no backup controller takes over.
pub fn with_raised_timeouts(config: &Config) -> Config {
    let mut config = with_usual_timeouts(config);
    let setting =
        |key: &str, value| Setting { file: File::Slurm.name().into(), key: key.into(), value };
    let mut settings = ["SlurmdTimeout", "SlurmctldTimeout"]
        .map(|key| setting(key, Some(LONGEST_TIMEOUT.into())))
        .to_vec();
    // SchedMD's guide has this off while the controllers change their release.
    let files = config.parse();
    let parameters = files.slurm.get("SlurmctldParameters").unwrap_or_default().split(',');
    let (harmful, rest): (Vec<_>, Vec<_>) =
        parameters.partition(|it| it.eq_ignore_ascii_case("reconfig_on_restart"));
    if !harmful.is_empty() {
        settings.push(setting("SlurmctldParameters", (!rest.is_empty()).then(|| rest.join(","))));
    }
    config.set(File::Slurm, config.get(File::Slurm).map(|it| lay_over(it, File::Slurm, &settings)));
    config
}

/// Undoes [`with_raised_timeouts`], to the byte.
pub fn with_usual_timeouts(config: &Config) -> Config {
    let mut config = config.clone();
    let heading = format!("\n{HEADING}");
    if let Some((own, _)) = config.get(File::Slurm).and_then(|text| text.split_once(&heading)) {
        let lines = own.split_inclusive('\n').map(|it| it.strip_prefix(ASIDE).unwrap_or(it));
        config.set(File::Slurm, Some(lines.collect::<String>().into()));
    }
    config
}

pub fn has_raised_timeouts(config: &Config) -> bool {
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
            assert_eq!(timeouts.map(|it| &it.value).collect_vec(), [LONGEST_TIMEOUT; 2]);
            assert!(slurm.get("SlurmctldParameters").is_none_or(|it| it == "idle_on_node_suspend"));
            assert!(with_raised_timeouts(&raised) == raised && has_raised_timeouts(&raised));
            assert!(with_usual_timeouts(&raised) == usual && !has_raised_timeouts(&usual));
        }
    }
}
