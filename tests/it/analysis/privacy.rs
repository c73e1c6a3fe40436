//! Reports are passed around, so by default they hold no secret of the run's.

use super::sample::{add_site, changed, flat, function, ran};
use super::{Desk, assert_has};
use opcost::profile::Profile;
use std::os::unix::fs::PermissionsExt;

fn running(line: &str) -> Profile {
    let mut profile = flat(&[("NOP", 0, 1)]);
    add_site(&mut profile, &function("app.py", "f", 1), (2, 0), "NOP", ran(1));
    changed(&profile, |run, _| run.command = shlex::split(line).unwrap())
}

#[test]
fn a_title_has_the_program_its_script_and_the_names_of_options() {
    for (line, title) in [
        ("python3 app.py 1000 data/in.csv", "python3 app.py 1000 data/in.csv"),
        ("python3 -I -m pytest -q --lf tests", "python3 -I -m pytest -q --lf …"),
        ("sbcl --script app.lisp", "sbcl --script app.lisp"),
        ("python3 app.py --token abc --key=abc -pabc", "python3 app.py --token … --key=… -p…"),
        ("python3 app.py -p hunter.two -n 1234 swordfish", "python3 app.py -p … -n …"),
        ("tool --password hunter.two --api-key --abc", "tool --password … --api-key …"),
        ("env TOKEN=abc python3 -c 'login(\"abc\")'", "env … -c …"),
        ("python3 app.py postgres://me:abc@db.example.org 12345678901", "python3 app.py …"),
    ] {
        assert_eq!(Desk::with(&running(line)).json("report")["title"], title);
    }
}

#[test]
fn no_format_has_an_argument_unless_it_is_asked_for() {
    let desk =
        Desk::with_both(&running("python3 app.py --token S3CRET-1"), &running("python3 app.py S3CRET-2"));
    let lines = ["table", "markdown", "json", "html"].into_iter().flat_map(|format| {
        ["report", "diff", "diff --fail-over 1%"].map(|command| format!("{command} --format {format}"))
    });
    for line in lines.chain(["report --format callgrind".into()]) {
        assert!(!format!("{:?}", desk.run(&line)).contains("S3CRET"), "{line}");
        assert_has(&desk.text(&format!("{line} --show-command")), "S3CRET-2");
    }
}

#[test]
fn a_page_has_no_source_that_is_private_or_outside_the_project() {
    let (desk, elsewhere) = (Desk::with(&Profile::default()), tempfile::tempdir().unwrap());
    let outside = |name: &str| elsewhere.path().join(name).to_str().unwrap().to_owned();
    let set_mode = |name: &str, mode| {
        std::fs::set_permissions(desk.path(name), PermissionsExt::from_mode(mode)).unwrap()
    };
    for (folder, mode) in [("instance".into(), 0o700), (outside("lib"), 0o755)] {
        std::fs::create_dir(desk.path(&folder)).unwrap();
        set_mode(&folder, mode);
    }
    std::os::unix::fs::symlink(outside("target.py"), desk.path("link.py")).unwrap();
    let files = [
        ("app.py".into(), 0o644, true),
        (outside("lib/os.py"), 0o644, true),
        ("local.py".into(), 0o600, false),
        ("instance/config.py".into(), 0o644, false),
        (outside("config.py"), 0o600, false),
        (outside("settings.py"), 0o644, false),
        ("link.py".into(), 0o644, false),
    ];
    let mut profile = changed(&flat(&[("NOP", 0, 1)]), |run, recording| {
        run.root = desk.0.path().to_str().map(String::from);
        recording.runtime.path = Some(outside("bin/python3"));
    });
    for (number, (file, mode, _)) in files.iter().enumerate() {
        desk.write(file, format!("TEXT_{number}"));
        set_mode(file, *mode);
        add_site(&mut profile, &function(file, "f", 1), (1, 0), "NOP", ran(2));
        profile.recordings[0].add_source(file.clone(), "1f".into());
    }
    profile.write(desk.path("opcost.json")).unwrap();
    running("python3").write(desk.path("opcost.old.json")).unwrap();
    desk.write("page.html", "");
    set_mode("page.html", 0o644);
    let page = |line: &str| {
        desk.text(&format!("{line} -o page.html"));
        std::fs::read_to_string(desk.path("page.html")).unwrap()
    };
    for command in ["report", "diff"] {
        let usual = page(command);
        let whole = page(&format!("{command} --source . --source {}", outside("")));
        assert_has(&usual, "and 4 more. `--source PATH` includes it");
        for (number, (file, _, is_shown)) in files.iter().enumerate() {
            assert_eq!(usual.contains(&format!("TEXT_{number}")), *is_shown, "{file}");
            assert_has(&whole, &format!("TEXT_{number}"));
        }
    }
}
