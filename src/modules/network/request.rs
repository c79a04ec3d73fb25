//! A request that the host makes, with curl or else with wget.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::response::Response;
use super::url::{Credentials, Url};
use crate::host::{Command, Observed, Session};
use crate::modules::Context;
use crate::modules::common::{expand, join, yes};
use crate::secret::{self, Secret};

/// The headers that curl does not take along when it is redirected to another server.
const LOGIN_HEADERS: [&str; 2] = ["Authorization", "Cookie"];
const SECRET_HEADERS: [&str; 4] = ["auth", "cookie", "token", "key"];

/// How to talk to a server. Use it as `#[serde(rename = "..client")] client: Client`.
#[derive(Clone, Deserialize)]
pub struct Client {
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(alias = "username", alias = "user")]
    url_username: Option<String>,
    #[serde(alias = "password")]
    url_password: Option<Secret>,
    /// The credentials are sent without waiting to be asked for them.
    #[serde(default)]
    force_basic_auth: bool,
    #[serde(default = "yes")]
    validate_certs: bool,
    /// A file of certificate authorities, on the host.
    ca_path: Option<String>,
    client_cert: Option<String>,
    client_key: Option<String>,
    #[serde(default = "yes")]
    use_proxy: bool,
    #[serde(default = "yes")]
    use_netrc: bool,
    /// Unpacks a response whose `Content-Encoding` is gzip.
    #[serde(default = "yes")]
    decompress: bool,
    http_agent: Option<String>,
    /// How many seconds the server may be silent. 30 if not given.
    timeout: Option<u32>,
}

impl Client {
    pub fn plain(validate_certs: bool) -> Self {
        let (headers, url_username, url_password, force_basic_auth) = Default::default();
        let (ca_path, client_cert, client_key, http_agent, timeout) = Default::default();
        Self {
            headers,
            url_username,
            url_password,
            force_basic_auth,
            validate_certs,
            ca_path,
            client_cert,
            client_key,
            use_proxy: true,
            use_netrc: true,
            decompress: true,
            http_agent,
            timeout,
        }
    }
}

#[derive(Clone)]
pub struct Request {
    pub url: Url,
    pub method: String,
    pub body: Option<Vec<u8>>,
    pub follows_redirects: bool,
    client: Client,
}

/// One option, by curl's name and by wget's.
type Setting = (&'static str, &'static str, String);

impl Request {
    pub fn get(url: &Url, client: &Client) -> Self {
        let (url, client) = (url.clone(), client.clone());
        Self { url, method: "GET".into(), body: None, follows_redirects: true, client }
    }

    /// Gives its certificates and keys their whole paths, since the client runs in another folder.
    pub fn resolved(mut self, seen: &Observed) -> Result<Self> {
        let Client { ca_path, client_cert, client_key, .. } = &mut self.client;
        let given = [ca_path, client_cert, client_key].into_iter().flatten();
        for path in given.filter(|path| !path.is_empty()) {
            *path = expand(path, seen)?;
            if !path.starts_with('/') {
                *path = join(&expand("$PWD", seen)?, path);
            }
        }
        Ok(self)
    }

