//! Profiles of each kind that release 0.1.0 recorded, beside the reports that it made of them.

use super::Desk;
use crate::support::repository;
use opcost::profile::Profile;
use std::collections::BTreeMap;

const FOLDER: &str = "tests/fixtures/analysis/first-release";

fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn every_view_has_the_same_figures_before_and_after_conversion() {
    let (as_recorded, converted) = (Desk::with(&Profile::default()), Desk::with(&Profile::default()));
    for name in ["jit.json", "detail.json", "regions.json", "sbcl.json", "merged.json"] {
        std::fs::copy(repository(FOLDER).join(name), as_recorded.path(name)).unwrap();
        Profile::read(as_recorded.path(name)).unwrap().write(converted.path(name)).unwrap();
    }
    let transcript = std::fs::read_to_string(repository(FOLDER).join("reports.txt")).unwrap();
    let reports: Vec<_> =
        transcript.split("$ ").skip(1).map(|report| report.split_once('\n').unwrap()).collect();
    assert!(reports.len() > 30);
    for (line, expected) in reports {
        let expected = rows(expected);
        for desk in [&as_recorded, &converted] {
            let mut found = rows(&desk.text(line));
            found.iter_mut().for_each(|row| row.retain(|key, _| expected[0].contains_key(key)));
            assert_eq!(found, expected, "{line}");
        }
    }
}
