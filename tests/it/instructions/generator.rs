//! Writes random programs in assembly, for `generated.c` to run. They end, and depend on nothing but their data.
//!
//! No statement but the arithmetic itself changes a flag, so every flag is live across every transfer.

use super::random::Random;

const REGISTERS: [[&str; 4]; 15] = [
    ["rax", "eax", "ax", "al"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rbx", "ebx", "bx", "bl"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    ["r8", "r8d", "r8w", "r8b"],
    ["r9", "r9d", "r9w", "r9b"],
    ["r10", "r10d", "r10w", "r10b"],
    ["r11", "r11d", "r11w", "r11b"],
    ["r12", "r12d", "r12w", "r12b"],
    ["r13", "r13d", "r13w", "r13b"],
    ["r14", "r14d", "r14w", "r14b"],
    ["r15", "r15d", "r15w", "r15b"],
];
const CONDITIONS: [&str; 16] =
    ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];
/// The words below the stack pointer that each function keeps values in.
const RED_ZONE: [usize; 4] = [8, 16, 64, 128];
const FUNCTIONS: usize = 4;

// In a template, `;` parts instructions, and each of these is chosen once: `%a`, `%b` and `%c` are different 64-bit
// registers, with 32, 16 or 8 bits after `e`, `w` or `l`; `%m` is a word of memory; `%v` an aligned vector in memory;
// `%x`, `%y` and `%z` the numbers of vector registers; `%i` a byte; `%?` a condition; `%L` the start of a label;
// `%f` a function. `{}` is a block of statements. The capitals are from `generated.h`.
const ARITHMETIC: &[&str] = &[
    "add %a, %b",
    "adc %a, %m",
    "sbb %m, %a",
    "sub %ea, %i",
    "xor %wa, %wb",
    "adc %la, %lb",
    "cmp %a, %m",
    "test %ea, %eb",
    "inc %a",
    "dec qword ptr %m",
    "neg %a",
    "rol %a, %i",
    "rcr %a, 1",
    "imul %a, %m, 77777",
    "add dword ptr %m, 0x12345678",
    "add word ptr %m, 0x1234",
    "cmov%? %a, %b",
    "set%? %la",
    "mov %m, %a",
    "mov %a, %m",
    "lea %a, %v",
    "lea %a, [%b + 4 * %c + %i]",
    "xchg %a, %b",
    "bswap %a",
    "lock xadd %m, %a",
    "lock cmpxchg16b %v",
    "mul qword ptr %m",
    "xor dh, %v",
    "mov %v, bh",
    "add ch, %v",
    "cmc",
    "lahf",
    "sahf",
    "crc32 %a, qword ptr %m",
    "nop",
    "nop dword ptr [rax + rax]",
    "endbr64",
    "xchg r8, rax",
    "lea rsp, [rsp - 128]; push qword ptr %v; pop qword ptr [rip + FAR + 8]; lea rsp, [rsp + 128]",
];
const VECTORS: &[&str] = &[
    "paddq xmm%x, xmm%y",
    "pxor xmm%x, %v",
    "movups %v, xmm%x",
    "movq xmm%x, %a",
    "pextrq %a, xmm%x, 1",
    "pshufd xmm%x, %v, %i",
    "pinsrw xmm%x, %ea, 5",
    "ptest xmm%x, xmm%y",
    "pmovmskb %ea, xmm%x",
    "psrlq xmm%x, 1",
    "vpaddd xmm%x, xmm%y, xmm%z",
    "vxorps ymm%x, ymm%y, %v",
    "vmovups %v, ymm%x",
    "vmovups ymm%x, %v",
    "vblendvps ymm%x, ymm%y, %v, ymm%z",
    "vextractf128 xmm%x, ymm%y, 1",
    "vinsertf128 ymm%x, ymm%y, xmm%z, 1",
];
const AVX2: &[&str] = &[
    "andn %a, %b, %m",
    "mulx %a, %b, %m",
    "shlx %a, %m, %b",
    "lea %a, %v; vpsrld ymm15, ymm%x, 28; vpcmpeqd ymm1, ymm1, ymm1; vpgatherdd ymm2, [%a + 4 * ymm15], ymm1",
];
const AVX512: &[&str] = &[
    "vpaddq zmm%x, zmm%y, zmm%z",
    "vpternlogd zmm%x, zmm%y, %v, 0x96",
    "vmovdqu64 %v, zmm%x",
    "vmovdqu64 zmm%x, %v",
    "vpaddd zmm31, zmm%x, %v; vpxord zmm%y, zmm31, zmm%z",
    "valignq zmm%x, zmm%y, zmm%z, 3",
    "kmovw k1, %ea; vpaddd zmm%x{k1}, zmm%y, zmm%z",
];
const VECTOR_STATE: &[&str] = &[
    "vzeroupper",
    "vzeroupper; vmovups %v, ymm15",
    "vzeroall; vmovups %v, ymm15; call_below load_vectors",
    "fxsave64 [rip + SAVED]; xchg %a, [rip + SAVED + 400]; pxor xmm15, %v; fxrstor64 [rip + SAVED]",
    "mov eax, 0xe6; mov edx, 0; xsave64 [rip + SAVED]; xchg %a, [rip + SAVED + 816]; vxorps ymm15, ymm%x, %v; \
     mov byte ptr [rip + SAVED + 512], 6; mov eax, 6; mov edx, 0; xrstor64 [rip + SAVED]",
    "mov eax, 0xe6; mov edx, 0; xsave64 [rip + SAVED]; vzeroall; xrstor64 [rip + SAVED]",
];
const STRINGS: &[&str] = &[
    "rep movsb",
    "rep movsw",
    "rep movsq",
    "rep stosb",
    "rep stosd",
    "repe cmpsb",
    "repne cmpsb",
    "repne scasb",
    "repe scasq",
    "rep lodsb",
    "movsq",
    "scasb",
];
const SYSTEM_CALLS: &[&str] = &[
    // getuid, no call at all, sigaltstack and mprotect.
    "mov eax, 102",
    "mov eax, 9999",
    "mov eax, 131; mov edi, 0; mov esi, 0",
    "mov eax, 10; lea rdi, [rip + NEAR]; mov esi, 4096; mov edx, 3",
];
/// The handler goes on at the next instruction.
const FAULTS: &[&str] = &[
    "ud2",
    "int3",
    "mov %a, [rip + NEAR_HOLE]",
    "add [rip + FAR_HOLE], %a",
    "paddq xmm15, [rip + FAR_HOLE]",
    "vmovups [rip + NEAR_HOLE], ymm15",
    "jmp [rip + FAR_HOLE]",
    "call [rip + NEAR_HOLE]",
    "lea rdi, [rip + NEAR_HOLE - 40]; mov ecx, 5; rep stosq; mov ecx, 5; rep stosq",
];
const JUMPS: &[&str] = &[
    "j%? %L0; {}; %L0:",
    "j%? %L0; {}; jmp %L1; %L0:; {}; %L1:",
    "jmp %L1; %L0:; {}; jmp %L2; %L1:; j%? %L0; %L2:",
    "lea %a, [rip + %L0]; jmp %a; ud2; %L0:",
    "jmp [rip + %L0]; %L0: .quad ADDRESS(%L1); %L1:",
    "lea %a, [rip + %L0]; mov [rip + FAR], %a; jmp [rip + FAR]; %L0:",
    "lea %a, [rip + %L0]; mov [rsp - 16], %a; notrack jmp [rsp - 16]; %L0:",
    "set%? %la; movzx %ea, %la; lea %b, [rip + %L0]; jmp [%b + 8 * %a]; \
     %L0: .quad ADDRESS(%L1), ADDRESS(%L2); %L1:; {}; %L2:",
    "movzx ecx, %la; jrcxz %L0; %L1:; adc %b, rcx; movzx ecx, cl; jecxz %L0; mov ecx, 0; jrcxz %L0; jmp %L1; %L0:",
    "mov ecx, 5; %L0:; rcl rax, 1; loop %L0",
    "mov ecx, 9; %L0:; ror rdx, 1; test dl, 3; loopne %L0",
    "lea rsp, [rsp - 128]; lea %a, [rip + %L0]; push %a; ret; %L0:; lea rsp, [rsp + 128]",
    "lea rsp, [rsp - 128]; call %L0; %L0:; pop %a; lea rsp, [rsp + 128]",
    "lea rsp, [rsp - 128]; call %L0; ud2; %L0:; pop %a; lea rsp, [rsp + 128]",
    "lea rsp, [rsp - 384]; call %L0; jmp %L1; %L0:; ret 256; %L1:; lea rsp, [rsp + 128]",
    "lea rsp, [rsp - 136]; call %L0; jmp %L1; %L0:; mov %a, [rsp]; ret 8; %L1:; lea rsp, [rsp + 128]",
    // Changes an operand just ahead, and then the kind of an instruction.
    "mov %a, [rip + WRITABLE]; mov [%a + %L0 - code - 1], %lb; mov %ec, 0; %L0:",
    "mov %a, [rip + WRITABLE]; set%? %lb; movzx %eb, %lb; lea %eb, [%b + 0x74]; mov [%a + %L0 - code], %lb; \
     %L0:; je %L1; not %c; %L1:",
];
const LOOPS: &[&str] = &[
    "mov byte ptr [rip + COUNTER], 3; %L0:; {}; dec byte ptr [rip + COUNTER]; jnz %L0",
    "mov byte ptr [rip + COUNTER], 3; jmp %L1; %L0:; {}; %L1:; {}; dec byte ptr [rip + COUNTER]; jnz %L0",
    "mov byte ptr [rip + COUNTER], 3; %L0:; {}; movzx ecx, byte ptr [rip + COUNTER]; loop %L1; jmp %L2; \
     %L1:; mov [rip + COUNTER], cl; jmp %L0; %L2:",
];
const CALLS: &[&str] = &[
    "call %f",
    "lea %a, [rip + %f]; call %a",
    "lea %a, [rip + %f]; mov [rip + FAR], %a; call [rip + FAR]",
    "lea %a, [rip + %f]; push %a; call [rsp]; pop %b",
    "call %L0; jmp %L1; %L0:; jmp %f; %L1:",
];

