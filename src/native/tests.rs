//! Checks libraries in real processes against what binutils says of them.

use super::*;
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Cursor};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

const SOURCE: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int area(int side, double scale) __asm__("_ZN5shape4areaEid");
int area(int side, double scale) { return side * side * scale; }
__attribute__((cold, noinline)) void complain(int x) { printf("%d", x); }
static __attribute__((noinline)) int inner(int x, int y) {
    if (x < 0) { complain(x); abort(); }
    return puts("inner") + x * y;
}
int __private_outer(int x) { return inner(x, 3) + inner(x + 1, 3); }
int outer(int) __attribute__((weak, alias("__private_outer")));
__asm__(".text; .p2align 4; .type bare, @function; bare: .fill 40, 1, 0x90; ret; .size bare, . - bare");
"#;

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn hex(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).unwrap()
}

/// The addresses of a file's symbols for code, by `nm`.
pub fn nm(flags: &[&str], file: &Path) -> BTreeMap<String, u64> {
    let listing = output(Command::new("nm").arg("--defined-only").args(flags).arg(file));
    let rows = listing.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    rows.filter(|row| "tTWi".contains(row[1])).map(|row| (row[2].to_owned(), hex(row[0]))).collect()
}

/// The code that each entry of `.eh_frame` covers, by `readelf`.
fn frames(file: &Path) -> Vec<Range<u64>> {
    let listing = output(Command::new("readelf").args(["-wN", "-wf"]).arg(file));
    let bounds = listing.lines().filter_map(|line| line.split_once(" pc=")?.1.split_once(".."));
    bounds.map(|(start, end)| hex(start)..hex(end)).collect()
}

fn compile(folder: &TempDir) -> PathBuf {
    let (source, library) = (folder.path().join("small.c"), folder.path().join("lib small.so"));
    std::fs::write(&source, SOURCE).unwrap();
    output(Command::new("cc").args(["-O2", "-shared", "-fPIC", "-o"]).arg(&library).arg(source));
    library
}

/// A shell that waits for input. It ends when this is dropped.
struct Process(Child);

