//! NVIDIA's rules: the names of the driver's packages, and how a GPU can be split.

use std::cmp::Reverse;

use super::Dotted;
use crate::diagnostic::Diagnostic;
use crate::variables::form::{list, text_that};
use crate::variables::{Variable, is_word};

/// From this branch on, NVIDIA's own default is the open kernel modules.
const FIRST_OPEN_BRANCH: u32 = 560;

/// Before this branch, the names of Fabric Manager's packages end in the branch.
const FIRST_PLAIN_BRANCH: u32 = 580;

const SLICES_PER_GPU: u32 = 7;

pub fn driver_packages(version: &Dotted, has_open_modules: Option<bool>) -> Vec<String> {
    let is_open = has_open_modules.unwrap_or(version.major() >= FIRST_OPEN_BRANCH);
    vec![if is_open { "nvidia-open" } else { "cuda-drivers" }.into()]
}

pub fn fabric_packages(version: &Dotted, is_debian: bool) -> Vec<String> {
    match version.major() {
        FIRST_PLAIN_BRANCH.. => vec!["nvidia-fabricmanager".into(), "libnvidia-nscq".into()],
        branch if is_debian => {
            vec![format!("nvidia-fabricmanager-{branch}"), format!("libnvidia-nscq-{branch}")]
        }
        branch => vec!["nvidia-fabric-manager".into(), format!("libnvidia-nscq-{branch}")],
    }
}

/// The MIG profiles of one GPU, the largest first, in which order they are sure to fit.
pub fn mig_profiles(variable: &Variable) -> Result<Vec<String>, Diagnostic> {
    let profile = text_that("a MIG profile such as `3g.40gb`", |text| slices(text).is_some());
    let mut all = list(profile).read(variable)?;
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

/// `a100` for `NVIDIA A100-SXM4-80GB`. Slurm wants a part of the name that it detects itself.
pub fn gpu_type(model: &str) -> Option<String> {
    let model = model.to_lowercase();
    let words = model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words: Vec<_> =
        words.skip_while(|it| ["nvidia", "tesla", "geforce", "quadro"].contains(it)).collect();
    let number = words.iter().position(|word| word.contains(|c: char| c.is_ascii_digit()))?;
    Some(words[..=number].join("_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fabric_managers_names_follow_the_branch_and_the_distribution() {
        for (version, is_debian, expected) in [
            ("570.172.08", true, "nvidia-fabricmanager-570 libnvidia-nscq-570"),
            ("570", false, "nvidia-fabric-manager libnvidia-nscq-570"),
            ("580", true, "nvidia-fabricmanager libnvidia-nscq"),
            ("580.95.05", false, "nvidia-fabricmanager libnvidia-nscq"),
        ] {
            let version = Dotted::parse(version, 1..=3).unwrap();
            assert_eq!(fabric_packages(&version, is_debian).join(" "), expected);
        }
    }

    #[test]
    fn types_are_a_part_of_the_detected_name() {
        for (model, kind) in [
            ("NVIDIA A100-SXM4-80GB", Some("a100")),
            ("NVIDIA H100 80GB HBM3", Some("h100")),
            ("Tesla V100-PCIE-16GB", Some("v100")),
            ("NVIDIA GeForce RTX 4090", Some("rtx_4090")),
            ("NVIDIA L40S", Some("l40s")),
            ("Unknown", None),
        ] {
            assert_eq!(gpu_type(model).as_deref(), kind);
        }
    }
}
