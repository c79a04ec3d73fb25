//! Shared folders, and what is kept of the accounting database.

use std::collections::HashSet;

use itertools::Itertools;

use super::fields::{Fields, is_word};
use super::variable::{Entry, Variable};
use super::{Cluster, Duty, Member, Shared, fields};
use crate::cluster::basics::HostName;
use crate::diagnostic::{Diagnostic, Diagnostics, Place};

/// On an NFS server, the folder that holds the controllers' state.
const STATE_EXPORT: &str = "/srv/slurm-state";
pub const HOMES: &str = "/home";

/// At boot it waits half an hour for a server that is starting too, and holds up no login.
const NFS_OPTIONS: &str = "hard,nosuid,nodev,_netdev,nofail,retry=30,x-systemd.mount-timeout=30min";

#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// Each after the one that it lies in. The controllers' state is among them.
    pub shares: Vec<Share>,
    /// The networks that may mount the shared folders, besides the cluster's addresses.
    pub clients: Vec<String>,
    pub dumps: Option<Dumps>,
    pub phpmyadmin_port: Option<u32>,
    is_in_containers: bool,
}

#[derive(Clone, Debug)]
pub struct Share {
    pub path: String,
    pub place: Option<Place>,
    pub origin: Origin,
    pub is_state: bool,
    options: Option<String>,
    hosts: HashSet<HostName>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// A member of `nfs_servers` exports it. With a group, it is that group's alone.
    Server {
        host: HostName,
        path: String,
        gid: Option<u32>,
    },
    Other {
        source: String,
        kind: String,
    },
}

/// A share's line in one host's fstab.
pub struct Mount<'a> {
    pub share: &'a Share,
    pub source: String,
    pub kind: &'a str,
    pub options: String,
}

#[derive(Clone, Debug)]
pub struct Dumps {
    /// As systemd's `OnCalendar` takes it.
    pub schedule: String,
    pub keep: u32,
    /// The host that gets a copy of each. A cluster of one host has none.
    pub keeper: Option<HostName>,
    pub ssh_port: u32,
}

impl Storage {
    pub fn read(shared: &Shared, cluster: &Cluster, found: &mut Diagnostics) -> Self {
        let entries = shared.read(found, "shared_folders", Variable::entries).unwrap_or_default();
        let shares = entries.iter().filter_map(|it| found.keep(share(it, shared, cluster)));
        let mut shares = shares.chain(state_share(cluster)).collect_vec();
        shares.sort_by(|a, b| a.path.cmp(&b.path));
        for (_, second) in shares.iter().tuple_windows().filter(|(a, b)| a.path == b.path) {
            let twice = Diagnostic::error(format!("{} is shared twice", second.path));
            found.push(twice.at(shares.iter().find(|it| it.path == second.path).and_then(place)));
        }
        let on_database_host = |variable: &Variable, keys| match Fields::unless_off(variable, keys)?
        {
            Some(_) if cluster.dbd().is_none() => {
                Err(variable.error("needs a database").with_hint("put a host in `slurm_dbd`"))
            }
            fields => Ok(fields),
        };
        let dumps = shared.read(found, "slurm_db_dumps", |it| {
            let fields = on_database_host(it, &["schedule", "keep", "copy_to", "ssh_port"])?;
            fields.map(|fields| dumps(&fields, shared, cluster)).transpose()
        });
        let phpmyadmin = shared.read(found, "slurm_db_phpmyadmin", |it| {
            let Some(fields) = on_database_host(it, &["port"])? else { return Ok(None) };
            Ok(Some(fields.optional("port", port)?.unwrap_or(8081)))
        });
        let clients = shared.read(found, "nfs_clients", |it| fields::list(it, fields::network));
        Self {
            shares,
            clients: clients.unwrap_or_default(),
            dumps: dumps.flatten(),
            phpmyadmin_port: phpmyadmin.flatten(),
            is_in_containers: shared.is_testbed,
        }
    }

    /// Whether the share is real here. A container can mount only memory.
    pub fn can_mount(&self, share: &Share) -> bool {
        !self.is_in_containers
            || matches!(&share.origin, Origin::Other { kind, .. } if kind == "tmpfs")
    }

