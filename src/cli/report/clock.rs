//! This machine's clock rate.

use crate::query::Clock;
use std::fs::read_to_string;

/// The CPU's nominal rate. The current one comes last, since an idle CPU slows down.
pub fn detect() -> Option<Clock> {
    let khz = |name: &str| {
        read_to_string(format!("/sys/devices/system/cpu/cpu0/cpufreq/{name}"))
            .ok()?
            .trim()
            .parse::<f64>()
            .ok()
    };
    let mhz = || {
        let lines =
            std::io::BufRead::lines(std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?));
        let line = lines.map_while(Result::ok).find(|line| line.starts_with("cpu MHz"))?;
        line.split_once(':')?.1.trim().parse::<f64>().ok()
    };
    let hz = khz("base_frequency")
        .or_else(|| khz("cpuinfo_max_freq"))
        .map(|khz| khz * 1e3)
        .or_else(|| Some(mhz()? * 1e6))?;
    (hz > 0.0).then_some(Clock { hz, detected: true })
}