struct Generator {
    random: Random,
    text: String,
    labels: usize,
    /// The functions that the current one may call.
    callees: Vec<String>,
    depth: usize,
    /// Templates for vector instructions that this processor has.
    vectors: Vec<&'static str>,
}

/// The source of one program for each seed.
pub fn programs(seeds: std::ops::Range<u64>) -> String {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    let has_avx512 = is_x86_feature_detected!("avx512f");
    let vectors =
        [VECTORS, if has_avx2 { AVX2 } else { &[] }, if has_avx512 { AVX512 } else { &[] }].concat();
    let text = format!("#define WIDE {}\n#include \"prelude.S\"\n", u8::from(has_avx512));
    let mut generator =
        Generator { random: Random::new(0), text, labels: 0, callees: Vec::new(), depth: 0, vectors };
    seeds.for_each(|seed| generator.program(seed));
    generator.text + "finish\n"
}

impl Generator {
    fn program(&mut self, seed: u64) {
        self.random = Random::new(seed);
        self.callees.clear();
        for index in 0..FUNCTIONS {
            let name = format!("function_{seed}_{index}");
            self.text += &format!("{name}:\n");
            RED_ZONE.iter().for_each(|offset| self.expand(&format!("mov [rsp - {offset}], %a")));
            (0..4).for_each(|_| self.block());
            RED_ZONE.iter().for_each(|offset| self.expand(&format!("xchg [rsp - {offset}], %a")));
            let ending = self.random.pick(&["ret", "rep ret", "bnd ret", "pop %a; jmp %a"]);
            self.expand(ending);
            self.callees.push(name);
        }
        self.text += &format!("program {seed}, {}\n", self.callees[FUNCTIONS - 1]);
    }

