//! Where Slurm names a QOS or an account, outside its own entry in the database.

use itertools::Itertools;

use super::{Charge, Declared, Subject};
use crate::diagnostic::Diagnostic;
use crate::slurm::Conf;
use crate::slurm::output::Fields;

/// A QOS belongs to all the clusters of a database, so this lists the associations of each.
pub const DEFAULT_QOS_COMMAND: &[&str] = &[
    "sacctmgr",
    "-nP",
    "show",
    "associations",
    "WOPLimits",
    "format=Cluster,Account,User,Partition,DefaultQOS",
];

/// squeue shows only the QOS that a job has started under. It needs the others that it has listed
/// when it is requeued.
pub const STARTED_CHARGES_COMMAND: &[&str] =
    &["sacct", "-nPXa", "--state=RUNNING,SUSPENDED", "--format=User,Account,QOSREQ"];

/// The keys of partitions and reservations that list QOS, and those that list accounts.
const QOS_KEYS: [&str; 3] = ["QOS", "AllowQos", "DenyQos"];
const ACCOUNT_KEYS: [&str; 3] = ["AllowAccounts", "DenyAccounts", "Accounts"];

/// A QOS or an account, and what names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub to: Subject,
    pub by: String,
}

/// An association that has a default QOS of its own.
#[derive(Clone, Debug)]
pub struct DefaultQos {
    pub cluster: String,
    pub is_for_one_partition: bool,
    pub association: Subject,
    pub reference: Reference,
}

/// Slurm reads these names in any case. A reservation puts `-` before those that it keeps out.
fn names(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|name| name.trim().trim_start_matches(['-', '+']).to_lowercase())
}

fn known(key: &str) -> Option<&'static str> {
    QOS_KEYS.into_iter().chain(ACCOUNT_KEYS).find(|it| it.eq_ignore_ascii_case(key))
}

/// The QOS or accounts that a setting of a partition or a reservation names.
pub fn named_by(key: &str, value: &str) -> Vec<Subject> {
    let names = names(value).filter(|name| !name.is_empty());
    match known(key) {
        Some(key) if key.starts_with("Allow") && value.eq_ignore_ascii_case("ALL") => Vec::new(),
        Some(key) if QOS_KEYS.contains(&key) => names.map(Subject::Qos).collect(),
        Some(_) => names.map(Subject::Account).collect(),
        None => Vec::new(),
    }
}

impl Declared {
    /// An error if the inventory lists all of its kind, and it is not among them.
    pub fn lack_of(&self, subject: &Subject) -> Option<Diagnostic> {
        let (variable, name) = match subject {
            Subject::Qos(name) if self.owns_qos => ("slurm_qos", name),
            Subject::Account(name) if self.owns_accounts => ("slurm_accounts", name),
            _ => return None,
        };
        let is_missing = !subject.is_built_in() && !self.book.entries.contains_key(subject);
        is_missing.then(|| Diagnostic::error(format!("`{variable}` has no `{name}`")))
    }
}

impl DefaultQos {
    /// Whether the inventory of `cluster` replaces it before anything is removed.
    pub fn is_set_by(&self, declared: &Declared, cluster: &str) -> bool {
        let is_ours = self.cluster.eq_ignore_ascii_case(cluster) && !self.is_for_one_partition;
        let is_left_alone = self.association.is_built_in()
            && !declared.book.entries.contains_key(&self.association);
        is_ours && declared.owns_accounts && !is_left_alone
    }
}

impl Subject {
    pub fn refusal_to_remove(&self, references: &[Reference]) -> Option<Diagnostic> {
        let own = references.iter().filter(|it| it.to == *self);
        let by = own.map(|it| &it.by).unique().take(10).join(", ");
        let found = Diagnostic::error(format!("{self} cannot be removed while named by {by}"));
        (!by.is_empty())
            .then(|| found.with_hint("take it out there first, or put it back in the inventory"))
    }

    pub fn is_charged(&self, job: &Charge) -> bool {
        let is_account = |name: &str| job.account.as_ref().map(|it| it.eq_ignore_ascii_case(name));
        match self {
            Self::Qos(name) => names(&job.qos).contains(name),
            Self::Account(name) => is_account(name) == Some(true),
            Self::User { name, account } => {
                job.user.eq_ignore_ascii_case(name) && is_account(account) != Some(false)
            }
        }
    }
}

