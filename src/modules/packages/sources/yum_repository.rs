//! The `yum_repository` module.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use super::{check_one_line, save, text_of};
use crate::host::{Observed, Probe};
use crate::modules::common::{Attributes, Presence, Write, join};
use crate::modules::{Decision, Module};
use crate::secret::Secret;

/// Writes or removes a repository of dnf or yum. The file's other repositories are left as they
/// are, with their comments.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YumRepository {
    /// The repository's id.
    name: String,
    /// `present` (the default) or `absent`.
    #[serde(default)]
    state: Presence,
    /// The file's name, without `.repo`. The default is `name`.
    file: Option<String>,
    /// The file's folder. The default is /etc/yum.repos.d.
    reposdir: Option<String>,
    #[serde(rename = "..settings")]
    settings: Settings,
    #[serde(rename = "..attributes")]
    attributes: Attributes,
}

/// The options of dnf.conf(5) and yum.conf(5), by their own names.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Settings {
    /// What the file calls `name`.
    #[serde(rename(serialize = "name"))]
    description: Option<String>,
    baseurl: Option<Vec<String>>,
    metalink: Option<String>,
    mirrorlist: Option<String>,
    enabled: Option<bool>,
    gpgcheck: Option<bool>,
    repo_gpgcheck: Option<bool>,
    gpgkey: Option<Vec<String>>,
    gpgcakey: Option<String>,
    #[serde(alias = "excludepkgs")]
    exclude: Option<Vec<String>>,
    includepkgs: Option<Vec<String>>,
    priority: Option<String>,
    cost: Option<String>,
    module_hotfixes: Option<bool>,
    skip_if_unavailable: Option<bool>,
    username: Option<String>,
    #[serde(serialize_with = "exposed")]
    password: Option<Secret>,
    proxy: Option<String>,
    proxy_username: Option<String>,
    #[serde(serialize_with = "exposed")]
    proxy_password: Option<Secret>,
    #[serde(alias = "ca_cert")]
    sslcacert: Option<String>,
    #[serde(alias = "client_cert")]
    sslclientcert: Option<String>,
    #[serde(alias = "client_key")]
    sslclientkey: Option<String>,
    #[serde(alias = "validate_certs")]
    sslverify: Option<bool>,
    ssl_check_cert_permissions: Option<bool>,
    r#async: Option<bool>,
    bandwidth: Option<String>,
    countme: Option<bool>,
    deltarpm_metadata_percentage: Option<String>,
    deltarpm_percentage: Option<String>,
    enablegroups: Option<bool>,
    failovermethod: Option<String>,
    http_caching: Option<String>,
    include: Option<String>,
    ip_resolve: Option<String>,
    keepalive: Option<bool>,
    keepcache: Option<String>,
    metadata_expire: Option<String>,
    metadata_expire_filter: Option<String>,
    mirrorlist_expire: Option<String>,
    protect: Option<bool>,
    retries: Option<String>,
    s3_enabled: Option<bool>,
    throttle: Option<String>,
    timeout: Option<String>,
    ui_repoid_vars: Option<String>,
}

fn exposed<S: Serializer>(secret: &Option<Secret>, serializer: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(Secret::expose).serialize(serializer)
}

impl Settings {
    /// Each value's lines are joined by line feeds.
    fn by_name(&self) -> Result<BTreeMap<String, String>> {
        let mut settings = BTreeMap::new();
        for (name, value) in
            serde_json::from_value::<BTreeMap<String, Json>>(serde_json::to_value(self)?)?
        {
            let items = match value {
                Json::Bool(flag) => vec![u8::from(flag).to_string()],
                Json::String(text) => vec![text],
                Json::Array(items) => serde_json::from_value(items.into())?,
                _ => continue,
            };
            let is_urls = matches!(&*name, "baseurl" | "gpgkey");
            if !is_urls {
                items.iter().try_for_each(|item| check_one_line(&name, item))?;
            }
            let lines = items.iter().flat_map(|item| item.lines()).map(str::trim);
            let text = itertools::join(
                lines.filter(|line| !line.is_empty()),
                if is_urls { "\n" } else { " " },
            );
            settings.insert(name, text);
        }
        Ok(settings)
    }
}

impl Module for YumRepository {
    const NAMES: &[&str] = &["ansible.builtin.yum_repository"];
    const SUMMARY: &str = "Writes or removes a repository of dnf or yum.";
    const RESULTS: &[&str] = &["repo", "state"];

    fn check(&self) -> Result<()> {
        let Settings { description, baseurl, metalink, mirrorlist, .. } = &self.settings;
        let is_id = !self.name.is_empty() && !self.name.contains(['[', ']', '/', '\n', '\r']);
        ensure!(is_id, "`{}` is not a repository's id", self.name);
        if self.state == Presence::Present {
            let has_address = baseurl.is_some() || metalink.is_some() || mirrorlist.is_some();
            ensure!(has_address, "one of `baseurl`, `metalink` and `mirrorlist` is required");
            ensure!(description.is_some(), "`description` is required");
        }
        self.settings.by_name().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        Write::edit_probes(&self.path())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.path();
        let old = text_of(&path, seen)?;
        let (before, section, after) = self.split(&old);
        let wanted = self.settings.by_name()?;
        let new = match self.state {
            Presence::Absent => format!("{before}{after}"),
            Presence::Present if settings_in(section) == wanted => old.clone(),
            Presence::Present => {
                let line = |(name, value): (&String, &String)| {
                    format!("{name} = {}\n", value.replace('\n', "\n\t"))
                };
                let lines: String = wanted.iter().map(line).collect();
                let gap = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
                format!("{before}{gap}[{}]\n{lines}\n{after}", self.name)
            }
        };
        let is_gone = self.state == Presence::Absent && section.is_empty();
        let actions = if is_gone { Vec::new() } else { save(&path, &new, &self.attributes, seen)? };
        Ok(Decision::of(actions).with("repo", &self.name).with("state", self.state.name()))
    }
}

impl YumRepository {
    fn path(&self) -> String {
        let folder = self.reposdir.as_deref().unwrap_or("/etc/yum.repos.d");
        join(folder, &format!("{}.repo", self.file.as_ref().unwrap_or(&self.name)))
    }

    /// The text before the repository's section, the section, and the text after it, which starts
    /// with the comments above the next one.
    fn split<'a>(&self, text: &'a str) -> (&'a str, &'a str, &'a str) {
        let header = format!("[{}]", self.name);
        let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let is_own = |line: &&str| line.trim_start_matches('\u{feff}').starts_with(&header);
        let Some(start) = lines.iter().position(is_own) else { return (text, "", "") };
        let mut end =
            start + 1 + lines[start + 1..].iter().take_while(|line| !line.starts_with('[')).count();
        while end < lines.len() && lines[end - 1].starts_with(['#', ';']) {
            end -= 1;
        }
        let (start, end) = (length(&lines[..start]), length(&lines[..end]));
        (&text[..start], &text[start..end], &text[end..])
    }
}

fn settings_in(section: &str) -> BTreeMap<String, String> {
    let mut settings: Vec<(String, String)> = Vec::new();
    let is_setting = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']);
    for line in section.lines().skip(1).filter(is_setting) {
        match settings.last_mut() {
            Some((_, value)) if line.starts_with([' ', '\t']) => {
                *value += &format!("\n{}", line.trim())
            }
            _ => {
                let (name, value) = line.split_once('=').unwrap_or((line, ""));
                settings.push((name.trim().into(), value.trim().into()));
            }
        }
    }
    settings.into_iter().collect()
}
