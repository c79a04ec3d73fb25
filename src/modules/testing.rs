//! Tests for modules: arguments and facts in, actions out, with no host.
//!
//! ```ignore
//! let host = Observed::default().with_dir("/etc", 0o755);
//! let decision = decide::<File>("{path: /etc/slurm, state: directory}", host)?;
//! assert_eq!(plan(&decision), "+ /etc/slurm/");
//! ```

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::common::{AccountId, Identity};
use super::{Context, Decision, Laptop, Module, Outcome, Step, spec};
use crate::event::{Change, Event, Sink, Verb};
use crate::host::{Body, Fleet, FleetOptions, Login, Mode, Observed, Route, Session};
use crate::template::{self, Scope, Templar, Var};
use crate::value::Map;
use crate::vault::Vault;

/// Arguments from YAML or JSON.
pub fn arguments(yaml: &str) -> Map {
    crate::yaml::parse_value(yaml).unwrap().as_map().expect("arguments are a mapping").clone()
}

/// The module, checked but not prepared.
pub fn parse<M: Module>(yaml: &str) -> Result<M> {
    let given = arguments(yaml);
    spec::Spec::of::<M>().check(given.clone())?;
    spec::parse(given)
}

/// Prepares the module and decides. See [`decide_on`] for the facts that need not be given.
pub fn decide<M: Module>(yaml: &str, seen: Observed) -> Result<Decision> {
    let mut module = parse::<M>(yaml)?;
    module.prepare(&TestLaptop::in_folder(Path::new(".")))?;
    decide_on(&module, seen)
}

/// A path that `seen` does not describe is absent, and the user is root with a umask of 022.
/// Reading any other fact that it lacks is a panic.
pub fn decide_on<M: Module>(module: &M, mut seen: Observed) -> Result<Decision> {
    loop {
        let decision = module.decide(&seen);
        let missed = seen.take_missed();
        if missed.is_empty() {
            return decision;
        }
        for probe in missed {
            seen = if let Some(id) = probe.downcast::<AccountId>() {
                seen.with(id.clone(), None)
            } else if probe.downcast::<Identity>().is_some() {
                seen.with(Identity, super::common::User::root())
            } else {
                seen.with_nothing_at(&probe).unwrap_or_else(|| panic!("{probe:?} is not given"))
            };
        }
    }
}

/// One line for each change, such as `~ /etc/motd (mode 0600 -> 0644)`.
pub fn plan(decision: &Decision) -> String {
    lines(decision.changes())
}

pub fn lines<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    let line = |change: &Change| {
        let sign = match change.verb {
            Verb::Add => '+',
            Verb::Modify => '~',
            Verb::Remove => '-',
            Verb::Run => '!',
        };
        match change.details.join(", ") {
            details if details.is_empty() => format!("{sign} {}", change.subject),
            details => format!("{sign} {} ({details})", change.subject),
        }
    };
    itertools::join(changes.into_iter().map(line), "\n")
}

/// One line for each command.
pub fn commands(decision: &Decision) -> String {
    let commands = decision.actions.iter().filter_map(|action| match &action.step {
        Step::Run(command) | Step::Query(command) => Some(command),
        _ => None,
    });
    itertools::join(commands, "\n")
}

/// The text that the decision writes to this path.
pub fn written(decision: &Decision, path: &str) -> Option<String> {
    decision.actions.iter().find_map(|action| match &action.step {
        Step::Put(file) if file.path == path => match &file.body {
            Body::Bytes(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            _ => None,
        },
        _ => None,
    })
}

/// A laptop with no variables, which finds files in one folder.
pub struct TestLaptop {
    templar: Templar,
    scope: Arc<dyn Scope>,
    vault: Vault,
}

struct Folder(PathBuf);

impl Scope for Folder {
    fn get(&self, _name: &str) -> Option<Var> {
        None
    }

    fn names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn hosts(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn of_host(&self, _host: &str) -> Option<Arc<dyn Scope>> {
        None
    }

    fn search_path(&self) -> Vec<PathBuf> {
        vec![self.0.clone()]
    }
}

impl TestLaptop {
    pub fn in_folder(folder: &Path) -> Self {
        let templar = Templar::new(Vault::default(), template::Options::default());
        Self { templar, scope: Arc::new(Folder(folder.to_owned())), vault: Vault::default() }
    }
}

impl Laptop for TestLaptop {
    fn templar(&self) -> &Templar {
        &self.templar
    }

    fn scope(&self) -> &Arc<dyn Scope> {
        &self.scope
    }

    fn vault(&self) -> &Vault {
        &self.vault
    }

    fn host(&self) -> &str {
        "localhost"
    }
}

struct Discard;

impl Sink for Discard {
    fn emit(&self, _event: Event) {}
}

/// Runs modules for real, on this machine, in a temporary folder.
pub struct LocalHost {
    pub folder: tempfile::TempDir,
    pub fleet: Fleet,
    pub session: Session,
    pub context: Context,
}

impl LocalHost {
    pub async fn new(mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fleet = Fleet::new(FleetOptions::new(mode));
        fleet.set_local_folder(folder.path());
        let login = Login { host: "localhost".into(), route: Route::Local, r#become: None };
        let session = fleet.session(&login).await.unwrap();
        let context = Context { diff: true, ..Context::new(mode, Arc::new(Discard)) };
        Self { folder, fleet, session, context }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs one task. `DIR` in the arguments stands for the folder.
    pub async fn run(&self, module: &str, yaml: &str) -> Outcome {
        let given = arguments(&yaml.replace("DIR", self.folder.path().to_str().unwrap()));
        let laptop = TestLaptop::in_folder(self.folder.path());
        let prepared = super::find(module).unwrap().prepare(given, &laptop).unwrap();
        self.fleet.next_task();
        prepared.run(&self.session, &self.context).await.unwrap()
    }
}
