//! The `opcost` command.

#[global_allocator]
static ALLOCATOR: opcost::cli::Allocator = opcost::cli::Allocator;

fn main() -> std::process::ExitCode {
    opcost::cli::main()
}
