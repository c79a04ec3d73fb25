//! The `meta` actions, which steer the run and count for nothing in the recap.

use std::sync::Arc;

use anyhow::Result;

use super::{Host, Runner, Stop};
use crate::engine::job::Verdict;
use crate::engine::playbook::{Meta, Task};
use crate::host::Mode;

impl Runner<'_> {
    pub(super) async fn meta(
        &mut self,
        meta: Meta,
        task: &Task,
        hosts: &[Host],
    ) -> Result<Vec<Host>> {
        let is_for_all = matches!(
            meta,
            Meta::ClearFacts | Meta::ClearHostErrors | Meta::EndBatch | Meta::EndPlay
        );
        let (mut sure, mut unsure) = (Vec::new(), Vec::new());
        for host in if is_for_all { &hosts[..1] } else { hosts } {
            let turn = self.turn(task, host);
            let verdict = match turn.when() {
                Err(_) if turn.own.state.has_unseen_vars || self.unsure.contains(host) => {
                    Verdict::Unknown
                }
                verdict => verdict?,
            };
            match verdict {
                Verdict::Fails(_) => {}
                Verdict::Holds if !self.unsure.contains(host) => sure.push(Arc::clone(host)),
                Verdict::Holds | Verdict::Unknown => unsure.push(Arc::clone(host)),
            }
        }
        match meta {
            Meta::FlushHandlers => return self.flush(&[sure, unsure].concat()).await,
            Meta::EndHost => {
                self.gone.extend(sure);
                self.maybe_gone.extend(unsure);
            }
            Meta::EndRole => {
                self.left_role.extend(sure);
                self.maybe_gone.extend(unsure);
            }
            Meta::EndBatch | Meta::EndPlay if !unsure.is_empty() => {
                self.maybe_gone.extend(self.batch.iter().cloned());
            }
            _ if sure.is_empty() => {}
            Meta::EndBatch => self.stop = Some(Stop::Batch),
            Meta::EndPlay => self.stop = Some(Stop::Play),
            Meta::ClearFacts => {
                for host in self.batch {
                    self.engine.world_mut().state_mut(host).clear_facts();
                }
            }
            // The hosts take part in later plays, and not in the rest of this one.
            Meta::ClearHostErrors => {
                for host in self.batch {
                    self.engine.failed.remove(host);
                    self.engine.unreachable.remove(host);
                }
                self.failures.clear();
                self.lost = 0;
            }
            Meta::ResetConnection if self.shared.options.mode != Mode::Plan => {
                for host in &sure {
                    let login = self.turn(task, host).login(None)?;
                    if let Ok(session) = self.shared.fleet.unopened(&login) {
                        session.disconnect().await;
                    }
                }
            }
            Meta::ResetConnection | Meta::Noop => {}
        }
        self.are_hosts_stale = true;
        Ok(Vec::new())
    }
}
