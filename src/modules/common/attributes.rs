//! A file's owner, group, mode and SELinux context.

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, de};

use super::{AccountId, FileMode, Identity, join};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, FileKind, Found, Metadata, Observed, Probe, Stat};
use crate::modules::Action;
use crate::value::{Map, Value};

/// Use it as `#[serde(rename = "..attributes")] attributes: Attributes`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Attributes {
    #[serde(deserialize_with = "one_account")]
    pub owner: Option<String>,
    #[serde(deserialize_with = "one_account")]
    pub group: Option<String>,
    pub mode: Option<FileMode>,
    pub seuser: Option<String>,
    pub serole: Option<String>,
    pub setype: Option<String>,
    pub selevel: Option<String>,
    pub unsafe_writes: bool,
}

/// To `chown`, what follows a colon would be a group.
fn one_account<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match String::deserialize(deserializer)? {
        name if name.contains(':') => {
            Err(de::Error::custom("a name has no colon: give `owner` and `group` apart"))
        }
        name => Ok(Some(name)),
    }
}

impl Attributes {
    /// Mode 0644, whatever the umask.
    pub fn readable() -> Self {
        Self { mode: Some(FileMode::Exact(0o644)), ..Self::default() }
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref().filter(|name| !name.is_empty())
    }

    pub fn group(&self) -> Option<&str> {
        self.group.as_deref().filter(|name| !name.is_empty())
    }