    pub fn mounts<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = Mount<'a>> {
        let shares = self.shares.iter().filter(|it| self.can_mount(it));
        shares.filter(|it| it.is_on(member)).filter_map(|share| share.mount_on(member))
    }

    pub fn is_server(&self, member: &Member) -> bool {
        self.shares.iter().any(|share| share.server() == Some(&member.host))
    }

    pub fn keeps_dumps(&self, member: &Member) -> bool {
        self.dumps.as_ref().is_some_and(|it| it.keeper.as_ref() == Some(&member.host))
    }
}

impl Share {
    pub fn server(&self) -> Option<&HostName> {
        if let Origin::Server { host, .. } = &self.origin { Some(host) } else { None }
    }

    /// The server of the homes has them in place too, since it makes them.
    pub fn is_on(&self, member: &Member) -> bool {
        self.hosts.contains(&member.host)
            || (self.path == HOMES && self.server() == Some(&member.host))
    }

    fn mount_on(&self, member: &Member) -> Option<Mount<'_>> {
        let (source, kind, defaults) = match &self.origin {
            // A host that mounts its own export can deadlock when memory is short.
            Origin::Server { host, path, .. } if *host == member.host => {
                let (source, options) = (path.clone(), "bind".into());
                return (source != self.path).then_some(Mount {
                    share: self,
                    source,
                    kind: "none",
                    options,
                });
            }
            Origin::Server { host, path, .. } => (format!("{host}:{path}"), "nfs", NFS_OPTIONS),
            Origin::Other { source, kind } => match &**kind {
                "nfs" | "nfs4" => (source.clone(), &**kind, NFS_OPTIONS),
                "tmpfs" => (source.clone(), &**kind, "nosuid,nodev"),
                _ => (source.clone(), &**kind, "nosuid,nodev,_netdev,nofail"),
            },
        };
        let options = [defaults].into_iter().chain(self.options.as_deref()).join(",");
        Some(Mount { share: self, source, kind, options })
    }
}

fn place(share: &Share) -> Option<&Place> {
    share.place.as_ref()
}

fn state_share(cluster: &Cluster) -> Option<Share> {
    let host = cluster.state_server.clone()?;
    let path = format!("{STATE_EXPORT}/{}", cluster.name.value);
    Some(Share {
        path: cluster.state_dir.value.clone(),
        place: None,
        origin: Origin::Server { host, path, gid: None },
        is_state: true,
        // A standby controller must see the active one's latest files.
        options: Some("noac".into()),
        hosts: cluster.controllers().map(|it| it.host.clone()).collect(),
    })
}

/// It goes into fstab, exports and a systemd unit, which each quote in their own way.
fn folder(text: &str) -> Option<String> {
    let parts = text.strip_prefix('/')?.split('/').filter(|part| !part.is_empty()).collect_vec();
    let is_plain = |part: &&str| is_word(part, "_-.") && !matches!(*part, "." | "..");
    (!parts.is_empty() && parts.iter().all(is_plain)).then(|| format!("/{}", parts.join("/")))
}

const FOLDER: &str = "an absolute path of letters, digits, `_`, `-` and `.`";

fn share(entry: &Entry, shared: &Shared, cluster: &Cluster) -> Result<Share, Diagnostic> {
    let path = folder(&entry.key);
    let path = path.ok_or_else(|| entry.error(format!("`{}` is not {FOLDER}", entry.key)))?;
    let keys = ["server", "path", "group", "source", "type", "options", "hosts"];
    let fields = Fields::of(&entry.value, &keys)?;
    let origin = match fields.get("source") {
        Some(source) => other_origin(source, &fields)?,
        None => own_origin(entry, &path, &fields, shared, cluster)?,
    };
    let hosts = match fields.get("hosts") {
        Some(pattern) => fields::hosts(pattern, shared.inventory, shared.is_testbed)?
            .into_iter()
            .map(Into::into)
            .collect(),
        None => {
            let members = cluster.members.iter().filter(|it| cluster.is_for_users(it));
            members.map(|it| it.host.clone()).collect()
        }
    };
    let is_option = |text: &str| is_word(text, "_-.=:/,@%");
    let options = fields.list("options", |it| it.text_that("mount options", is_option))?;
    Ok(Share {
        path,
        place: entry.key_place.clone(),
        origin,
        is_state: false,
        options: (!options.is_empty()).then(|| options.join(",")),
        hosts,
    })
}

