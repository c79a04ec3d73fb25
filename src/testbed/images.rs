//! Builds the images, each once: a tag is a hash of all that goes into its image.
//!
//! On the base stands a blank node, and on that its *shelves*: images that each hold a small apt
//! repository. A testbed copies the shelves that it needs into a volume.

use std::env;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::engine::{self, CONTAINER, Engine};
use super::extras::stand_ins_recipe;
use super::lock::Lock;
use super::record::Record;
use super::{OWNER_LABEL, digest};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Events};
use crate::slurm::{BUILD_NEEDS, Release};

const BOOTSTRAP: &str = include_str!("scripts/bootstrap.sh");
const BUILD: &str = include_str!("scripts/build.sh");
const STOCK: &str = include_str!("scripts/stock.sh");
/// In an image of its own, so that a testbed's key stays the same when it gets more stand-ins.
const SIGNING_KEY: &str =
    "gpg -q --batch --passphrase '' --quick-generate-key 'slurmforge testbed' ed25519 sign never";
const UPLINK: &str = include_str!("scripts/uplink.sh");

const SUITE: &str = "trixie";
const NEXT_SUITE: &str = "forky";
/// The release of Slurm in [`SUITE`].
pub const DEFAULT_SLURM: Release = Release::V24_11;

const REPOSITORY: &str = "slurmforge-testbed";
const BASE_VARIABLE: &str = "SLURMFORGE_TESTBED_BASE";

const SLURM: &str =
    "slurm-wlm slurmctld slurmd slurmdbd slurm-client libpam-slurm-adopt libslurm-dev";
const SYSTEM: &str = "munge mariadb-server chrony prometheus-node-exporter nfs-common \
                      nfs-kernel-server logrotate cron curl acl rsync python3-pymysql";
const PYTHON: &str = "python3 python3-apt";

pub struct Images {
    pub node: String,
    pub shelves: Vec<Image>,
}

pub struct Image {
    /// For a shelf, also the name of its folder in the volume.
    pub tag: String,
    pub id: String,
}

pub struct Builder<'a> {
    pub engine: &'a Engine,
    /// Owns the builder's containers, so that `down` removes what an interrupted build left.
    pub testbed: &'a str,
    pub events: &'a Events,
}

