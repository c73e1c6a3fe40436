//! The README's commands work, and every link in the docs leads somewhere.

use crate::support::{Scratch, python, repository, sbcls, text};
use std::path::Path;

#[test]
fn the_commands_that_it_shows_run() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let lines = blocks.flat_map(str::lines).map(|line| line.replace("cargo run --release --", "opcost"));
    let commands: Vec<String> = lines.filter(|line| line != "cargo test").collect();
    assert!(commands.len() >= 10);
    for (version, sbcl) in ["3.11", "3.14"].into_iter().zip(sbcls()) {
        let scratch = Scratch::new();
        std::os::unix::fs::symlink(repository("examples"), scratch.path("examples")).unwrap();
        let folders = [env!("CARGO_BIN_EXE_opcost"), &python(version), &sbcl]
            .map(|program| Path::new(program).parent().unwrap().to_owned());
        let usual = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&usual))).unwrap();
        for command in &commands {
            let output = scratch.command("bash").args(["-c", command]).env("PATH", &path).output().unwrap();
            assert!(output.status.success(), "{command} on {version}: {}", text(&output.stderr));
        }
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let pages = repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.is_file()).chain(["README.md", "CHANGELOG.md"].map(repository)) {
        let contents = std::fs::read_to_string(&page).unwrap();
        let links = contents.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let found =
                text(&std::fs::read(&target).unwrap_or_else(|_| panic!("{}: {link}", page.display())));
            let mut headings = found.lines().filter_map(|line| line.strip_prefix('#'));
            let slug = |heading: &str| {
                heading
                    .trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', '\''], "")
            };
            assert!(
                anchor.is_empty() || headings.any(|heading| slug(heading) == anchor),
                "{}: {link}",
                page.display()
            );
        }
    }
}
