//! Who may log in where: the admins, users' keys, the directory and pam_slurm_adopt.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{HostView, Packages, Part, Role, dumps};
use crate::cluster::basics::paths;
use crate::cluster::model::{Cluster, Duty, Member, User, account_name};
use crate::diagnostic::Diagnostic;
use crate::secret::Secret;
use crate::value::Value;
use crate::variables::form::{count, entries, fields, flag, list, network, ssh_keys, text_that};
use crate::variables::{Declared, Form, Reading, Shape, Variables, is_word, variables};

pub(super) const PART: Part = Part {
    topic: "People",
    variables: &[Logins::definitions],
    read,
    roles: &[Role("logins", "users", |_, _| true)],
    packages: &[Packages("sssd", "sssd, with LDAP", SSSD)],
    for_roles: Some(("logins", for_roles)),
};

const SSSD: [&str; 2] =
    ["sssd-ldap libnss-sss libpam-sss", "sssd-ldap sssd-client authselect oddjob-mkhomedir"];
const CA_FILE: &str = "/etc/ssl/slurmforge-ldap-ca.pem";

variables! {
    struct Logins {
        /// Keys that open `admin_ssh_user` on every host
        admin_ssh_keys: Vec<String> => ssh_keys(),
        /// An account that the hosts have
        admin_ssh_user: String = "root" => account_name(),
        /// The users who may log in to every host
        admin_users: Vec<String> => list(account_name()),
        /// The groups whose members may log in to every host
        admin_groups: Vec<String> = vec!["sudo", "wheel"] => list(account_name()),
        /// Keeps users off the nodes where they have no job
        pam_slurm_adopt: Declared<bool> = false => flag(),
        /// The networks from which the login hosts accept logins. Without it: All
        login_ssh_sources: Vec<String> => list(network()),
        /// The LDAP directory that has the users
        cluster_ldap: Option<Directory> => fields::<Directory>(),
        /// The password of `bind_dn`
        cluster_ldap_password: Option<Secret> => {
            Form::new(Shape::Secret, |it| line().read(it).map(Secret::new))
        },
    }
    for roles {
        /// How long a host waits for a fresh login before it undoes a change of its login rules.
        /// Without it: `120`
        login_undo_seconds => count(u32::MAX),
    }
}

variables! {
    struct Directory {
        /// One server or several, such as `ldaps://ldap.example.org`
        uri: Vec<String> => list(uri()).required(),
        /// The search base
        base: String => line().required(),
        /// The account to bind with
        bind_dn: Option<Declared<String>> => line(),
        /// Whether an `ldap:` connection starts TLS
        tls: bool = true => flag(),
        /// The CA's certificate, in PEM. Without it: The system's
        ca_certificate: Option<String> => {
            text_that("a certificate's text, in PEM", |it| it.contains("-BEGIN CERTIFICATE-"))
        },
        /// The only groups whose members may log in. Without it: All
        allowed_groups: Vec<String> => list(account_name()),
        /// More keys for sssd's domain
        sssd: Vec<(String, String)> => sssd_keys(),
    }
}

fn line() -> Form<String> {
    text_that("one line of text", |it| !it.is_empty() && !it.contains(char::is_control))
}

fn uri() -> Form<String> {
    text_that("an address such as `ldaps://ldap.example.org`", |text| {
        let server = text.strip_prefix("ldap://").or(text.strip_prefix("ldaps://"));
        server.is_some_and(|server| is_word(server, "_-.:/[]"))
    })
}

fn sssd_keys() -> Form<Vec<(String, String)>> {
    entries(Shape::Text.named()).then(|entries, _| {
        let pairs = entries.into_iter().map(|entry| match is_word(&entry.key, "_") {
            true => match &*line().read(&entry.value)? {
                flag @ ("YES" | "NO") => Ok((entry.key, (flag == "YES").to_string())),
                value => Ok((entry.key, value.into())),
            },
            false => Err(entry.error(format!("`{}` is not a key of sssd's", entry.key))),
        });
        pairs.collect()
    })
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    let logins: Logins = reading.shared();
    reading.found.extend(lacks_extern_step(&logins.pam_slurm_adopt, cluster));
    let bind_dn = logins.cluster_ldap.as_ref().and_then(|it| it.bind_dn.as_ref());
    if let (Some(name), None) = (bind_dn, &logins.cluster_ldap_password) {
        let found = Diagnostic::error("`cluster_ldap.bind_dn` needs `cluster_ldap_password`");
        reading.found.push(found.at(name.place.as_ref()));
    }
    cluster.parts.set(Some(logins));
}

fn lacks_extern_step(adopts: &Declared<bool>, cluster: &Cluster) -> Option<Diagnostic> {
    let flags = cluster.slurm_config.get("PrologFlags").filter(|_| adopts.value)?;
    let words = flags.value.as_deref().unwrap_or_default().to_ascii_lowercase();
    (!words.split(',').any(|it| matches!(it.trim(), "contain" | "x11" | "runinjob"))).then(|| {
        Diagnostic::error("`pam_slurm_adopt` needs `Contain` in PrologFlags")
            .at(flags.place.as_ref().or(adopts.place.as_ref()))
            .with_hint("without it, a job has no step for a login to join")
    })
}

/// Whether pam_slurm_adopt guards the host.
pub(super) fn adopts(cluster: &Cluster, member: &Member) -> bool {
    let is_on = cluster.parts.get().is_some_and(|it: &Logins| it.pam_slurm_adopt.value);
    is_on && member.is_node() && !cluster.is_entrance(member)
}

