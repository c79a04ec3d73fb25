//! How a host is reached: its variables outrank keywords, then flags, then the configuration.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Shared;
use super::frame::{Keyword, number};
use super::scope::HostScope;
use crate::diagnostic::{Diagnostic, Place};
use crate::host::{Become, Login, Route, Unknowable};
use crate::secret::Secret;
use crate::ssh::Destination;
use crate::template::{Scope, Templar, Var};
use crate::value::Value;

// Where a variable has several spellings, the one that wins comes first.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const PASSWORD: &[&str] = &["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"];
const KEY_FILE: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const TIMEOUT: &[&str] = &["ansible_ssh_timeout", "ansible_timeout"];
const KEY_CHECKING: &[&str] = &["ansible_ssh_host_key_checking", "ansible_host_key_checking"];
const BECOME_USER: &[&str] = &["ansible_sudo_user", "ansible_become_user"];
const BECOME_PASSWORD: &[&str] =
    &["ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"];

/// The settings that are only supported with certain values.
const RESTRICTED: [(Keyword, &[&str]); 4] = [
    (Keyword::Connection, &["ansible_connection"]),
    (Keyword::BecomeMethod, &["ansible_become_method"]),
    (Keyword::BecomeExe, &["ansible_sudo_exe", "ansible_become_exe"]),
    (Keyword::BecomeFlags, &["ansible_sudo_flags", "ansible_become_flags"]),
];

/// Refuses a way to connect or to become another user that is not supported.
pub fn check_keyword(keyword: Keyword, value: &str) -> Result<(), Diagnostic> {
    let (what, hint) = match (keyword, short(value)) {
        (Keyword::Connection, "ssh" | "smart" | "paramiko" | "paramiko_ssh" | "local")
        | (Keyword::BecomeMethod, "sudo")
        | (Keyword::BecomeExe, "sudo" | "/usr/bin/sudo" | "/bin/sudo") => return Ok(()),
        (Keyword::BecomeFlags, flags)
            if flags.split_whitespace().all(|flag| matches!(flag, "-H" | "-S" | "-n")) =>
        {
            return Ok(());
        }
        (Keyword::Connection, _) => ("connection", "use `ssh` or `local`"),
        (Keyword::BecomeMethod, _) => ("become method", "use sudo, or connect as that user"),
        (Keyword::BecomeExe, _) => ("become program", "the `sudo` on the host's PATH is used"),
        (Keyword::BecomeFlags, _) => ("sudo option", "pass variables with `environment`"),
        _ => return Ok(()),
    };
    Err(Diagnostic::unparsable(format!("the {what} `{value}` is not supported")).with_hint(hint))
}

/// As [`check_keyword`], for the variable that stands for a keyword.
pub fn check_variable(name: &str, value: &str) -> Result<(), Diagnostic> {
    let restricted = RESTRICTED.iter().find(|(_, names)| names.contains(&name));
    restricted.map_or(Ok(()), |&(keyword, _)| check_keyword(keyword, value))
}

fn short(name: &str) -> &str {
    super::actions::unqualified(name)
}

/// One setting's value, and where it was made.
struct Setting {
    value: Value,
    place: Option<Place>,
}

impl Setting {
    fn text(&self) -> String {
        self.value.to_string()
    }

    fn invalid(&self, expected: &str) -> anyhow::Error {
        let message = format!("expected {expected} as a connection setting");
        Diagnostic::error(message).at(self.place.as_ref()).into()
    }

    fn flag(&self) -> Result<bool> {
        self.value.to_flag().ok_or_else(|| self.invalid("true or false"))
    }
}

