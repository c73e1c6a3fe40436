//! Follows one thread through the call tree, from the changes of frame that its probes see.
//!
//! This runs at every call and return, so each request is first tried `QUICK`ly: with only the general registers
//! saved, and giving up before any change if something is missing. Words are atomic to keep the compiler from
//! using vector registers on them.

use super::builtins;
use super::in_force::PLAN;
use super::sites::EPOCH;
use super::tree::{self, Branch, Called};
use crate::block::Block;
use crate::natively::natively;
use crate::shared::cpython::{Objects, TreeRules, head};
use crate::shared::layout::{block, stretch};
use crate::sys::peek;
use crate::x86_64::segment::{self, load_at, store_at};
use crate::x86_64::watching::{Follower, MARK_WORDS, WatcherFrame};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ROOT: usize = stretch::ROOT as usize;
const FIRST_EDGES: usize = 1 << 9;
const MOST_EDGES: usize = 1 << 19;
/// How far up from a frame the one that ran last is looked for.
const SEARCH_DEPTH: usize = 16;

#[derive(Default)]
#[repr(transparent)]
pub struct Scalar(AtomicUsize);

impl Scalar {
    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn set(&self, value: usize) {
        self.0.store(value, Relaxed);
    }
}

/// Where a thread is. A node is the offset of its counters.
#[derive(Default)]
#[repr(C)]
struct Mark {
    node: Scalar,
    /// The frame that ran last, which may be gone, and its node.
    frame: Scalar,
    frame_node: Scalar,
    /// In a builtin: the stack pointer and the callable. One call can be dispatched more than once.
    stack: Scalar,
    callable: Scalar,
}

const _: () = assert!(size_of::<Mark>() == 8 * MARK_WORDS);

#[derive(Default)]
struct CachedEdge {
    parent_and_epoch: Scalar,
    instruction: Scalar,
    callee: Scalar,
    node_and_calls: Scalar,
}

#[derive(Default)]
struct Trail {
    here: Mark,
    /// The node of the frame that was last at each address. It is a table, since greenlets have several stacks.
    frames: Vec<[Scalar; 2]>,
    frame_count: usize,
    edges: Vec<CachedEdge>,
    edge_misses: usize,
}

fn zeros<T: Default>(length: usize) -> Vec<T> {
    core::iter::repeat_with(T::default).take(length).collect()
}

#[inline(always)]
fn scatter(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36
}

impl Mark {
    #[inline(always)]
    fn copy_from(&self, other: &Self) {
        self.node.set(other.node.get());
        self.frame.set(other.frame.get());
        self.frame_node.set(other.frame_node.get());
        self.stack.set(other.stack.get());
        self.callable.set(other.callable.get());
    }
}

impl Trail {
    /// The entry that has `frame`, or would.
    #[inline(always)]
    fn entry(&self, frame: usize) -> Option<&[Scalar; 2]> {
        let mut index = scatter(frame);
        loop {
            let entry = self.frames.get(index & self.frames.len().wrapping_sub(1))?;
            if entry[0].get() == frame || entry[0].get() == 0 {
                return Some(entry);
            }
            index += 1;
        }
    }

    #[inline(always)]
    fn node_of(&self, frame: usize) -> Option<usize> {
        self.entry(frame).map(|[_, node]| node.get()).filter(|&node| node != 0)
    }

    #[inline(always)]
    fn remember(&mut self, frame: usize, node: usize) {
        let Some([key, value]) = self.entry(frame) else { return };
        let is_new = key.get() == 0;
        key.set(frame);
        value.set(node);
        self.frame_count += usize::from(is_new);
    }

    fn grow_frames(&mut self) {
        let larger = zeros((2 * self.frames.len()).max(64));
        self.frame_count = 0;
        let known =
            core::mem::replace(&mut self.frames, larger).into_iter().filter(|[frame, _]| frame.get() != 0);
        known.for_each(|[frame, node]| self.remember(frame.get(), node.get()));
    }

