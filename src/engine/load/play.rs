//! Playbooks, `import_playbook` and plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::keywords::{entries, shared_keywords};
use super::role::{Opened, Request, RolePlay};
use super::{Loader, constant, folder_of, given, is_templated, literal, with_extension};
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::engine::Shared;
use crate::engine::actions::unqualified;
use crate::engine::frame::{Frame, Keyword, absolute};
use crate::engine::playbook::{
    Action, Arguments, Control, Hosts, Play, Playbook, RoleTarget, Step, Task,
};
use crate::engine::run::batches;
use crate::engine::scope::{PlayVars, View};
use crate::template::{Scope, find_file};
use crate::value::{Node, Vars};
use crate::{files, modules};

const PLAY_KEYWORDS: [&str; 18] = [
    "fact_path",
    "force_handlers",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "handlers",
    "hosts",
    "max_fail_percentage",
    "order",
    "post_tasks",
    "pre_tasks",
    "roles",
    "serial",
    "strategy",
    "tasks",
    "user",
    "vars_files",
    "vars_prompt",
];

const NOT_FOR_PLAYS: [&str; 4] = ["delegate_facts", "delegate_to", "notify", "when"];

const IMPORTS: [&str; 3] =
    ["import_playbook", "ansible.builtin.import_playbook", "ansible.legacy.import_playbook"];

/// Each of them runs in lockstep, which gives one of the orders that it allows.
const STRATEGIES: [&str; 6] =
    ["linear", "free", "host_pinned", "mitogen_linear", "mitogen_free", "mitogen_host_pinned"];

const PROMPT_KEYWORDS: [&str; 9] =
    ["confirm", "default", "encrypt", "name", "private", "prompt", "salt", "salt_size", "unsafe"];