impl Process {
    fn with(library: &Path) -> Self {
        // A preloaded path cannot hold a space.
        let link = library.with_file_name("link.so");
        let _ = std::os::unix::fs::symlink(library, &link);
        let mut shell = Command::new("sh");
        shell.args(["-c", "echo; read line"]).env("LD_PRELOAD", link);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    fn folder(&self) -> PathBuf {
        format!("/proc/{}", self.0.id()).into()
    }

    /// The start and the file of the first mapping whose line holds both texts.
    fn mapping(&self, name: &str, permissions: &str) -> (u64, PathBuf) {
        let maps = std::fs::read_to_string(self.folder().join("maps")).unwrap();
        let line = maps.lines().find(|line| line.contains(name) && line.contains(permissions)).unwrap();
        (hex(line.split('-').next().unwrap()), line.splitn(6, ' ').last().unwrap().trim().into())
    }

    fn library(&self, libraries: &Libraries, name: &str) -> Loaded {
        let library = libraries.at(&self.folder(), self.mapping(name, "r-xp").0 + 0x80).unwrap().unwrap();
        Loaded { library, base: self.mapping(name, "").0 }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

struct Loaded {
    library: Library,
    base: u64,
}

impl Loaded {
    fn starts(&self) -> BTreeSet<u64> {
        self.library.starts().map(|start| start - self.base).collect()
    }

    fn name_at(&self, address: u64) -> String {
        assert!(self.library.code().contains(&(self.base + address)));
        self.library.name(self.starts().range(..=address).count() - 1).unwrap()
    }

    fn names(&self) -> Vec<String> {
        (0..).map_while(|index| self.library.name(index)).collect()
    }
}

#[test]
fn a_library_is_named_after_its_process_and_its_file_are_gone() {
    let folder = tempfile::tempdir().unwrap();
    let path = compile(&folder);
    let symbols = nm(&[], &path);
    let small = Process::with(&path).library(&Libraries::default(), "small.so");
    drop(folder);

    assert_eq!(small.library.short_name(), "lib small.so");
    assert!(symbols.values().all(|address| small.starts().contains(address)));
    assert_eq!(small.name_at(symbols["_ZN5shape4areaEid"] + 1), "shape::area(int, double)");
    assert_eq!(small.name_at(symbols["__private_outer"]), "outer");
    assert_eq!(small.name_at(symbols["bare"] + 40), "bare");
    let parts: Vec<_> = symbols.iter().filter(|(symbol, _)| symbol.starts_with("inner")).collect();
    assert!(!parts.is_empty() && parts.iter().all(|&(_, &address)| small.name_at(address) == "inner"));
    assert!(small.names().contains(&".plt".to_owned()));
}

#[test]
fn a_stripped_library_has_the_same_functions_named_by_address() {
    let folder = tempfile::tempdir().unwrap();
    let path = compile(&folder);
    let symbols = nm(&[], &path);
    output(Command::new("strip").arg(&path));
    let small = Process::with(&path).library(&Libraries::default(), "small.so");

    assert_eq!(small.name_at(symbols["outer"] + 1), "outer");
    for (_, address) in symbols.iter().filter(|(symbol, _)| symbol.starts_with("inner")) {
        assert_eq!(small.name_at(address + 1), format!("lib small.so+{address:#x}"));
    }
    // Code with neither a symbol nor unwind data is not charged to the function before it.
    let before = frames(&path).iter().map(|frame| frame.end).filter(|&end| end <= symbols["bare"]).max();
    assert!(small.starts().range(before.unwrap()..=symbols["bare"]).next().is_some());
}

#[test]
fn the_c_library_and_the_vdso_agree_with_binutils() {
    let (folder, libraries) = (tempfile::tempdir().unwrap(), Libraries::default());
    let process = Process::with(&compile(&folder));
    let (libc, path) = (process.library(&libraries, "/libc.so"), process.mapping("/libc.so", "").1);
    let (starts, frames) = (libc.starts(), frames(&path));
    assert!(frames.len() > 1000 && frames.iter().all(|frame| starts.contains(&frame.start)));
    let exports = nm(&["-D", "--without-symbol-versions"], &path);
    assert!(exports.values().all(|address| starts.contains(address)));
    for name in ["malloc", "free", "write", "qsort"] {
        assert_eq!(libc.name_at(exports[name]), name);
    }

    let vdso = libraries.at(&process.folder(), process.mapping("[vdso]", "").0 + 0xa00).unwrap().unwrap();
    assert!(Loaded { library: vdso, base: 0 }.names().contains(&"clock_gettime".to_owned()));
    assert!(libraries.at(&process.folder(), process.mapping("[stack]", "").0).unwrap().is_none());
}

#[test]
fn a_file_is_read_once_and_never_mistaken_for_its_replacement() {
    let (folder, libraries) = (tempfile::tempdir().unwrap(), Libraries::default());
    let path = compile(&folder);
    let processes = [Process::with(&path), Process::with(&path)];
    let [first, second] = processes.each_ref().map(|process| process.library(&libraries, "small.so"));
    assert!(Arc::ptr_eq(&first.library.file, &second.library.file));
    assert_eq!(first.starts(), second.starts());

    std::fs::remove_file(&path).unwrap();
    std::fs::copy("/bin/sh", &path).unwrap();
    // Only a privileged reader can still open the old file.
    match Libraries::default().at(&processes[0].folder(), first.library.code().start) {
        Ok(library) => assert_eq!(Loaded { library: library.unwrap(), base: 0 }.names(), first.names()),
        Err(error) => assert!(format!("{error:#}").contains("lib small.so: it has been deleted or replaced")),
    }
}

#[test]
fn damage_only_loses_detail() {
    let folder = tempfile::tempdir().unwrap();
    let path = compile(&folder);
    let bytes = std::fs::read(&path).unwrap();
    let read = |bytes: Vec<u8>| CodeFile::read("small".into(), Box::new(Cursor::new(bytes)));

    // The section headers come last.
    let headless = read(bytes[..bytes.len() - 1].to_vec()).unwrap();
    assert!(frames(&path).iter().all(|frame| headless.starts.contains(&frame.start)));

    let filled: Vec<usize> = (0..bytes.len()).filter(|&place| bytes[place] != 0).collect();
    let changes = prop::collection::vec((prop::sample::select(filled), 1..9usize, any::<u8>()), 0..12);
    proptest!(crate::seeded(), |(changes in changes, length in 0..bytes.len() * 4)| {
        let mut damaged = bytes.clone();
        for (place, count, value) in changes {
            damaged[place..].iter_mut().take(count).for_each(|byte| *byte = value);
        }
        damaged.truncate(length);
        if let Some(file) = read(damaged) {
            prop_assert!(file.starts[0] == file.code.start && file.starts.is_sorted());
            prop_assert!(file.starts.iter().all(|&start| !file.name_at(start).is_empty()));
        }
    });
}
