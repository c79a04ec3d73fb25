//! How to reach a destination, as OpenSSH reads ssh_config.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use russh::MethodKind;

use super::dump::{Dump, output_of, ssh_command};
use super::error::unreachable;
use super::tokens::{Tokens, is_plain_word};
use super::{Destination, Pinned};
use crate::diagnostic::Diagnostic;
use crate::secret::Secret;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Going on without these would take another route, or trust a key that ssh refuses.
const UNSUPPORTED: [&str; 4] =
    ["BindAddress", "BindInterface", "ProxyUseFdpass", "RevokedHostKeys"];

const METHODS: [(MethodKind, &str); 3] = [
    (MethodKind::PublicKey, "pubkeyauthentication"),
    (MethodKind::Password, "passwordauthentication"),
    (MethodKind::KeyboardInteractive, "kbdinteractiveauthentication"),
];

pub(super) struct Settings {
    pub address: String,
    pub port: u16,
    /// `Some(true)` allows only IPv4, and `Some(false)` only IPv6.
    pub ipv4: Option<bool>,
    pub route: Route,
    pub timeout: Duration,
    pub keepalive_interval: Duration,
    pub keepalive_count: u32,
    pub algorithms: Algorithms,
    pub host_keys: HostKeys,
    pub credentials: Credentials,
}

pub(super) enum Route {
    Direct,
    /// Commands of one `family` differ only in their tokens, so they may share a jump host.
    Command {
        argv: Vec<String>,
        family: String,
    },
    Jump(Box<Destination>),
}

