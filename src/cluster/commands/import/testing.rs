//! A stand-in for the hosts and the controller that an import reads.

use itertools::Itertools;

use crate::cluster::basics::paths;
use crate::cluster::model::Cluster;
use crate::cluster::state::{Files, Inheritance, Look, Observation, Report};
use crate::slurm::found::read_files;
use crate::slurm::output::Fields;
use crate::slurm::{File, Packaging, Release};

pub const CONF: &str = paths::of(File::Slurm);

/// Of a controller on which nothing was changed at run time.
pub fn report(files: &Files, release: Release) -> Report {
    let conf = &files[&File::Slurm];
    let config = [
        ("SLURM_CONF", CONF),
        ("SLURM_VERSION", &*format!("{release}.1")),
        ("ClusterName", &*conf.get("ClusterName").unwrap().to_lowercase()),
        ("SlurmUser", if conf.get("SlurmUser").is_some() { "slurm(990)" } else { "root(0)" }),
    ];
    Report {
        config: config.map(|(key, value)| (key.into(), value.into())).into(),
        partitions: conf.partitions().keys().map(|name| (name.clone(), Fields::new())).collect(),
        ..Report::default()
    }
}

/// Of a host whose Slurm is from the distribution.
pub fn look(name: &str, text_of: &dyn Fn(&str) -> Option<String>) -> Look {
    Look {
        name: name.into(),
        spares_jobs: true,
        packaging: Some(Packaging::Distribution),
        files: read_files(CONF, "lab", &File::ALL, text_of),
        ..Look::default()
    }
}

/// What [`Inheritance::inspect`] would find on hosts with these files.
pub fn inheritance(cluster: &Cluster, seen: &Observation, release: Release) -> Inheritance {
    let inherited = seen.reached(&cluster.members).filter(|(_, host)| host.is_inherited);
    let looks = inherited.map(|(member, host)| {
        let mut look = look(&member.name, &|path| host.text(path).map(Into::into));
        let daemons = host.daemons.keys().filter(|daemon| host.runs(**daemon));
        look.daemons = daemons.map(ToString::to_string).collect();
        look.units.clone_from(&look.daemons);
        (member.host.clone(), look)
    });
    let looks = looks.collect_vec();
    let active = seen.active_controller(cluster).filter(|_| seen.is_takeover()).map(|(it, _)| it);
    let own = looks.iter().find(|(host, _)| active.is_some_and(|it| it.host == *host));
    let report = own.map(|(_, look)| report(&look.files, release));
    Inheritance::of(cluster, looks.into_iter().collect(), active.zip(report.as_ref())).unwrap()
}
