//! Tells whether a program that started without the agent is one that opcost would have counted.

use std::io::Read;
use std::path::Path;

/// Programs that only start the one named in their arguments.
const WRAPPERS: [&str; 11] =
    ["sh", "bash", "dash", "zsh", "env", "exec", "nice", "nohup", "timeout", "setsid", "stdbuf"];

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Given a program's path and arguments, each ended by NUL, the word that names a runtime.
pub fn runtime_started_by(
    message: &[u8],
    folder: &Path,
    is_runtime: impl Fn(&str) -> bool,
) -> Option<String> {
    let message = String::from_utf8_lossy(message);
    let (program, arguments) = message.split_once('\0')?;
    let first_line = interpreter_line(&folder.join(program)).unwrap_or_default();
    let arguments = if WRAPPERS.contains(&file_name(program)) { arguments } else { "" };
    let commands = arguments.split([';', '&', '|', '\n']).chain([first_line.as_str()]);
    [program]
        .into_iter()
        .chain(commands.filter_map(program_of))
        .find(|word| is_runtime(file_name(word)))
        .map(Into::into)
}

/// The first word that is not a wrapper, or an option, assignment or number for one.
fn program_of(command: &str) -> Option<&str> {
    let is_preamble = |word: &&str| {
        word.is_empty()
            || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            || word.contains('=')
            || WRAPPERS.contains(&file_name(word))
    };
    command.split([' ', '\t', '\0']).find(|word| !is_preamble(word))
}

fn interpreter_line(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    script.is_file().then(|| std::fs::File::open(script))?.ok()?.take(256).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.into())
}
