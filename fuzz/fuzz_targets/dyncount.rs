#![no_main]

use opcost::import::dyncount;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dyncount::recognises(bytes);
    let _ = dyncount::read("input".as_ref(), bytes);
});
