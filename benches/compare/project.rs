//! An admin's folder: an example's files, with hosts that the benchmark names.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::Settings;
use crate::measure::{Ran, run};

/// The two controllers and the login node.
pub const OTHER_HOSTS: u16 = 3;

/// Ansible as a careful admin tunes it. slurmforge reads the same file.
const ANSIBLE_CFG: &str = "\
[defaults]
inventory = inventory
remote_user = testbed
forks = 50
interpreter_python = /usr/bin/python3

[ssh_connection]
pipelining = true
ssh_args = -F direct.ssh -o ControlMaster=auto -o ControlPersist=60s
";

pub struct Project<'a> {
    pub settings: &'a Settings,
    folder: PathBuf,
}

impl<'a> Project<'a> {
    /// The folder's path stays the same, so a run finds the testbed of one that was killed.
    pub fn new(settings: &'a Settings, name: &str) -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench").join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        let project = Self { settings, folder };
        project.write("ansible.cfg", ANSIBLE_CFG)?;
        Ok(project)
    }

    /// Copies what is in a folder of the repository.
    pub fn copy(&self, from: &str, to: &str) -> Result<()> {
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join(from).join(".");
        run(self.program("cp").arg("-R").arg(from).arg(to)).map(drop)
    }

    /// Gives an inventory two controllers, a login node, and compute nodes of which three in five
    /// have A100s.
    pub fn write_hosts(&self, inventory: &str, nodes: u16) -> Result<()> {
        let a100 = u32::from(nodes) * 3 / 5;
        let h100 = u32::from(nodes) - a100;
        let hosts = format!(
            "[slurm_controllers]\nctl01 slurm_role=primary\nctl02 slurm_role=backup\n\
             [slurm_dbd]\nctl01\n\
             [gpu_a100]\na100-[0001:{a100:04}]\n\
             [gpu_h100]\nh100-[0001:{h100:04}]\n\
             [gpu_nodes:children]\ngpu_a100\ngpu_h100\n\
             [login]\nlogin01\n"
        );
        self.write(&format!("{inventory}/hosts"), &hosts)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.folder.join(name)).with_context(|| format!("cannot read {name}"))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.folder.join(name), text).with_context(|| format!("cannot write {name}"))
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("ANSIBLE_CONFIG", self.folder.join("ansible.cfg"));
        command
    }

    pub fn slurmforge(&self, arguments: &[&str]) -> Result<Ran> {
        run(self.program(&self.settings.binary).args(arguments))
    }

    /// With the soft limit of open files that macOS sets. Also returns the peak memory, in MiB.
    pub fn slurmforge_on_a_laptop(&self, arguments: &[&str]) -> Result<(Ran, f64)> {
        let script = r#"ulimit -Sn 256 && exec /usr/bin/time -f %M -o peak-kib "$@""#;
        let mut command = self.program("sh");
        let ran =
            run(command.args(["-c", script, "sh"]).arg(&self.settings.binary).args(arguments))?;
        Ok((ran, self.read("peak-kib")?.trim().parse::<f64>()? / 1024.0))
    }
}
