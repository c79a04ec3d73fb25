//! The checksums of the files that root installs or compiles, and that their makers do not sign.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::variables::form::{hex, url};
use crate::variables::{Form, Shape, Variable, variables};

variables! {
    pub struct Downloads {
        /// File name → SHA-256 of Slurm's source, enroot's packages and pyxis's source, or the
        /// `https:` or `file:` URL of a list by `sha256sum`. Without it: Required for a download
        pub download_checksums: Checksums => {
            Form::new(Shape::Text.or(Shape::Text.named()), checksums)
        },
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Checksums {
    /// The URL of what `sha256sum` printed, in place of `by_file`.
    pub list: Option<String>,
    pub by_file: BTreeMap<String, String>,
}

fn checksums(variable: &Variable) -> Result<Checksums, Diagnostic> {
    let Ok(entries) = variable.entries() else {
        let list = url().read(variable)?;
        return match list.starts_with("http:") {
            true => Err(variable.error("proves nothing over plain HTTP").with_hint("use https")),
            false => Ok(Checksums { list: Some(list), by_file: BTreeMap::new() }),
        };
    };
    let digests = entries.into_iter().map(|it| Ok((it.key, hex(64).read(&it.value)?)));
    Ok(Checksums { list: None, by_file: digests.collect::<Result<_, Diagnostic>>()? })
}
