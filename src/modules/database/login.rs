//! How the modules reach the server.

use serde::Deserialize;

use super::sql::PLAIN_MODE;
use crate::host::Command;
use crate::secret::Secret;

/// The parameters of every database module. With none, it is the login of the task's user through
/// the local socket.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Login {
    /// The account to log in with.
    login_user: Option<String>,
    /// Its password.
    login_password: Option<Secret>,
    /// The server. The default is `localhost`.
    login_host: Option<String>,
    /// The server's port. The default is 3306.
    login_port: Option<u16>,
    /// The server's socket.
    login_unix_socket: Option<String>,
    /// An option file with a login. The default is `~/.my.cnf`.
    config_file: Option<String>,
    /// Seconds to wait for the server. The default is 30.
    connect_timeout: Option<u32>,
    /// Tries root without a password first.
    check_implicit_admin: bool,
    /// The certificate of the authority that signed the server's.
    #[serde(alias = "ssl_ca")]
    ca_cert: Option<String>,
    /// The certificate to log in with.
    #[serde(alias = "ssl_cert")]
    client_cert: Option<String>,
    /// Its key.
    #[serde(alias = "ssl_key")]
    client_key: Option<String>,
    /// Whether the server's certificate must have its name. For MariaDB's client only.
    check_hostname: Option<bool>,
}

/// A script that may call `client` and `connect`, from `scripts/`.
macro_rules! script {
    ($($text:tt)+) => {
        concat!(include_str!("scripts/client.sh"), $($text)+)
    };
}

impl Login {
    /// Runs statements whose text came from `sql`. Each row of their results is a line.
    pub fn run(&self, statements: &str) -> Command {
        // A probe without input takes the fewest processes.
        let command = self.command(script!(include_str!("scripts/statements.sh")));
        command.env("SF_SQL", format!("{PLAIN_MODE}{statements}"))
    }

    pub fn client(&self) -> Command {
        self.command(script!(r#"client "$@""#))
    }

    pub fn dump(&self, file: &str, compressor: &str) -> Command {
        self.command(script!(include_str!("scripts/dump.sh"))).args([file, compressor])
    }

    pub fn import(&self, file: &str, compressor: &str) -> Command {
        self.command(script!(include_str!("scripts/import.sh"))).args([file, compressor])
    }

    fn command(&self, script: &'static str) -> Command {
        let password = self.login_password.as_ref().map(Secret::expose);
        let command = Command::shell(script)
            .env("SF_CONFIG", self.config_file.as_deref().unwrap_or("~/.my.cnf"))
            .env("SF_LOGIN", self.options(self.login_user.as_deref(), password));
        match self.check_implicit_admin {
            true => command.env("SF_ADMIN", self.options(Some("root"), Some(""))),
            false => command,
        }
    }

    /// The lines of an option file.
    fn options(&self, user: Option<&str>, password: Option<&str>) -> String {
        let socket = self.login_unix_socket.as_deref().filter(|socket| !socket.is_empty());
        let host = if socket.is_some() { Some("localhost") } else { self.login_host.as_deref() };
        let port = self.login_port.filter(|&port| port != 3306 && socket.is_none());
        let port = port.map(|port| port.to_string());
        let timeout = self.connect_timeout.unwrap_or(30).to_string();
        let verifies = self.check_hostname.map(|is_on| if is_on { "1" } else { "0" });
        let options = [
            ("user", user),
            ("password", password),
            ("host", host),
            ("socket", socket),
            ("port", port.as_deref()),
            ("protocol", port.as_ref().map(|_| "tcp")),
            ("ssl-ca", self.ca_cert.as_deref()),
            ("ssl-cert", self.client_cert.as_deref()),
            ("ssl-key", self.client_key.as_deref()),
            ("loose-ssl-verify-server-cert", verifies),
        ];
        let line = |(name, value): (&str, Option<&str>)| {
            let value = value?.replace('\\', r"\\").replace('"', "\\\"");
            Some(format!("{name}=\"{}\"\n", value.replace('\n', r"\n").replace('\r', r"\r")))
        };
        let lines: String = options.into_iter().filter_map(line).collect();
        // The dump program has no such option.
        format!("{lines}[mysql]\nconnect-timeout={timeout}")
    }
}
