//! Our block of sshd_config. It has only `Match` sections, which override the rest from anywhere.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::files::{self, Files, Line};
use super::{KEYS, LoginRules};

pub const CONFIG: &str = "/etc/ssh/sshd_config";
const DROP_INS: &str = "/etc/ssh/sshd_config.d";

const DEFAULT_KEY_FILES: &str = ".ssh/authorized_keys .ssh/authorized_keys2";
const SSSD_KEYS: &str = "/usr/bin/sss_ssh_authorizedkeys";

pub fn wanted(rules: &LoginRules, files: &Files) -> Result<Vec<Line>> {
    let (mut lines, at) = files::without_block(files.get(CONFIG));
    let block = block(rules, &|key| setting(files, &lines, key))?;
    ensure!(block.is_empty() || !lines.is_empty(), "{CONFIG} is missing or empty");
    let at = at.unwrap_or(lines.len());
    files::insert_block(&mut lines, at, &block);
    Ok(lines)
}

fn block(rules: &LoginRules, own: &dyn Fn(&str) -> Option<String>) -> Result<Vec<String>> {
    let (mut block, mut for_all) = (Vec::new(), Vec::new());
    let mut deny = |whom: String| block.extend([format!("Match {whom}"), "  DenyUsers *".into()]);
    if !rules.sources.is_empty() {
        deny(format!("Address *,!{}", rules.sources.join(",!")));
    }
    if !rules.locked.is_empty() {
        deny(format!("User {}", rules.locked.join(",")));
    }
    if rules.keys.values().any(|keys| !keys.is_empty()) {
        let own = own("AuthorizedKeysFile").unwrap_or(DEFAULT_KEY_FILES.into());
        let all = [format!("{KEYS}/%u"), own].into_iter().filter(|files| files != "none");
        for_all.push(format!("  AuthorizedKeysFile {}", all.format(" ")));
    }
    if rules.sssd.is_some() {
        let other = own("AuthorizedKeysCommand").filter(|it| it != "none");
        let other = other.filter(|it| !it.starts_with(SSSD_KEYS)).unwrap_or_default();
        ensure!(other.is_empty(), "sshd gets keys from `{other}`, and cannot ask sssd too");
        for_all.push(format!("  AuthorizedKeysCommand {SSSD_KEYS}"));
        for_all.push("  AuthorizedKeysCommandUser nobody".into());
    }
    if rules.adopt {
        // PAM would run in a helper process, and the job would adopt that and not the session.
        for_all.push("  KbdInteractiveAuthentication no".into());
    }
    let uses_pam = own("UsePAM").is_some_and(|it| it.eq_ignore_ascii_case("yes"));
    ensure!(uses_pam || !(rules.adopt || rules.sssd.is_some()), "sshd needs `UsePAM yes`");
    // It also ends the sections above, for whatever is added to the file later.
    if !block.is_empty() || !for_all.is_empty() {
        block.push("Match all".into());
    }
    Ok([block, for_all].concat())
}

/// The site's own value of a keyword: the first outside any `Match` section.
fn setting(files: &Files, lines: &[Line], key: &str) -> Option<String> {
    let settings = lines.iter().filter_map(|line| {
        let text = files::words(line).join(" ");
        let (name, value) = text.split_once([' ', '='])?;
        Some((name.to_ascii_lowercase(), value.trim_start_matches([' ', '=']).to_owned()))
    });
    settings.take_while(|(name, _)| name != "match").find_map(|(name, value)| {
        if name == "include" && value.contains("sshd_config.d/*.conf") {
            let (none, mut drop_ins) = (Files::default(), files.paths_in(DROP_INS));
            return drop_ins.find_map(|path| setting(&none, files.get(path), key));
        }
        name.eq_ignore_ascii_case(key).then_some(value)
    })
}
