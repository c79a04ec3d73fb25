//! phpMyAdmin on the database's host, for an admin at the end of an SSH tunnel.

use serde::Serialize;

use super::{Packages, Part, Role};
use crate::cluster::model::{Cluster, Duty};
use crate::value::Value;
use crate::variables::form::{port, switch};
use crate::variables::{Reading, Variable, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Storage",
    variables: &[Switch::definitions],
    read,
    roles: &[Role("phpmyadmin", "phpmyadmin", |cluster, it| {
        cluster.parts.get::<PhpMyAdmin>().is_some() && it.is(Duty::Dbd)
    })],
    packages: &[Packages("phpmyadmin", "phpMyAdmin and PHP", NAMES)],
    for_roles: Some(("phpmyadmin", |view| Value::of(view.cluster.parts.get::<PhpMyAdmin>()))),
};

const NAMES: [&str; 2] = ["phpmyadmin dbconfig-no-thanks php-cli php-mysql", "phpMyAdmin php-cli"];

variables! {
    struct Switch {
        /// `true` or a mapping, for phpMyAdmin on the database's host
        slurm_db_phpmyadmin: Option<(PhpMyAdmin, Variable)> = false => switch::<PhpMyAdmin>(),
    }
}

variables! {
    #[derive(Serialize)]
    struct PhpMyAdmin {
        /// The port that it listens on, on loopback
        port: u32 = 8081 => port(),
    }
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    if let Switch { slurm_db_phpmyadmin: Some((settings, variable)) } = reading.shared() {
        reading.found.extend(cluster.expect_database(&variable).err());
        cluster.parts.set(Some(settings));
    }
}
