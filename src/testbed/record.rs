//! What a testbed remembers from one `up` to the next.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::extras::Extras;
use crate::diagnostic::Diagnostic;

const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Counts the changes, so that the newest of several copies is known.
    pub generation: u64,
    /// Whether an `up` has ever run to its end.
    pub complete: bool,
    pub per_group: Option<NonZeroUsize>,
    pub with_python: bool,
    pub newer_slurm: bool,
    #[serde(default)]
    pub slurm_source: bool,
    pub packages: BTreeSet<String>,
    pub extras: Extras,
    /// Each host's place in the subnet. It outlives the host's container.
    pub slots: IndexMap<Arc<str>, u32>,
    pub left_out: Vec<Arc<str>>,
    pub slurm_versions: Vec<String>,
}

/// The user's copy of the record, and which containers have the user's key.
#[derive(Default, Serialize, Deserialize)]
pub struct Cache {
    /// Tells this testbed from an earlier one of the same inventory.
    pub network: String,
    admitted: BTreeSet<String>,
    pub record: Record,
}

impl Cache {
    pub fn new(network: &str) -> Self {
        Self { network: network.into(), ..Self::default() }
    }

    pub fn admitted(&self, container: &str) -> bool {
        self.admitted.contains(container)
    }

    /// Notes that a container has the user's key, and takes its record if that is newer.
    pub fn admit(&mut self, container: &str, its_record: Option<&str>) -> Result<()> {
        self.admitted.insert(container.into());
        let record: Option<Record> = its_record.map(decode).transpose()?;
        if let Some(newer) = record.filter(|record| record.generation > self.record.generation) {
            self.record = newer;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// One line of JSON.
pub fn encode(content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned { version: VERSION, content })?)
}

pub fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    let read = || {
        let stored: Versioned<serde_json::Value> = serde_json::from_str(text).ok()?;
        (stored.version == VERSION).then(|| serde_json::from_value(stored.content).ok())?
    };
    read().ok_or_else(|| {
        Diagnostic::error("the testbed's record is damaged, or from another version of slurmforge")
            .with_hint("start over with `slurmforge testbed down`")
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_copy_of_the_record_wins() {
        let mut cache = Cache::new("network");
        for generation in [2, 5, 3] {
            let copy = encode(&Record { generation, ..Record::default() }).unwrap();
            cache.admit("container", Some(&copy)).unwrap();
        }
        assert_eq!(cache.record.generation, 5);
    }

    #[test]
    fn a_record_of_another_version_is_refused() {
        let text = encode(&Record::default()).unwrap().replace("\"version\":1", "\"version\":2");
        let error = decode::<Record>(&text).err().unwrap();
        assert!(error.downcast_ref::<Diagnostic>().unwrap().hint.is_some());
    }
}
