#![no_main]

use opcost::profile::Profile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = Profile::parse(bytes) else { return };
    let mut written = Vec::new();
    profile.write_to(&mut written).expect("memory takes any profile");
    Profile::parse(&written).expect("what opcost writes, it reads");
    let _ = profile.clone().merge(profile);
});