    fn block(&mut self) {
        self.depth += 1;
        (0..1 + self.random.below(6)).for_each(|_| self.statement());
        self.depth -= 1;
    }

    fn statement(&mut self) {
        let template: String = match self.random.below(if self.depth < 3 { 100 } else { 64 }) {
            0..30 => self.random.pick(ARITHMETIC).into(),
            30..48 => self.random.pick(&self.vectors).into(),
            48..56 => "call_below observe".into(),
            56..58 => self.random.pick(VECTOR_STATE).into(),
            58..61 => format!(
                "lea rsi, [rip + NEAR + 1024]; lea rdi, [rip + FAR + 1024]; mov ecx, {}; {}; jmp %L0; %L0:; {}; \
                 call_below observe; cld",
                self.random.pick(&[0, 1, 7, 16, 33, 100]),
                self.random.pick(&["cld", "std"]),
                self.random.pick(STRINGS)
            ),
            // R11 gets the flags, with the trap flag if the program is being stepped.
            61 => {
                format!("{}; syscall; nop; call_below observe; mov r11d, %i", self.random.pick(SYSTEM_CALLS))
            }
            62 => self.random.pick(FAULTS).into(),
            63 if self.random.below(4) == 0 => vec!["adc %a, %b"; 130 + self.random.below(200)].join("; "),
            64..88 => self.random.pick(JUMPS).into(),
            88..94 => {
                let counter = format!("COUNTERS + {}", 4 * self.callees.len() + self.depth);
                self.random.pick(LOOPS).replace("COUNTER", &counter)
            }
            94.. if !self.callees.is_empty() => {
                format!("lea rsp, [rsp - 128]; {}; lea rsp, [rsp + 128]", self.random.pick(CALLS))
            }
            _ => "cmc".into(),
        };
        self.expand(&template);
    }

