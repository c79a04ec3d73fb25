//! The files beside this one are those of a real cluster that version 0.1.0 built, and left in the
//! middle of a rollout. Never change them: every later release must read them whole.

use super::checks::file;
use crate::cluster::basics::paths;
use crate::cluster::plan::upgrade::digest;
use crate::cluster::state::journal::{Journal, Stage};
use crate::cluster::state::{HostState, Record, Stored};

fn opened<T: Stored>(json: &str) -> T {
    let opened = T::parse(json.as_bytes()).unwrap().unwrap();
    assert_eq!(opened.to_json().unwrap(), json);
    opened
}

#[test]
fn they_open_whole_and_still_name_the_same_configuration() {
    let live = opened::<Record>(include_str!("record.json")).live.unwrap();
    assert_eq!(
        [include_str!("slurmforge-stamp"), include_str!("state-stamp")],
        [&*live.stamp(); 2]
    );

    let journal = opened::<Journal>(include_str!("journal.json"));
    assert_eq!(journal.entry(&"g1".into()).unwrap().stage, Stage::Draining);
    assert_eq!(journal.slurm.unwrap().config, Some(digest(&live).unwrap()));

    let host = HostState {
        files: [(paths::MEMBER.into(), file(include_str!("member")))].into(),
        ..HostState::default()
    };
    assert!(host.is_set_up() && host.member_of().unwrap() == "cluster");
}
