//! The `mount` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::lines::Lines;
use crate::event::{Change, Diff, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{
    Attributes, HostPath, Write, WriteOptions, create_folders, join, one_line, yes,
};
use crate::modules::{Action, Decision, Module};

/// It mounts first and writes fstab afterwards, so an entry that does not work is never left to
/// stop the next boot.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    /// The mount point.
    #[serde(alias = "name")]
    path: HostPath,
    /// `mounted`, `present` (only in fstab), `ephemeral` (not in fstab), `remounted`, `unmounted`,
    /// `absent` or `absent_from_fstab`.
    state: State,
    /// The device or share. If it names another export than the mounted one, that is unmounted.
    src: Option<String>,
    /// The file system's type.
    fstype: Option<String>,
    /// The mount options. By default `defaults`.
    opts: Option<String>,
    /// Keeps the options out of results and diffs.
    #[serde(default)]
    opts_no_log: bool,
    /// The fifth field of fstab.
    #[serde(default)]
    dump: u32,
    /// The order of checks at boot. 0 is none.
    #[serde(default)]
    passno: u32,
    /// Off adds `noauto` to the options.
    #[serde(default = "yes")]
    boot: bool,
    /// The file to edit in place of `/etc/fstab`.
    fstab: Option<String>,
    /// Keeps a copy of the old fstab.
    #[serde(default)]
    backup: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Mounted,
    Present,
    Ephemeral,
    Remounted,
    Unmounted,
    Absent,
    AbsentFromFstab,
}

/// The source of what is mounted at a path. Only the kernel's table is read, since touching the
/// mount of a dead server would hang.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MountedAt(pub String);

impl Fact for MountedAt {
    type Answer = Option<String>;

    fn command(_keys: &[Self]) -> Command {
        Command::new(["cat", "/proc/self/mounts"])
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let table = output.check()?.text();
        let source = |key: &Self| {
            let point = escape(&key.0);
            table.lines().map(fields).rfind(|mount| mount.get(1) == Some(&&*point))
        };
        Ok(keys.iter().map(|key| source(key).map(|mount| mount[0].into())).collect())
    }
}

impl Module for Mount {
    const NAMES: &[&str] = &["ansible.posix.mount", "ansible.builtin.mount"];
    const SUMMARY: &str = "Mounts a file system, and keeps its line in fstab.";
    const RESULTS: &[&str] = &["dump", "fstab", "fstype", "name", "opts", "passno", "src"];

    fn check(&self) -> Result<()> {
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let defines = matches!(self.state, State::Mounted | State::Present | State::Ephemeral);
        let is_defined = is_given(&self.src) && is_given(&self.fstype);
        ensure!(!defines || is_defined, "this `state` needs `src` and `fstype`");
        ensure!(!self.path.as_written().is_empty(), "`path` is empty");
        one_line("src", &self.src)?;
        one_line("opts", &self.opts)
    }

    fn probes(&self) -> Vec<Probe> {
        [vec![Probe::of(MountedAt(self.path.guess()))], Write::edit_probes(self.fstab())].concat()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.path.resolve(seen)?;
        let mut fstab = Lines::read(seen, self.fstab())?;
        let had_password = fstab.text().contains("password=");
        match self.state {
            State::Mounted | State::Present => self.enter(&mut fstab.lines, &path),
            State::Absent | State::AbsentFromFstab => {
                fstab.lines.retain(|line| !self.is_own(line, &path));
            }
            State::Ephemeral | State::Remounted | State::Unmounted => {}
        }
        let mut actions = self.mounting(seen, &path, fstab.is_edited())?;
        let options = WriteOptions { backup: self.backup, ..WriteOptions::default() };
        actions.extend(fstab.save(seen, &options)?);
        if self.opts_no_log || had_password || fstab.text().contains("password=") {
            let diffs =
                actions.iter_mut().filter_map(|action| action.change.as_mut()?.diff.as_mut());
            diffs.for_each(|diff| *diff = Diff::Withheld("secret"));
        }
        Ok(Decision::of(actions)
            .with("name", path)
            .with("src", self.src.clone())
            .with("fstype", self.fstype.clone())
            .with("opts", (!self.opts_no_log).then(|| self.options()))
            .with("dump", self.dump.to_string())
            .with("passno", self.passno.to_string())
            .with("fstab", self.fstab()))
    }
}

impl Mount {
    fn fstab(&self) -> &str {
        self.fstab.as_deref().unwrap_or("/etc/fstab")
    }

    fn source(&self) -> &str {
        self.src.as_deref().unwrap_or_default()
    }

    fn options(&self) -> String {
        let options = self.opts.as_deref().filter(|opts| !opts.is_empty()).unwrap_or("defaults");
        let is_marked = self.boot || options.split(',').any(|option| option == "noauto");
        if is_marked { options.into() } else { format!("{options},noauto") }
    }

    fn is_own(&self, line: &str, path: &str) -> bool {
        let [source, point, kind, ..] = fields(line)[..] else { return false };
        // All swap areas have the same mount point.
        let is_other_swap = kind == "swap" && self.src.is_some() && source != escape(self.source());
        HostPath::from(point).guess() == escape(path) && !is_other_swap
    }