    #[inline(always)]
    fn cached(&self, parent: usize, instruction: usize, callee: usize) -> Option<&CachedEdge> {
        let index = scatter(parent << 24 ^ instruction ^ callee << 7);
        self.edges.get(index & self.edges.len().wrapping_sub(1))
    }
}

/// Serves one request. Its methods take frames that are live.
struct Walker<const QUICK: bool> {
    trail: &'static mut Trail,
    block: Block,
    objects: &'static Objects,
    rules: &'static TreeRules,
}

impl<const QUICK: bool> Walker<QUICK> {
    /// # Safety
    /// The thread is translated, and has no other walker.
    #[inline(always)]
    unsafe fn new() -> Option<Self> {
        let (plan, block) = (PLAN.get()?, Block::current()?);
        // SAFETY: the word is 0 or the thread's trail, which is never freed.
        let trail = unsafe {
            if !QUICK && load_at::<{ block::KEPT }>() == 0 {
                let trail = Box::leak(Box::new(Trail { edges: zeros(FIRST_EDGES), ..Trail::default() }));
                trail.here.node.set(ROOT);
                store_at::<{ block::KEPT }>(&raw mut *trail as usize);
            }
            (load_at::<{ block::KEPT }>() as *mut Trail).as_mut()?
        };
        Some(Self { trail, block, objects: &plan.objects, rules: plan.translation.as_ref()?.tree.as_ref()? })
    }

    #[inline(always)]
    fn field(&self, frame: usize, offset: usize) -> usize {
        // SAFETY: the frame is live, and the offset is this version's.
        unsafe { peek(frame + offset) }
    }

    /// Gives the node that the thread was in what has been counted since it got there.
    #[inline(always)]
    fn go_to(&self, node: usize) {
        // SAFETY: GS points at the thread's block, and nodes are among its counters.
        unsafe {
            let now = stretch::clock(|word| segment::load(word) as u64) as usize;
            let amount = now.wrapping_sub(load_at::<{ stretch::SINCE as i32 }>());
            store_at::<{ stretch::SINCE as i32 }>(now);
            segment::add(load_at::<{ stretch::NODE as i32 }>().max(ROOT) as u32, amount as i64);
            store_at::<{ stretch::NODE as i32 }>(node);
        }
        self.trail.here.node.set(node);
    }

    #[inline(always)]
    fn count(&self, edge: Branch, calls: bool) {
        // SAFETY: it is a counter.
        unsafe { segment::add(edge.calls, calls.into()) }
    }

    /// Ops in any other frame will tell of themselves.
    #[inline(always)]
    fn expect(&self, frame: usize) {
        // SAFETY: GS points at the thread's block.
        unsafe { store_at::<{ head::FRAME as i32 }>(frame) }
    }

    #[inline(always)]
    fn run_in(&self, frame: usize, node: usize) {
        self.go_to(node);
        self.trail.here.frame.set(frame);
        self.trail.here.frame_node.set(node);
        self.trail.here.callable.set(0);
        self.expect(frame);
    }

    /// Where a call leads. `instruction` is in the frame that ran last, which is then live, or is 0.
    #[inline(always)]
    fn edge(&mut self, parent: usize, instruction: usize, called: Called) -> Option<Branch> {
        let (parent_and_epoch, callee) = (parent | EPOCH.load(Relaxed) << 32, called.key());
        let cached = self.trail.cached(parent, instruction, callee)?;
        if cached.parent_and_epoch.get() == parent_and_epoch
            && cached.instruction.get() == instruction
            && cached.callee.get() == callee
        {
            let both = cached.node_and_calls.get();
            return Some(Branch { node: both as u32, calls: (both >> 32) as u32 });
        }
        if QUICK {
            return None;
        }
        // SAFETY: the frame is live if there is an instruction, and so is what is called.
        let edge = unsafe {
            tree::edge(self.block, parent as u32, self.trail.here.frame.get(), instruction, called)
        }?;
        self.trail.edge_misses += 1;
        if self.trail.edge_misses > self.trail.edges.len() && self.trail.edges.len() < MOST_EDGES {
            (self.trail.edges, self.trail.edge_misses) = (zeros(4 * self.trail.edges.len()), 0);
        }
        let cached = self.trail.cached(parent, instruction, callee)?;
        cached.parent_and_epoch.set(parent_and_epoch);
        cached.instruction.set(instruction);
        cached.callee.set(callee);
        cached.node_and_calls.set(edge.node as usize | (edge.calls as usize) << 32);
        Some(edge)
    }

