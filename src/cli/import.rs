//! `slurmforge import`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::flags::RunFlags;
use super::new_folder::{quoted, refuse_occupied};
use super::setup::Setup;
use crate::cluster::import;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;
use crate::slurm::hostlist;

/// Write the inventory of a running cluster, and change nothing on it
///
/// It reads the controller, and then every host that Slurm's files name. No secret is copied. With
/// -i, it reaches the hosts as that inventory says, and takes its group `login` too. It exits with 1
/// if something has to be mended before `apply` can take the cluster over.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge import ctl01 -u admin --login 'login[01-02]' --out inventory
  slurmforge import ctl01 -i old/inventory --out inventory")]
pub struct Args {
    /// A controller of the cluster
    host: String,

    /// The folder for the inventory; it must be new or empty
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    /// The login hosts, which Slurm does not know, as a hostlist; may be repeated
    #[arg(long, value_name = "HOSTS")]
    login: Vec<String>,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let Args { host, out, login, run: mut flags } = args;
    refuse_occupied(&out)?;
    if flags.limit.is_some() {
        bail!(Diagnostic::error("an import reads the whole cluster, so it cannot go with --limit"));
    }
    if !is_one_host(&host) {
        let found = Diagnostic::error(format!("`{host}` is not the name of one host"));
        bail!(found.with_hint("give the user with -u, and the port with `-e ansible_port=PORT`"));
    }
    if flags.inventory.inventory.is_empty() && !flags.testbed {
        flags.inventory.inventory = vec![format!("{host},").into()];
    }
    let Setup { engine, .. } = Setup::new(&flags, reading(), reporter).await?;
    let mut logins: Vec<_> =
        login.iter().map(|it| hostlist::expand(it)).flatten_ok().try_collect()?;
    logins.extend(engine.inventory().members("login").iter().map(ToString::to_string));

    let mut import = import::import(&engine, &host, &logins).await?;
    import.files.write(&out)?;
    let invalid = validate(&out, reporter).await.unwrap_or_else(|error| Diagnostics::of(&error));
    import.notes.extend(invalid);
    let (errors, warnings): (Vec<_>, _) = import.notes.into_iter().partition(Diagnostic::is_error);
    let next = match errors.is_empty() {
        true => format!("Next: slurmforge plan -i {}", quoted(&out)?),
        false => "Mend the errors before the first apply.".into(),
    };
    let code = u8::from(!errors.is_empty());
    reporter.warn(&warnings.into_iter().chain(errors).collect());
    let files =
        import.files.iter().map(|(name, _)| format!("  {}\n", out.join(name).display())).join("");
    let summary = import.summary;
    reporter
        .note(format!("Imported {summary}.\n{files}Nothing on the cluster was changed. {next}"));
    Ok(code)
}

/// Not a list, `USER@HOST` or `HOST:PORT`. An IPv6 address has more than one colon.
fn is_one_host(text: &str) -> bool {
    hostlist::expand(text).is_ok_and(|names| names == [text])
        && !text.contains('@')
        && text.matches(':').count() != 1
}

fn reading() -> Options {
    Options { mode: Mode::Plan, ..Options::default() }
}

async fn validate(folder: &Path, reporter: &Arc<Reporter>) -> Result<Diagnostics> {
    let mut flags = RunFlags::default();
    flags.inventory.inventory = vec![folder.into()];
    Setup::offline(flags, reading(), reporter).await?.into_site(reporter)?.validate()
}
