//! Tells whether a program that started without the agent is one that opcost would have counted.

use std::io::Read;
use std::path::Path;

/// Programs that only start the one named in their arguments.
const WRAPPERS: [&str; 10] =
    ["sh", "bash", "dash", "zsh", "env", "nice", "nohup", "timeout", "setsid", "stdbuf"];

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
    let words = [first_line.as_str(), arguments]
        .into_iter()
        .flat_map(|text| text.split([' ', '\t', '\0', ';', '\n']));
    [program].into_iter().chain(words).find(|word| is_runtime(file_name(word))).map(Into::into)
}

fn interpreter_line(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    script.is_file().then(|| std::fs::File::open(script))?.ok()?.take(256).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.into())
}
