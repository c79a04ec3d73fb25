//! The variables of a play that are settled only as it runs.

use std::sync::Arc;

use anyhow::Result;

use super::{Host, Runner};
use crate::diagnostic::Diagnostic;
use crate::engine::frame::to_flag;
use crate::engine::playbook::Play;
use crate::engine::scope::{PlayVars, View};
use crate::engine::{Engine, load};
use crate::secret::conceal;
use crate::template::{Var, is_undefined, overlay};
use crate::value::{Data, Node, Value};

/// The magic variables that list the hosts which have not failed.
pub const HOST_LISTS: [&str; 3] = ["ansible_play_hosts", "ansible_play_batch", "play_hosts"];

impl Runner<'_> {
    /// Brings the play's variables up to date for the next task.
    pub(super) fn refresh_vars(&mut self) -> Result<()> {
        if std::mem::take(&mut self.are_hosts_stale) {
            let is_in = |host: &&Host| !self.engine.has_failed(host) && !self.gone.contains(*host);
            let list = |hosts: &[Host]| Value::from_iter(hosts.iter().filter(is_in).cloned());
            let (all, batch) = (list(self.all), list(self.batch));
            let vars = Arc::make_mut(&mut self.vars);
            for (name, hosts) in HOST_LISTS.into_iter().zip([all, batch.clone(), batch]) {
                vars.set_magic(name, hosts);
            }
        }
        let awaiting = std::mem::take(&mut self.awaiting_files);
        self.read_vars_files(&awaiting)
    }

    /// Reads the `vars_files` whose names differ between hosts.
    pub(super) fn read_vars_files(&mut self, hosts: &[Host]) -> Result<()> {
        if self.play.host_vars_files.is_empty() || hosts.is_empty() {
            return Ok(());
        }
        self.awaiting_files.clear();
        let mut found = Vec::new();
        for host in hosts {
            let mut vars = PlayVars::clone(&self.vars);
            (vars.files, vars.host_files) = Default::default();
            let mut is_complete = true;
            for entry in &self.play.host_vars_files {
                let view = View::new(&self.engine.world, &Arc::new(vars.clone()), &self.play.frame);
                match load::vars_file(&self.shared, entry, &(view.of(host) as _)) {
                    Ok(file) => vars.files = vars.files.iter().cloned().chain([file]).collect(),
                    // It may be a fact that is not gathered yet.
                    Err(error) if is_undefined(&error) => is_complete = false,
                    Err(error) => return Err(error),
                }
            }
            self.awaiting_files.extend((!is_complete).then(|| Arc::clone(host)));
            found.push((Arc::clone(host), vars.files));
        }
        Arc::make_mut(&mut Arc::make_mut(&mut self.vars).host_files).extend(found);
        Ok(())
    }
}

/// Asks for the play's `vars_prompt`, except for the variables that `-e` sets.
pub async fn prompt(engine: &Engine, play: &Play, vars: &mut PlayVars) -> Result<()> {
    for entry in &play.prompts {
        let scope = View::new(&engine.world, &Arc::new(vars.clone()), &play.frame).hostless();
        let value = |key| entry.get(key).map(|node| engine.templar().evaluate(node, &scope));
        let text = |key| anyhow::Ok(value(key).transpose()?.map(|value| value.to_string()));
        let flag = |key| match (value(key).transpose()?, entry.get(key)) {
            (Some(value), Some(node)) => anyhow::Ok(Some(to_flag(&value, node)?)),
            _ => Ok(None),
        };
        let name = text("name")?.unwrap_or_default();
        if engine.options().extra_vars.contains_key(name.as_str()) {
            continue;
        }
        let is_private = flag("private")?.unwrap_or(true);
        let question = match (text("prompt")?.unwrap_or_else(|| name.clone()), text("default")?) {
            (question, Some(default)) if !is_private => format!("{question} [{default}]"),
            (question, _) => question,
        };
        let ask = |question| engine.shared.ask(question, is_private);
        let mut answer = ask(question.clone()).await?;
        while flag("confirm")? == Some(true) && ask(format!("Again: {question}")).await? != answer {
            answer = ask(format!("The answers differ. {question}")).await?;
        }
        let mut answer = match (answer, value("default").transpose()?) {
            (Some(typed), default) if !typed.is_empty() || default.is_none() => typed.into(),
            (_, Some(default)) => default,
            (_, None) => {
                let refusal =
                    Diagnostic::error(format!("there is no terminal to ask for `{name}`"));
                let hint = format!("pass it with -e {name}=VALUE");
                return Err(refusal.at(entry.place()).with_hint(hint).into());
            }
        };
        if is_private {
            conceal(&answer.to_string());
        }
        if let Some(scheme) = text("encrypt")? {
            let given =
                [("answer", answer), ("scheme", scheme.into()), ("salt", text("salt")?.into())];
            let scope =
                overlay(&scope, given.map(|(name, value)| (name.into(), Var::Value(value))));
            let hash = "answer | password_hash(scheme, salt)";
            answer = engine.templar().expression(hash, entry.place(), &scope)?;
        }
        let answer = Node::new(Data::Literal(answer), entry.place().clone());
        Arc::make_mut(&mut vars.vars).insert(name.into(), answer);
    }
    Ok(())
}
