//! Tables of arguments and facts, and the actions that they lead to.

mod accounts;
mod machine;
mod services;

use crate::host::Observed;
use crate::modules::testing::{commands, decide, parse, written};
use crate::modules::{Decision, Module};

/// Each row has a task's arguments, and its commands on this host.
#[track_caller]
fn runs<M: Module>(host: impl Fn() -> Observed, table: &[(&str, &str)]) {
    for (arguments, expected) in table {
        assert_eq!(commands(&decide::<M>(arguments, host()).unwrap()), *expected, "{arguments}");
    }
}

/// Each row has a task's arguments, and the file's new text, or `None` if it stays.
#[track_caller]
fn edits<M: Module>(host: impl Fn() -> Observed, path: &str, table: &[(&str, Option<&str>)]) {
    for (arguments, expected) in table {
        let decision = decide::<M>(arguments, host()).unwrap();
        assert_eq!(written(&decision, path).as_deref(), *expected, "{arguments}");
    }
}

/// Each row has bad arguments, and part of the error.
#[track_caller]
fn refuses<M: Module>(table: &[(&str, &str)]) {
    for (arguments, expected) in table {
        let error = format!("{:#}", parse::<M>(arguments).err().expect(arguments));
        assert!(error.contains(expected), "{arguments}: {error}");
    }
}

#[track_caller]
fn failure<M: Module>(arguments: &str, host: Observed) -> String {
    decide::<M>(arguments, host).err().expect(arguments).to_string()
}

/// The host as the next task of a plan sees it.
fn after(host: Observed, decision: Decision) -> Observed {
    let effects = decision.actions.into_iter().flat_map(|action| action.effects);
    effects.fold(host, Observed::after)
}