impl Builder<'_> {
    pub async fn images(&self, record: &Record) -> Result<Images> {
        let base = self.base().await?;
        let blank = self.layer("the node image", &base.id, "node", "").await?.id;
        let standard = format!("{SLURM} {SYSTEM} {PYTHON}");
        let mut shelves =
            vec![self.layer("the package repository", &blank, "shelf", &standard).await?];
        if record.newer_slurm {
            let (what, args) = ("the newer Slurm's repository", format!("{NEXT_SUITE} {SLURM}"));
            shelves.push(self.layer(what, &blank, "newer_slurm_shelf", &args).await?);
        }
        if record.slurm_source {
            let what = "the repository of Slurm's source";
            shelves.push(self.layer(what, &blank, "slurm_source_shelf", BUILD_NEEDS[0]).await?);
        }
        let chosen = itertools::join(&record.packages, " ");
        for packages in record.extras.shelves.iter().chain([&chosen]).filter(|it| !it.is_empty()) {
            let what = format!("the repository of {packages}");
            shelves.push(self.layer(&what, &blank, "shelf", packages).await?);
        }
        if !record.extras.stand_ins.is_empty() {
            let versions = itertools::join(&record.extras.stand_ins, " ");
            shelves.push(self.stand_ins(&blank, &versions).await?);
        }
        let node = match record.with_python {
            true => self.layer("the image with Python", &blank, "with_packages", PYTHON).await?.id,
            false => blank,
        };
        Ok(Images { node, shelves })
    }

    /// Copies a shelf into a volume, and returns its version of Slurm if it has one.
    pub async fn stock(&self, shelf: &Image, volume: &str) -> Result<Option<String>> {
        let (label, mount) = (self.label(), format!("--volume={volume}:/repository"));
        let run = ["run", "--rm", "--network=none", "--security-opt=label=disable", &label, &mount];
        let script = [&shelf.id, "sh", "-c", STOCK, "stock", &shelf.tag];
        let output = self.engine.run(&[run, script].concat()).await?;
        Ok(output.lines().next().map(String::from))
    }

    async fn base(&self) -> Result<Image> {
        let choice = env::var(BASE_VARIABLE).unwrap_or_default();
        let own = Some(choice.as_str()).filter(|choice| !["", "bootstrap"].contains(choice));
        let tag = format!("base-{}", digest([SUITE, BOOTSTRAP, own.unwrap_or_default()]));
        let make = async |name: String| {
            let public = format!("debian:{SUITE}-slim");
            match own {
                Some(own) => self.adopt(own, &name).await,
                None if choice.is_empty() && self.adopt(&public, &name).await.is_ok() => Ok(()),
                None => self.bootstrap(&name).await,
            }
        };
        self.cached("the base image", tag, make).await
    }

    /// Gives an image a second name, pulling it if the engine does not have it.
    async fn adopt(&self, image: &str, name: &str) -> Result<()> {
        if self.image_id(image).await.is_none() {
            self.engine.run(&["pull", "--quiet", "--", image]).await?;
        }
        self.engine.run(&["tag", "--", image, name]).await?;
        Ok(())
    }

    async fn bootstrap(&self, name: &str) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let archive = folder.path().join("base.tar");
        let mut command = Command::new("sh");
        command.args(["-c", BOOTSTRAP, "bootstrap", SUITE]).arg(&archive);
        engine::output(&mut command, &uplink().await?).await.map_err(|error| {
            Diagnostic::error(format!("no image was pulled, and bootstrapping failed: {error:#}"))
                .with_hint(format!(
                    "install mmdebstrap and a debian-archive-keyring recent enough for {SUITE}, \
                     or name a Debian {SUITE} image in {BASE_VARIABLE}"
                ))
        })?;
        self.engine.run(&["import", &archive.to_string_lossy(), name]).await?;
        Ok(())
    }

    async fn stand_ins(&self, blank: &str, versions: &str) -> Result<Image> {
        let tools =
            self.layer("the image with GnuPG", blank, "with_packages", "gpg gpg-agent").await?;
        let signer = self.build("a signing key", &tools.id, SIGNING_KEY, "signer", "").await?;
        let recipe = stand_ins_recipe();
        self.build("the stand-in packages", &signer.id, &recipe, "stand_ins", versions).await
    }

    /// The image that a function of build.sh makes of `parent`.
    async fn layer(&self, what: &str, parent: &str, function: &str, args: &str) -> Result<Image> {
        self.build(what, parent, BUILD, function, args).await
    }

    /// The image that a script makes of `parent`. It gets `function`, then the words of `args`.
    async fn build(
        &self,
        what: &str,
        parent: &str,
        script: &str,
        function: &str,
        args: &str,
    ) -> Result<Image> {
        let tag = format!("{function}-{}", digest([parent, script, args]));
        let make = async |name: String| {
            let container = format!("{}.build", self.testbed);
            self.remove_leftover(&container).await?;
            let (named, label) = (format!("--name={container}"), self.label());
            let mut run = vec!["run", "--interactive", "--network=host", &named, &label, parent];
            run.extend(["sh", "-c", script, "build", function]);
            run.extend(args.split_whitespace());
            let unowned = format!("--change=LABEL {OWNER_LABEL}=none");
            let commit = ["commit", &unowned, "--change=CMD [\"bash\"]", &container, &name];
            let built = match self.engine.run_with_input(&run, &uplink().await?).await {
                Ok(_) => self.engine.run(&commit).await,
                failed => failed,
            };
            self.remove_leftover(&container).await?;
            built.map(drop)
        };
        self.cached(what, tag, make).await
    }

    async fn remove_leftover(&self, container: &str) -> Result<()> {
        let found =
            self.engine.list(CONTAINER, &[&format!("name={}", regex::escape(container))]).await?;
        self.engine.remove(CONTAINER, &found).await
    }

    /// Calls `make` with the image's name, unless it exists or another process makes it first.
    async fn cached<F>(
        &self,
        what: &str,
        tag: String,
        make: impl FnOnce(String) -> F,
    ) -> Result<Image>
    where
        F: Future<Output = Result<()>>,
    {
        let name = format!("{REPOSITORY}:{tag}");
        if let Some(id) = self.image_id(&name).await {
            return Ok(Image { tag, id });
        }
        let progress = |message| self.events.emit(Event::Progress { message });
        let waiting = || progress(format!("waiting for another process to build {what}"));
        let _lock = Lock::acquire(&format!("{REPOSITORY}-{tag}"), waiting).await?;
        if self.image_id(&name).await.is_none() {
            progress(format!("building {what}, which is then cached"));
            make(name.clone()).await.with_context(|| format!("cannot build {what}"))?;
        }
        let id = self.image_id(&name).await.with_context(|| format!("{name} is gone"))?;
        Ok(Image { tag, id })
    }

    async fn image_id(&self, name: &str) -> Option<String> {
        let id = self.engine.run(&["image", "inspect", "--format={{.Id}}", "--", name]).await;
        // Only Docker names the kind of hash.
        Some(id.ok()?.trim().trim_start_matches("sha256:").into())
    }

    fn label(&self) -> String {
        format!("--label={OWNER_LABEL}={}", self.testbed)
    }
}

/// This machine's proxy and CAs. They go over stdin, as a proxy's address may hold a password.
async fn uplink() -> Result<String> {
    engine::output(Command::new("sh").args(["-c", UPLINK]), "").await
}
