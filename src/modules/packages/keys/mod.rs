//! The keys that packages and repositories are signed with. Hosts need no GnuPG for them.

mod apt_key;
mod openpgp;
mod rpm_key;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};

pub use self::apt_key::AptKey;
pub use self::openpgp::Key;
pub use self::rpm_key::RpmKey;
use super::{is_url, shown};
use crate::host::{Command, Observed};
use crate::modules::common::expand;
use crate::modules::{Action, Decision};

/// The content of a URL or of a file on the host, or else the decision to download it first.
pub fn read(
    source: &str,
    checks_certificate: bool,
    seen: &Observed,
) -> Result<ControlFlow<Decision, Vec<u8>>> {
    if !is_url(source) {
        let content = seen.content(&expand(source, seen)?)?;
        return Ok(ControlFlow::Continue(
            content.with_context(|| format!("{source} does not exist"))?.to_vec(),
        ));
    }
    let Some(output) = seen.output_of("download") else {
        let script =
            concat!(include_str!("../scripts/fetch.sh"), include_str!("../scripts/download.sh"));
        let command = Command::shell(script)
            .env("SF_URL", source)
            .env("SF_INSECURE", if checks_certificate { "" } else { "1" });
        return Ok(ControlFlow::Break(Decision::of([Action::query("download", command)])));
    };
    if !output.succeeded() {
        seen.note_absence();
    }
    let complaint = output.complaint().replace(source, &shown(source));
    ensure!(output.succeeded(), "cannot download {}: {complaint}", shown(source));
    Ok(ControlFlow::Continue(output.stdout.clone()))
}
