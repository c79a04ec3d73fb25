//! The variables of the roles `users` and `logins`.

use itertools::Itertools;

use super::HostView;
use super::storage::DUMP_ACCOUNT;
use crate::cluster::basics::paths;
use crate::cluster::model::{Directory, Duty, People};
use crate::value::{Map, Value};

const CA_FILE: &str = "/etc/ssl/slurmforge-ldap-ca.pem";

impl HostView<'_> {
    pub(super) fn people(&self) -> Map {
        let People { groups, directory, .. } = &self.cluster.people;
        let groups = groups.iter().map(|it| Map::new().with("name", &it.name).with("gid", it.gid));
        let directory = directory.as_ref().map(|directory| {
            Map::new()
                .with("is_new", !self.host.traces.contains(paths::SSSD))
                .with("ca_file", CA_FILE)
                .with("ca_certificate", directory.ca_certificate.clone())
                .with("settings", self.domain(directory))
        });
        Map::new()
            .with("groups", groups.collect::<Value>())
            .with("leavers", self.leavers())
            .with("directory", directory)
            .with("rules", self.login_rules())
    }

    /// The declared users that a declared group has, and should not.
    fn leavers(&self) -> Value {
        let groups = self.cluster.people.groups.iter();
        let pairs = groups.cartesian_product(&self.cluster.users).filter(|(group, user)| {
            let members = self.host.group_members.get(&group.name);
            members.is_some_and(|it| it.contains(&user.name)) && !user.groups.contains(&group.name)
        });
        pairs.map(|(group, user)| vec![user.name.clone(), group.name.clone()]).collect()
    }

    /// `None` if the host has none, and is to have none.
    fn login_rules(&self) -> Option<Map> {
        let Self { cluster, member, host, .. } = self;
        let people = &cluster.people;
        let (locked, open): (Vec<_>, Vec<_>) = cluster.users.iter().partition(|it| it.is_locked);
        let is_for_users = cluster.is_for_users(member);
        let admitted = open.into_iter().filter(|user| is_for_users || people.is_admin(user));
        let keys = admitted.map(|user| (&user.name, &user.ssh_keys));
        let keys = keys.chain([(&people.admin_account, &people.admin_keys)]);
        let keys = keys.flat_map(|(name, keys)| keys.iter().map(move |key| (&**name, key.clone())));
        let keys = keys.into_group_map().into_iter().sorted().collect::<Map>();

        let mut sources = people.login_sources.clone();
        sources.retain(|_| member.is(Duty::Login));
        if !sources.is_empty() {
            sources.extend(["127.0.0.0/8".into(), "::1".into()]);
            let sender = cluster.dbd().filter(|_| cluster.storage.keeps_dumps(member));
            sources.extend(sender.and_then(|dbd| self.address(dbd)));
        }
        let adopts = cluster.adopts_on(member);
        let is_used = !(keys.is_empty() && locked.is_empty() && sources.is_empty())
            || adopts
            || people.directory.is_some();
        (is_used || host.traces.contains(paths::LOGIN_RULES)).then(|| {
            Map::new()
                .with("keys", keys)
                .with("locked", locked.iter().map(|user| &user.name).collect::<Value>())
                .with("sources", sources)
                .with("adopt", adopts)
                .with("admin_users", self.admin_users())
                .with("admin_groups", people.admin_groups.clone())
        })
    }

    fn admin_users(&self) -> Vec<String> {
        let people = &self.cluster.people;
        let receiver = self.cluster.storage.keeps_dumps(self.member).then(|| DUMP_ACCOUNT.into());
        people.admin_users.iter().chain([&people.admin_account]).cloned().chain(receiver).collect()
    }

    /// The keys of sssd's domain. Only admins get into a host that is not for users.
    fn domain(&self, directory: &Directory) -> Map {
        let starts_tls =
            directory.uses_tls && directory.uris.iter().any(|it| it.starts_with("ldap:"));
        let mut domain = Map::new()
            .with("id_provider", "ldap")
            .with("auth_provider", "ldap")
            .with("ldap_uri", directory.uris.join(","))
            .with("ldap_search_base", &directory.base)
            .with("ldap_id_use_start_tls", starts_tls.to_string())
            .with("ldap_tls_reqcert", "demand")
            .with("cache_credentials", "true")
            .with("fallback_homedir", "/home/%u")
            .with("default_shell", "/bin/bash")
            // By default a key that the directory has dropped would work for 90 minutes more.
            .with("entry_cache_timeout", "300");
        if directory.ca_certificate.is_some() {
            domain.set("ldap_tls_cacert", CA_FILE);
        }
        if let Some((name, password)) = &directory.bind {
            domain.set("ldap_default_bind_dn", name);
            domain.set("ldap_default_authtok", password.expose());
        }
        let is_for_users = self.cluster.is_for_users(self.member);
        if !is_for_users || !directory.allowed_groups.is_empty() {
            let users = directory.allowed_groups.iter().filter(|_| is_for_users);
            let groups = users.chain(&self.cluster.people.admin_groups).join(",");
            domain.set("access_provider", "simple");
            domain.set("simple_allow_users", self.admin_users().join(","));
            domain.extend(
                (!groups.is_empty()).then(|| ("simple_allow_groups".into(), groups.into())),
            );
        }
        directory.settings.iter().for_each(|(key, value)| domain.set(&**key, value));
        domain
    }
}