    /// The text for each placeholder.
    fn choices(&mut self) -> Vec<(String, String)> {
        let random = &mut self.random;
        let mut choices = Vec::new();
        let mut registers = REGISTERS.to_vec();
        for letter in ["a", "b", "c"] {
            let names = registers.swap_remove(random.below(registers.len()));
            let sizes = ["", "e", "w", "l"].map(|size| format!("%{size}{letter}"));
            choices.extend(sizes.into_iter().zip(names.map(String::from)));
        }
        let vector = format!("[rip + {} + {}]", random.pick(&["NEAR", "FAR"]), 64 * random.below(32));
        let in_red_zone = format!("[rsp - {}]", random.pick(&RED_ZONE));
        self.labels += 1;
        let others = [
            ("%m", if random.below(4) == 0 { in_red_zone } else { vector.clone() }),
            ("%v", vector),
            ("%x", random.pick(&[15, 15, 14, 7, 0]).to_string()),
            ("%y", random.pick(&[15, 14, 7, 3]).to_string()),
            ("%z", random.pick(&[15, 8, 7, 1]).to_string()),
            ("%i", random.below(128).to_string()),
            ("%?", random.pick(&CONDITIONS).into()),
            ("%L", format!(".L{}_", self.labels)),
            ("%f", self.callees.get(random.below(self.callees.len().max(1))).cloned().unwrap_or_default()),
        ];
        choices.extend(others.map(|(name, value)| (name.into(), value)));
        choices
    }

    fn expand(&mut self, template: &str) {
        let choices = self.choices();
        let mut parts = template.split('%');
        let mut text = parts.next().unwrap().to_string();
        for part in parts {
            let (name, value) = choices.iter().find(|(name, _)| part.starts_with(&name[1..])).expect(part);
            text += value;
            text += &part[name.len() - 1..];
        }
        for line in text.split("; ") {
            match line {
                "{}" => self.block(),
                _ if line.contains(':') => self.text += &format!("{line}\n"),
                _ => self.text += &format!("boundary; {line}\n"),
            }
        }
    }
}
