//! How long opcost's own commands take.

use crate::Options;
use crate::measure::{in_turn, once, table};
use crate::support::{Scratch, python, repository, text};
use opcost::render::Table;

/// Prints the peak memory of a process that has compiled many traces.
const PEAK_MEMORY: &str = "
import runpy, sys
runpy.run_path(sys.argv[1])
print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))";

/// Runs as many distinct functions as its argument says, each with a loop that the JIT compiles.
const MANY_FUNCTIONS: &str = "
import sys
body = 'def f{0}(n):\\n t = 0\\n for i in range(n):\\n  t += len(str(i)) if i % 3 else -{0}\\n return t\\nf{0}(40)\\n'
for module in range(int(sys.argv[1]) // 100):
    with open(f'm{module}.py', 'w') as file:
        file.write(''.join(body.format(n) for n in range(100)))
    with open(f'm{module}.py') as file:
        exec(compile(file.read(), file.name, 'exec'), {})";

pub fn startup(options: &Options) -> Vec<Table> {
    let row = |version: &String| {
        let (scratch, python) = (Scratch::new(), python(version));
        let start = |counted: Option<&[&str]>| {
            let mut command = counted.map_or_else(
                || scratch.command(&python),
                |flags| scratch.opcost(&[&["run"], flags, &["--", &python]].concat()),
            );
            command.env("PYTHON_JIT", "1");
            command
        };
        let mut commands = [start(None), start(Some(&[]))];
        commands.iter_mut().for_each(|command| _ = command.args(["-c", "pass"]));
        let seen = in_turn(4 * options.rounds, &mut commands);
        let new = (0..options.rounds)
            .map(|round| once(commands[1].env("XDG_CACHE_HOME", scratch.path(&round.to_string()))));
        let new = new.map(|usage| usage.wall_seconds).fold(f64::MAX, f64::min);
        let [plain, counted, detailed] = [None, Some(&[][..]), Some(&["--detail"][..])].map(|flags| {
            let output = start(flags)
                .args(["-c", PEAK_MEMORY])
                .arg(repository("tests/fixtures/cpython/varied.py"))
                .output()
                .unwrap();
            text(&output.stdout).trim().parse::<f64>().unwrap() / 1024.0
        });
        let added = |seconds: f64| 1e3 * (seconds - seen[0].wall_seconds);
        (version.clone(), vec![added(seen[1].wall_seconds), added(new), counted - plain, detailed - plain])
    };
    let titles = ["CPython", "ms, build seen before", "ms, new build", "MB", "MB with --detail"];
    vec![table("Added to a process", &titles, 1, &options.versions.iter().map(row).collect::<Vec<_>>())]
}

/// One set of inputs: two detailed profiles, ordinary profiles to merge, and pystats dumps.
fn inputs(functions: usize, files: usize) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app.py", MANY_FUNCTIONS);
    for (file, flags) in [("base.json", "--detail"), ("head.json", "--detail"), ("plain.json", "--jit")] {
        once(&mut scratch.opcost(&[
            "run",
            "--aggressive",
            flags,
            "-o",
            file,
            "--",
            &python("3.14"),
            "app.py",
            &functions.to_string(),
        ]));
    }
    let dump = scratch.path("dump.txt");
    std::fs::copy(repository("tests/fixtures/pystats/3.14.7-jit-numeric.txt"), &dump).unwrap();
    for (folder, original, extension) in
        [("profiles", scratch.path("plain.json"), "json"), ("dumps", dump, "txt")]
    {
        std::fs::create_dir(scratch.path(folder)).unwrap();
        (0..files).for_each(|n| {
            std::fs::hard_link(&original, scratch.path(&format!("{folder}/{n}.{extension}"))).unwrap()
        });
    }
    scratch
}

pub fn all(options: &Options) -> Vec<Table> {
    let views = ["ops", "classes", "functions", "lines", "pairs", "specialization", "traces"];
    let formats = ["markdown", "json", "csv", "html", "callgrind"];
    let mut lines =
        vec!["report plain.json".to_owned(), "diff plain.json plain.json --fail-over 1%".to_owned()];
    lines.extend(views.map(|view| format!("report head.json --view {view}")));
    lines.extend(formats.map(|format| format!("report head.json --view lines --format {format}")));
    lines.push("report head.json --format html".into());
    lines.extend(views.map(|view| format!("diff base.json head.json --view {view}")));
    let others = [
        "merge -o sum.json base.json head.json",
        "merge -o sum.json profiles/*",
        "pystats dumps",
        "report dumps",
        "thresholds $PYTHON",
        "run --aggressive --detail -- $PYTHON app.py $N",
        "stress -- $PYTHON app.py $N",
        "sweep --set jump-backward=15,63 -- $PYTHON app.py $N",
    ];
    lines.extend(others.map(String::from));
    let sizes = [(100, 10), (1_000, 1_000), (10_000, 10_000)];
    let scratches = sizes.map(|(functions, files)| inputs(functions, files));
    let measure = |line: &String| {
        let commands = scratches.iter().zip(sizes).map(|(scratch, (functions, _))| {
            let mut command = scratch.command("sh");
            command.args(["-c", &format!("exec \"$0\" {line}"), env!("CARGO_BIN_EXE_opcost")]);
            command.env("PYTHON", python("3.14")).env("N", functions.to_string());
            command
        });
        let usages = in_turn(options.rounds.min(3), &mut commands.collect::<Vec<_>>());
        let milliseconds = usages.iter().map(|usage| 1e3 * usage.wall_seconds);
        (line.clone(), milliseconds.chain(usages[1..].iter().map(|usage| usage.peak_megabytes)).collect())
    };
    let titles = ["opcost", "ms, small", "ms, large", "ms, 10 × large", "MB, large", "MB, 10 × large"];
    vec![table("Commands", &titles, 0, &lines.iter().map(measure).collect::<Vec<_>>())]
}
