//! The `unarchive` module.

use anyhow::{Context as _, Result, bail, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;

use super::archive::{Survey, Unpacking};
use crate::event::{Change, Verb};
use crate::host::{Body, Effect, FileWrite, Mode, Observed, Probe, Session};
use crate::modules::common::{HostPath, Identity, Source, Stage, file_name, find_local, join, yes};
use crate::modules::network::{Client, Request, Url};
use crate::modules::{Action, Context, Decision, Forecast, Laptop, Module, Procedure};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unarchive {
    /// A tar or zip file. With `remote_src`, a path on the host or a URL.
    src: HostPath,
    /// A folder that exists.
    dest: HostPath,
    remote_src: Option<bool>,
    /// The opposite of `remote_src`.
    copy: Option<bool>,
    /// If it exists, nothing is fetched or compared.
    creates: Option<HostPath>,
    #[serde(default)]
    list_files: bool,
    #[serde(default = "yes")]
    validate_certs: bool,
    #[serde(default = "yes")]
    decrypt: bool,
    /// Has no effect.
    #[serde(rename = "io_buffer_size")]
    _io_buffer_size: Option<u64>,
    #[serde(rename = "..unpacking")]
    unpacking: Unpacking,
    #[serde(skip)]
    local: Option<Body>,
}

enum Origin {
    Host(String),
    Laptop(Body),
    Server(Box<Request>),
}

struct Unpack {
    origin: Origin,
    dest: String,
    change: Change,
    list_files: bool,
    unpacking: Unpacking,
}

impl Module for Unarchive {
    const NAMES: &[&str] = &["ansible.builtin.unarchive"];
    const SUMMARY: &str = "Unpacks a tar or zip file, unless the folder already matches it.";
    const RESULTS: &[&str] = &["dest", "src", "files"];

    fn check(&self) -> Result<()> {
        self.unpacking.check()?;
        ensure!(
            self.copy.and(self.remote_src).is_none(),
            "give either `copy` or `remote_src`, not both"
        );
        ensure!(self.is_remote() || self.url().is_none(), "a URL as `src` needs `remote_src`");
        Ok(())
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        if !self.is_remote() {
            let path = find_local(laptop, "files", self.src.as_written())?;
            self.local = Some(Source::read(laptop, &path, self.decrypt)?.body);
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let src = Some(&self.src).filter(|_| self.is_remote() && self.url().is_none());
        let paths = self.creates.iter().chain([&self.dest]).chain(src);
        paths.map(|path| Probe::stat(path.guess())).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut effects = vec![Effect::unforeseeable()];
        if let Some(creates) = self.creates.as_ref().filter(|it| !it.as_written().is_empty()) {
            let path = creates.resolve(seen)?;
            if seen.follow(&path)?.1.is_some() {
                let skipped = Decision::new().with("msg", format!("skipped, since {path} exists"));
                return Ok(skipped.forecast(Forecast::Skipped));
            }
            effects.push(Effect::unknown_path(&path));
        }
        let is_guarded = effects.len() > 1;
        let dest = self.dest.resolve(seen)?;
        let folder = seen.follow(&dest)?.1.filter(|found| found.is_dir());
        let folder =
            folder.with_context(|| format!("`dest` must be a folder that exists: {dest}"))?;
        let (origin, src) = self.origin(seen)?;
        let change = Change::new(Verb::Modify, format!("{dest}/"))
            .with_detail(format!("unpack {}", file_name(&src)));
        let result = Decision::new().with("dest", &dest).with("src", src);
        let (list_files, unpacking) = (self.list_files, self.unpacking.clone());
        let unpack = Unpack { origin, dest, change, list_files, unpacking };
        if seen.task.mode == Mode::Apply {
            return Ok(result.then(Action::procedure(None, unpack)));
        }
        let unpacks =
            result.clone().then(Action { effects, ..Action::mention(unpack.change.clone()) });
        match &unpack.origin {
            // Only a plan has made the folder, so it is empty.
            _ if is_guarded || folder.inode == 0 => Ok(unpacks),
            Origin::Host(path) if seen.follow(path)?.1.is_some_and(|file| file.inode != 0) => {
                let look = self.unpacking.command("survey", path, &unpack.dest);
                seen.need([Probe::of(Identity), Probe::query(look.clone())])?;
                let survey = self.unpacking.survey(seen, &*seen.query(&look)?)?;
                Ok(if survey.differs {
                    unpacks
                } else {
                    unpack.settle(seen, &survey)?.with_data(result.data)
                })
            }
            _ => Ok(unpacks.forecast(Forecast::Uncertain)),
        }
    }
}

impl Unarchive {
    fn is_remote(&self) -> bool {
        self.remote_src.or(self.copy.map(|copy| !copy)).unwrap_or(false)
    }

    fn url(&self) -> Option<Url> {
        Some(Url::from(self.src.as_written().to_owned())).filter(|url| url.origin().is_some())
    }

    /// With what to call it.
    fn origin(&self, seen: &Observed) -> Result<(Origin, String)> {
        if let Some(body) = &self.local {
            return Ok((Origin::Laptop(body.clone()), self.src.as_written().into()));
        }
        if let Some(url) = self.url() {
            let request = Request::get(&url, &Client::plain(self.validate_certs));
            return Ok((Origin::Server(Box::new(request)), url.without_query().into()));
        }
        let path = self.src.resolve(seen)?;
        match seen.follow(&path)?.1 {
            Some(file) if file.is_file() => Ok((Origin::Host(path.clone()), path)),
            Some(_) => bail!("the source {path} is not a regular file"),
            None => bail!("the source {path} does not exist"),
        }
    }
}

impl Unpack {
    /// What is left once the content is right.
    fn settle(&self, seen: &Observed, survey: &Survey) -> Result<Decision> {
        let decision = Decision::of(self.unpacking.reconcile(seen, &self.dest, survey)?);
        Ok(if self.list_files { decision.with("files", survey.entries.clone()) } else { decision })
    }

    async fn staged(&self, stage: &str, session: &Session, context: &Context) -> Result<Decision> {
        let archive = join(stage, "archive");
        match &self.origin {
            Origin::Laptop(body) => {
                drop(session.put(&FileWrite::new(&archive, body.clone())).await?)
            }
            Origin::Server(request) => request.save(session, context, &archive).await?.check()?,
            Origin::Host(_) => {}
        }
        self.unpack(&archive, session, context).await
    }

    async fn unpack(
        &self,
        archive: &str,
        session: &Session,
        context: &Context,
    ) -> Result<Decision> {
        let command = |verb| {
            let command = self.unpacking.command(verb, archive, &self.dest);
            command.inheriting(&context.environment, context.timeout)
        };
        let output = session.query(&command("survey")).await?;
        let survey = session.reading(|seen| self.unpacking.survey(seen, &output)).await?;
        if survey.differs {
            session.run(&command("extract")).await?.check().context("cannot unpack the archive")?;
        }
        let mut decision = session.reading(|seen| self.settle(seen, &survey)).await?;
        if survey.differs {
            decision.actions.insert(0, Action::mention(self.change.clone()));
        }
        Ok(decision)
    }
}

impl Procedure for Unpack {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            if let Origin::Host(path) = &self.origin {
                return self.unpack(path, session, context).await;
            }
            let stage = Stage::create(session, None).await?;
            let ended = self.staged(&stage.path, session, context).await;
            stage.remove(session, ended).await
        })
    }
}
