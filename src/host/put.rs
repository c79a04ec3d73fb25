//! Replaces a file atomically. `scripts/put.sh` does the work.

use std::fmt;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use sha1::{Digest, Sha1};
use tokio::io::AsyncRead;

use super::{Command, Fence, Output, failed};

/// More than this is sent raw, for one more round trip: a shell parses slowly.
const MAX_INLINE_BYTES: usize = 64 << 10;

/// A host can turn down a request that comes late, but not the end of a stream.
const MAX_FENCED_BYTES: usize = 8 << 20;

/// A file's content.
#[derive(Clone, PartialEq, Eq)]
pub enum Body {
    Bytes(Arc<[u8]>),
    /// A file on the laptop, which is streamed. The host checks its SHA-1.
    Laptop {
        path: PathBuf,
        size: u64,
        checksum: String,
    },
    /// A file that is on the host already.
    Host {
        path: String,
        size: u64,
        checksum: String,
    },
}

impl Body {
    /// The SHA-1, in hexadecimal.
    pub fn checksum(&self) -> String {
        match self {
            Self::Bytes(bytes) => hex::encode(Sha1::digest(bytes)),
            Self::Laptop { checksum, .. } | Self::Host { checksum, .. } => checksum.clone(),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Laptop { size, .. } | Self::Host { size, .. } => *size,
        }
    }
}

macro_rules! body_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Body {
            fn from(bytes: $source) -> Self {
                Self::Bytes(AsRef::<[u8]>::as_ref(&bytes).into())
            }
        }
    )*};
}

body_from!(&[u8], Vec<u8>, &str, String);

impl From<Arc<str>> for Body {
    fn from(text: Arc<str>) -> Self {
        Self::Bytes(text.into())
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.size())
    }
}

/// What the file must still be when it is replaced, or the write fails with [`Conflict`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Precondition {
    #[default]
    Anything,
    Absent,
    Checksum(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileWrite {
    /// Its folder must exist. A link is replaced, not followed.
    pub path: String,
    pub body: Body,
    /// A name or a number. What is `None` is kept from the old file, or is the user's default.
    pub owner: Option<String>,
    pub group: Option<String>,
    pub mode: Option<u32>,
    /// A command that must accept the new file, whose path replaces `%s`.
    pub validate: Vec<String>,
    /// Keeps a dated copy of the old file, which must exist.
    pub backup: bool,
    pub precondition: Precondition,
    /// Ansible's `unsafe_writes`: overwrites a file that cannot be replaced, such as a bind mount.
    pub allow_in_place: bool,
    pub environment: Vec<(String, String)>,
}

impl FileWrite {
    pub fn new(path: impl Into<String>, body: impl Into<Body>) -> Self {
        Self {
            path: path.into(),
            body: body.into(),
            owner: None,
            group: None,
            mode: None,
            validate: Vec::new(),
            backup: false,
            precondition: Precondition::Anything,
            allow_in_place: false,
            environment: Vec::new(),
        }
    }

    pub fn owned_by(self, owner: impl Into<String>, group: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), group: Some(group.into()), ..self }
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode: Some(mode), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Written {
    pub backup: Option<String>,
}

/// The file did not meet its [`Precondition`], and was left alone.
#[derive(Debug)]
pub struct Conflict(pub String);

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "something else changed {} in the meantime", self.0)
    }
}

impl std::error::Error for Conflict {}

pub(super) struct Transfer {
    pub command: Command,
    pub stream: Option<(Box<dyn AsyncRead + Send + Unpin>, u64)>,
    pub written: Written,
}

pub(super) async fn prepare(file: &FileWrite, fence: &Fence) -> Result<Transfer> {
    let (folder, name) = file.path.rsplit_once('/').unwrap_or((".", &file.path));
    let stage = format!("{folder}/.slurmforge-{:016x}", rand::random::<u64>());
    let new = format!("{stage}/{name}");
    let backup = file.backup.then(|| {
        let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d@%H:%M:%S").to_string();
        format!("{}.{}.{now}~", file.path, rand::random_range(100_000..1_000_000))
    });
    let arguments = [
        file.path.clone(),
        stage,
        new.clone(),
        if let Body::Host { path, .. } = &file.body { path.clone() } else { String::new() },
        file.body.checksum(),
        match &file.precondition {
            Precondition::Anything => String::new(),
            Precondition::Absent => "absent".into(),
            Precondition::Checksum(checksum) => checksum.clone(),
        },
        file.owner.clone().unwrap_or_default(),
        file.group.clone().unwrap_or_default(),
        file.mode.map(|mode| format!("{mode:o}")).unwrap_or_default(),
        backup.clone().unwrap_or_default(),
        if file.allow_in_place { "yes" } else { "" }.into(),
    ];
    let mut command = Command::script(include_str!("scripts/put.sh"), arguments)
        .args(file.validate.iter().map(|word| word.replace("%s", &new)))
        .inheriting(&file.environment, None);
    let inline_limit = if fence.is_up() { MAX_FENCED_BYTES } else { MAX_INLINE_BYTES };
    let input: Option<Box<dyn AsyncRead + Send + Unpin>> = match &file.body {
        Body::Host { .. } => None,
        Body::Bytes(bytes) if bytes.len() <= inline_limit => {
            command = command.stdin(bytes);
            None
        }
        Body::Bytes(bytes) => Some(Box::new(Cursor::new(Arc::clone(bytes)))),
        Body::Laptop { path, .. } if file.body.size() <= MAX_INLINE_BYTES as u64 => {
            let read = tokio::fs::read(path).await;
            let bytes = read.with_context(|| format!("cannot read {}", path.display()))?;
            command = command.stdin(bytes);
            None
        }
        Body::Laptop { path, .. } => {
            let opened = tokio::fs::File::open(path).await;
            Some(Box::new(opened.with_context(|| format!("cannot read {}", path.display()))?))
        }
    };
    let stream = input.map(|input| (input, file.body.size()));
    Ok(Transfer { command, stream, written: Written { backup } })
}

pub(super) fn conclude(file: &FileWrite, output: &Output) -> Result<()> {
    let path = &file.path;
    // The stage's random name would keep hosts with one cause from folding.
    let complaint = || {
        let stage = regex::Regex::new(r"/\.slurmforge-[0-9a-f]{16}").expect("a valid pattern");
        stage.replace_all(&output.complaint(), "").into_owned()
    };
    match output.code {
        0 => Ok(()),
        3 => Err(Conflict(path.clone()).into()),
        4 => Err(failed(format!("failed to validate the new {path}: {}", complaint())).into()),
        _ => Err(failed(format!("cannot write {path}: {}", complaint())).into()),
    }
}
