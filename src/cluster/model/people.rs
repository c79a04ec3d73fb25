//! Groups, admins, the directory, and who may log in where.

use itertools::Itertools;

use super::fields::{Fields, is_word};
use super::users::User;
use super::variable::{Declared, Variable, optional};
use super::{Overrides, Shared, fields, users};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::secret::Secret;

#[derive(Clone, Debug, Default)]
pub struct People {
    pub groups: Vec<Group>,
    pub admin_users: Vec<String>,
    pub admin_groups: Vec<String>,
    /// The account that `admin_keys` open.
    pub admin_account: String,
    pub admin_keys: Vec<String>,
    pub directory: Option<Directory>,
    /// Whether pam_slurm_adopt guards the compute nodes.
    pub adopts: bool,
    /// The networks from which the login hosts can be reached. Empty means all.
    pub login_sources: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub place: Option<Place>,
}

/// `cluster_ldap`.
#[derive(Clone, Debug)]
pub struct Directory {
    pub uris: Vec<String>,
    pub base: String,
    pub bind: Option<(String, Secret)>,
    pub uses_tls: bool,
    pub ca_certificate: Option<String>,
    pub allowed_groups: Vec<String>,
    /// sssd's own keys for the domain.
    pub settings: Vec<(String, String)>,
}

impl People {
    pub fn read(
        shared: &Shared,
        users: &[User],
        slurm_config: &Overrides,
        found: &mut Diagnostics,
    ) -> Self {
        let names = |it: &Variable| fields::list(it, account_name);
        let adopts = optional(found, shared.get("pam_slurm_adopt"), Variable::flag);
        let adopts = adopts.filter(|it| it.value);
        found.extend(adopts.iter().filter_map(|it| lacks_extern_step(it, slurm_config)));
        let password = match shared.is_testbed {
            true => Some(Secret::new(TESTBED_PASSWORD)),
            false => shared.read(found, "cluster_ldap_password", |it| line(it).map(Secret::new)),
        };
        Self {
            groups: shared
                .read(found, "cluster_groups", |it| groups(it, users))
                .unwrap_or_default(),
            admin_users: shared.read(found, "admin_users", names).unwrap_or_default(),
            admin_groups: (shared.read(found, "admin_groups", names))
                .unwrap_or_else(|| vec!["sudo".into(), "wheel".into()]),
            admin_account: shared
                .read(found, "admin_ssh_user", account_name)
                .unwrap_or("root".into()),
            admin_keys: shared.read(found, "admin_ssh_keys", users::ssh_keys).unwrap_or_default(),
            directory: shared.read(found, "cluster_ldap", |it| directory(it, password)),
            adopts: adopts.is_some(),
            login_sources: shared
                .read(found, "login_ssh_sources", |it| fields::list(it, fields::network))
                .unwrap_or_default(),
        }
    }

    pub fn is_admin(&self, user: &User) -> bool {
        user.name == self.admin_account
            || self.admin_users.contains(&user.name)
            || user.groups.iter().any(|group| self.admin_groups.contains(group))
    }
}

/// A testbed never gets the real one.
const TESTBED_PASSWORD: &str = "testbed-bind-password";

/// It may be the directory's, and so is not held to the rules for the users that are made here.
pub fn is_account_name(text: &str) -> bool {
    is_word(text, "_-.@") && !text.starts_with(['.', '@'])
}

pub fn account_name(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("a name of letters, digits, `_`, `-`, `.` and `@`", is_account_name)
}

fn line(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("one line of text", |it| !it.is_empty() && !it.contains(char::is_control))
}

fn lacks_extern_step(adopts: &Declared<bool>, slurm_config: &Overrides) -> Option<Diagnostic> {
    let flags = slurm_config.get("PrologFlags")?;
    let words = flags.value.as_deref().unwrap_or_default().to_ascii_lowercase();
    (!words.split(',').any(|it| matches!(it.trim(), "contain" | "x11" | "runinjob"))).then(|| {
        Diagnostic::error("`pam_slurm_adopt` needs `Contain` in PrologFlags")
            .at(flags.place.as_ref().or(adopts.place.as_ref()))
            .with_hint("without it, a job has no step for a login to join")
    })
}

fn groups(variable: &Variable, users: &[User]) -> Result<Vec<Group>, Diagnostic> {
    let mut owners = users.iter().map(|user| (user.uid, user.name.clone())).into_group_map();
    let groups = variable.entries()?.into_iter().map(|entry| {
        if !users::is_own_name(&entry.key) || users.iter().any(|user| user.name == entry.key) {
            let found = entry.error(format!("`{}` cannot be the name of a group", entry.key));
            let hint = "use small letters, digits, `_`, `-` and `.`, and no account's name";
            return Err(found.with_hint(hint));
        }
        let fields = Fields::of(&entry.value, &["gid"])?;
        let id = fields.required("gid")?;
        let gid = id.count(i32::MAX.unsigned_abs())?;
        if let Some(other) = owners.insert(gid, vec![entry.key.clone()]) {
            let found = id.error(&format!("is also the id of the group {}", other[0]));
            return Err(found.with_hint("each user has a group with their uid; choose another"));
        }
        Ok(Group { name: entry.key, gid, place: id.place.clone() })
    });
    groups.collect()
}

fn directory(variable: &Variable, password: Option<Secret>) -> Result<Directory, Diagnostic> {
    let keys = ["uri", "base", "bind_dn", "tls", "ca_certificate", "allowed_groups", "sssd"];
    let fields = Fields::of(variable, &keys)?;
    let uris = fields::list(fields.required("uri")?, |it| {
        it.text_that("an address such as `ldaps://ldap.example.org`", |text| {
            let server = text.strip_prefix("ldap://").or(text.strip_prefix("ldaps://"));
            server.is_some_and(|server| is_word(server, "_-.:/[]"))
        })
    })?;
    let bind = fields.optional("bind_dn", |name| {
        let password = password.ok_or_else(|| name.error("needs `cluster_ldap_password`"))?;
        Ok((line(name)?, password))
    })?;
    let settings = fields.optional("sssd", Variable::entries)?.unwrap_or_default();
    let settings = settings.iter().map(|entry| match is_word(&entry.key, "_") {
        true => match line(&entry.value)? {
            flag if matches!(&*flag, "YES" | "NO") => {
                Ok((entry.key.clone(), (flag == "YES").to_string()))
            }
            value => Ok((entry.key.clone(), value)),
        },
        false => Err(entry.error(format!("`{}` is not a key of sssd's", entry.key))),
    });
    Ok(Directory {
        uris,
        base: line(fields.required("base")?)?,
        bind,
        uses_tls: fields.optional("tls", Variable::flag)?.unwrap_or(true),
        ca_certificate: fields.optional("ca_certificate", |it| {
            it.text_that("a certificate's text, in PEM", |it| it.contains("-BEGIN CERTIFICATE-"))
        })?,
        allowed_groups: fields.list("allowed_groups", account_name)?,
        settings: settings.try_collect()?,
    })
}
