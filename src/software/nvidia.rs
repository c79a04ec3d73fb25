//! NVIDIA's rules: the names of the driver's packages, and how a GPU can be split.

use itertools::Itertools;

use std::cmp::Reverse;

use super::Dotted;
use crate::diagnostic::Diagnostic;
use crate::variables::form::{list, text_that};
use crate::variables::{Variable, is_word};

/// From this branch on, NVIDIA's own default is the open kernel modules.
const FIRST_OPEN_BRANCH: u32 = 560;

/// Before this branch, the names of Fabric Manager's and IMEX's packages end in the branch.
const FIRST_PLAIN_BRANCH: u32 = 580;

const SLICES_PER_GPU: u32 = 7;

/// The first one is in NVIDIA's repository alone, so its versions are NVIDIA's.
pub fn driver_packages(
    version: &Dotted,
    has_open_modules: Option<bool>,
    is_debian: bool,
) -> Vec<String> {
    let is_open = has_open_modules.unwrap_or(version.major() >= FIRST_OPEN_BRANCH);
    let driver = if is_open { "nvidia-open" } else { "cuda-drivers" };
    // The rpms require it in any version, and dnf sees every branch. apt's pin covers it.
    let helper = (!is_debian).then_some("nvidia-modprobe");
    [driver].into_iter().chain(helper).map(Into::into).collect()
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

pub fn imex_packages(version: &Dotted) -> Vec<String> {
    match version.major() {
        FIRST_PLAIN_BRANCH.. => vec!["nvidia-imex".into()],
        branch => vec![format!("nvidia-imex-{branch}")],
    }
}

/// The tests of `dcgmi diag`, which are built for each major version of CUDA.
pub fn dcgm_test_packages(driver: &Dotted, has_open_modules: bool) -> Vec<String> {
    let cudas: &[u32] = match driver.major() {
        ..525 => &[11],
        525..580 => &[12],
        _ if has_open_modules => &[13],
        // CUDA 13 has dropped Volta and older, which only the proprietary modules drive.
        _ => &[12, 13],
    };
    let names = |cuda| {
        ["", "proprietary-"].map(|kind| format!("datacenter-gpu-manager-4-{kind}cuda{cuda}"))
    };
    cudas.iter().flat_map(names).collect()
}

/// Whether the kernel may count this GPU's memory as its own, as with a GH200 or a GB200.
pub fn has_coherent_memory(model: &str) -> bool {
    gpu_type(model).is_some_and(|it| it.starts_with("gh") || it.starts_with("gb"))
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
    Some(split_model(model)?.0)
}

/// `a100_80gb`. It tells apart the GPUs of one type that a job could not use in each other's place.
pub fn exact_gpu_type(model: &str) -> Option<String> {
    let (kind, rest) = split_model(model)?;
    let is_memory =
        |word: &&String| word.strip_suffix("gb").is_some_and(|it| it.parse::<u16>().is_ok());
    let variant = rest.iter().find(is_memory).or(rest.first());
    Some([&kind].into_iter().chain(variant).join("_"))
}

/// The type, and the words after it.
fn split_model(model: &str) -> Option<(String, Vec<String>)> {
    let model = model.to_lowercase();
    let words = model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words = words.skip_while(|it| ["nvidia", "tesla", "geforce", "quadro"].contains(it));
    let mut words: Vec<_> = words.map(String::from).collect();
    let number = words.iter().position(|word| word.contains(|c: char| c.is_ascii_digit()))?;
    let rest = words.split_off(number + 1);
    Some((words.join("_"), rest))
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
    fn the_other_names_follow_the_branch_too() {
        let [old, new] = ["570.172.08", "580"].map(|it| Dotted::parse(it, 1..=3).unwrap());
        assert_eq!(driver_packages(&old, None, true), ["nvidia-open"]);
        assert_eq!(driver_packages(&old, Some(false), false), ["cuda-drivers", "nvidia-modprobe"]);
        assert_eq!([&old, &new].map(imex_packages), [["nvidia-imex-570"], ["nvidia-imex"]]);
        let tests = |driver, is_open| {
            dcgm_test_packages(driver, is_open).join(" ").replace("datacenter-gpu-manager-4-", "")
        };
        assert_eq!(tests(&old, true), "cuda12 proprietary-cuda12");
        assert_eq!(tests(&new, true), "cuda13 proprietary-cuda13");
        assert_eq!(tests(&new, false), "cuda12 proprietary-cuda12 cuda13 proprietary-cuda13");
    }

    #[test]
    fn types_are_a_part_of_the_detected_name() {
        for (model, kind) in [
            ("NVIDIA A100-SXM4-80GB", Some("a100")),
            ("NVIDIA H100 80GB HBM3", Some("h100")),
            ("Tesla V100-PCIE-16GB", Some("v100")),
            ("NVIDIA GeForce RTX 4090", Some("rtx_4090")),
            ("NVIDIA L40S", Some("l40s")),
            ("NVIDIA H200", Some("h200")),
            ("NVIDIA GH200 480GB", Some("gh200")),
            ("NVIDIA GeForce RTX 2080 SUPER", Some("rtx_2080")),
            ("Unknown", None),
        ] {
            assert_eq!(gpu_type(model).as_deref(), kind);
        }
    }
}