pub(super) fn has_directory(cluster: &Cluster) -> bool {
    cluster.parts.get().is_some_and(|it: &Logins| it.cluster_ldap.is_some())
}

#[derive(Serialize)]
struct ForRoles<'a> {
    directory: Option<Domain<'a>>,
    /// `None` if the host has none, and is to have none.
    rules: Option<Rules<'a>>,
}

#[derive(Serialize)]
struct Domain<'a> {
    is_new: bool,
    ca_file: &'a str,
    ca_certificate: Option<&'a str>,
    /// The keys of sssd's domain.
    settings: IndexMap<&'a str, String>,
}

/// The parameters of the module `login_rules`.
#[derive(Serialize)]
struct Rules<'a> {
    keys: BTreeMap<&'a str, Vec<&'a str>>,
    locked: Vec<&'a str>,
    sources: Vec<String>,
    adopt: bool,
    admin_users: Vec<&'a str>,
    admin_groups: &'a [String],
}

fn for_roles(view: &HostView) -> Value {
    Value::of(view.cluster.parts.get().map(|logins: &Logins| ForRoles {
        directory: logins.cluster_ldap.as_ref().map(|it| logins.domain(view, it)),
        rules: logins.rules(view),
    }))
}

impl Logins {
    fn is_admin(&self, user: &User) -> bool {
        user.name == self.admin_ssh_user
            || self.admin_users.contains(&user.name)
            || user.groups.iter().any(|group| self.admin_groups.contains(group))
    }

    fn admins_of(&self, view: &HostView) -> Vec<&str> {
        let receiver = dumps::is_keeper(view.cluster, view.member).then_some(dumps::ACCOUNT);
        let declared = self.admin_users.iter().chain([&self.admin_ssh_user]);
        declared.map(String::as_str).chain(receiver).collect()
    }

    fn rules<'a>(&'a self, view: &HostView<'a>) -> Option<Rules<'a>> {
        let HostView { cluster, member, host, .. } = *view;
        let (locked, open): (Vec<_>, Vec<_>) = cluster.users.iter().partition(|it| it.is_locked);
        let is_for_users = cluster.is_for_users(member);
        let admitted = open.into_iter().filter(|user| is_for_users || self.is_admin(user));
        let keys = admitted.map(|user| (&user.name, &user.ssh_keys));
        let keys = keys.chain([(&self.admin_ssh_user, &self.admin_ssh_keys)]);
        let keys = keys.flat_map(|(name, keys)| keys.iter().map(move |key| (&**name, &**key)));
        let keys = BTreeMap::from_iter(keys.into_group_map());

        let mut sources = self.login_ssh_sources.clone();
        sources.retain(|_| member.is(Duty::Login));
        if !sources.is_empty() {
            sources.extend(["127.0.0.0/8".into(), "::1".into()]);
            let sender = cluster.dbd().filter(|_| dumps::is_keeper(cluster, member));
            sources.extend(sender.and_then(|dbd| view.address(dbd)));
        }
        let adopt = adopts(cluster, member);
        let is_used = !(keys.is_empty() && locked.is_empty() && sources.is_empty())
            || adopt
            || self.cluster_ldap.is_some();
        let locked = locked.iter().map(|user| &*user.name).collect();
        let (admin_users, admin_groups) = (self.admins_of(view), &self.admin_groups[..]);
        let rules = Rules { keys, locked, sources, adopt, admin_users, admin_groups };
        (is_used || host.traces.contains(paths::LOGIN_RULES)).then_some(rules)
    }

    /// Only admins get into a host that is not for users.
    fn domain<'a>(&self, view: &HostView, directory: &'a Directory) -> Domain<'a> {
        let starts_tls = directory.tls && directory.uri.iter().any(|it| it.starts_with("ldap:"));
        let mut settings = IndexMap::from([
            ("id_provider", "ldap".into()),
            ("auth_provider", "ldap".into()),
            ("ldap_uri", directory.uri.join(",")),
            ("ldap_search_base", directory.base.clone()),
            ("ldap_id_use_start_tls", starts_tls.to_string()),
            ("ldap_tls_reqcert", "demand".into()),
            ("cache_credentials", "true".into()),
            ("fallback_homedir", "/home/%u".into()),
            ("default_shell", "/bin/bash".into()),
            // By default a key that the directory has dropped would work for 90 minutes more.
            ("entry_cache_timeout", "300".into()),
        ]);
        let ca_certificate = directory.ca_certificate.as_deref();
        settings.extend(ca_certificate.map(|_| ("ldap_tls_cacert", CA_FILE.into())));
        if let (Some(name), Some(password)) = (&directory.bind_dn, &self.cluster_ldap_password) {
            settings.insert("ldap_default_bind_dn", name.value.clone());
            settings.insert("ldap_default_authtok", password.expose().into());
        }
        let is_for_users = view.cluster.is_for_users(view.member);
        if !is_for_users || !directory.allowed_groups.is_empty() {
            let of_users = directory.allowed_groups.iter().filter(|_| is_for_users);
            let groups = of_users.chain(&self.admin_groups).join(",");
            settings.insert("access_provider", "simple".into());
            settings.insert("simple_allow_users", self.admins_of(view).join(","));
            settings.extend((!groups.is_empty()).then_some(("simple_allow_groups", groups)));
        }
        settings.extend(directory.sssd.iter().map(|(key, value)| (&**key, value.clone())));
        let is_new = !view.host.traces.contains(paths::SSSD);
        Domain { is_new, ca_file: CA_FILE, ca_certificate, settings }
    }
}
