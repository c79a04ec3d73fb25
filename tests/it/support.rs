//! Runs the binary in a temporary folder, with a cleared environment and a private HOME.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fmt, mem, thread};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_slurmforge");

/// A command that hangs fails its test. The slowest is a `testbed up` that builds its images.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// A path in the repository.
pub fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub struct Sandbox {
    _folder: TempDir,
    root: PathBuf,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("home")).unwrap();
        Self { _folder: folder, root }
    }

    /// The working folder of every run.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_executable(&self, relative: &str, content: &str) -> &Self {
        self.write(relative, content);
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Any program, set up to run in the sandbox with no input.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("HOME", self.home()).env("LC_ALL", "C.UTF-8");
        for name in ["PATH", "DOCKER_HOST", "SLURMFORGE_TESTBED_BASE", "http_proxy", "https_proxy"]
        {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command
    }

    /// The binary, for a test that sets more than its arguments. Pass it to [`Self::finish`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    /// Runs the binary to its end.
    pub fn run(&self, args: &[&str]) -> Run {
        self.finish(&mut self.command(args))
    }

    pub fn run_with_input(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Run {
        let mut command = assert_cmd::Command::from_std(self.command(args));
        self.describe(&command.write_stdin(input).output().unwrap())
    }

    #[track_caller]
    pub fn finish(&self, command: &mut Command) -> Run {
        let (name, mut command) = (format!("{command:?}"), mem::replace(command, Command::new("")));
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(command.output()));
        let Ok(output) = receiver.recv_timeout(TIME_LIMIT) else { panic!("{name} hangs") };
        self.describe(&output.unwrap())
    }

    fn describe(&self, output: &Output) -> Run {
        let root = self.root.to_str().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).replace(root, "$SANDBOX");
        Run {
            code: output.status.code().expect("killed by a signal"),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

/// A finished run, with the sandbox's path written as `$SANDBOX`. Displays as a snapshot.
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// The exchanges with a host after its login, from the log of `-vv`.
    pub fn round_trips(&self, host: &str) -> usize {
        self.stderr.matches(&format!(" round trip host={host} ")).count()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "--- stderr\n{}", self.stderr)?;
        }
        if self.code != 0 {
            writeln!(f, "--- exit {}", self.code)?;
        }
        Ok(())
    }
}
