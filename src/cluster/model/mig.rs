//! How a node's GPUs are split into MIG instances.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fields::{is_word, list};
use super::variable::Variable;
use crate::diagnostic::Diagnostic;

const SLICES_PER_GPU: u32 = 7;
const LAST_GPU: u32 = 127;

#[derive(Clone, Debug, Default)]
pub struct MigLayout {
    every_gpu: Vec<String>,
    /// By the N of `/dev/nvidiaN`.
    by_gpu: BTreeMap<u32, Vec<String>>,
}

impl MigLayout {
    /// A list of profiles for every GPU, or such lists under a GPU's number or a range of them.
    pub fn read(variable: &Variable, gpus: Option<u32>) -> Result<Self, Diagnostic> {
        let Ok(entries) = variable.entries() else {
            return Ok(Self { every_gpu: profiles(variable)?, ..Self::default() });
        };
        let mut layout = Self::default();
        for entry in entries {
            let (first, last) = entry.key.split_once('-').unwrap_or((&entry.key, &entry.key));
            let range = first.parse().ok().zip(last.parse().ok());
            let Some((first, last)) =
                range.filter(|&(first, last)| first <= last && last <= LAST_GPU)
            else {
                let message =
                    format!("`{}` is not a GPU's number, or a range such as 0-3", entry.key);
                return Err(entry.error(message));
            };
            if gpus.is_some_and(|count| last >= count) {
                let found = entry.error(format!("the node has no GPU {last}"));
                return Err(found.with_hint("the first one is 0"));
            }
            for gpu in first..=last {
                if layout.by_gpu.insert(gpu, profiles(&entry.value)?).is_some() {
                    return Err(entry.error(format!("GPU {gpu} is in `{}` twice", variable.name)));
                }
            }
        }
        Ok(layout)
    }

    /// The largest first, in which order they are sure to fit. A whole GPU has none.
    pub fn of(&self, gpu: u32) -> &[String] {
        self.by_gpu.get(&gpu).unwrap_or(&self.every_gpu)
    }

    pub fn is_empty(&self) -> bool {
        self.every_gpu.is_empty() && self.by_gpu.values().all(Vec::is_empty)
    }

    /// The GPUs that it names one by one.
    pub fn named(&self) -> impl Iterator<Item = u32> {
        self.by_gpu.keys().copied()
    }
}

fn profiles(variable: &Variable) -> Result<Vec<String>, Diagnostic> {
    let what = "a MIG profile such as `3g.40gb`";
    let mut all = list(variable, |it| it.text_that(what, |text| slices(text).is_some()))?;
    all.sort_by_key(|profile| (Reverse(slices(profile)), profile.clone()));
    match all.iter().filter_map(|profile| slices(profile)).sum() {
        0..=SLICES_PER_GPU => Ok(all),
        sum => Err(variable.error(&format!("takes {sum} of a GPU's {SLICES_PER_GPU} slices"))),
    }
}

/// 3 for `3g.40gb`. A profile may end in `+me` and the like.
fn slices(profile: &str) -> Option<u32> {
    let (slices, rest) = profile.split_once("g.")?;
    let is_valid = rest.split_once("gb")?.0.parse::<u16>().is_ok() && is_word(profile, ".+-");
    slices.parse().ok().filter(|it| is_valid && (1..=SLICES_PER_GPU).contains(it))
}