/// The names that ssh_config allows, separated by commas. `None` allows all.
#[derive(Default)]
pub(super) struct Algorithms {
    pub kex: Option<String>,
    pub ciphers: Option<String>,
    pub macs: Option<String>,
    pub host_keys: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct HostKeys {
    /// What a certificate must name: the address or HostKeyAlias.
    pub principal: String,
    /// What known_hosts calls the host: `principal`, with the port if that is not 22.
    pub name: String,
    /// New keys go into the first.
    pub user_files: Vec<PathBuf>,
    pub global_files: Vec<PathBuf>,
    pub command: Option<Vec<String>>,
    pub hash_names: bool,
    pub unknown: UnknownKeys,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum UnknownKeys {
    #[default]
    Ask,
    Accept,
    Refuse,
}

#[derive(Default)]
pub(super) struct Credentials {
    pub user: String,
    pub password: Option<Secret>,
    pub methods: Vec<MethodKind>,
    /// Keys that the inventory or ssh_config chose for this host.
    pub named_keys: Vec<PathBuf>,
    /// `~/.ssh/id_*`, which need not exist.
    pub default_keys: Vec<PathBuf>,
    pub certificates: Vec<PathBuf>,
    pub agent: Option<PathBuf>,
    /// The agent that the host's commands may use.
    pub forwarded_agent: Option<PathBuf>,
    pub identities_only: bool,
    pub batch_mode: bool,
}

impl Settings {
    pub async fn of(to: &Destination) -> Result<Self, Diagnostic> {
        check_name(&to.host)?;
        match &to.pinned {
            Some(pinned) => Self::pinned(to, pinned),
            None => {
                let text = output_of(&ssh_command(to), "the SSH settings").await?;
                Self::parse(to, &Dump::new(&text))
            }
        }
    }

    fn pinned(to: &Destination, pinned: &Pinned) -> Result<Self, Diagnostic> {
        let port = to.port.unwrap_or(22);
        let route = match (&pinned.jump, &pinned.proxy_command) {
            (Some(jump), _) if jump.pinned.is_none() => {
                return Err(unreachable("the jump host of a pinned destination must be pinned"));
            }
            (Some(jump), _) => Route::Jump(jump.clone()),
            (None, Some(argv)) => Route::Command { argv: argv.clone(), family: argv.join(" ") },
            (None, None) => Route::Direct,
        };
        Ok(Self {
            address: to.host.clone(),
            port,
            ipv4: None,
            route,
            timeout: to.timeout.filter(|limit| !limit.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
            keepalive_interval: Duration::from_secs(15),
            keepalive_count: 3,
            algorithms: Algorithms::default(),
            host_keys: HostKeys {
                principal: to.host.to_lowercase(),
                name: known_name(&to.host.to_lowercase(), port),
                user_files: vec![pinned.known_hosts.clone()],
                ..HostKeys::default()
            },
            credentials: Credentials {
                user: to.user.clone().unwrap_or_else(|| "root".into()),
                password: to.password.clone(),
                methods: METHODS.map(|(method, _)| method).into(),
                named_keys: to.key_files.clone(),
                ..Credentials::default()
            },
        })
    }

    fn parse(to: &Destination, dump: &Dump) -> Result<Self, Diagnostic> {
        if let Some(option) = UNSUPPORTED.iter().find(|option| dump.is_on(&option.to_lowercase())) {
            return Err(unreachable(format!("ssh_config sets {option}, which is not supported"))
                .with_hint("remove it for these hosts, or name another ssh_config with `-F`"));
        }
        let (Some(address), Some(port), Some(user), Some(probe)) =
            (dump.raw("hostname"), dump.number("port"), dump.raw("user"), dump.get("controlpath"))
        else {
            return Err(
                unreachable("`ssh -G` printed no settings").with_hint("check ssh's options")
            );
        };
        let tokens = Tokens::from_probe(probe)
            .with('h', address)
            .with('p', port)
            .with('r', user)
            .with('j', dump.get("proxyjump").unwrap_or_default())
            .with('k', dump.get("hostkeyalias").unwrap_or(address));
        // ssh takes the first word that is not an option for the host.
        if !to.host.rsplit('@').next().unwrap_or_default().eq_ignore_ascii_case(tokens.get('n')) {
            let word = tokens.get('n');
            return Err(unreachable(format!("`{word}` among ssh's options is not an option")));
        }
        let route = match (dump.get("proxyjump"), dump.get("proxycommand")) {
            (Some(hops), _) => Route::Jump(Box::new(last_hop(hops, to))),
            (None, Some(template)) => {
                let shell = std::env::var("SHELL").ok().filter(|shell| !shell.is_empty());
                let line = format!("exec {}", tokens.command(template)?);
                let argv = vec![shell.unwrap_or_else(|| "/bin/sh".into()), "-c".into(), line];
                Route::Command { argv, family: template.into() }
            }
            (None, None) => Route::Direct,
        };
        let seconds = |key| dump.number::<u32>(key).filter(|&count| count > 0).map(u64::from);
        let list = |key| dump.get(key).map(String::from);
        Ok(Self {
            address: address.into(),
            port,
            ipv4: dump.get("addressfamily").filter(|&name| name != "any").map(|it| it == "inet"),
            route,
            timeout: seconds("connecttimeout").map_or(DEFAULT_TIMEOUT, Duration::from_secs),
            keepalive_interval: Duration::from_secs(seconds("serveraliveinterval").unwrap_or(15)),
            keepalive_count: dump.number("serveralivecountmax").unwrap_or(3).clamp(1, 10_000),
            algorithms: Algorithms {
                kex: list("kexalgorithms"),
                ciphers: list("ciphers"),
                macs: list("macs"),
                host_keys: list("hostkeyalgorithms"),
            },
            host_keys: HostKeys::parse(dump, &tokens, port)?,
            credentials: Credentials::parse(to, dump, &tokens)?,
        })
    }
}

impl HostKeys {
    fn parse(dump: &Dump, tokens: &Tokens, port: u16) -> Result<Self, Diagnostic> {
        let principal = tokens.get('k').to_lowercase();
        check_name(&principal)?;
        let name =
            known_name(&principal, if dump.get("hostkeyalias").is_some() { 22 } else { port });
        let files = |key| {
            let paths = split_paths(dump.get(key).unwrap_or_default());
            paths.iter().map(|path| tokens.under_home(path.as_ref())).collect()
        };
        // The command runs once, before the host has presented a key.
        let command = dump.get("knownhostscommand").map(|line| {
            let tokens = tokens.clone().with('H', &name).with('I', "HOSTNAME");
            let tokens = tokens.with('f', "NONE").with('K', "NONE").with('t', "NONE");
            let words = shlex::split(line)
                .ok_or_else(|| unreachable("KnownHostsCommand has an unclosed quote"))?;
            words.iter().map(|word| tokens.text(word)).collect()
        });
        Ok(Self {
            principal,
            user_files: files("userknownhostsfile"),
            global_files: files("globalknownhostsfile"),
            command: command.transpose()?,
            name,
            hash_names: dump.is_on("hashknownhosts"),
            unknown: match dump.get("stricthostkeychecking") {
                Some("true" | "yes") => UnknownKeys::Refuse,
                Some("false" | "no" | "accept-new") => UnknownKeys::Accept,
                _ => UnknownKeys::Ask,
            },
        })
    }
}

impl Credentials {
    fn parse(to: &Destination, dump: &Dump, tokens: &Tokens) -> Result<Self, Diagnostic> {
        let paths = |templates: Vec<&str>| -> Result<Vec<_>, _> {
            templates.into_iter().map(|template| tokens.path(template)).collect()
        };
        // Without an IdentityFile, ssh lists all its defaults, these two among them.
        let listed = dump.all("identityfile");
        let are_defaults =
            ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa"].iter().all(|it| listed.contains(it));
        let (named, defaults) = if are_defaults { (vec![], listed) } else { (listed, vec![]) };
        // `ssh -G` drops a `-i` file that is missing, and the user should hear of it.
        let given = to.key_files.iter().map(|path| tokens.under_home(path));
        let preferred = dump.get("preferredauthentications");
        let methods = METHODS.iter().filter(|(method, option)| {
            dump.is_on(option) && allows(preferred, <&str>::from(method))
        });
        let agent = match dump.raw("identityagent") {
            None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
            Some("none") => None,
            Some(path) => agent_socket(path),
        };
        let forwarded_agent = match dump.get("forwardagent") {
            None | Some("no") => None,
            Some("yes") => agent.clone(),
            Some(path) => agent_socket(path),
        };
        Ok(Self {
            user: tokens.get('r').into(),
            password: to.password.clone(),
            methods: methods.map(|&(method, _)| method).collect(),
            named_keys: given.chain(paths(named)?).unique().collect(),
            default_keys: paths(defaults)?,
            certificates: paths(dump.all("certificatefile"))?,
            agent,
            forwarded_agent,
            identities_only: dump.is_on("identitiesonly"),
            batch_mode: dump.is_on("batchmode"),
        })
    }
}

fn agent_socket(path_or_variable: &str) -> Option<PathBuf> {
    match path_or_variable.strip_prefix('$') {
        Some(variable) => std::env::var_os(variable).map(PathBuf::from),
        None => Some(path_or_variable.into()),
    }
}

/// Whether a list of ssh_config has this name. A list that is not set has all.
pub(super) fn allows(list: Option<&str>, name: &str) -> bool {
    list.is_none_or(|list| list.split(',').any(|allowed| allowed == name))
}

fn check_name(name: &str) -> Result<(), Diagnostic> {
    if is_plain_word(name) {
        return Ok(());
    }
    Err(unreachable(format!("{name:?} is not a host name or an address")))
}

fn known_name(host: &str, port: u16) -> String {
    if port == 22 { host.into() } else { format!("[{host}]:{port}") }
}

/// `ssh -G` joins paths with spaces and quotes none, so an absolute path runs until the next.
fn split_paths(line: &str) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for word in line.split(' ').filter(|word| !word.is_empty()) {
        match paths.last_mut() {
            Some(path) if path.starts_with(['/', '~']) && !word.starts_with(['/', '~']) => {
                path.extend([" ", word]);
            }
            _ => paths.push(word.into()),
        }
    }
    paths
}

/// The last of ProxyJump's `[user@]host[:port]`, reached through those before it. As in ssh, it
/// inherits none of the destination's options but `-F`.
fn last_hop(hops: &str, to: &Destination) -> Destination {
    let (earlier, hop) = hops.rsplit_once(',').map_or((None, hops), |(a, b)| (Some(a), b));
    let hop = hop.strip_prefix("ssh://").unwrap_or(hop);
    let (user, place) = hop.rsplit_once('@').map_or((None, hop), |(a, b)| (Some(a), b));
    let (host, port) = place
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host, Some(port.parse().ok()?))))
        .unwrap_or((place, None));
    let options = [("-F", config_file(&to.ssh_args)), ("-J", earlier)];
    let options = options.into_iter().filter_map(|(flag, value)| Some([flag, value?]));
    Destination {
        host: host.trim_matches(['[', ']']).into(),
        port,
        user: user.map(String::from),
        ssh_args: options.flatten().map(String::from).collect(),
        timeout: to.timeout,
        ..Destination::default()
    }
}

