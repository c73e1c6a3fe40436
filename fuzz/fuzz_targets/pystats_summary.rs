#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"{") {
        opcost_fuzz::exercise_pystats(bytes);
    }
});
