//! Lets the admin edit a vault's content, and leaves no plaintext behind.

use std::env;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use zeroize::Zeroizing;

use super::{Password, Staged};

static OPEN_DRAFTS: AtomicUsize = AtomicUsize::new(0);

/// Whether ending the process now could lose an edit, and leave it on disk unencrypted.
pub fn has_open_draft() -> bool {
    OPEN_DRAFTS.load(SeqCst) > 0
}

/// A vault's plaintext, in a private folder that also catches the editor's swap files.
///
/// Changes that were not saved when it is dropped are kept beside the vault, encrypted.
pub struct Draft {
    vault: PathBuf,
    password: Password,
    /// The vault's file as it was found. `None` for a new one.
    found: Option<Vec<u8>>,
    /// The plaintext that the vault holds.
    saved: Zeroizing<Vec<u8>>,
    path: PathBuf,
    _folder: TempDir,
}

impl Draft {
    pub fn new(
        vault: &Path,
        found: Option<Vec<u8>>,
        plain: Vec<u8>,
        password: Password,
    ) -> Result<Self> {
        if let Some(folder) = vault.parent() {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        // Better to learn now than after the typing that the vault cannot be written.
        drop(Staged::new(vault, b"")?);
        // The runtime folder is in memory, where there is one.
        let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|it| it.is_dir());
        let folder = tempfile::Builder::new()
            .prefix("slurmforge-vault-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(runtime.unwrap_or_else(env::temp_dir))
            .context("cannot make a folder for the editor")?;
        // Under the vault's own name, the editor knows its syntax.
        let path = folder.path().join(vault.file_name().unwrap_or("vault".as_ref()));
        Staged::new(&path, &plain)?.commit()?;
        let (vault, saved) = (vault.to_owned(), Zeroizing::new(plain));
        OPEN_DRAFTS.fetch_add(1, SeqCst);
        Ok(Self { vault, password, found, saved, path, _folder: folder })
    }

    /// Runs the editor, and replaces the vault if the content changed.
    pub async fn edit(mut self) -> Result<()> {
        let name = self.vault.display().to_string();
        run_editor(&self.path).await.with_context(|| format!("{name} is unchanged"))?;
        let edited = Zeroizing::new(fs::read(&self.path).context("cannot read the edited file")?);
        if edited == self.saved && self.found.is_some() {
            return Ok(());
        }
        let staged = Staged::new(&self.vault, self.password.encrypt(&edited).as_bytes())?;
        let is_as_found = fs::read(&self.vault).ok() == self.found;
        ensure!(is_as_found, "something else changed {name} while it was being edited");
        staged.commit()?;
        self.saved = edited;
        Ok(())
    }

    fn keep(&self, edited: &[u8]) -> Result<PathBuf> {
        let vault = path::absolute(&self.vault)?;
        let mut prefix = vault.file_name().unwrap_or_default().to_owned();
        prefix.push(".unsaved-");
        // Inventories skip names that end in `~`.
        let mut name = tempfile::Builder::new();
        name.prefix(&prefix).suffix("~");
        let beside = name.tempfile_in(vault.parent().unwrap_or(&vault));
        let mut file = beside.or_else(|_| name.tempfile())?;
        file.write_all(self.password.encrypt(edited).as_bytes())?;
        Ok(file.keep()?.1)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let edited = fs::read(&self.path).map(Zeroizing::new).ok();
        let kept = edited.filter(|edited| *edited != self.saved).map(|edited| self.keep(&edited));
        OPEN_DRAFTS.fetch_sub(1, SeqCst);
        match kept {
            Some(Ok(path)) => tracing::warn!("your changes are in {}, encrypted", path.display()),
            Some(Err(error)) => tracing::warn!("cannot keep your changes: {error:#}"),
            None => {}
        }
    }
}

async fn run_editor(file: &Path) -> Result<()> {
    let named = |variable| env::var(variable).ok().filter(|editor| !editor.trim().is_empty());
    let editor = ["ANSIBLE_EDITOR", "EDITOR"].into_iter().find_map(named).unwrap_or("vi".into());
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) =
        words.split_first().with_context(|| format!("the editor `{editor}` is no command"))?;
    // Unheard, these would end the process with the plaintext still on disk.
    let (mut hangup, mut quit) = (signal(SignalKind::hangup())?, signal(SignalKind::quit())?);
    let status = tokio::select! {
        status = Command::new(program).args(arguments).arg(file).kill_on_drop(true).status() => status,
        _ = hangup.recv() => bail!("the terminal was closed"),
        _ = quit.recv() => bail!("the edit was interrupted"),
    };
    let status = status.with_context(|| format!("cannot run the editor `{editor}`"))?;
    ensure!(status.success(), "the editor failed ({status})");
    Ok(())
}
