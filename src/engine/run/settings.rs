//! A play's own keywords, which are evaluated with no host.

use std::sync::Arc;

use anyhow::Result;

use super::{Host, batches};
use crate::config::Gathering;
use crate::diagnostic::Diagnostic;
use crate::engine::Engine;
use crate::engine::frame::{to_flag, to_names, to_number};
use crate::engine::playbook::{Hosts, Play};
use crate::engine::scope::{PlayVars, View};
use crate::template::Templar;
use crate::value::{Node, Value};

pub struct Settings<'a> {
    pub engine: &'a Engine,
    pub templar: &'a Templar,
    pub play: &'a Play,
    pub vars: Arc<PlayVars>,
}

impl Settings<'_> {
    pub fn value(&self, node: &Node) -> Result<Value> {
        let scope = View::new(&self.engine.world, &self.vars, &self.play.frame).hostless();
        self.templar.evaluate(node, &scope)
    }

    pub fn flag(&self, node: &Option<Node>) -> Result<Option<bool>> {
        let Some(node) = node else { return Ok(None) };
        match self.value(node)? {
            Value::Omit | Value::Null => Ok(None),
            value => Ok(Some(to_flag(&value, node)?)),
        }
    }

    fn pattern(&self, node: &Node) -> Result<String> {
        Ok(to_names(&self.value(node)?).join(","))
    }

    pub fn title(&self) -> String {
        let named = |node: &Node| match self.value(node) {
            Ok(name) => name.to_string(),
            Err(_) => node.spelled().unwrap_or_default().into(),
        };
        match (&self.play.name, &self.play.hosts) {
            (Some(name), _) => named(name),
            (None, Hosts::Pattern(node)) => self.pattern(node).unwrap_or_default(),
            (None, Hosts::Listed(_)) => String::new(),
        }
    }

    /// The play's hosts, the failed ones too, and warnings about its pattern.
    pub fn hosts(&self) -> Result<(Vec<Host>, Vec<Diagnostic>)> {
        let (hosts, warnings) = match &self.play.hosts {
            Hosts::Listed(hosts) => (hosts.clone(), Vec::new()),
            Hosts::Pattern(node) => {
                let selection = self.engine.inventory().select(&self.pattern(node)?)?;
                let warning = |part| Diagnostic::warning(format!("`{part}` matches no host"));
                let unmatched = selection.unmatched.iter();
                (selection.hosts, unmatched.map(|part| warning(part).at(node.place())).collect())
            }
        };
        let mut hosts = self.engine.within_limit(hosts)?;
        hosts.retain(|host| !self.engine.excluded.contains(host));
        Ok((hosts, warnings))
    }

    pub fn in_order(&self, mut hosts: Vec<Host>) -> Result<Vec<Host>> {
        if let Some(node) = &self.play.order {
            batches::sort(&mut hosts, &self.value(node)?.to_string(), node)?;
        }
        Ok(hosts)
    }

    pub fn gathering(&self) -> Result<Gathering> {
        Ok(match (self.flag(&self.play.gather_facts)?, self.engine.config().gathering) {
            (Some(false), _) => Gathering::Explicit,
            (Some(true), Gathering::Explicit) => Gathering::Implicit,
            (_, configured) => configured,
        })
    }

    pub fn max_fail_percentage(&self) -> Result<Option<f64>> {
        let Some(node) = &self.play.max_fail_percentage else { return Ok(None) };
        match self.value(node)? {
            Value::Omit | Value::Null => Ok(None),
            share => Ok(Some(to_number(&share.to_string().trim_end_matches('%').into(), node)?)),
        }
    }
}