impl Loader<'_> {
    pub fn playbook(mut self, path: &Path) -> Result<Playbook> {
        let frame = Frame { files: vec![path.into()], ..Frame::default() };
        let plays = self.plays(path, frame);
        self.finish(plays)
    }

    pub fn role_plays(mut self, plays: &[RolePlay]) -> Result<Playbook> {
        let plays = plays.iter().map(|play| self.role_play(play)).collect();
        Ok(Playbook { has_independent_plays: true, ..self.finish(plays)? })
    }

    fn plays(&mut self, path: &Path, mut frame: Frame) -> Vec<Arc<Play>> {
        frame.folders = [folder_of(path)].into();
        self.check_plugin_folders(frame.playbook_dir());
        let Some(file) = self.read(path) else { return Vec::new() };
        if file.is_null() || file.as_list().is_some_and(<[_]>::is_empty) {
            self.refuse(format!("{} holds no play", path.display()), file.place());
        }
        let mut plays = Vec::new();
        for node in self.list(Some(&file), "plays") {
            if !self.has_room(node.place()) {
                break;
            }
            if node.as_map().is_none() {
                self.refuse(format!("expected a play, found {}", node.describe()), node.place());
            } else if let Some(name) = IMPORTS.iter().find_map(|key| node.get(key)) {
                plays.extend(self.import_playbook(node, name, &frame).unwrap_or_default());
            } else {
                plays.push(self.play(node, &frame));
            }
        }
        plays
    }

    fn import_playbook(
        &mut self,
        node: &Node,
        name: &Node,
        outer: &Frame,
    ) -> Option<Vec<Arc<Play>>> {
        self.only(node, ["name", "tags", "vars", "when"].into_iter().chain(IMPORTS), "an import");
        let frame = self.inherit(outer, node, |_| true);
        self.vars = PlayVars::default();
        let evaluated = self.shared.templar.evaluate(name, &self.scope(&frame));
        let file = self.found.keep(evaluated)?.to_string();
        let in_collection = || {
            let (_, folder, rest) = self.find_collection(&file, &frame)?;
            with_extension(&folder.join("playbooks"), &rest.replace('.', "/"))
        };
        let Some(path) = find_file(&frame.folders, "", file.trim()).or_else(in_collection) else {
            let message = format!("cannot find the playbook `{file}`");
            self.found.push(Diagnostic::error(message).at(name.place()));
            return None;
        };
        if frame.files.iter().any(|outer| absolute(outer) == absolute(&path)) {
            self.refuse(format!("{} imports itself", path.display()), name.place());
            return None;
        }
        let frame = self.enter(&frame, &path, name.place())?;
        Some(self.plays(&path, frame))
    }

    /// Whether the inventory, a flag or the configuration makes a matching host local.
    fn reaches_laptop(&self, pattern: &str) -> bool {
        let Shared { options, config, .. } = self.shared;
        let usual = options.connection.as_deref().or(config.connection.as_deref());
        let hosts = View::outside(self.world).hostless().select(pattern).unwrap_or_default();
        hosts.iter().any(|host| {
            let own = self.world.inventory().var(host, "ansible_connection").and_then(literal);
            own.or(usual).map(unqualified) == Some("local")
        })
    }

    fn play(&mut self, node: &Node, outer: &Frame) -> Arc<Play> {
        let shared = shared_keywords().filter(|key| !NOT_FOR_PLAYS.contains(key));
        self.only(node, shared.chain(PLAY_KEYWORDS), "a play");
        let mut frame = self.inherit(outer, node, |key| key != "vars");
        let pattern = node.get("hosts").and_then(literal);
        self.may_write_locally |= matches!(pattern, Some("localhost" | "127.0.0.1"));
        self.is_play_local = self.reaches_laptop(pattern.unwrap_or("all"));
        frame.keywords.extend(given(node, "user").map(|user| (Keyword::RemoteUser, user.clone())));
        let mut vars = given(node, "vars").map(|vars| self.vars(vars)).unwrap_or_default();
        // Those of `import_playbook` are play variables too.
        vars.extend(frame.vars.drain(..).flat_map(|imported| Vars::clone(&imported)));
        self.vars = PlayVars::new(vars);
        let host_vars_files = self.vars_files(node, &frame);

        let entries = self.list(node.get("roles"), "roles");
        let roles: Vec<_> =
            entries.iter().filter_map(|e| self.open_entry(e, &frame, &[])).collect();
        roles.iter().for_each(|opened| self.vars.publish(&opened.role));
        let before = self.steps(node.get("pre_tasks"), &frame);
        let mut middle = self.all_role_steps(&roles, &frame);
        middle.extend(self.steps(node.get("tasks"), &frame));
        let after = self.steps(node.get("post_tasks"), &frame);
        let handlers = self.handlers(node.get("handlers"), &frame);
        self.gathered.handlers.push(handlers);

        self.check_play_settings(node);
        let setting = |key| given(node, key).cloned();
        let hosts = setting("hosts").filter(|hosts| !hosts.as_list().is_some_and(<[_]>::is_empty));
        if hosts.is_none() {
            self.refuse("a play needs `hosts`", node.place());
        }
        let gathering = ["fact_path", "gather_subset", "gather_timeout"];
        let gathering = gathering.into_iter().filter_map(|key| Some((key.into(), setting(key)?)));
        let hosts = Hosts::Pattern(hosts.unwrap_or_else(|| node.clone()));
        let play = self.assemble(hosts, frame, [before, middle, after], gathering, node.place());
        Arc::new(Play {
            name: setting("name"),
            host_vars_files,
            prompts: self.prompts(node),
            serial: setting("serial"),
            order: setting("order"),
            max_fail_percentage: setting("max_fail_percentage"),
            force_handlers: setting("force_handlers"),
            gather_facts: setting("gather_facts"),
            ..play
        })
    }

    fn role_play(&mut self, play: &RolePlay) -> Arc<Play> {
        let place = Source::new(files::BUILT_IN, &play.name).whole();
        let mut frame = Frame { folders: play.search.clone().into(), ..Frame::default() };
        frame.tags.extend(play.tags.iter().map(|tag| constant(tag, &place)));
        frame.keywords.extend(play.r#become.then(|| (Keyword::Become, constant(true, &place))));
        self.vars = PlayVars::default();
        let mut roles = Vec::new();
        for role in &play.roles {
            let request = Request {
                target: RoleTarget { name: role.name_or_path.clone(), ..RoleTarget::default() },
                place: role.place.as_ref().unwrap_or(&place),
                entry: None,
                include_vars: None,
                is_included: false,
            };
            roles.extend(self.open_role(request, &frame, &[]));
        }
        roles.iter().for_each(|opened| self.vars.publish(&opened.role));
        let sections = [Vec::new(), self.all_role_steps(&roles, &frame), Vec::new()];
        let hosts = Hosts::Listed(play.hosts.clone());
        Arc::new(Play {
            name: Some(constant(&play.name, &place)),
            gather_facts: Some(constant(play.gather_facts, &place)),
            ..self.assemble(hosts, frame, sections, std::iter::empty(), &place)
        })
    }

    fn all_role_steps(&mut self, roles: &[Opened], frame: &Frame) -> Vec<Step> {
        roles.iter().flat_map(|opened| self.role_steps(opened, frame)).collect()
    }

    /// A play of these tasks, with every setting at its default.
    fn assemble(
        &mut self,
        hosts: Hosts,
        frame: Frame,
        sections: [Vec<Step>; 3],
        gathering: impl Iterator<Item = (Arc<str>, Node)>,
        place: &Place,
    ) -> Play {
        let gathered = std::mem::take(&mut self.gathered);
        let mut gather_frame = frame.clone();
        gather_frame.keywords.retain(|(keyword, _)| *keyword != Keyword::RunOnce);
        if frame.tags.is_empty() {
            gather_frame.tags.push(constant("always", place));
        }
        let gather = Arc::new(Task {
            name: Some(constant("Gathering Facts", place)),
            action_name: "gather_facts".into(),
            action: Action::Module(modules::find("setup").expect("`setup` is a module")),
            arguments: Arguments { named: gathering.collect(), ..Arguments::default() },
            place: place.clone(),
            frame: Arc::new(gather_frame),
            control: Control { opens_play: true, ..Control::default() },
        });
        self.check_task(&gather);
        let play = Play {
            name: None,
            hosts,
            frame: Arc::new(frame),
            vars: self.vars.clone(),
            host_vars_files: Vec::new(),
            prompts: Vec::new(),
            serial: None,
            order: None,
            max_fail_percentage: None,
            force_handlers: None,
            gather_facts: None,
            gather,
            steps: sections.map(|steps| Step::Section(steps.into())).into(),
            handlers: gathered.handlers,
            off_limits: gathered.off_limits,
        };
        self.check_notifications(&play);
        play
    }

    fn check_play_settings(&mut self, node: &Node) {
        for (key, _, setting) in entries(node).filter(|(.., setting)| !setting.is_null()) {
            match (key, literal(setting)) {
                ("strategy", name) => {
                    let short = name.and_then(|name| name.rsplit('.').next());
                    if !short.is_some_and(|short| STRATEGIES.contains(&short)) {
                        let refusal = Diagnostic::unparsable("this strategy is not supported")
                            .with_hint("use `linear` or `free`");
                        self.found.push(refusal.at(setting.place()));
                    }
                }
                ("order", Some(name)) => {
                    self.found.keep(batches::sort(&mut [], name, setting));
                }
                ("serial", Some(size)) => {
                    self.found.keep(batches::split(&[], &size.into(), setting));
                }
                ("hosts" | "order" | "serial" | "max_fail_percentage" | "gather_facts", _) => {
                    self.template(setting);
                }
                _ => {}
            }
        }
    }

    /// Reads `vars_files` as far as that needs no host, and returns them if it may need one.
    fn vars_files(&mut self, play: &Node, frame: &Frame) -> Vec<Node> {
        let Some(list) = given(play, "vars_files") else { return Vec::new() };
        let entries = list.as_list().unwrap_or(std::slice::from_ref(list));
        let varies = |entry: &Node| {
            is_templated(entry) || entry.as_list().is_some_and(|any| any.iter().any(is_templated))
        };
        for entry in entries {
            self.template(entry);
            match vars_file(self.shared, entry, &self.scope(frame)) {
                Ok(vars) => {
                    self.check_vars(&vars);
                    self.vars.files = self.vars.files.iter().cloned().chain([vars]).collect();
                }
                Err(_) if varies(entry) => {}
                Err(error) => drop(self.found.keep::<()>(Err(error))),
            }
        }
        if entries.iter().any(varies) { entries.to_vec() } else { Vec::new() }
    }

    fn prompts(&mut self, play: &Node) -> Vec<Node> {
        let Some(list) = given(play, "vars_prompt") else { return Vec::new() };
        let prompts = list.as_list().unwrap_or(std::slice::from_ref(list));
        for prompt in prompts {
            self.only(prompt, PROMPT_KEYWORDS.into_iter(), "`vars_prompt`");
            if given(prompt, "name").is_none() {
                self.refuse("a prompt needs a `name`", prompt.place());
            }
        }
        prompts.to_vec()
    }
}

/// The variables of one entry of `vars_files`: a name, or a list of which the first found counts.
pub fn vars_file(shared: &Shared, entry: &Node, scope: &Arc<dyn Scope>) -> Result<Arc<Vars>> {
    let mut names = Vec::new();
    for name in entry.as_list().unwrap_or(std::slice::from_ref(entry)) {
        let name = shared.templar.evaluate(name, scope)?.to_string();
        let path: Option<PathBuf> = find_file(&scope.search_path(), "vars", &name);
        if let Some(path) = path.filter(|path| files::is_file(path)) {
            return shared.vars_file(&path);
        }
        names.push(name);
    }
    let message = format!("cannot find the file of variables `{}`", names.join("` or `"));
    Err(Diagnostic::error(message).at(entry.place()).into())
}