impl Reference {
    /// `owner` has the `settings`, as in `partition main`.
    fn among<'a>(
        owner: &str,
        settings: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Vec<Self> {
        let of_each = settings.flat_map(|(key, value)| {
            let by = format!("{} of {owner}", known(key).unwrap_or(key));
            named_by(key, value).into_iter().map(move |to| Self { to, by: by.clone() })
        });
        of_each.collect()
    }

    pub fn in_file(conf: &Conf) -> Vec<Self> {
        let of_each = conf.partitions().iter().map(|(name, partition)| {
            let settings = partition.settings().map(|it| (&it.key, &it.value));
            Self::among(&format!("partition {name}"), settings)
        });
        of_each.concat()
    }

    /// In what scontrol shows of each `kind` of thing, by its name.
    pub fn in_shown<'a>(
        kind: &str,
        shown: impl IntoIterator<Item = (&'a String, &'a Fields)>,
    ) -> Vec<Self> {
        let of_each = shown.into_iter();
        of_each.map(|(name, fields)| Self::among(&format!("{kind} {name}"), fields.iter())).concat()
    }
}

/// Reads lines of `user|account|qos`.
pub fn parse_charges(output: &str) -> Vec<Charge> {
    let rows = output.lines().unique().filter_map(|line| line.split('|').collect_array());
    let charges = rows.map(|[user, account, qos]| Charge {
        user: user.into(),
        account: (!matches!(account, "" | "(null)")).then(|| account.into()),
        qos: qos.into(),
    });
    charges.collect()
}

/// Adds the output of [`STARTED_CHARGES_COMMAND`]. The database may list jobs that are long gone,
/// so only the users who have one in the `queue` count.
pub fn add_started_charges(queue: &mut Vec<Charge>, output: &str) {
    let mut started = parse_charges(output);
    started.retain(|it| queue.iter().any(|job| job.user == it.user));
    queue.extend(started);
}

pub fn parse_default_qos(output: &str) -> Vec<DefaultQos> {
    let rows = output.lines().filter_map(|line| line.split('|').collect_array::<5>());
    let defaults = rows.filter(|[.., qos]| !qos.is_empty());
    let defaults = defaults.map(|[cluster, account, user, partition, qos]| {
        let association = match user {
            "" => Subject::Account(account.into()),
            _ => Subject::User { name: user.into(), account: account.into() },
        };
        let by = format!("DefaultQOS of {association} on cluster {cluster}");
        let reference = Reference { to: Subject::Qos(qos.into()), by };
        let is_for_one_partition = !partition.is_empty();
        DefaultQos { cluster: cluster.into(), is_for_one_partition, association, reference }
    });
    defaults.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;
    use crate::slurm::{File, output};

    fn said(references: Vec<Reference>) -> Vec<String> {
        references.into_iter().map(|Reference { to, by }| format!("{by}: {to}")).collect()
    }

    #[test]
    fn a_job_is_charged_to_each_name_that_it_lists_in_any_case() {
        let job =
            Charge { user: "ann".into(), account: Some("Lab".into()), qos: "normal,Short".into() };
        let user = |account: &str| Subject::User { name: "ann".into(), account: account.into() };
        for (subject, is_charged) in [
            (Subject::Qos("short".into()), true),
            (Subject::Qos("norm".into()), false),
            (Subject::Account("lab".into()), true),
            (user("lab"), true),
            (user("other"), false),
        ] {
            assert_eq!(subject.is_charged(&job), is_charged, "{subject}");
        }
    }

    #[test]
    fn partitions_and_reservations_name_qos_and_accounts() {
        let text = "PartitionName=DEFAULT qos=Cap\nPartitionName=p AllowQos=all DenyAccounts=a,B";
        let conf = Conf::parse(File::Slurm, &Source::new("slurm.conf", text));
        assert_eq!(
            said(Reference::in_file(&conf)),
            [
                "QOS of partition p: QOS cap",
                "DenyAccounts of partition p: account a",
                "DenyAccounts of partition p: account b"
            ]
        );
        let shown =
            output::parse_reservations("ReservationName=r Users=ann Accounts=-lab\n").unwrap();
        let references = Reference::in_shown("reservation", &shown);
        assert_eq!(said(references), ["Accounts of reservation r: account lab"]);
    }
}
