//! What the processor offers, as far as it decides which routines glibc, NumPy and their like run.

use std::arch::x86_64::{__cpuid, __cpuid_count};
use std::collections::BTreeSet;

macro_rules! usable {
    ($($name:tt)*) => { [$(($name, is_x86_feature_detected!($name))),*] };
}

/// The maker's name is among them, since glibc also goes by that.
pub fn features() -> BTreeSet<String> {
    const STRUCTURED_LEAF: u32 = 7;
    const FAST_SHORT_MOVES: u32 = 1 << 4;
    let named = usable!(
        "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "lzcnt" "movbe" "bmi1" "bmi2" "adx" "ermsb" "rtm" "xsave" "xsavec"
        "aes" "pclmulqdq" "sha" "gfni" "vaes" "vpclmulqdq" "avx" "avx2" "fma" "f16c" "avxvnni"
        "avx512f" "avx512cd" "avx512vl" "avx512bw" "avx512dq" "avx512ifma" "avx512vbmi" "avx512vbmi2" "avx512vnni"
        "avx512bitalg" "avx512vpopcntdq" "avx512bf16" "avx512fp16"
    );
    let basic = __cpuid(0);
    let maker = [basic.ebx, basic.edx, basic.ecx].map(u32::to_le_bytes);
    let maker = String::from_utf8_lossy(maker.as_flattened());
    let has_fsrm =
        basic.eax >= STRUCTURED_LEAF && __cpuid_count(STRUCTURED_LEAF, 0).edx & FAST_SHORT_MOVES != 0;
    let all = named.into_iter().chain([("fsrm", has_fsrm), (maker.trim(), true)]);
    all.filter(|&(_, is_there)| is_there).map(|(name, _)| name.into()).collect()
}
