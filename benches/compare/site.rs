//! The rows for `tests/site`, a plain Ansible tree.

use anyhow::Result;

use crate::ansible::Ansible;
use crate::measure::{Contender, in_turn, run};
use crate::project::Project;
use crate::testbed::{Testbed, has_limit};
use crate::verdict::Targets::AtLeast;
use crate::verdict::{Sheet, show};
use crate::{Settings, floor};

pub struct Site<'a> {
    testbed: Testbed<'a>,
    ansible: Ansible,
}

impl<'a> Site<'a> {
    pub fn build(settings: &'a Settings) -> Result<Self> {
        let project = Project::new(settings, "site")?;
        project.copy("tests/site", ".")?;
        let ansible = Ansible::new(&project)?;
        let testbed = Testbed::up(project, &["--with-python"])?;
        testbed.slurmforge(&["apply", "site.yml"])?;
        testbed.await_slurm(r#"test "$(sinfo -h -o %T | sort -u)" = idle"#)?;
        Ok(Self { testbed, ansible })
    }

    pub fn unchanged(&self, sheet: &mut Sheet) -> Result<()> {
        let Self { testbed, ansible } = self;
        let Settings { runs, ansible_runs, .. } = *testbed.settings;
        let (access, hosts) = (testbed.access()?, testbed.host_count());
        let [own, floor, ansible, mitogen] = in_turn([
            Contender::new("slurmforge", runs, || {
                testbed.slurmforge(&["apply", "site.yml"])?.unchanged(hosts)
            }),
            Contender::new("floor", runs, || floor::probe(&access)),
            Contender::new("Ansible", ansible_runs, || {
                run(&mut ansible.playbook(testbed))?.unchanged(hosts)
            }),
            Contender::new("Mitogen", ansible_runs, || {
                run(&mut ansible.playbook_with_mitogen(testbed))?.unchanged(hosts)
            }),
        ])?;
        sheet.judge("Ansible / slurmforge", ansible / own, "×", AtLeast(70.0, 100.0));
        sheet.judge("Mitogen / slurmforge", mitogen / own, "×", AtLeast(20.0, 27.0));
        show("slurmforge / floor", own / floor, "×", "");
        Ok(())
    }

    /// The seconds that Mitogen takes to change the partitions' time limit.
    pub fn limit_with_mitogen(&self) -> Result<f64> {
        let Self { testbed, ansible } = self;
        let mut hours = 100;
        let [seconds] =
            in_turn([Contender::new("Mitogen", testbed.settings.ansible_runs, || {
                hours += 1;
                let limit = format!("slurm_max_time={hours}:00:00");
                let mut command = ansible.playbook_with_mitogen(testbed);
                let ran = run(command.args(["--tags", "slurm-config", "-e", &limit]))?;
                testbed.await_slurm(&has_limit("a100", hours))?;
                Ok(ran.seconds)
            })])?;
        Ok(seconds)
    }
}