pub struct Resolver<'a> {
    shared: &'a Shared,
    templar: &'a Templar,
    /// The host whose task it is. Keywords are evaluated for it.
    owner: &'a Arc<HostScope>,
    /// The host that is reached: the delegate, if there is one.
    target: &'a Arc<HostScope>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        shared: &'a Shared,
        templar: &'a Templar,
        owner: &'a Arc<HostScope>,
        target: &'a Arc<HostScope>,
    ) -> Self {
        Self { shared, templar, owner, target }
    }

    pub fn for_task(&self) -> Result<Login> {
        let Shared { options, config, .. } = self.shared;
        let asked = self.setting(&["ansible_become"], Keyword::Become)?;
        if !asked.map_or(Ok(options.r#become || config.r#become), |asked| asked.flag())? {
            return self.login(None);
        }
        let user = (self.setting(BECOME_USER, Keyword::BecomeUser)?.map(|user| user.text()))
            .or_else(|| options.become_user.clone().or_else(|| config.become_user.clone()));
        self.login(Some(user.unwrap_or_else(|| "root".into())))
    }

    pub fn outside(&self, as_root: bool) -> Result<Login> {
        self.login(as_root.then(|| "root".into()))
    }

    fn login(&self, become_user: Option<String>) -> Result<Login> {
        let Shared { options, config, .. } = self.shared;
        let host = self.target.host.clone().unwrap_or_default();
        let [connection, sudo @ ..] = RESTRICTED;
        let connection = self.restricted(connection)?;
        let connection =
            connection.or_else(|| options.connection.clone().or(config.connection.clone()));
        let route = match connection.as_deref().map(short) {
            Some("local") => Route::Local,
            _ => Route::Ssh(self.destination(&host)?),
        };
        let Some(user) = become_user else { return Ok(Login { host, route, r#become: None }) };
        sudo.into_iter().try_for_each(|setting| self.restricted(setting).map(drop))?;
        let password = self.secret(BECOME_PASSWORD)?.or_else(|| options.become_password.clone());
        Ok(Login { host, route, r#become: Some(Become { user, password }) })
    }

    fn destination(&self, host: &str) -> Result<Destination> {
        let Shared { options, config, .. } = self.shared;
        let port = self.setting(PORT, Keyword::Port)?;
        let port = port.map(|port| port.text().parse().map_err(|_| port.invalid("a port")));
        let timeout = (self.variable(TIMEOUT)?)
            .map(|seconds| number(&seconds.value).ok_or_else(|| seconds.invalid("seconds")));
        let user = self.setting(USER, Keyword::RemoteUser)?.map(|user| user.text());
        let key_file = (self.variable(KEY_FILE)?.map(|path| path.text().into()))
            .or_else(|| options.private_key.clone().or_else(|| config.private_key_file.clone()));
        let mut ssh_args = Vec::new();
        for (name, configured) in [
            ("ansible_ssh_args", &config.ssh_args),
            ("ansible_ssh_common_args", &config.ssh_common_args),
            ("ansible_ssh_extra_args", &config.ssh_extra_args),
        ] {
            ssh_args.extend(match self.variable(&[name])? {
                Some(set) => {
                    shlex::split(&set.text()).ok_or_else(|| set.invalid("closed quotes"))?
                }
                None => configured.clone(),
            });
        }
        let checking = self.variable(KEY_CHECKING)?;
        if !checking.map_or(Ok(config.host_key_checking), |checking| checking.flag())? {
            ssh_args.extend(["-o", "StrictHostKeyChecking=no"].map(String::from));
        }
        Ok(Destination {
            host: self.variable(HOST)?.map_or_else(|| host.into(), |address| address.text()),
            port: port.transpose()?.or(config.remote_port),
            user: user
                .or_else(|| options.remote_user.clone().or_else(|| config.remote_user.clone())),
            key_files: key_file.into_iter().collect(),
            password: self.secret(PASSWORD)?.or_else(|| options.ssh_password.clone()),
            ssh_args,
            timeout: timeout.transpose()?.map(Duration::from_secs_f64).or(config.timeout),
            pinned: None,
        })
    }

    fn restricted(&self, (keyword, names): (Keyword, &[&str])) -> Result<Option<String>> {
        let Some(setting) = self.setting(names, keyword)? else { return Ok(None) };
        check_keyword(keyword, &setting.text()).map_err(|e| e.at(setting.place.as_ref()))?;
        Ok(Some(setting.text()))
    }

    fn secret(&self, names: &[&str]) -> Result<Option<Secret>> {
        Ok(self.variable(names)?.map(|password| Secret::new(password.text())))
    }

    fn setting(&self, names: &[&str], keyword: Keyword) -> Result<Option<Setting>> {
        if let Some(setting) = self.variable(names)? {
            return Ok(Some(setting));
        }
        let nodes = self.owner.view.frame.settings(keyword).cloned().map(Var::Node);
        self.first(nodes, self.owner)
    }

    fn variable(&self, names: &[&str]) -> Result<Option<Setting>> {
        self.first(names.iter().filter_map(|name| self.target.defined(name)), self.target)
    }

    fn first(
        &self,
        vars: impl Iterator<Item = Var>,
        scope: &Arc<HostScope>,
    ) -> Result<Option<Setting>> {
        for var in vars {
            let (value, place) = match var {
                // As spelled, so that a password such as 012345 is not read as a number.
                Var::Node(node) => {
                    let scope: Arc<dyn Scope> = Arc::clone(scope) as _;
                    (self.templar.evaluate_spelled(&node, &scope)?, Some(node.place().clone()))
                }
                Var::Value(value) => (value, None),
                Var::Hostvars | Var::Vars => continue,
            };
            match value {
                Value::Unknown => return Err(Unknowable.into()),
                Value::Null | Value::Omit => {}
                Value::Str(text) if text.is_empty() => {}
                value => return Ok(Some(Setting { value, place })),
            }
        }
        Ok(None)
    }
}
