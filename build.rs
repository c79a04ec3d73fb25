//! Rebuilds when a file is added to a folder that the binary embeds.

fn main() {
    for folder in ["inventory", "roles", "src/testbed/stand_ins", "templates"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
