//! Runs a script in a page, in headless Chromium and Firefox, neither of which can look up a host.

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

const FIREFOX_SETTINGS: &str = r#"
user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("browser.shell.checkDefaultBrowser", false);
user_pref("browser.preonboarding.enabled", false);
"#;

/// What `script`, the body of an async function, returns in `page` on a laptop's screen.
pub fn evaluate(page: &str, script: &str) -> Value {
    evaluate_at(1280, page, script)
}

/// The same on a screen of `width` pixels. The two browsers must agree.
pub fn evaluate_at(width: u32, page: &str, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let helpers = include_str!("browser.js");
    write(
        "report.html",
        &format!("{page}<script>{{ {helpers} check(async () => {{ {script} }}) }}</script>"),
    );
    // A window cannot be as narrow as a phone, and a frame can.
    write("screen.html", &format!(r#"<iframe src="report.html" width="{width}" height="700"></iframe>"#));
    write("user.js", FIREFOX_SETTINGS);
    let [chromium, firefox] = [chromium, firefox].map(|browser| {
        let mut command = browser(folder.path());
        answer(command.env("HOME", folder.path()).arg(folder.path().join("screen.html")))
    });
    assert_eq!(chromium, firefox, "Chromium and Firefox disagree at {width} px");
    chromium
}

fn chromium(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    command
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"])
        .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--window-size=1400,900"])
        .args(geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.join("chromium").display()));
    command
}

fn firefox(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("FIREFOX").unwrap_or("firefox-esr".into()));
    command.args(["--headless", "--no-remote", "--profile"]).arg(folder);
    command
}

/// Starts a browser, reads the answer from its log, and ends it.
fn answer(browser: &mut Command) -> Value {
    let (log, writer) = std::io::pipe().unwrap();
    let started = browser.stdout(writer.try_clone().unwrap()).stderr(writer).process_group(0).spawn();
    let mut child =
        started.expect("these tests need chromium and firefox-esr, on PATH or named by CHROMIUM and FIREFOX");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(log).lines().map_while(Result::ok);
        sender.send(lines.find_map(|line| Some(line.split("ANSWER").nth(1)?.to_owned())))
    });
    let answer = receiver.recv_timeout(PATIENCE);
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait().unwrap();
    let answer = answer.ok().flatten().unwrap_or_else(|| panic!("no answer from {browser:?}"));
    let bytes: Vec<u8> = answer.split(',').map(|byte| byte.parse().unwrap()).collect();
    serde_json::from_slice(&bytes).unwrap()
}
