//! What a server answered.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::url::Url;
use crate::host::Output;

pub struct Response {
    /// At the end of any redirects.
    pub url: Url,
    pub status: u16,
    pub reason: String,
    /// The names are in lower case.
    pub headers: IndexMap<String, String>,
    pub body: Vec<u8>,
}

impl Response {
    pub const NOT_MODIFIED: u16 = 304;

    /// Reads the output of `request.sh`. What a scheme other than HTTP delivers counts as 200.
    pub fn parse(url: &Url, output: &Output) -> Result<Self> {
        if !output.succeeded() {
            bail!("the request to {} failed: {}", url.without_query(), output.error_text().trim());
        }
        let mut sections = output.stdout.splitn(2, |&byte| byte == 0);
        let head = String::from_utf8_lossy(sections.next().unwrap_or_default());
        let body = sections.next().unwrap_or_default().to_vec();
        let (url, headers) = (url.clone(), IndexMap::new());
        let mut response = Self { url, status: 200, reason: "OK".into(), headers, body };
        head.lines().for_each(|line| response.read(line));
        Ok(response)
    }

    fn read(&mut self, line: &str) {
        if line.starts_with("HTTP/") {
            if let Some(location) = self.headers.get("location") {
                self.url = self.url.join(location);
            }
            let mut words = line.splitn(3, ' ').skip(1);
            self.status = words.next().and_then(|code| code.parse().ok()).unwrap_or_default();
            self.reason = words.next().unwrap_or_default().trim().to_owned();
            self.headers.clear();
        } else if let Some((name, value)) = line.split_once(':') {
            let known = self.headers.entry(name.to_lowercase()).or_default();
            known.extend([if known.is_empty() { "" } else { ", " }, value.trim()]);
        }
    }

    /// The result's `msg`.
    pub fn summary(&self) -> String {
        match self.status {
            200..300 => {
                let length = self.headers.get("content-length").map_or("unknown", String::as_str);
                format!("OK ({length} bytes)")
            }
            status => format!("HTTP Error {status}: {}", self.reason),
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.status == 200, "{}: {}", self.url.without_query(), self.summary());
        Ok(())
    }

    /// What to call the body in a folder. The server cannot choose another folder.
    pub fn file_name(&self) -> &str {
        let offered = self.headers.get("content-disposition").and_then(|header| {
            let name = header.split_once("filename=")?.1;
            let quoted = name.strip_prefix('"').map(|name| name.split('"').next());
            quoted.unwrap_or_else(|| name.split(';').next())?.trim().rsplit('/').next()
        });
        let mut names = offered.into_iter().chain([self.url.file_name()]);
        names.find(|name| !matches!(*name, "" | "." | "..")).unwrap_or("index.html")
    }
}
