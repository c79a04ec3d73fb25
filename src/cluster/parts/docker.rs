//! Docker with Compose, on login hosts.

use super::{Packages, Part, Role};
use crate::cluster::model::{Cluster, Duty};
use crate::software::Source;
use crate::value::Value;
use crate::variables::form::flag;
use crate::variables::{Reading, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Switch::definitions, Docker::definitions],
    read,
    roles: &[Role("docker", "docker", |_, it| it.parts.get::<Docker>().is_some())],
    packages: &[Packages("docker", "Docker and Compose", ["docker-ce docker-compose-plugin"; 2])],
    for_roles: Some(("docker_repositories", |view| {
        let docker = view.member.parts.get::<Docker>();
        Value::of(docker.and_then(|it| it.docker_repository.repositories("docker")))
    })),
};

variables! {
    struct Switch {
        /// Docker with Compose, on a login node
        docker_enabled: bool = false => flag(),
    }
}

variables! {
    #[derive(Clone)]
    pub struct Docker {
        /// A mirror of Docker's repository, or `false` to add none. Without it: Docker's
        pub docker_repository: Source => Source::form(),
    }
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    for member in &mut cluster.members {
        let docker: Docker = reading.own(&member.host);
        let is_on = member.is(Duty::Login) && reading.own::<Switch>(&member.host).docker_enabled;
        member.parts.set(is_on.then_some(docker));
    }
}
