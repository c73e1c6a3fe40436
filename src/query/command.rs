//! A command line as reports show it. They end up in pull requests, so only what is known to be harmless is.

const HIDDEN: &str = "…";
const LONGEST_OPTION: usize = 32;
const LONGEST_NUMBER: usize = 9;
/// Parts of the names of options whose values are hidden, whatever they look like.
const SECRET: [&str; 7] = ["auth", "cred", "key", "pass", "pwd", "secret", "token"];

/// The program, the names of its options, its script or module, and files and short numbers that are no
/// option's value. Every other word is `…`.
pub fn shown_command(command: &[String]) -> Vec<String> {
    let mut has_script = false;
    let arguments = command.windows(2).map(|words| {
        let (before, word) = (words[0].to_lowercase(), words[1].as_str());
        let is_value = before.starts_with('-') && !before.contains('=');
        if is_value && SECRET.iter().any(|part| before.contains(part)) {
            return HIDDEN.into();
        }
        if word.starts_with('-') {
            return option(word);
        }
        let is_script = !has_script && (is_file(word) || (before == "-m" && is_module(word)));
        has_script |= is_script;
        let is_plain = !is_value && (is_file(word) || is_number(word));
        if is_script || is_plain { word } else { HIDDEN }.into()
    });
    command.first().cloned().into_iter().chain(arguments).collect()
}

/// Whether something in `command` is named like a secret, or is a URL with a user in it.
pub fn names_a_secret(command: &[String]) -> bool {
    command.iter().skip(1).map(|word| word.to_lowercase()).any(|word| {
        word.contains("://") && word.contains('@') || SECRET.iter().any(|part| word.contains(part))
    })
}

/// `words` as a shell would take them, cut short if they are long.
pub fn line(words: &[String]) -> String {
    let quoted = |word: &String| match shlex::try_quote(word) {
        Ok(quoted) if !word.ends_with(HIDDEN) => quoted.into_owned(),
        _ => word.clone(),
    };
    let mut words: Vec<_> = words.iter().map(quoted).collect();
    words.dedup_by(|next, kept| next == HIDDEN && kept == HIDDEN);
    let line = words.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(120).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

/// An option without a value that is joined to it.
fn option(word: &str) -> String {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    let (name, value) =
        word.split_once('=').map_or((word, String::new()), |(name, _)| (name, format!("={HIDDEN}")));
    match word.starts_with("--") {
        true if is_name(name) && name.len() <= LONGEST_OPTION => format!("{name}{value}"),
        true => HIDDEN.into(),
        false => {
            word.char_indices().nth(2).map_or(word.into(), |(end, _)| format!("{}{HIDDEN}", &word[..end]))
        }
    }
}

fn is_file(word: &str) -> bool {
    let is_extension =
        |end: &str| (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_lowercase());
    word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
        && word.rsplit_once('.').is_some_and(|(_, end)| is_extension(end))
}

fn is_module(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_lowercase() || b"_.".contains(&byte))
}

fn is_number(word: &str) -> bool {
    word.len() <= LONGEST_NUMBER && word.parse::<u32>().is_ok()
}