fn other_origin(source: &Variable, fields: &Fields) -> Result<Origin, Diagnostic> {
    if let Some(own) = ["server", "path", "group"].into_iter().find_map(|key| fields.get(key)) {
        return Err(own.error("is for a folder of `nfs_servers`, and cannot go with `source`"));
    }
    let kind = fields.optional("type", |it| it.text_that("one word", |it| is_word(it, "_.")))?;
    let kind = kind.unwrap_or("nfs".into());
    let source = source.text_that("as in fstab, such as `nas:/export/home`", |text| {
        is_word(text, "_-.=:/,@[]") && (text.contains(":/") || !kind.starts_with("nfs"))
    })?;
    Ok(Origin::Other { source, kind })
}

fn own_origin(
    entry: &Entry,
    mount_point: &str,
    fields: &Fields,
    shared: &Shared,
    cluster: &Cluster,
) -> Result<Origin, Diagnostic> {
    if let Some(kind) = fields.get("type") {
        return Err(kind.error("needs `source`"));
    }
    let servers = shared.inventory.members(Duty::NfsServer.group());
    let named = fields.optional("server", Variable::text)?;
    let host = servers.iter().find(|it| named.as_ref().is_none_or(|name| ***it == **name));
    // A sampled testbed may lack that one.
    let host = host.or(servers.first().filter(|_| shared.is_testbed)).ok_or_else(|| {
        let found = fields.get("server").map(|it| it.error("is not in `nfs_servers`"));
        (found.unwrap_or_else(|| entry.error(format!("{mount_point} has no server"))))
            .with_hint("put a host in `nfs_servers`, or name a NAS with `source: nas:/export`")
    })?;
    let path = fields.optional("path", |it| {
        folder(&it.text()?).ok_or_else(|| it.error(&format!("must be {FOLDER}")))
    })?;
    let gid = fields.optional("group", |it| {
        let name = it.text()?;
        let group = cluster.people.groups.iter().find(|group| group.name == name);
        Ok(group.ok_or_else(|| it.error("is not in `cluster_groups`"))?.gid)
    })?;
    Ok(Origin::Server { host: host.clone().into(), path: path.unwrap_or(mount_point.into()), gid })
}

fn port(variable: &Variable) -> Result<u32, Diagnostic> {
    variable.count(u16::MAX.into())
}

fn dumps(fields: &Fields, shared: &Shared, cluster: &Cluster) -> Result<Dumps, Diagnostic> {
    let others = || cluster.members.iter().filter(|member| !member.is(Duty::Dbd));
    let named = fields.optional("copy_to", |it| {
        let name = it.text()?;
        match others().find(|member| *member.host == name) {
            None if !shared.is_testbed => Err(it.error("must be another host of the cluster")),
            found => Ok(found),
        }
    })?;
    let rank = |it: &&Member| (it.is_node(), it.is(Duty::Login), !it.is(Duty::NfsServer));
    let keeper = named.flatten().or_else(|| others().min_by_key(rank));
    let schedule = fields.optional("schedule", |it| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " *:-,./~_".contains(c);
        it.text_that("a time as systemd reads it, such as `daily` or `Sun 03:00`", |text| {
            !text.is_empty() && text.chars().all(is_plain)
        })
    })?;
    Ok(Dumps {
        schedule: schedule.unwrap_or("daily".into()),
        keep: fields.optional("keep", |it| it.count(10_000))?.unwrap_or(14),
        keeper: keeper.map(|member| member.host.clone()),
        ssh_port: fields.optional("ssh_port", port)?.unwrap_or(22),
    })
}
