//! A support bundle: texts in a .tar.gz, with everything masked that may be a secret.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use jiff::Timestamp;
use regex::Regex;
use tempfile::NamedTempFile;

use super::passwords::{self, regex};
use super::text;
use crate::diagnostic::Diagnostic;
use crate::secret::MASK;

/// A log may end in the middle of one.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\z)")
});

/// Other secrets that show by their form. What the first group matches is kept.
static SECRET_FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"()eyJ[\w-]+\.[\w-]+\.[\w-]*",
        r"(MUNGE:)[A-Za-z0-9+/=]+",
        r"(://[^/\s:@]*:)[^/\s]+(?<after>@)",
        r"((?i:Authorization: *\w+|Bearer) +)\S+",
        r"((?i:IDENTIFIED BY(?: PASSWORD)? *|PASSWORD *\( *))'[^'\n]*'",
    ]
    .map(regex)
});

/// Only its owner can read it. It gets its name once it is whole.
pub struct Bundle {
    file: NamedTempFile,
    path: PathBuf,
}

impl Bundle {
    /// Fails now, before anything is collected, if it could not be written.
    pub fn create(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            let found = Diagnostic::error(format!("{} already exists", path.display()));
            bail!(found.with_hint("name a new file for the bundle"));
        }
        let path = std::path::absolute(path)?;
        let file = NamedTempFile::new_in(path.parent().unwrap_or(&path));
        Ok(Self { file: file.with_context(|| format!("cannot write {}", path.display()))?, path })
    }

    /// Each text has a relative path. Returns the bundle's size in bytes.
    pub fn write(self, texts: &[(String, String)]) -> Result<u64> {
        let cannot = || format!("cannot write {}", self.path.display());
        archive(self.file.as_file(), texts).with_context(cannot)?;
        let file = self.file.persist_noclobber(&self.path).map_err(|failed| failed.error);
        Ok(file.with_context(cannot)?.metadata()?.len())
    }
}

fn archive(file: &File, texts: &[(String, String)]) -> Result<()> {
    let now = Timestamp::now();
    let top = format!("slurmforge-{}", now.strftime("%Y%m%d-%H%M%S"));
    let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    for (path, text) in texts {
        let text = scrub(text);
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(now.as_second().unsigned_abs());
        tar.append_data(&mut header, format!("{top}/{path}"), text.as_bytes())?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

/// Known secrets go while they are whole, but after private keys, whose first line may be one.
fn scrub(text: &str) -> String {
    let mut text = text::redact(&PRIVATE_KEY.replace_all(text, MASK)).into_owned();
    for form in &*SECRET_FORMS {
        text = form.replace_all(&text, format!("${{1}}{MASK}${{after}}")).into_owned();
    }
    text.split('\n').map(passwords::mask).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_that_nobody_named_are_masked_and_the_rest_stays() {
        for (line, shown) in [
            ("SLURM_JWT=eyJhbGciOi.eyJleHAi.c2ln-_ x", "SLURM_JWT=******** x"),
            ("got MUNGE:AwQFAAD+/x=: from g1", "got MUNGE:********: from g1"),
            (
                "JobCompLoc=https://elastic:p@ss@es:9200/a",
                "JobCompLoc=https://elastic:********@es:9200/a",
            ),
            ("CREATE USER a IDENTIFIED BY 'b c';", "CREATE USER a IDENTIFIED BY ********;"),
            ("Authorization: Basic QUJD", "Authorization: Basic ********"),
            ("EnergyIPMIPassword=abc", "EnergyIPMIPassword=********"),
            ("JobCompPass             = abc", "JobCompPass             = ********"),
            (
                "a\n-----BEGIN RSA PRIVATE KEY-----\nQUJD\n-----END RSA PRIVATE KEY-----\nb",
                "a\n********\nb",
            ),
            ("a\n-----BEGIN PRIVATE KEY-----\nQUJD\n", "a\n********"),
        ] {
            assert_eq!(scrub(line), shown);
        }
        let plain =
            "[2027-01-01T01:02:03.456] error: Nodes gpu[1-2] not responding\nhttp://ctl:6817/a@b\n";
        assert_eq!(scrub(plain), plain);
    }
}
