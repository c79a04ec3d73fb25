use super::*;
use crate::cluster::parts::testing::cluster;

const INVENTORY: &str = "
cluster_users: { ann: { uid: 2001, account: vision }, bo: { uid: 2002 } }
slurm_qos:
  short: { MaxWall: 4:00:00, MaxTRESPerUser: { gres/gpu: 4, mem: 1536M }, flags: [nodecay] }
slurm_accounts:
  vision: { parent: lab, QOS: [short, normal], users: { cy: { MaxJobs: 2 } } }
  lab: { Fairshare: 10 }
";

/// As Slurm 24.11 reports that inventory.
const ASSOCIATIONS: &str = "\
root||||1||normal|||||||||||||
root|root|||1|||||||||||||||
lab|||root|10|||||||||||||||
vision|||lab|1||normal,short|||||||||||||
vision|ann|||1|||||||||||||||
vision|cy|||1||||||||||2|||||
users|||root|1|||||||||||||||
users|bo|||1|||||||||||||||
";
const QOS: &str = "\
normal|0|||cluster|00:00:00|1.000000|||||||||||||||||
short|0|NoDecay||cluster|00:00:00|1.000000|||||||||||||||gres/gpu=4,mem=1.50G||04:00:00
";
const USERS: &str = "ann|vision\nbo|users\ncy|vision\nroot|root\n";

fn known() -> Book {
    Book::parse(ASSOCIATIONS, QOS, USERS)
}

fn script(inventory: &str, pass: Pass, known: &Book) -> String {
    let edits = cluster(inventory).unwrap().accounting.edits(pass, known);
    let commands = commands(&edits, "c").into_iter();
    commands.map(|command| command[2..].join(" ")).join("\n")
}

#[test]
fn an_empty_database_gets_parents_first() {
    assert_eq!(script(INVENTORY, Pass::Names, &Book::default()), "add qos name=short");
    insta::assert_snapshot!(script(INVENTORY, Pass::All, &Book::default()), @r#"
    add qos name=short
    add account name=lab cluster=c
    add account name=vision cluster=c parent=lab
    add user name=cy,ann cluster=c account=vision
    add account name=users cluster=c
    add user name=bo cluster=c account=users
    modify qos where name=short set Flags=NoDecay MaxTRESPerUser=gres/gpu=4,mem=1536 MaxWall=04:00:00
    modify account where name=lab cluster=c set Fairshare=10
    modify account where name=vision cluster=c set QOS=normal,short
    modify user where name=cy cluster=c account=vision partition="" set MaxJobs=2
    "#);
}

#[test]
fn another_spelling_is_no_difference() {
    for pass in [Pass::Names, Pass::All, Pass::Prune] {
        assert_eq!(script(INVENTORY, pass, &known()), "");
    }
}

#[test]
fn what_leaves_the_inventory_is_cleared_and_only_a_prune_removes() {
    let inventory = "
cluster_users: { ann: { uid: 2001, account: lab } }
slurm_qos: { short: { MaxTRESPerUser: mem=1.5G } }
slurm_accounts: { lab: }";
    insta::assert_snapshot!(script(inventory, Pass::All, &known()), @r"
    add user name=ann cluster=c account=lab
    modify qos where name=short set Flags=-1 MaxTRESPerUser=mem=1536,gres/gpu=-1 MaxWall=-1
    modify account where name=lab cluster=c set Fairshare=1
    modify user where cluster=c name=ann set DefaultAccount=lab
    ");
    insta::assert_snapshot!(script(inventory, Pass::Prune, &known()), @r"
    delete user where name=bo cluster=c account=users
    delete account where name=users cluster=c
    delete user where name=cy cluster=c account=vision
    delete user where name=ann cluster=c account=vision
    delete account where name=vision cluster=c
    ");
}

#[test]
fn with_users_alone_the_admins_own_limits_stay() {
    let inventory = "cluster_users: { cy: { uid: 2003, account: vision } }";
    assert_eq!(script(inventory, Pass::All, &known()), "");
    assert_eq!(script(inventory, Pass::Prune, &known()), "");
}