/// The value of the last `-F`, however it is spelled: `-F x`, `-Fx` or `-qF x`.
fn config_file(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter().map(String::as_str);
    let mut found = None;
    while let Some(word) = words.next() {
        let Some(flag) = word.find(|c| "BbcDEeFIiJLlmOoPpQRSWw".contains(c)) else { continue };
        let value = Some(&word[flag + 1..]).filter(|rest| !rest.is_empty());
        let value = value.or_else(|| words.next());
        if word[flag..].starts_with('F') {
            found = value;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_host_inherits_only_the_config_file() {
        let ssh_args = ["-oUser=Fred", "-i", "-File", "-qF", "my config"].map(String::from).into();
        let to = Destination { ssh_args, ..Destination::default() };
        let hop = last_hop("a,b:2,me@corp@[::1]:2200", &to);
        assert_eq!(
            (hop.user.as_deref(), &*hop.host, hop.port),
            (Some("me@corp"), "::1", Some(2200))
        );
        assert_eq!(hop.ssh_args, ["-F", "my config", "-J", "a,b:2"]);
        assert_eq!(last_hop("[::1]", &to).host, "::1");
    }

    #[test]
    fn known_hosts_paths_may_have_spaces() {
        assert_eq!(split_paths("a b /Users/A B/kh ~/kh2"), ["a", "b", "/Users/A B/kh", "~/kh2"]);
    }
}
