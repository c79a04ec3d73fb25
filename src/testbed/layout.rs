//! What an inventory asks of a testbed, and which of its hosts a sample keeps.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use itertools::Itertools;

use super::extras::Extras;

/// The hosts of an inventory, as far as their containers differ.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub hosts: Vec<HostSpec>,
    /// The members of each group.
    pub groups: Vec<Vec<Arc<str>>>,
    /// In every sample.
    pub controllers: Vec<Arc<str>>,
    /// Whether `slurm_version` is above the default release.
    pub newer_slurm: bool,
    pub(super) extras: Extras,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostSpec {
    pub name: Arc<str>,
    pub gpus: u32,
    /// Hosts that name the same path share one volume there.
    pub shared_dirs: Vec<String>,
}

impl Layout {
    /// The controllers, the hosts that `is_there` already, and enough others for each group to have
    /// `per_group` members. With no count, every host.
    pub(super) fn sample(
        &self,
        per_group: Option<NonZeroUsize>,
        is_there: impl Fn(&str) -> bool,
    ) -> HashSet<&str> {
        let names = self.hosts.iter().map(|host| &*host.name);
        let Some(per_group) = per_group else { return names.collect() };
        let mut sample: HashSet<&str> = names.filter(|name| is_there(name)).collect();
        sample.extend(self.controllers.iter().map(|name| &**name));
        // Small groups first: their members count for the groups above them too.
        for group in self.groups.iter().sorted_by_key(|group| group.len()) {
            let (kept, others): (Vec<_>, Vec<_>) =
                group.iter().map(|name| &**name).partition(|name| sample.contains(name));
            sample.extend(others.into_iter().take(per_group.get().saturating_sub(kept.len())));
        }
        sample
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::hostlist::{expand, fold};

    fn names(list: &str) -> Vec<Arc<str>> {
        expand(list).unwrap().into_iter().map(Arc::from).collect()
    }

    fn sample(per_group: usize, there: &str) -> String {
        let groups = ["a[1-9],ctl[1-3],h[1-9],login", "a[1-9],h[1-9]", "a[1-9]", "h[1-9]", "login"];
        let host = |name| HostSpec { name, gpus: 0, shared_dirs: Vec::new() };
        let layout = Layout {
            hosts: names(groups[0]).into_iter().map(host).collect(),
            groups: groups.map(names).into(),
            controllers: names("ctl[1-3]"),
            ..Layout::default()
        };
        fold(layout.sample(NonZeroUsize::new(per_group), |name| there.split(',').contains(&name)))
    }

    #[test]
    fn a_sample_has_some_of_each_group_and_every_controller() {
        assert_eq!(sample(1, ""), "a1,ctl[1-3],h1,login");
        assert_eq!(sample(2, ""), "a[1-2],ctl[1-3],h[1-2],login");
        assert_eq!(sample(0, ""), "a[1-9],ctl[1-3],h[1-9],login");
    }

    #[test]
    fn hosts_that_have_containers_stay_and_count() {
        assert_eq!(sample(2, "a7,h4,h5,h6"), "a[1,7],ctl[1-3],h[4-6],login");
    }
}