    #[inline(always)]
    fn push(&mut self, parent: usize, instruction: usize, frame: usize) -> Option<()> {
        const GENERATOR_FLAGS: u32 = 0x20 | 0x80 | 0x200;
        const OWNED_BY_GENERATOR: u8 = 1;
        // Room for this frame, and for one between it and the next.
        if 2 * (self.trail.frame_count + 2) > self.trail.frames.len() {
            (!QUICK).then(|| self.trail.grow_frames())?;
        }
        // SAFETY: the frame is live.
        let code = unsafe { self.objects.code_of(frame) };
        let edge = self.edge(parent, instruction, Called::Frame { frame, code })?;
        // SAFETY: it holds its code.
        let (flags, owner): (u32, u8) =
            unsafe { (peek(code + self.rules.code_flags), peek(frame + self.rules.frame_owner)) };
        // Making a generator is not a call of its body.
        let is_call = flags & GENERATOR_FLAGS == 0 || owner == OWNED_BY_GENERATOR;
        self.trail.remember(frame, edge.node as usize);
        self.run_in(frame, edge.node as usize);
        // Last, since loads may have to wait until a store's address is known.
        self.count(edge, is_call);
        Some(())
    }

    /// An op is about to run in `frame`.
    #[inline(always)]
    fn arrive(&mut self, frame: usize) -> Option<()> {
        let (last, last_node) = (self.trail.here.frame.get(), self.trail.here.frame_node.get());
        if frame == last {
            self.run_in(frame, last_node);
            return Some(());
        }
        let caller = self.field(frame, self.rules.frame_previous);
        // A frame that checks what `__init__` returns may lie between.
        if last != 0
            && caller != 0
            && (caller == last || self.field(caller, self.rules.frame_previous) == last)
        {
            if caller != last {
                self.trail.remember(caller, last_node);
            }
            return self.push(last_node, self.field(last, self.rules.frame_instruction), frame);
        }
        self.run_in(frame, self.trail.node_of(frame).unwrap_or(ROOT));
        Some(())
    }

    /// An op is about to call something that is not a Python function.
    #[inline(always)]
    fn call(&mut self, frame: usize, stack: usize, callable: usize, instruction: usize) -> Option<()> {
        let here = &self.trail.here;
        if here.callable.get() == callable && here.stack.get() == stack && here.frame.get() == frame {
            return Some(());
        }
        // SAFETY: GS points at the thread's block.
        if frame != unsafe { load_at::<{ head::FRAME as i32 }>() } {
            self.arrive(frame)?;
        }
        // SAFETY: it is what the op is about to call.
        let Some(builtin) = (unsafe { builtins::identify(self.rules, self.objects, callable) }) else {
            return Some(());
        };
        let instruction = match instruction & 1 {
            0 => instruction,
            // A trace knows only the instruction's index, and passes twice that and one.
            // SAFETY: the frame is live.
            _ => (unsafe { self.objects.code_of(frame) }) + self.objects.bytecode + instruction - 1,
        };
        let edge = self.edge(self.trail.here.node.get(), instruction, Called::Builtin(builtin))?;
        self.go_to(edge.node as usize);
        self.trail.here.stack.set(stack);
        self.trail.here.callable.set(callable);
        self.expect(0);
        self.count(edge, true);
        Some(())
    }

