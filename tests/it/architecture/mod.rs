//! The layers and files of `src/` and `agent/` depend on each other as docs/architecture.md says.

mod imports;

use crate::support::repository;
use imports::Crate;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Each folder of `src/`, and the others that it may use.
const LAYERS: &[(&str, &[&str])] = &[
    ("profile", &[]),
    ("report", &[]),
    ("query", &["profile", "report"]),
    ("render", &["report"]),
    ("import", &["profile"]),
    ("input", &["profile", "import", "query", "report"]),
    ("pystats", &["profile", "import", "query", "report"]),
    ("native", &[]),
    ("x86_64", &["shared", "native"]),
    ("runtime", &["profile", "report", "shared", "native", "x86_64"]),
    ("record", &["profile", "runtime", "shared", "native", "x86_64"]),
    ("stress", &["profile", "runtime", "record", "query", "report"]),
    (
        "cli",
        &[
            "profile", "report", "query", "render", "import", "input", "pystats", "runtime", "record",
            "stress",
        ],
    ),
    ("shared", &[]),
];

/// Libraries, each with the only folders that may use it.
const CONFINED_LIBRARIES: [(&str, &str); 2] = [("clap", "cli"), ("iced_x86", "x86_64")];

const VMS: [&str; 2] = ["cpython", "sbcl"];

fn host() -> Crate {
    Crate::read(&repository("src"))
}

fn agent() -> Crate {
    Crate::read(&repository("agent"))
}

fn layer(module: &str) -> &str {
    module.split("::").next().unwrap()
}

fn is_inside(module: &str, folder: &str) -> bool {
    module.split("::").any(|part| part == folder)
}

/// The shortest way from `start` back to itself.
fn circle(uses: &BTreeMap<String, BTreeSet<String>>, start: &str) -> Option<Vec<String>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start.to_owned()]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in uses.get(way.last().unwrap()).into_iter().flatten() {
            if next == start {
                return Some(way);
            } else if seen.insert(next) {
                ways.push_back([&way[..], std::slice::from_ref(next)].concat());
            }
        }
    }
    None
}

fn circles(sources: &Crate) -> BTreeSet<String> {
    let uses = sources.uses();
    let spelled = |mut circle: Vec<String>| {
        let first = (0..circle.len()).min_by_key(|&place| &circle[place]).unwrap();
        circle.rotate_left(first);
        format!("{} → {}", circle.join(" → "), circle[0])
    };
    uses.keys().filter_map(|start| circle(&uses, start)).map(spelled).collect()
}

/// Each use of one file by another for which `is_allowed` is false.
fn forbidden(sources: &Crate, is_allowed: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let uses = sources.uses();
    let pairs = uses.iter().flat_map(|(user, used)| used.iter().map(move |used| (user, used)));
    pairs
        .filter(|(user, used)| !is_allowed(user, used))
        .map(|(user, used)| format!("{user} uses {used}"))
        .collect()
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn no_files_of_the_host_use_each_other_in_a_circle() {
    assert_none(circles(&host()));
}

#[test]
fn no_files_of_the_agent_use_each_other_in_a_circle() {
    assert_none(circles(&agent()));
}

#[test]
fn each_layer_uses_only_those_below_it() {
    assert_none(forbidden(&host(), |user, used| {
        let allowed = LAYERS.iter().find(|(name, _)| *name == layer(user));
        let (_, allowed) = allowed.unwrap_or_else(|| panic!("give {user} a place in LAYERS"));
        layer(user) == layer(used) || allowed.contains(&layer(used))
    }));
}

#[test]
fn no_vm_knows_another_and_neither_the_recorder_nor_the_translator_knows_any() {
    let is_allowed = |user: &str, used: &str| {
        let is_neutral = ["record", "stress", "translator"].contains(&layer(user));
        let is_of_a_vm = VMS.iter().any(|vm| is_inside(user, vm));
        VMS.iter().all(|vm| !is_inside(used, vm) || is_inside(user, vm) || !is_neutral && !is_of_a_vm)
    };
    assert_none([host(), agent()].iter().flat_map(|sources| forbidden(sources, is_allowed)));
}

#[test]
fn libraries_stay_in_their_folders() {
    let host = host();
    // Views and formats are named in reports too, by the words that the command line has for them.
    let names_choices = |user, item| item == "ValueEnum" && ["query", "render"].contains(&layer(user));
    assert_none(CONFINED_LIBRARIES.iter().flat_map(|(library, folder)| {
        let strays = host
            .users_of(library)
            .into_iter()
            .filter(|&(user, item)| !is_inside(user, folder) && !names_choices(user, item));
        strays.map(move |(user, item)| format!("{user} uses {library}::{item}, which belongs in {folder}"))
    }));
}

#[test]
fn a_circle_is_found_through_any_spelling_of_a_path() {
    let scratch = crate::support::Scratch::new();
    scratch
        .write("lib.rs", "mod a; mod b; mod c;")
        .write("a/mod.rs", "mod inner; mod other; pub use inner::Thing as Renamed; pub use other::*;")
        .write("a/inner.rs", "pub struct Thing; fn f() { println!(\"crate::c::Text {}\", super::LIMIT); }")
        .write("a/other.rs", "use crate::{b::{self}}; pub const LIMIT: u8 = b::ONE;")
        .write("b.rs", "use crate::a; pub const ONE: u8 = 1; fn g(_: a::Renamed) {}")
        .write("c.rs", "use crate::b::ONE; pub struct Text;")
        .write("d.rs", "use crate::e::E; pub struct D;")
        .write("e.rs", "pub struct E; #[cfg(test)] mod tests { use crate::d::D; }");
    assert_eq!(
        circles(&Crate::read(&scratch.path(""))),
        ["a::inner → a::other → b → a::inner".into()].into()
    );
}