    /// Adds a header, unless the task gives it.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        if !self.has_header(name) {
            self.client.headers.insert(name.into(), value.into());
        }
        self
    }

    /// Asks for 304 unless the resource is newer than this time.
    pub fn if_modified_since(self, seconds: i64) -> Result<Self> {
        let time = jiff::Timestamp::from_second(seconds)?;
        Ok(self.with_header("If-Modified-Since", time.strftime("%a, %d %b %Y %T GMT").to_string()))
    }

    /// With a file on the host for the body, the response has none.
    pub fn command(&self, output: Option<&str>) -> Result<Command> {
        ensure!(self.url.origin().is_some(), "a URL starts with a scheme, such as https://");
        let settings = self.settings();
        let values = settings.iter().map(|(.., value)| value).chain([&self.url.text]);
        let is_broken = |value: &str| value.contains(|it: char| it.is_control() && it != '\t');
        let login = self.credentials();
        ensure!(
            !values.map(String::as_str).any(is_broken)
                && !login.iter().any(|it| is_broken(&it.user) || is_broken(it.password.expose())),
            "a URL, a header or a password cannot hold a line break or another control character"
        );
        for (name, value) in &self.client.headers {
            if SECRET_HEADERS.iter().any(|word| name.to_lowercase().contains(word)) {
                secret::conceal(value.trim().rsplit(' ').next().unwrap_or_default());
            }
        }
        let arguments = [
            self.curl_config(&settings),
            self.wget_config(&settings),
            login.map_or_else(|| self.url.text.clone(), |login| self.url.exposing(&login)),
            output.unwrap_or_default().into(),
            if self.client.decompress && self.method != "HEAD" { "yes" } else { "" }.into(),
            self.url.origin().filter(|_| self.must_guard_login()).unwrap_or_default(),
        ];
        let command = Command::script(include_str!("scripts/request.sh"), arguments);
        Ok(self.body.iter().fold(command, Command::stdin))
    }

    /// Streams the body into a file on the host. An error is a request that got no whole answer.
    pub async fn save(&self, session: &Session, context: &Context, to: &str) -> Result<Response> {
        let command = self.command(Some(to))?.inheriting(&context.environment, context.timeout);
        Response::parse(&self.url, &session.run(&command).await?)
    }

    fn has_header(&self, name: &str) -> bool {
        self.client.headers.keys().any(|given| given.eq_ignore_ascii_case(name))
    }

    /// wget would take a login header to whichever server it is sent to, so the script leads it
    /// through the redirects.
    fn must_guard_login(&self) -> bool {
        self.follows_redirects && LOGIN_HEADERS.iter().any(|name| self.has_header(name))
    }

    fn credentials(&self) -> Option<Credentials> {
        let user = self.client.url_username.clone().filter(|user| !user.is_empty());
        let password = self.client.url_password.clone().unwrap_or_else(|| Secret::new(""));
        user.map(|user| Credentials { user, password }).or_else(|| self.url.credentials.clone())
    }

    fn settings(&self) -> Vec<Setting> {
        let client = &self.client;
        let timeout = client.timeout.unwrap_or(30).to_string();
        let optional = [
            ("cacert", "ca_certificate", client.ca_path.clone()),
            ("cert", "certificate", client.client_cert.clone()),
            ("key", "private_key", client.client_key.clone()),
            ("user-agent", "user_agent", client.http_agent.clone()),
            ("connect-timeout", "connect_timeout", Some(timeout.clone())),
            ("speed-time", "read_timeout", Some(timeout)),
        ];
        let given = optional.into_iter().filter_map(|(curl, wget, it)| Some((curl, wget, it?)));
        let header = |(name, value): (&String, &String)| {
            ("header", "header", format!("{name}: {}", value.trim()))
        };
        given.chain(client.headers.iter().map(header)).collect()
    }

    fn curl_config(&self, settings: &[Setting]) -> String {
        let quoted = |name: &str, value: &str| {
            format!("{name} = \"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\""))
        };
        let mut config = String::from("silent\nshow-error\ngloboff\nspeed-limit = 1\n");
        config += &quoted("url", &self.url.text.replace(' ', "%20"));
        config.extend(settings.iter().map(|(name, _, value)| quoted(name, value)));
        let login = self.credentials();
        if let Some(Credentials { user, password }) = &login {
            config += &quoted("user", &format!("{user}:{}", password.expose()));
        }
        let implied = if self.body.is_some() { "POST" } else { "GET" };
        let switches = [
            (self.method == "HEAD", "head"),
            (
                self.method != "HEAD" && self.method != implied,
                &format!("request = {}", self.method),
            ),
            // Some servers refuse these without a length.
            (
                self.body.is_none()
                    && matches!(&*self.method, "POST" | "PUT" | "PATCH")
                    && !self.has_header("Content-Length"),
                r#"header = "Content-Length: 0""#,
            ),
            (self.body.is_some(), "data-binary = @body"),
            (self.follows_redirects, "location"),
            (login.is_some() && !self.client.force_basic_auth, "anyauth"),
            (login.is_none() && self.client.use_netrc, "netrc-optional"),
            (!self.client.validate_certs, "insecure"),
            (!self.client.use_proxy, "noproxy = *"),
        ];
        config + &lines_that_hold(&switches)
    }

    fn wget_config(&self, settings: &[Setting]) -> String {
        let mut config = String::from("tries = 1\ncontent_on_error = on\n");
        config.extend(settings.iter().map(|(_, name, value)| format!("{name} = {value}\n")));
        let switches = [
            (self.method != "GET" || self.body.is_some(), &*format!("method = {}", self.method)),
            (self.body.is_some(), "body_file = body"),
            (!self.follows_redirects || self.must_guard_login(), "max_redirect = 0"),
            (self.client.force_basic_auth, "auth_no_challenge = on"),
            (!self.client.use_netrc, "netrc = off"),
            (!self.client.validate_certs, "check_certificate = off"),
            (!self.client.use_proxy, "use_proxy = off"),
        ];
        config + &lines_that_hold(&switches)
    }
}

fn lines_that_hold(switches: &[(bool, &str)]) -> String {
    switches.iter().filter(|(holds, _)| *holds).flat_map(|(_, line)| [line, "\n"]).collect()
}
