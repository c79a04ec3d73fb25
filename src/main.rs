use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(slurmforge::cli::main())
}
