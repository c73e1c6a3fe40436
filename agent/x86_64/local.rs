//! What the translator keeps for each thread. It lies just below the thread's block, so GS reaches it, and it is
//! private memory, so a forked child has its own from the first instruction.

use core::arch::asm;
use core::cell::Cell;
use core::sync::atomic::AtomicU64;

/// A general register, by its number in instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Register(pub u8);

pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
pub const RSP: Register = Register(4);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
const R10: Register = Register(10);
pub const R11: Register = Register(11);
const SYSTEM_CALL_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, R10, Register(8), Register(9)];
/// The registers that translated code borrows, in the order of [`Local::borrowed`].
pub const BORROWED: [Register; 2] = [RCX, R11];

/// Instructions that have run and are in no account yet. Translated code keeps them in XMM15.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Unbanked {
    pub own: i64,
    pub called: i64,
}

/// A system call that makes a thread or a process, and has not returned yet.
#[derive(Clone, Copy, Default)]
pub struct Cloning {
    pub flags: usize,
    /// Where the program goes on.
    pub resume: usize,
    /// The signals to unblock then.
    pub open_signals: u64,
    /// The block of the new thread, or 0.
    pub block: usize,
}

#[derive(Default)]
#[repr(C, align(1024))]
pub struct Local {
    /// The program's own value of vector register 15.
    pub vector: Cell<[u64; 8]>,
    pub borrowed: [Cell<usize>; 3],
    /// Where an indirect jump or call is about to go.
    pub target: Cell<usize>,
    /// The offset in the block of the account that XMM15 is banked in.
    pub account: Cell<usize>,
    pub kept_for_vm: Cell<usize>,
    /// XMM15's count, while the register holds something else.
    pub parked: Cell<Unbanked>,

    /// The program's registers, while the translator runs.
    pub xmm: [Cell<Unbanked>; 16],
    pub registers: [Cell<usize>; 16],
    pub flags: Cell<usize>,
    /// One more borrowed register or passing value.
    pub spare: Cell<usize>,
    /// Why translated code called on the translator.
    pub exit: Cell<u32>,
    /// Whether the translator is running.
    pub inside: Cell<bool>,
    /// Whether the thread is being stepped to where a signal can be delivered.
    pub stepping: Cell<bool>,
    /// Whether the program has SIGTRAP blocked, or was sent one, while stepping uses it.
    pub trap_was_blocked: Cell<bool>,
    pub trap_was_sent: Cell<bool>,
    /// Where translated code goes on.
    pub resume: Cell<usize>,
    /// The program's address at which the thread leaves translated code.
    pub departure: Cell<usize>,
    /// Signals that the translator has blocked, and the program has not.
    pub deferred: AtomicU64,
    /// The program's stack for signals. The translator stays on it, or the kernel would take it for free.
    pub signal_stack: Cell<usize>,
    pub signal_stack_size: Cell<usize>,
    /// This value's own address, which is also the top of the translator's stack.
    pub address: Cell<usize>,
    /// The account that the next new thread starts in, or 0 for the usual one.
    pub next_thread_account: Cell<u32>,
    /// A `vfork` child shares this value, so there may be several.
    pub clonings: [Cell<Cloning>; 4],
    pub cloning_depth: Cell<usize>,
    /// Whether the translator has seen no system call of the thread's yet.
    pub is_new: Cell<bool>,
}

/// A field of [`Local`], as an offset from the GS base.
#[derive(Clone, Copy)]
pub struct Field(pub i32);

macro_rules! field {
    ($name:ident) => {
        $crate::x86_64::local::Field(
            core::mem::offset_of!($crate::x86_64::local::Local, $name) as i32
                - size_of::<$crate::x86_64::local::Local>() as i32,
        )
    };
}
pub(crate) use field;

const _: () = assert!(field!(account).0 == crate::shared::layout::block::ACCOUNT);
const _: () = assert!(field!(kept_for_vm).0 == crate::shared::layout::block::KEPT);

impl Field {
    pub const fn word(self, index: usize) -> Self {
        Self(self.0 + 8 * index as i32)
    }
}

impl Local {
    /// Makes a fresh one below `block`, in place of an old one or of zeros.
    ///
    /// # Safety
    /// The memory there is writable, stays mapped, and no other thread is using it.
    pub unsafe fn create(block: usize) -> &'static Self {
        let address = block - size_of::<Self>();
        // SAFETY: the caller's contract; a block starts a page.
        unsafe {
            let kept_for_vm = (*(address as *const Self)).kept_for_vm.clone();
            (address as *mut Self).write(Self { address: address.into(), kept_for_vm, ..Self::default() });
            &*(address as *const Self)
        }
    }

    /// The calling thread's.
    ///
    /// # Safety
    /// The thread's GS base is a block below which one was made.
    pub unsafe fn current() -> &'static Self {
        let address: *const Self;
        // SAFETY: the caller's contract.
        unsafe {
            asm!("mov {}, gs:[{}]", out(reg) address, const field!(address).0, options(nostack, readonly));
            &*address
        }
    }

    /// The address of the thread's block.
    pub fn block(&self) -> usize {
        self.address.get() + size_of::<Self>()
    }

    pub fn register(&self, register: Register) -> &Cell<usize> {
        &self.registers[usize::from(register.0)]
    }

    pub fn unbanked(&self) -> &Cell<Unbanked> {
        &self.xmm[15]
    }

    /// The number and arguments of the system call that the program is about to make.
    pub fn system_call(&self) -> (usize, [usize; 6]) {
        (
            self.register(RAX).get() as u32 as usize,
            SYSTEM_CALL_ARGUMENTS.map(|name| self.register(name).get()),
        )
    }

    pub fn set_result(&self, result: isize) {
        self.register(RAX).set(result as usize);
        self.register(R11).set(self.flags.get());
    }

    /// The first three arguments of the C function that is being called.
    pub fn arguments(&self) -> [&Cell<usize>; 3] {
        [RDI, RSI, RDX].map(|name| self.register(name))
    }

    pub fn stack_pointer(&self) -> &Cell<usize> {
        self.register(RSP)
    }
}
