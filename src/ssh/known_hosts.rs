//! The known_hosts files: each parsed once, and edited without disturbing other lines.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use sha1::Sha1;

use super::error::reason;
use super::lock;
use crate::diagnostic::{Diagnostic, Source};

/// A key on one line.
#[derive(Debug)]
pub(super) struct Entry {
    pub is_authority: bool,
    pub algorithm: String,
    pub key: Vec<u8>,
    pub file: Arc<Path>,
    pub line: usize,
}

/// By key: a revoked key is revoked for every host, whichever hosts its line names.
pub(super) type Revoked = Arc<HashMap<Vec<u8>, Arc<Entry>>>;

/// The entries of one file, indexed by how they name their hosts.
#[derive(Clone, Default)]
pub(super) struct Index {
    literal: HashMap<String, Vec<Arc<Entry>>>,
    patterns: Vec<(String, Arc<Entry>)>,
    hashed: Vec<(HashedName, Arc<Entry>)>,
    pub revoked: Revoked,
    lines: usize,
}

impl Index {
    /// Skips what is not an entry, as ssh does, but never a revocation.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Diagnostic> {
        let mut index = Self::default();
        index.extend(path, text)?;
        Ok(index)
    }

    fn extend(&mut self, path: &Path, text: &str) -> Result<(), Diagnostic> {
        let file = Arc::<Path>::from(path);
        for text_of_line in text.lines() {
            self.lines += 1;
            let mut words = words(text_of_line).peekable();
            let marker = words.next_if(|word| word.starts_with('@'));
            let fields = words.next_tuple().and_then(|(hosts, algorithm, key)| {
                Some((hosts, algorithm.to_owned(), BASE64.decode(key).ok()?))
            });
            let Some((hosts, algorithm, key)) = fields else {
                if marker == Some("@revoked") {
                    return Err(Diagnostic::error("this revoked host key cannot be read")
                        .at(&Source::new(path, text).at_line(self.lines))
                        .with_hint("write `@revoked * TYPE KEY`"));
                }
                continue;
            };
            let is_authority = marker == Some("@cert-authority");
            let entry =
                Entry { is_authority, algorithm, key, file: file.clone(), line: self.lines };
            match marker {
                Some("@revoked") => {
                    Arc::make_mut(&mut self.revoked).insert(entry.key.clone(), Arc::new(entry));
                }
                Some("@cert-authority") | None => self.insert(hosts, Arc::new(entry)),
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn insert(&mut self, hosts: &str, entry: Arc<Entry>) {
        if let Some(hashed) = HashedName::parse(hosts) {
            self.hashed.push((hashed, entry));
        } else if hosts.contains(['*', '?', '!']) {
            self.patterns.push((hosts.to_lowercase(), entry));
        } else {
            for name in hosts.split(',') {
                self.literal.entry(name.to_lowercase()).or_default().push(entry.clone());
            }
        }
    }

    /// The keys and authorities for a name in lower case.
    pub fn find(&self, name: &str) -> Vec<Arc<Entry>> {
        let literal = self.literal.get(name).into_iter().flatten();
        let patterns = self.patterns.iter().filter(|(list, _)| list_matches(list, name));
        let hashed = self.hashed.iter().filter(|(hashed, _)| hashed.matches(name));
        let others = patterns.map(|(_, entry)| entry).chain(hashed.map(|(_, entry)| entry));
        literal.chain(others).cloned().collect()
    }
}

/// The fields of a line, or none if it is a comment.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.trim_start_matches('\u{feff}').split_whitespace().take_while(|it| !it.starts_with('#'))
}

/// `|1|salt|hash`
#[derive(Clone)]
struct HashedName {
    salted: Hmac<Sha1>,
    hash: Vec<u8>,
}

impl HashedName {
    fn parse(field: &str) -> Option<Self> {
        let (salt, hash) = field.strip_prefix("|1|")?.split_once('|')?;
        let salted = Hmac::new_from_slice(&BASE64.decode(salt).ok()?).ok()?;
        Some(Self { salted, hash: BASE64.decode(hash).ok()? })
    }

    fn matches(&self, name: &str) -> bool {
        self.salted.clone().chain_update(name).finalize().into_bytes()[..] == self.hash[..]
    }
}

pub(super) fn hash_name(name: &str) -> String {
    let salt: [u8; 20] = rand::random();
    let salted = Hmac::<Sha1>::new_from_slice(&salt).expect("HMAC takes a key of any length");
    let hash = salted.chain_update(name).finalize().into_bytes();
    format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(hash))
}

fn list_matches(list: &str, name: &str) -> bool {
    let mut negated = list.split(',').filter_map(|pattern| pattern.strip_prefix('!'));
    list.split(',').any(|pattern| matches(pattern, name)) && !negated.any(|it| matches(it, name))
}

/// ssh's patterns, which have only `*` and `?`: brackets are literal.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.as_bytes(), name.as_bytes());
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name, last_star) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], ..) => (pattern, last_star) = (rest, Some((rest, name))),
            ([want, rest @ ..], [got, tail @ ..], _) if want == got || *want == b'?' => {
                (pattern, name) = (rest, tail);
            }
            (.., Some((rest, [_, tail @ ..]))) => {
                (pattern, name, last_star) = (rest, tail, Some((rest, tail)));
            }
            _ => return false,
        }
    }
}

/// The files that a run has read. Keys added to /dev/null last as long as the run.
#[derive(Default)]
pub(super) struct KnownHosts(Mutex<HashMap<PathBuf, Arc<Index>>>);

impl KnownHosts {
    pub fn index(&self, path: &Path) -> Result<Arc<Index>, Diagnostic> {
        loaded(&mut lock(&self.0), path).cloned()
    }

