//! The `uri` module.

use anyhow::{Context as _, Result, bail, ensure};
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;

use super::request::{Client, Request};
use super::response::Response;
use super::url::{Url, encode};
use crate::host::{Mode, Observed, Session};
use crate::modules::common::{HostPath, Stage, WriteOptions, find_local, join, parent};
use crate::modules::{Action, Context, Decision, Forecast, Laptop, Module, Procedure};
use crate::template::bytes_of;
use crate::value::{Map, Value};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uri {
    url: Url,
    method: Option<String>,
    body: Option<Value>,
    #[serde(default)]
    body_format: BodyFormat,
    /// A file to send as the body.
    src: Option<HostPath>,
    #[serde(default)]
    remote_src: bool,
    /// The statuses that count as success. 200, if not given. -1 is no answer.
    status_code: Option<Vec<i32>>,
    #[serde(default)]
    return_content: bool,
    /// A file or a folder for the response's body.
    dest: Option<HostPath>,
    #[serde(default)]
    follow_redirects: Redirects,
    /// Asks caches for a fresh answer.
    #[serde(default)]
    force: bool,
    creates: Option<HostPath>,
    removes: Option<HostPath>,
    #[serde(rename = "..client")]
    client: Client,
    #[serde(rename = "..write")]
    write: WriteOptions,
    #[serde(skip)]
    local_body: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum BodyFormat {
    #[default]
    Raw,
    Json,
    FormUrlencoded,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Redirects {
    /// Only those of GET and HEAD.
    #[default]
    Safe,
    All,
    Yes,
    Urllib2,
    None,
    No,
}

/// A request whose response goes to a file.
struct Save {
    task: Uri,
    request: Request,
    dest: String,
    is_folder: bool,
}

impl Module for Uri {
    const NAMES: &[&str] = &["ansible.builtin.uri"];
    const SUMMARY: &str = "Makes an HTTP request from the host.";
    const RESULTS: &[&str] =
        &["status", "url", "msg", "content", "json", "redirected", "content_type", "cookies"];

    fn check(&self) -> Result<()> {
        ensure!(self.body.is_none() || self.src.is_none(), "give either `body` or `src`, not both");
        self.request()?.command(None)?;
        self.write.check()
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        if let Some(src) = self.src.as_ref().filter(|_| !self.remote_src) {
            let path = find_local(laptop, "files", src.as_written())?;
            self.local_body = Some(laptop.vault().read(&path)?.bytes.to_vec());
        }
        Ok(())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(output) = seen.output_of("request") {
            let elapsed = seen.task.acted.end.duration_since(seen.task.acted.start).as_secs();
            let result = self.report(Response::parse(&self.url, output).as_ref());
            return Ok(result.with("elapsed", elapsed));
        }
        if seen.task.mode == Mode::Check {
            return Ok(Decision::new().forecast(Forecast::Skipped));
        }
        let guards = [(&self.creates, true, "exists"), (&self.removes, false, "does not exist")];
        for (guard, stops_if_present, reason) in guards {
            let Some(path) = guard.as_ref().map(|it| it.resolve(seen)).transpose()? else {
                continue;
            };
            if seen.follow(&path)?.1.is_some() == stops_if_present {
                return Ok(
                    Decision::new().with("stdout", format!("skipped, since '{path}' {reason}"))
                );
            }
        }
        let mut request = self.request()?.resolved(seen)?;
        if let Some(src) = self.src.as_ref().filter(|_| self.remote_src) {
            let path = src.resolve(seen)?;
            let body = seen.content(&path)?.with_context(|| format!("{path} does not exist"))?;
            request.body = Some(body.to_vec());
        }
        let Some(dest) = self.dest.as_ref().map(|dest| dest.resolve(seen)).transpose()? else {
            return Ok(Decision::of([Action::run(None, request.command(None)?).named("request")]));
        };
        // Only the response can tell what the file will be.
        ensure!(!seen.is_plan(), crate::host::Unknowable);
        let found = seen.follow(&dest)?.1;
        if let Some(old) = found.as_ref().filter(|old| old.is_file() && !self.force) {
            request = request.if_modified_since(old.mtime)?;
        }
        let is_folder = found.is_some_and(|found| found.is_dir());
        let save = Save { task: self.clone(), request, dest, is_folder };
        Ok(Decision::of([Action::procedure(None, save)]))
    }
}

impl Uri {
    fn request(&self) -> Result<Request> {
        let mut request = Request::get(&self.url, &self.client);
        if let Some(method) = &self.method {
            let is_word = !method.is_empty() && method.bytes().all(|it| it.is_ascii_alphabetic());
            ensure!(is_word, "`method` is one word, such as POST");
            request.method = method.to_uppercase();
        }
        request.follows_redirects = match self.follow_redirects {
            Redirects::Safe => matches!(&*request.method, "GET" | "HEAD"),
            Redirects::All | Redirects::Yes | Redirects::Urllib2 => true,
            Redirects::None | Redirects::No => false,
        };
        let text = self.body.as_ref().map(|body| self.body_format.encode(body)).transpose()?;
        request.body = text.map(|text| bytes_of(&text).into_owned()).or(self.local_body.clone());
        if self.force {
            request = request.with_header("Cache-Control", "no-cache");
        }
        Ok(match self.body_format {
            BodyFormat::Raw => request,
            BodyFormat::Json => request.with_header("Content-Type", "application/json"),
            BodyFormat::FormUrlencoded => {
                request.with_header("Content-Type", "application/x-www-form-urlencoded")
            }
        })
    }

    /// A request that got no answer has the status -1, for `until`.
    fn report(&self, response: Result<&Response, &anyhow::Error>) -> Decision {
        let response = match response {
            Ok(response) => response,
            Err(error) => {
                let result = Decision::new().with("status", -1).with("url", &self.url.text);
                let result = result.with("content", "").with("redirected", false);
                return self.judge(result, -1, format!("Request failed: {error}"));
            }
        };
        let headers = response.headers.iter().map(|(name, value)| (name.replace('-', "_"), value));
        // A server's header must not pass for what the engine reads in a result.
        let reserved = ["changed", "failed", "skipped", "rc", "msg", "json", "content", "results"];
        let headers = headers
            .filter(|(name, _)| !reserved.contains(&name.as_str()) && !name.starts_with("ansible"));
        let mut result = Decision::new()
            .with_data(headers.collect())
            .with("status", response.status)
            .with("url", &response.url.text)
            .with("redirected", response.url.text != self.url.text);
        let is_json = |kind: &String| kind.contains("json") || kind.contains("javascript");
        let cookies = cookies(response);
        let pairs = cookies.iter().map(|(name, value)| format!("{name}={value}")).join("; ");
        result = result.with("cookies", cookies).with("cookies_string", pairs);
        if response.headers.get("content-type").is_some_and(is_json)
            && let Ok(json) = serde_json::from_slice::<serde_json::Value>(&response.body)
        {
            result = result.with("json", json);
        }
        if self.return_content {
            result = result.with("content", &*String::from_utf8_lossy(&response.body));
        }
        self.judge(result, response.status.into(), response.summary())
    }

    fn judge(&self, result: Decision, status: i32, summary: String) -> Decision {
        match self.status_code.as_deref().unwrap_or(&[200]) {
            wanted if wanted.contains(&status) => result.with("msg", summary),
            wanted => {
                result.failing(format!("Status code was {status} and not {wanted:?}: {summary}"))
            }
        }
    }
}

fn cookies(response: &Response) -> Map {
    let all = response.headers.get("set-cookie").into_iter().flat_map(|all| all.split(", "));
    all.filter_map(|cookie| cookie.split(';').next()?.split_once('=')).collect()
}

impl BodyFormat {
    fn encode(self, body: &Value) -> Result<String> {
        let field = |name: String, value: &Value| {
            let values = value.as_list().unwrap_or(std::slice::from_ref(value)).iter();
            let pair = |value: &Value| format!("{}={}", encode(&name), encode(&value.to_string()));
            values.map(pair).join("&").replace("%20", "+")
        };
        Ok(match (self, body) {
            (_, Value::Str(text)) => text.to_string(),
            (Self::Json, _) => serde_json::to_string(body)?,
            (Self::FormUrlencoded, Value::Map(fields)) => {
                fields.iter().map(|(name, value)| field(name.to_string(), value)).join("&")
            }
            (Self::FormUrlencoded, Value::List(pairs)) => {
                let pair = |pair: &Value| match pair.as_list() {
                    Some([name, value]) => Ok(field(name.to_string(), value)),
                    _ => bail!("a form's `body` is a mapping, or a list of pairs"),
                };
                pairs.iter().map(pair).process_results(|mut pairs| pairs.join("&"))?
            }
            (Self::Raw, Value::Map(_) | Value::List(_)) => {
                bail!("a `body` that is not text needs a `body_format`, such as json")
            }
            _ => body.to_string(),
        })
    }
}

impl Save {
    async fn through(&self, stage: &str, session: &Session, context: &Context) -> Result<Decision> {
        let file = join(stage, "download");
        let mut response = match self.request.save(session, context, &file).await {
            Err(error) if crate::host::is_lost(&error) => return Err(error),
            response => response,
        };
        if let Some(response) = response.as_mut().ok().filter(|_| self.task.return_content) {
            response.body =
                session.reading(|seen| seen.content(&file)).await?.unwrap_or_default().to_vec();
        }
        let result = self.task.report(response.as_ref());
        let is_new =
            |it: &Response| result.failure.is_none() && it.status != Response::NOT_MODIFIED;
        let Some(response) = response.ok().filter(is_new) else { return Ok(result) };
        let path =
            if self.is_folder { join(&self.dest, response.file_name()) } else { self.dest.clone() };
        let installed = Stage::install(session, context, &file, &path, &self.task.write).await?;
        Ok(installed.with_data(result.data).with("path", path))
    }
}

impl Procedure for Save {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let folder = if self.is_folder { &self.dest } else { parent(&self.dest) };
            let stage = Stage::create(session, Some(folder)).await?;
            let ended = self.through(&stage.path, session, context).await;
            stage.remove(session, ended).await
        })
    }
}
