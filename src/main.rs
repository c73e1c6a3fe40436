//! The `opcost` command.

fn main() -> std::process::ExitCode {
    opcost::cli::main()
}