    pub fn with_mode(&self, mode: Option<FileMode>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// What [`Attributes::created`] reads, to ask for it along with other facts.
    pub fn creation_probes(&self) -> Vec<Probe> {
        let owner = self.owner().map(|name| Probe::of(AccountId::User(name.into())));
        let group = self.group().map(|name| Probe::of(AccountId::Group(name.into())));
        [Probe::of(Identity)].into_iter().chain(owner).chain(group).collect()
    }

    /// What a new file or folder will be like.
    pub fn created(&self, seen: &Observed, kind: FileKind) -> Result<Metadata> {
        seen.need(self.creation_probes())?;
        let user = seen.get(&Identity)?;
        let mode = match kind {
            FileKind::Link => 0o777,
            FileKind::Directory => 0o777 & !user.umask,
            _ => 0o666 & !user.umask,
        };
        let fresh = Metadata {
            uid: Some(user.uid),
            gid: Some(user.gid),
            owner: user.name,
            group: user.group,
            readable: true,
            writable: true,
            ..Metadata::new(kind, mode)
        };
        self.applied(seen, &fresh)
    }

    /// What a file will be like once it has these attributes.
    pub fn applied(&self, seen: &Observed, current: &Metadata) -> Result<Metadata> {
        let mut next = current.clone();
        if let Some(name) = self.owner() {
            settle(seen, AccountId::User, name, &mut next.owner, &mut next.uid)?;
        }
        if let Some(name) = self.group() {
            settle(seen, AccountId::Group, name, &mut next.group, &mut next.gid)?;
        }
        if let Some(mode) = self.mode.as_ref().filter(|_| current.kind != FileKind::Link) {
            let umask = if mode.uses_umask() { seen.get(&Identity)?.umask } else { 0 };
            next.mode = mode.apply(current.mode, current.is_dir(), umask);
        }
        Ok(next)
    }

    /// The actions that give these attributes to what is at the path, and what it is then like.
    /// A link is not followed.
    pub fn reconcile(
        &self,
        seen: &Observed,
        path: &str,
        current: &Metadata,
    ) -> Result<(Vec<Action>, Metadata)> {
        let next = self.applied(seen, current)?;
        let details = Self::differences(current, &next);
        let mut actions = Vec::new();
        if !details.is_empty() {
            let change = Change { details, ..Change::new(Verb::Modify, path) };
            let effect = Effect::becomes(Stat(path.into()), Found::Present(next.clone()));
            actions.push(Action::run(change, self.command(path, &next)).with_effect(effect));
        }
        actions.extend(self.relabel(seen, path)?);
        Ok((actions, next))
    }

    /// Sets the attributes that were asked for, whatever the file has now.
    pub fn command(&self, path: &str, wanted: &Metadata) -> Command {
        Command::script(include_str!("scripts/attributes.sh"), self.script_arguments(wanted))
            .arg(path)
    }

    /// The arguments of `chown` and of `chmod`, empty if they have nothing to do.
    pub fn script_arguments(&self, wanted: &Metadata) -> [String; 2] {
        let group = self.group().map(|group| format!(":{group}")).unwrap_or_default();
        let has_mode = self.mode.is_some() && wanted.kind != FileKind::Link;
        // With fewer than five digits, GNU chmod leaves a folder's setgid bit alone.
        let mode = if has_mode { format!("{:05o}", wanted.mode) } else { String::new() };
        [format!("{}{group}", self.owner().unwrap_or_default()), mode]
    }

    /// Sets the parts of the SELinux context that were asked for, on a host that has SELinux.
    pub fn relabel(&self, seen: &Observed, path: &str) -> Result<Option<Action>> {
        self.relabel_with(seen, path, false)
    }

    /// The same for a folder and all that is under it.
    pub fn relabel_tree(&self, seen: &Observed, folder: &str) -> Result<Option<Action>> {
        self.relabel_with(seen, folder, true)
    }

    fn relabel_with(&self, seen: &Observed, path: &str, is_tree: bool) -> Result<Option<Action>> {
        let wanted = [&self.seuser, &self.serole, &self.setype, &self.selevel];
        if wanted.iter().all(|part| part.is_none()) {
            return Ok(None);
        }
        let output = seen.query(&Self::contexts(path, is_tree))?;
        let text = output.text();
        let Some((current, default)) = text.split_once('\0') else { return Ok(None) };
        let part =
            |context: &str, index| context.trim().splitn(4, ':').nth(index).map(String::from);
        let mut options = Vec::new();
        for (index, (flag, wanted)) in ["-u", "-r", "-t", "-l"].into_iter().zip(wanted).enumerate()
        {
            let is_default = wanted.as_deref() == Some("_default");
            ensure!(!(is_default && is_tree), "`recurse` cannot set `_default`: run restorecon -R");
            let wanted = if is_default { part(default, index) } else { wanted.clone() };
            // A file that is yet to be made has one empty line.
            let mut held = current.trim_end().split('\n').map(|context| part(context, index));
            if let Some(wanted) = wanted.filter(|it| held.any(|held| held.as_ref() != Some(it))) {
                options.extend([flag.to_owned(), wanted]);
            }
        }
        let subject = if is_tree { join(path, "**") } else { path.to_owned() };
        let change = Change::new(Verb::Modify, subject)
            .with_detail(format!("context {}", options.join(" ")));
        let command = Command::new(["chcon", if is_tree { "-hR" } else { "-h" }]);
        Ok((!options.is_empty())
            .then(|| Action::run(change, command.args(options).args(["--", path]))))
    }

    pub fn contexts(path: &str, is_tree: bool) -> Command {
        Command::script(include_str!("scripts/context.sh"), [path]).args(is_tree.then_some("tree"))
    }

    /// Such as `mode 0644 -> 0600`.
    pub fn differences(before: &Metadata, after: &Metadata) -> Vec<String> {
        let fields = |file: &Metadata| {
            [file.owner.clone(), file.group.clone(), format!("{:04o}", file.mode)].into_iter()
        };
        itertools::izip!(["owner", "group", "mode"], fields(before), fields(after))
            .filter(|(_, before, after)| before != after)
            .map(|(name, before, after)| format!("{name} {before} -> {after}"))
            .collect()
    }

    /// For a new file's line in a plan: `slurm:slurm 0644`.
    pub fn summary(file: &Metadata) -> String {
        format!("{}:{} {:04o}", file.owner, file.group, file.mode)
    }

    /// The keys by which Ansible's results describe a file.
    pub fn data(file: &Metadata) -> Map {
        let state = match file.kind {
            FileKind::Link => "link",
            FileKind::Directory => "directory",
            _ if file.links > 1 => "hard",
            _ => "file",
        };
        Map::new()
            .with("uid", file.uid.map_or(Value::Unknown, Value::from))
            .with("gid", file.gid.map_or(Value::Unknown, Value::from))
            .with("owner", &file.owner)
            .with("group", &file.group)
            .with("mode", format!("0{:03o}", file.mode))
            .with("state", state)
            .with("size", file.size)
    }
}

/// Moves a file's owner or group to the `wanted` name or number.
fn settle(
    seen: &Observed,
    account: fn(String) -> AccountId,
    wanted: &str,
    name: &mut String,
    id: &mut Option<u32>,
) -> Result<()> {
    if wanted == name {
        return Ok(());
    }
    // Two names may share a number, as they do where a directory service ignores case.
    let wanted_id = match wanted.parse() {
        Ok(number) => Some(number),
        Err(_) => seen.get(&account(wanted.into()))?,
    };
    if wanted_id.is_none() || wanted_id != *id {
        (*name, *id) = (wanted.to_owned(), wanted_id);
    }
    Ok(())
}