    /// Adds whole lines.
    pub fn append(&self, path: &Path, lines: &str) -> Result<(), Diagnostic> {
        let mut files = lock(&self.0);
        Arc::make_mut(loaded(&mut files, path)?).extend(path, lines)?;
        append_to(path, lines).map_err(|error| cannot("write", path, &error))
    }

    /// Removes a name's own keys. Patterns, authorities, revocations and other names stay.
    pub fn forget(&self, path: &Path, name: &str) -> Result<(), Diagnostic> {
        let mut files = lock(&self.0);
        if path.is_file() {
            files.remove(path);
            remove_from(path, name).map_err(|error| cannot("write", path, &error))?;
        }
        Ok(())
    }
}

fn loaded<'a>(
    files: &'a mut HashMap<PathBuf, Arc<Index>>,
    path: &Path,
) -> Result<&'a mut Arc<Index>, Diagnostic> {
    use std::collections::hash_map::Entry::{Occupied, Vacant};
    Ok(match files.entry(path.into()) {
        Occupied(known) => known.into_mut(),
        Vacant(place) => {
            let bytes = match fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                read => read.map_err(|error| cannot("read", path, &error))?,
            };
            place.insert(Arc::new(Index::parse(path, &String::from_utf8_lossy(&bytes))?))
        }
    })
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!(
        "cannot {verb} the host keys in {}: {}",
        path.display(),
        reason(error)
    ))
}

/// Keeps other runs from editing at once. The folder is locked, as the file may be replaced.
fn lock_folder(file: &Path) -> io::Result<File> {
    let folder = File::open(file.parent().unwrap_or(file))?;
    // Some network filesystems cannot lock a folder, and ssh edits without any lock.
    let _ = folder.lock();
    Ok(folder)
}

fn append_to(path: &Path, lines: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    open()?;
    let _lock = lock_folder(&path.canonicalize()?)?;
    let mut file = open()?;
    let mut last = *b"\n";
    file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    file.write_all([if &last == b"\n" { "" } else { "\n" }, lines].concat().as_bytes())
}

fn remove_from(path: &Path, name: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let _lock = lock_folder(&path)?;
    let old = fs::read(&path)?;
    let lines = old.split_inclusive(|&byte| byte == b'\n');
    let new: Vec<u8> = lines.flat_map(|line| without(line, name)).collect();
    if new == old {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(&new)?;
    file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

fn without(line: &[u8], name: &str) -> Vec<u8> {
    // A comment may be in any encoding, and is kept byte for byte.
    let text = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let Some(hosts) = words(text).next() else { return line.into() };
    let kept = hosts.split(',').filter(|host| host.to_lowercase() != name).join(",");
    if kept.is_empty() || HashedName::parse(hosts).is_some_and(|hashed| hashed.matches(name)) {
        return Vec::new();
    }
    [text.replacen(hosts, &kept, 1).as_bytes(), &line[text.len()..]].concat()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn every_way_to_name_a_host_is_found() {
        let text = format!(
            "\u{feff}gpu01,10.0.0.1 t AAAA\r\n\
             # gpu01 t AAAA\n\
             \t GPU02\tt\t\tAAAA  näme \n\
             [gpu01]:2222 t AAAA\n\
             gpu*,!gpu0? t AAAA\n\
             {} t AAAA\n\
             @cert-authority *.lab,[*.lab]:* t AAAA\n\
             gpu01 t not-base64\n\
             @revoked other t BBBB",
            hash_name("login")
        );
        let index = Index::parse(Path::new("kh"), &text).unwrap();
        let cases: [(&str, &[usize]); 9] = [
            ("gpu01", &[1]),
            ("10.0.0.1", &[1]),
            ("gpu02", &[3]),
            ("[gpu01]:2222", &[4]),
            ("gpu10", &[5]),
            ("gpu03", &[]),
            ("login", &[6]),
            ("[a.b.lab]:22000", &[7]),
            ("other", &[]),
        ];
        for (name, lines) in cases {
            assert_eq!(index.find(name).iter().map(|it| it.line).collect_vec(), lines, "{name}");
        }
        assert_eq!(index.revoked[&BASE64.decode("BBBB").unwrap()].line, 9);
    }

    #[test]
    fn what_may_hide_a_revocation_is_an_error() {
        let error = Index::parse(Path::new("kh"), "\n@revoked ssh-ed25519 AAAA\n").err().unwrap();
        assert_eq!(error.to_string(), "kh:2:1: this revoked host key cannot be read");
        let folder = tempfile::tempdir().unwrap();
        let error = KnownHosts::default().index(folder.path()).err().unwrap();
        assert!(error.message.ends_with("is a directory"), "{error}");
    }

    #[test]
    fn edits_keep_every_other_byte_the_link_and_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        let hashed = format!("{} t AAAA\n", hash_name("a"));
        let kept =
            &b"# a \xff\r\n\n@revoked a t AAAA\n@cert-authority a t AAAA\n* t AAAA\nab t AAAA"[..];
        let old = [b"a t AAAA\n", hashed.as_bytes(), b" b,A,c\tt AAAA a \xe9\r\n", kept].concat();
        fs::write(&real, old).unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&real, &link).unwrap();

        let files = KnownHosts::default();
        files.forget(&link, "a").unwrap();
        files.append(&link, "a t BBBB\n").unwrap();
        let expected = [b" b,c\tt AAAA a \xe9\r\n", kept, b"\na t BBBB\n"].concat();
        assert_eq!(fs::read(&real).unwrap(), expected);
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
        assert!(link.is_symlink());
    }
}