    /// Catches up with changes of frame that no op has seen, and returns the instruction that C code runs for, or 0.
    #[inline(always)]
    fn catch_up(&mut self, thread_state: usize) -> usize {
        // SAFETY: it is the thread's.
        let (current, last) =
            (unsafe { self.objects.current_frame(thread_state) }, self.trail.here.frame.get());
        if last == 0 {
            return 0;
        }
        if current == last {
            return self.field(last, self.rules.frame_instruction);
        }
        let (mut frame, mut known, mut node) = (current, 0, ROOT);
        for _ in 0..SEARCH_DEPTH {
            // `throw` links a chain of generators' frames without running them.
            if frame == last {
                return self.field(last, self.rules.frame_instruction);
            } else if frame == 0 {
                break;
            } else if let (0, Some(found)) = (known, self.trail.node_of(frame)) {
                (known, node) = (frame, found);
            }
            frame = self.field(frame, self.rules.frame_previous);
        }
        self.run_in(known, node);
        if known == 0 { 0 } else { self.field(known, self.rules.frame_instruction) }
    }

    /// C code is about to run `frame`, or with an `account` to begin an activity.
    #[inline(always)]
    fn enter(&mut self, account: usize, thread_state: usize, frame: usize, mark: &Mark) -> Option<()> {
        let thread_state =
            if account == 0 { thread_state } else { (!QUICK).then(|| self.objects.thread_state())? };
        // Before catching up, so that the rest of an op that is freeing its frame stays with that frame.
        if mark.node.get() == 0 {
            mark.copy_from(&self.trail.here);
        }
        let (instruction, parent) = (self.catch_up(thread_state), self.trail.here.node.get());
        if account == 0 {
            return self.push(parent, instruction, frame);
        }
        let edge = self.edge(parent, instruction, Called::Activity(account as u32))?;
        self.count(edge, true);
        self.go_to(edge.node as usize);
        Some(())
    }

    #[inline(always)]
    fn leave(&mut self, mark: &Mark) -> Option<()> {
        if mark.node.get() != 0 {
            self.go_to(mark.node.get());
            self.trail.here.copy_from(mark);
            self.expect(0);
        }
        Some(())
    }
}

macro_rules! requests {
    ($($(#[$meaning:meta])* $name:ident($arguments:ident: $shape:ty) => |$walker:ident| $work:expr;)*) => {$(
        $(#[$meaning])*
        pub struct $name;

        impl Follower for $name {
            unsafe extern "C" fn quickly(arguments: usize) -> bool {
                // SAFETY: the caller's contract.
                let ($arguments, walker) = unsafe { (&*(arguments as *const $shape), Walker::<true>::new()) };
                walker.and_then(|mut $walker| $work).is_some()
            }

            unsafe extern "C" fn slowly(arguments: usize) {
                // SAFETY: the caller's contract.
                let $arguments = unsafe { &*(arguments as *const $shape) };
                // SAFETY: as above.
                natively(|| unsafe { Walker::<false>::new() }.and_then(|mut $walker| $work));
            }
        }
    )*};
}

requests! {
    /// A probe has found another frame than [`head::FRAME`].
    Arrive(frame: Scalar) => |walker| walker.arrive(frame.get());
    /// A probe has pushed the frame, the stack pointer, the callable and the instruction.
    Call(words: [Scalar; 4]) => |walker| walker.call(words[0].get(), words[1].get(), words[2].get(), words[3].get());
    /// A watched function is about to run.
    Enter(frame: WatcherFrame<Scalar, Mark>) => |walker| {
        walker.enter(frame.tag.get(), frame.arguments[0].get(), frame.arguments[1].get(), &frame.mark)
    };
    /// It has returned.
    Leave(mark: Mark) => |walker| walker.leave(mark);
}
