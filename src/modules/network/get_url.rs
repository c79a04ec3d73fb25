//! The `get_url` module.

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;

use super::request::{Client, Request};
use super::response::Response;
use super::url::Url;
use crate::host::{Metadata, Mode, Observed, Probe, Session};
use crate::modules::common::{
    Algorithm, Attributes, HostPath, Stage, Write, WriteOptions, file_name, join, parent,
};
use crate::modules::{Action, Context, Decision, Forecast, Module, Procedure};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetUrl {
    url: Url,
    /// In a folder, the file gets the name that the server gives it.
    dest: HostPath,
    /// Such as `sha256:DIGEST`, or `sha256:URL` of a list of digests. A file that has it already
    /// costs no request.
    #[serde(default)]
    checksum: String,
    /// Downloads even if the server has nothing newer than the file.
    #[serde(default)]
    force: bool,
    /// Where the download waits to be verified. The destination's folder, if not given.
    tmp_dest: Option<HostPath>,
    #[serde(rename = "..client")]
    client: Client,
    #[serde(rename = "..write")]
    write: WriteOptions,
}

#[derive(Clone)]
struct Digest {
    algorithm: Algorithm,
    value: String,
}

enum Expected {
    Digest(Digest),
    Listed { algorithm: Algorithm, list: Url },
}

struct Download {
    request: Request,
    dest: String,
    is_folder: bool,
    stage_in: String,
    digest: Option<Digest>,
    write: WriteOptions,
}

impl Module for GetUrl {
    const NAMES: &[&str] = &["ansible.builtin.get_url"];
    const SUMMARY: &str = "Downloads a file onto the host.";
    const RESULTS: &[&str] = &["dest", "url", "msg", "status_code", "checksum_src", "size"];

    fn check(&self) -> Result<()> {
        self.expected()?;
        Request::get(&self.url, &self.client).command(None)?;
        self.write.check()
    }

    fn probes(&self) -> Vec<Probe> {
        let dest = self.dest.guess();
        let sum = match self.expected() {
            Ok(Some(Expected::Digest(digest))) => {
                Some(Probe::query(digest.algorithm.command(&dest)))
            }
            _ => None,
        };
        sum.into_iter().chain([Probe::stat(dest)]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let dest = self.dest.resolve(seen)?;
        let is_folder = seen.follow(&dest)?.1.is_some_and(|found| found.is_dir());
        let may_be_made = seen.task.mode == Mode::Check;
        ensure!(is_folder || may_be_made || !self.dest.ends_in_slash(), "{dest} is not a folder");
        let path = if is_folder { join(&dest, self.url.file_name()) } else { dest.clone() };
        let (target, old) = seen.follow(&path)?;
        let old = old.filter(Metadata::is_file);
        let digest = match self.expected()? {
            None => None,
            Some(Expected::Digest(digest)) => Some(digest),
            Some(Expected::Listed { algorithm, list }) => {
                let Some(output) = seen.output_of("list") else {
                    let request =
                        Request::get(&list, &self.client).resolved(seen)?.command(None)?;
                    return Ok(Decision::of([Action::query("list", request)]));
                };
                Some(Digest::listed(algorithm, &Response::parse(&list, output)?, &self.url)?)
            }
        };
        let result = Decision::new().with("url", &self.url.text).with("dest", &path);
        let mut request = Request::get(&self.url, &self.client).resolved(seen)?;
        if let Some(old) = old.as_ref().filter(|_| !self.force) {
            let is_current = match &digest {
                Some(digest) => digest.is_in(&seen.query(&digest.algorithm.command(&path))?.text()),
                // In a folder, the server may name another file.
                None if is_folder || !self.url.is_http() => false,
                None => {
                    request = request.if_modified_since(old.mtime)?;
                    let Some(output) = seen.output_of("head") else {
                        request.method = "HEAD".into();
                        return Ok(result.then(Action::query("head", request.command(None)?)));
                    };
                    Response::parse(&self.url, output)?.status == Response::NOT_MODIFIED
                }
            };
            if is_current {
                let (actions, next) = self.write.attributes.reconcile(seen, &target, old)?;
                let result = Decision { actions, ..result }.with_data(Attributes::data(&next));
                return Ok(match digest {
                    Some(_) => result.with("msg", "file already exists"),
                    None => not_modified(result),
                });
            }
        }
        if seen.task.mode != Mode::Apply {
            return self.foresee(seen, &path, old.is_some(), digest.is_some(), result);
        }
        let stage_in = match &self.tmp_dest {
            Some(folder) => folder.resolve(seen)?,
            None if is_folder => dest.clone(),
            None => parent(&dest).to_owned(),
        };
        let write = self.write.clone();
        let download = Download { request, dest, is_folder, stage_in, digest, write };
        Ok(result.then(Action::procedure(None, download)))
    }
}

impl GetUrl {
    fn expected(&self) -> Result<Option<Expected>> {
        if self.checksum.is_empty() {
            return Ok(None);
        }
        let (algorithm, value) =
            self.checksum.split_once(':').context("`checksum` has the form ALGORITHM:DIGEST")?;
        let algorithm = Algorithm::named(algorithm)?;
        Ok(Some(if value.contains("://") {
            Expected::Listed { algorithm, list: value.to_owned().into() }
        } else {
            Expected::Digest(Digest::new(algorithm, value)?)
        }))
    }

