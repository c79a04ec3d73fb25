//! Ansible, with and without Mitogen.

use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::measure::run;
use crate::project::Project;

const FIND_MITOGEN: &str = "import ansible_mitogen; print(ansible_mitogen.__path__[0])";

pub struct Ansible {
    /// ControlPersist's sockets, whose paths must be short.
    sockets: TempDir,
    mitogen: String,
}

impl Ansible {
    pub fn new(project: &Project) -> Result<Self> {
        let mut python = project.program(project.settings.venv.join("bin/python"));
        let mitogen = run(python.args(["-c", FIND_MITOGEN]))?.stdout.trim().into();
        Ok(Self { sockets: TempDir::new()?, mitogen })
    }

    pub fn playbook(&self, project: &Project) -> Command {
        let mut command = project.program(project.settings.venv.join("bin/ansible-playbook"));
        command.arg("site.yml").env("LC_ALL", "C.UTF-8");
        command.env("ANSIBLE_SSH_CONTROL_PATH_DIR", self.sockets.path());
        command
    }

    pub fn playbook_with_mitogen(&self, project: &Project) -> Command {
        let mut command = self.playbook(project);
        command.env("ANSIBLE_STRATEGY", "mitogen_linear");
        command.env("ANSIBLE_STRATEGY_PLUGINS", format!("{}/plugins/strategy", self.mitogen));
        command
    }
}
