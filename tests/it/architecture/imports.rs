//! Which files of a crate use which, read from every path in their tokens.
//!
//! A path leads to the file that defines the item, through any `use` on the way. A re-export is not itself a use.
//! Code under `#[cfg(test)]` is left out.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::path::Path;

type Segments = Vec<String>;
type Tokens = Peekable<proc_macro2::token_stream::IntoIter>;

const DEFINING_WORDS: [&str; 8] = ["const", "enum", "fn", "static", "struct", "trait", "type", "union"];

/// The files of a crate, by module: `query::view`, or an empty name for the root.
pub struct Crate(BTreeMap<String, File>);

#[derive(Default)]
struct File {
    /// The paths that it uses.
    paths: Vec<Segments>,
    /// What each name that `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    /// The modules from which it takes `*`.
    globs: Vec<Segments>,
    defines: BTreeSet<String>,
}

/// Where a path leads: to a module, or to an item in one.
struct Target {
    module: String,
    is_item: bool,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut sources = Self(BTreeMap::new());
        sources.add_folder(root, "");
        sources
    }

    fn add_folder(&mut self, folder: &Path, module: &str) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            if ["main", "tests"].contains(&stem) {
                continue;
            } else if path.is_dir() {
                self.add_folder(&path, &child(module, stem));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let mut file = File::default();
                file.scan(std::fs::read_to_string(&path).unwrap().parse().unwrap());
                self.0.insert(
                    if ["lib", "mod"].contains(&stem) { module.into() } else { child(module, stem) },
                    file,
                );
            }
        }
    }

    /// For each file, the other files that it uses.
    pub fn uses(&self) -> BTreeMap<String, BTreeSet<String>> {
        let used_by = |(module, file): (&String, &File)| {
            let targets = file.paths.iter().filter_map(|path| self.resolve(module, path));
            let items = targets.filter(|target| target.is_item && target.module != *module);
            (module.clone(), items.map(|target| target.module).collect())
        };
        self.0.iter().map(used_by).collect()
    }

    /// Each file that uses the crate `library`, with each item or module that it takes from the top of it.
    pub fn users_of(&self, library: &str) -> BTreeSet<(&str, &str)> {
        let mut users = BTreeSet::new();
        for (module, file) in &self.0 {
            let paths = file.paths.iter().chain(&file.globs).chain(file.aliases.values());
            let inside = paths.filter(|path| path[0] == library);
            users.extend(inside.map(|path| (module.as_str(), path.get(1).map_or("*", String::as_str))));
        }
        users
    }

    /// `None` for a path into another crate.
    fn resolve(&self, from: &str, path: &[String]) -> Option<Target> {
        let mut target = Target { module: from.into(), is_item: false };
        for (place, segment) in path.iter().enumerate() {
            match segment.as_str() {
                _ if target.is_item => break,
                "self" => {}
                "crate" => target.module.clear(),
                "super" => target.module.truncate(target.module.rfind("::").unwrap_or(0)),
                name => target = self.look_up(&target.module, name, place + 1 == path.len())?,
            }
        }
        Some(target)
    }

    fn look_up(&self, module: &str, name: &str, is_last: bool) -> Option<Target> {
        let (file, inner) = (self.0.get(module)?, child(module, name));
        let alias = file.aliases.get(name).filter(|path| path.len() > 1);
        // A function may have the name of its module, as in `pub use report::report`.
        if self.0.contains_key(&inner) && !(is_last && alias.is_some()) {
            Some(Target { module: inner, is_item: false })
        } else if let Some(path) = alias {
            let is_library = path[0] == name && !self.0.contains_key(&inner);
            if is_library { None } else { self.resolve(module, path) }
        } else if file.defines.contains(name) {
            Some(Target { module: module.into(), is_item: true })
        } else {
            let own = file.globs.iter().filter(|path| {
                ["crate", "super", "self"].contains(&&*path[0])
                    || self.0.contains_key(&child(module, &path[0]))
            });
            let mut modules = own.filter_map(|path| self.resolve(module, path)).map(|target| target.module);
            modules
                .find(|other| self.0[other].defines.contains(name))
                .map(|module| Target { module, is_item: true })
        }
    }
}

fn child(module: &str, name: &str) -> String {
    if module.is_empty() { name.into() } else { format!("{module}::{name}") }
}

impl File {
    fn scan(&mut self, stream: TokenStream) {
        let mut tokens = stream.into_iter().peekable();
        let (mut is_public, mut is_member) = (false, false);
        while let Some(token) = tokens.next() {
            match &token {
                TokenTree::Group(group) if group.to_string().replace(' ', "") == "[cfg(test)]" => {
                    skip_item(&mut tokens)
                }
                // The group of `pub(super)`.
                TokenTree::Group(group) if is_public && group.delimiter() == Delimiter::Parenthesis => {
                    continue;
                }
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) if word == "use" => self.scan_use(&mut tokens, Vec::new(), is_public),
                TokenTree::Ident(word) if DEFINING_WORDS.iter().any(|defining| word == defining) => {
                    self.defines.extend(tokens.peek().map(ToString::to_string));
                }
                TokenTree::Ident(word) if !is_member => self.scan_path(word.to_string(), &mut tokens),
                _ => {}
            }
            (is_public, is_member) = (is_word(&token, "pub"), is_punct(&token, '.'));
        }
    }

    fn scan_path(&mut self, first: String, tokens: &mut Tokens) {
        let mut path = vec![first];
        while take_separator(tokens) {
            let Some(segment) = tokens.next_if(|token| matches!(token, TokenTree::Ident(_))) else { break };
            path.push(segment.to_string());
        }
        // A bare name in lower case may be a variable.
        if path.len() > 1 || path[0].starts_with(char::is_uppercase) {
            self.paths.push(path);
        }
    }

    /// Reads one tree of a `use`, whose path so far is `path`.
    fn scan_use(&mut self, tokens: &mut Tokens, mut path: Segments, is_public: bool) {
        loop {
            match tokens.next() {
                Some(TokenTree::Group(group)) => {
                    let mut inner = group.stream().into_iter().peekable();
                    while inner.peek().is_some() {
                        self.scan_use(&mut inner, path.clone(), is_public);
                        inner.next_if(|token| is_punct(token, ','));
                    }
                    return;
                }
                Some(star) if is_punct(&star, '*') => return self.globs.push(path),
                Some(TokenTree::Ident(word)) => path.extend((word != "self").then(|| word.to_string())),
                // The `use<>` of a return type.
                _ => return,
            }
            if !take_separator(tokens) {
                break;
            }
        }
        let renamed = tokens.next_if(|token| is_word(token, "as")).and_then(|_| tokens.next());
        let name = renamed.map_or_else(|| path.last().unwrap().clone(), |name| name.to_string());
        self.paths.extend((!is_public).then(|| path.clone()));
        self.aliases.insert(name, path);
    }
}

fn skip_item(tokens: &mut Tokens) {
    let is_body =
        |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    tokens.find(|token| is_punct(token, ';') || is_body(token));
}

/// Takes a `::`, if one comes next.
fn take_separator(tokens: &mut Tokens) -> bool {
    let mut take_colon = || tokens.next_if(|token| is_punct(token, ':')).is_some();
    take_colon() && take_colon()
}

fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}