    fn enter(&self, lines: &mut Vec<String>, path: &str) {
        let (dump, passno) = (self.dump.to_string(), self.passno.to_string());
        let kind = self.fstype.as_deref().unwrap_or_default();
        let wanted = [self.source(), path, kind, &self.options(), &dump, &passno].map(escape);
        if !lines.iter().any(|line| self.is_own(line, path)) {
            lines.push(wanted.join(" "));
        }
        for line in lines.iter_mut().filter(|line| self.is_own(line, path)) {
            let mut old = fields(line);
            old.resize(6, "0");
            old[1] = &wanted[1];
            if old != wanted {
                *line = wanted.join(" ");
            }
        }
    }

    fn mounting(&self, seen: &Observed, path: &str, is_edited: bool) -> Result<Vec<Action>> {
        let leaves_mounts = match self.state {
            State::Present | State::AbsentFromFstab => true,
            State::Absent => !is_edited,
            _ => false,
        };
        if leaves_mounts {
            return Ok(Vec::new());
        }
        let mounted = mounted_at(seen, path)?;
        let subject = format!("mount {path}");
        let mount = |verb: &str| {
            let kind = self.fstype.as_deref().unwrap_or_default();
            let arguments = [verb, path, self.source(), kind, &self.options()];
            Command::script(include_str!("scripts/mount.sh"), arguments)
        };
        let remount =
            |command| Action::run(Change::new(Verb::Run, &subject).with_detail("remount"), command);
        let mut actions = Vec::new();
        match (self.state, mounted) {
            (State::Remounted, _) => {
                let options = self.opts.iter().filter(|opts| *opts != "defaults");
                let options =
                    itertools::join(["remount"].into_iter().chain(options.map(|o| &**o)), ",");
                actions.push(remount(Command::new(["mount", "-o", &options, "--", path])));
            }
            (State::Unmounted | State::Absent, mounted) => {
                if mounted.is_some() {
                    let change = Change::new(Verb::Remove, &subject);
                    let unmount = Action::run(change, Command::new(["umount", "--", path]));
                    actions
                        .push(unmount.with_effect(Effect::becomes(MountedAt(path.into()), None)));
                }
                if self.state == State::Absent && seen.stat(path)?.is_some_and(|at| at.is_dir()) {
                    let remove = Command::new(["rmdir", "--ignore-fail-on-non-empty", "--", path]);
                    actions.push(Action::run(None, remove));
                }
            }
            (State::Ephemeral, Some(source)) => {
                let is_bind = self.options().split(',').any(|option| option.ends_with("bind"));
                let is_same = is_bind || source == escape(self.source());
                ensure!(is_same, "{path} already has {source} mounted");
                actions.push(remount(mount("remount")));
            }
            // A remount would succeed, and leave the old export in place.
            (_, Some(old)) if is_edited && is_other_export(&old, &escape(self.source())) => {
                let change = Change::new(Verb::Modify, &subject)
                    .with_detail(format!("{old} -> {}", self.source()));
                let effect = Effect::becomes(MountedAt(path.into()), Some(escape(self.source())));
                let effects = vec![effect, Effect::unforeseeable()];
                actions.push(Action { effects, ..Action::run(change, mount("replace")) });
            }
            (_, Some(_)) => actions.extend(is_edited.then(|| remount(mount("remount")))),
            (_, None) => {
                if seen.stat(path)?.is_none() {
                    actions = create_folders(seen, path, &Attributes::default())?;
                }
                let change = Change::new(Verb::Add, &subject).with_detail(self.source());
                let effect = Effect::becomes(MountedAt(path.into()), Some(escape(self.source())));
                // Nobody can tell what is on it.
                let effects = vec![effect, Effect::unforeseeable()];
                actions.push(Action { effects, ..Action::run(change, mount("mount")) });
            }
        }
        Ok(actions)
    }
}

/// The kernel lists a mount under its path with links resolved.
fn mounted_at(seen: &Observed, path: &str) -> Result<Option<String>> {
    if let Some(source) = seen.get(&MountedAt(path.into()))? {
        return Ok(Some(source));
    }
    let resolved = seen.query(&Command::new(["realpath", "-m", "--", path]))?;
    seen.get(&MountedAt(resolved.check()?.text().trim_end_matches('\n').into()))
}

/// Of two sources such as `server:/home`. A server has many names, so only the folders count.
fn is_other_export(old: &str, new: &str) -> bool {
    let folder = |source: &str| source.rsplit_once(":/").map(|(_, path)| join("/", path));
    folder(old).zip(folder(new)).is_some_and(|(old, new)| old != new)
}

/// Those of a line of fstab, up to any comment.
fn fields(line: &str) -> Vec<&str> {
    line.split_whitespace().take_while(|field| !field.starts_with('#')).collect()
}

fn escape(field: &str) -> String {
    field.replace('\\', r"\134").replace(' ', r"\040").replace('\t', r"\011").replace('\n', r"\012")
}
