//! What translated code must know of the processor.

use core::arch::asm;
use core::arch::x86_64::__cpuid;

#[derive(Clone, Copy)]
pub struct Processor {
    /// Whether vector registers have 512 bits, not 256.
    pub has_wide_vectors: bool,
    /// Whether `loop` is as fast as any other jump, as it is on AMD's.
    pub has_fast_loop: bool,
}

impl Processor {
    /// `None` if translated code cannot run: it needs AVX, and a stack that it may change.
    pub fn examine() -> Option<Self> {
        const AVX_AND_ITS_STATE: u32 = 3 << 27;
        const YMM_STATE: u32 = 0x06;
        const ZMM_STATE: u32 = 0xe0;
        if __cpuid(1).ecx & AVX_AND_ITS_STATE != AVX_AND_ITS_STATE {
            return None;
        }
        let enabled: u32;
        let mut shadow_stack = 0usize;
        // SAFETY: `cpuid` said that there is `xgetbv`, and `rdsspq` does nothing where there is no shadow stack.
        unsafe {
            asm!("xgetbv", in("ecx") 0, out("eax") enabled, out("edx") _, options(nostack, nomem));
            asm!("rdsspq {}", inout(reg) shadow_stack, options(nostack, nomem));
        }
        (enabled & YMM_STATE == YMM_STATE && shadow_stack == 0).then(|| Self {
            has_wide_vectors: enabled & ZMM_STATE == ZMM_STATE,
            has_fast_loop: __cpuid(0).ebx.to_le_bytes() == *b"Auth",
        })
    }
}
