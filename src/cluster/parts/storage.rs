//! The variables of the roles `nfs_server`, `mounts`, `database_dumps` and `phpmyadmin`.

use itertools::Itertools;

use super::HostView;
use crate::cluster::model::{Dumps, Duty, HOMES, Member, Origin, Share};
use crate::value::{Map, Value};

/// Owns the copies of the dumps, and can do nothing but receive them.
pub const DUMP_ACCOUNT: &str = "slurm-dumps";

impl HostView<'_> {
    pub(super) fn storage(&self) -> Map {
        let Self { cluster, member, .. } = self;
        let storage = &cluster.storage;
        let mounts = storage.mounts(member).map(|mount| {
            Map::new()
                .with("path", &mount.share.path)
                .with("source", mount.source)
                .with("type", mount.kind)
                .with("options", mount.options)
        });
        Map::new()
            .with(
                "exports",
                storage.shares.iter().filter_map(|it| self.export(it)).collect::<Value>(),
            )
            .with("mounts", mounts.collect::<Value>())
            .with("needs_nfs", storage.mounts(member).any(|it| it.kind.starts_with("nfs")))
            .with("is_node", member.is_node())
            .with("makes_homes", self.makes_homes())
            .with("dumps", storage.dumps.as_ref().map(|dumps| self.dumps(dumps)))
            .with("phpmyadmin_port", storage.phpmyadmin_port)
    }

    /// Of the hosts that share the homes, only one does.
    fn makes_homes(&self) -> bool {
        let Self { cluster, member, .. } = self;
        let shares = cluster.storage.shares.iter().filter(|it| cluster.storage.can_mount(it));
        shares.filter(|it| it.path == HOMES && it.is_on(member)).all(|share| {
            let clients = cluster.members.iter().filter(|it| share.is_on(it));
            let is_own = |it: &Member| it.host == member.host;
            // Most hosts are ruled out here, which spares each a pass over all the others.
            let may_be_first =
                cluster.is_entrance(member) || clients.clone().next().is_some_and(is_own);
            match share.server() {
                Some(server) => *server == member.host,
                None if !may_be_first => false,
                None => clients.min_by_key(|it| !cluster.is_entrance(it)).is_some_and(is_own),
            }
        })
    }

    fn export(&self, share: &Share) -> Option<Map> {
        let Self { cluster, goal, .. } = self;
        let Origin::Server { host, path, gid } = &share.origin else { return None };
        if *host != self.member.host {
            return None;
        }
        // Root on a login host makes a directory's user their home, at their first login.
        let makes_homes = share.path == HOMES && cluster.people.directory.is_some();
        let is_trusted = |it: &&Member| match share.is_state {
            true => it.is(Duty::Controller),
            false => makes_homes && cluster.is_entrance(it),
        };
        let trusted = cluster.members.iter().filter(is_trusted).filter_map(|it| self.address(it));
        // A node that left the inventory has an address for as long as it may have jobs.
        let others = goal.addresses.values().map(ToString::to_string);
        let others = others.chain(cluster.storage.clients.clone()).filter(|_| !share.is_state);
        let clients = (trusted.map(|it| (it, "no_root_squash")))
            .chain(others.map(|it| (it, "root_squash")))
            .unique_by(|(client, _)| client.clone())
            .map(|(client, root)| format!("{client}(rw,sync,no_subtree_check,{root})"));
        // Folders that differ get names that differ.
        let name = path.replace('_', "__").replace('/', "_");
        let name = if share.is_state { "slurm-state".into() } else { format!("slurmforge{name}") };
        Some(
            Map::new()
                .with("path", path)
                .with("file", format!("/etc/exports.d/{name}.exports"))
                .with("is_state", share.is_state)
                .with("gid", *gid)
                .with("clients", clients.collect_vec()),
        )
    }

    fn dumps(&self, dumps: &Dumps) -> Map {
        let maker = self.cluster.dbd().map(|it| &*it.host);
        Map::new()
            .with("schedule", &dumps.schedule)
            .with("keep", dumps.keep)
            .with("maker", maker)
            .with("keeper", dumps.keeper.as_deref())
            .with("account", DUMP_ACCOUNT)
            .with("ssh_port", dumps.ssh_port)
    }
}