    fn foresee(
        &self,
        seen: &Observed,
        path: &str,
        exists: bool,
        has_digest: bool,
        result: Decision,
    ) -> Result<Decision> {
        let mut decision = Write::replace(path, None, &self.write).decide(seen)?;
        if !exists || has_digest && !self.force {
            decision.forecast = Forecast::FromFacts;
        }
        let source = format!("from {}", self.url.without_query());
        for action in &mut decision.actions {
            action.change = action.change.take().map(|change| change.with_detail(&source));
        }
        Ok(decision.with_data(result.data))
    }
}

fn not_modified(result: Decision) -> Decision {
    result.with("status_code", Response::NOT_MODIFIED).with("msg", "HTTP Error 304: Not Modified")
}

impl Digest {
    fn new(algorithm: Algorithm, value: &str) -> Result<Self> {
        let Algorithm { name, digits } = algorithm;
        let value = value.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "");
        ensure!(
            value.len() == digits && hex::decode(&value).is_ok(),
            "a {name} checksum has {digits} hexadecimal digits"
        );
        Ok(Self { algorithm, value })
    }

    /// From a list as `sha256sum` writes it, with or without `--tag`, or from a lone digest.
    fn listed(algorithm: Algorithm, list: &Response, file: &Url) -> Result<Self> {
        list.check()?;
        let (text, wanted) = (String::from_utf8_lossy(&list.body), file.file_name());
        let text = text.trim_start_matches('\u{feff}').trim();
        let entries = text.lines().filter_map(|line| {
            let tagged = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
            let plain = line.trim().split_once(char::is_whitespace);
            tagged.or(plain.map(|(value, name)| (name.trim().trim_start_matches('*'), value)))
        });
        let best = entries
            .filter(|(name, _)| file_name(name) == wanted)
            .min_by_key(|(name, _)| name.len())
            .map(|(_, value)| value);
        let value = best.or(Some(text).filter(|text| !text.contains(char::is_whitespace)));
        let missing = || format!("{} has no checksum for {wanted}", list.url.without_query());
        Self::new(algorithm, value.with_context(missing)?)
    }

    fn is_in(&self, output: &str) -> bool {
        output.starts_with(&self.value)
    }
}

impl Download {
    async fn through(&self, stage: &str, session: &Session, context: &Context) -> Result<Decision> {
        let file = join(stage, "download");
        let response = self.request.save(session, context, &file).await?;
        let result = Decision::new().with("status_code", response.status);
        if response.status == Response::NOT_MODIFIED {
            let result = not_modified(result);
            let attributes = |seen: &Observed| {
                let (path, old) = seen.follow(&self.dest)?;
                let old = old.context("the server says `not modified`, but there is no file")?;
                Ok(self.write.attributes.reconcile(seen, &path, &old)?.0)
            };
            return Ok(Decision { actions: session.reading(attributes).await?, ..result });
        }
        if let Err(refusal) = response.check() {
            return Ok(result.failing(refusal.to_string()));
        }
        if let Some(digest) = &self.digest {
            let found =
                session.query(&digest.algorithm.command(&file)).await?.check()?.text().into_owned();
            ensure!(
                digest.is_in(&found),
                "the download's {} checksum is {}, not {}",
                digest.algorithm.name,
                found.split(' ').next().unwrap_or_default(),
                digest.value
            );
        }
        let path =
            if self.is_folder { join(&self.dest, response.file_name()) } else { self.dest.clone() };
        let installed = Stage::install(session, context, &file, &path, &self.write).await?;
        let checksum = installed.data.get("checksum").cloned();
        Ok(installed
            .with_data(result.data)
            .with("dest", path)
            .with("checksum_src", checksum)
            .with("msg", response.summary()))
    }
}

impl Procedure for Download {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let stage = Stage::create(session, Some(&self.stage_in)).await?;
            let ended = self.through(&stage.path, session, context).await;
            stage.remove(session, ended).await
        })
    }
}
