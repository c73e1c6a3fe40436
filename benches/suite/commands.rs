//! How long opcost's own commands take, and in how much memory.

use crate::measure::{Usage, command, in_turn, once};
use crate::options::Options;
use crate::support::{Scratch, python, repository};
use crate::table::{self, fixed};

/// Runs as many distinct functions as its argument says, each with a loop that the JIT compiles.
const MANY_FUNCTIONS: &str = "
import sys
body = 'def f{0}(n):\\n t = 0\\n for i in range(n):\\n  t += len(str(i)) if i % 3 else -{0}\\n return t\\nf{0}(40)\\n'
for module in range(int(sys.argv[1]) // 100):
    with open(f'm{module}.py', 'w') as file:
        file.write(''.join(body.format(n) for n in range(100)))
    with open(f'm{module}.py') as file:
        exec(compile(file.read(), file.name, 'exec'), {})";

/// Runs as many small tests as its argument says, each with its own code and region.
const MANY_REGIONS: &str = "
import opcost, sys
for i in range(int(sys.argv[1])):
    names = {}
    exec(compile('def test():\\n a = 1\\n' + ' a = a + 1\\n' * 30, f'test_{i}.py', 'exec'), names)
    with opcost.region(f'test_{i}'):
        names['test']()";

const VIEWS: [&str; 7] = ["ops", "classes", "functions", "lines", "pairs", "specialization", "traces"];
const FORMATS: [&str; 5] = ["markdown", "json", "csv", "html", "callgrind"];

/// A folder of inputs, and the `$N` that they were made with.
struct Inputs {
    scratch: Scratch,
    size: usize,
}

impl Inputs {
    fn new(program: &str, size: usize) -> Self {
        let scratch = Scratch::new();
        scratch.write("app.py", program);
        Self { scratch, size }
    }

    /// opcost with the arguments in `line`, as a shell reads them.
    fn opcost(&self, options: &Options, line: &str) -> std::process::Command {
        let mut command =
            command(&self.scratch, false, &["sh", "-c", &format!("exec \"$0\" {line}"), &options.opcost]);
        command.env("PYTHON", python("3.14")).env("N", self.size.to_string());
        command
    }

    /// Fills `folder` with `size` links to the file `original`.
    fn fill(&self, folder: &str, original: &str) {
        std::fs::create_dir(self.scratch.path(folder)).unwrap();
        for number in 0..self.size {
            let link = self.scratch.path(&format!("{folder}/{number}-{original}"));
            std::fs::hard_link(self.scratch.path(original), link).unwrap();
        }
    }
}

/// Two detailed profiles of that many functions, and as many ordinary profiles and pystats dumps.
fn large_inputs(options: &Options, functions: usize) -> Inputs {
    let inputs = Inputs::new(MANY_FUNCTIONS, functions);
    for (file, flags) in [("base.json", "--detail"), ("head.json", "--detail"), ("plain.json", "")] {
        once(
            &mut inputs.opcost(options, &format!("run --aggressive {flags} -o {file} -- $PYTHON app.py $N")),
        );
    }
    let dump = repository("tests/fixtures/pystats/3.14.7-jit-numeric.txt");
    std::fs::copy(dump, inputs.scratch.path("dump.txt")).unwrap();
    inputs.fill("profiles", "plain.json");
    inputs.fill("dumps", "dump.txt");
    inputs
}

fn start_table(heading: &str, inputs: &[Inputs]) {
    let titles = ["ms", "MB"]
        .into_iter()
        .flat_map(|unit| inputs.iter().map(move |each| format!("{unit}, {}", each.size)));
    table::start(heading, ["opcost".into()].into_iter().chain(titles));
}

fn add_row(options: &Options, inputs: &[Inputs], line: &str) {
    let mut commands: Vec<_> = inputs.iter().map(|each| each.opcost(options, line)).collect();
    let usages: Vec<Usage> = in_turn(options.rounds, &mut commands);
    let milliseconds = usages.iter().map(|usage| 1e3 * usage.wall_seconds);
    let figures = milliseconds.chain(usages.iter().map(|usage| usage.peak_megabytes));
    table::row(&format!("`{line}`"), figures.map(|figure| fixed(figure, 0)));
}

pub fn all(options: &Options) {
    let mut lines =
        ["report plain.json", "diff plain.json plain.json --fail-over 1%"].map(String::from).to_vec();
    lines.extend(VIEWS.map(|view| format!("report head.json --view {view}")));
    lines.extend(FORMATS.map(|format| format!("report head.json --view lines --format {format}")));
    lines.push("report head.json --format html".into());
    lines.extend(VIEWS.map(|view| format!("diff base.json head.json --view {view}")));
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
    let inputs: Vec<_> =
        options.functions.iter().map(|&functions| large_inputs(options, functions)).collect();
    start_table("Commands, by the number of functions, profiles or dumps", &inputs);
    lines.iter().filter(|line| options.wants(line)).for_each(|line| add_row(options, &inputs, line));
}

pub fn regions(options: &Options) {
    let inputs: Vec<_> = options.regions.iter().map(|&regions| Inputs::new(MANY_REGIONS, regions)).collect();
    start_table("Commands, by the number of regions", &inputs);
    for mode in &options.modes {
        add_row(options, &inputs, &format!("{} -- $PYTHON app.py $N", mode.name()));
        let reports = ["report --view regions", "report --region 'test_1*'"].into_iter();
        reports.filter(|line| options.wants(line)).for_each(|line| add_row(options, &inputs, line));
    }
}
