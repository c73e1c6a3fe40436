//! Reads the interpreter's frames and code objects.

use crate::shared::cpython::{LoggedCode, Objects};
use crate::sys::{self, function, peek};
use alloc::string::String;
use alloc::vec::Vec;

/// The code that the calling thread is running.
#[derive(Clone, Copy)]
pub struct Running {
    code: usize,
    frame: usize,
}

impl Running {
    /// The code object's address.
    pub fn code(self) -> usize {
        self.code
    }
}

impl Objects {
    pub fn thread_state(&self) -> usize {
        // SAFETY: the host found this function by its name.
        unsafe { function::<extern "C" fn() -> usize>(self.get_thread_state)() }
    }

    pub fn is_finalizing(&self) -> bool {
        // SAFETY: the host found this function by its name.
        self.is_finalizing != 0 && unsafe { function::<extern "C" fn() -> i32>(self.is_finalizing)() } != 0
    }

    /// What the calling thread runs.
    ///
    /// # Safety
    /// It is in the evaluation loop, and does not go on there while the result is in use.
    pub unsafe fn running(&self) -> Option<Running> {
        // SAFETY: the caller's contract.
        unsafe { self.running_in(self.current_frame(self.thread_state())) }
    }

    /// A thread's innermost frame, or 0.
    ///
    /// # Safety
    /// The state is the calling thread's, or 0.
    #[inline(always)]
    pub unsafe fn current_frame(&self, thread_state: usize) -> usize {
        // SAFETY: the caller's contract, and the offsets are this version's.
        let follow = |from: usize, offset: &usize| if from == 0 { 0 } else { unsafe { peek(from + offset) } };
        self.frame_path.iter().fold(thread_state, follow)
    }

    /// What a frame runs, which is a code object unless the frame is the interpreter's own.
    ///
    /// # Safety
    /// The frame is live.
    #[inline(always)]
    pub unsafe fn code_of(&self, frame: usize) -> usize {
        const TAG_BITS: usize = 7;
        // SAFETY: the caller's contract.
        (unsafe { peek::<usize>(frame + self.frame_code) }) & !TAG_BITS
    }

    /// # Safety
    /// The frame is 0, or is live while the result is in use.
    pub unsafe fn running_in(&self, frame: usize) -> Option<Running> {
        // SAFETY: the caller's contract; a frame holds its executable.
        unsafe {
            let code = (frame != 0).then(|| self.code_of(frame)).filter(|&code| code != 0)?;
            (peek::<usize>(code + self.object_type) == self.code_type).then_some(Running { code, frame })
        }
    }

    /// A string in UTF-8.
    ///
    /// # Safety
    /// It is a live string.
    pub unsafe fn string(&self, object: usize) -> Vec<u8> {
        // SAFETY: the caller's contract. The functions neither allocate nor fail on a string.
        let (length, read) = unsafe {
            let length = function::<extern "C" fn(usize) -> usize>(self.string_length)(object);
            (length, function::<extern "C" fn(usize, usize) -> u32>(self.string_char))
        };
        let character = |index| char::from_u32(read(object, index)).unwrap_or(char::REPLACEMENT_CHARACTER);
        (0..length).map(character).collect::<String>().into_bytes()
    }

    /// The byte offset of `instruction` in the running code, if that is where it is.
    pub fn offset_of(&self, Running { code, frame }: Running, instruction: usize) -> Option<u32> {
        // SAFETY: `running` checked that this is a live code object. A frame's copy exists while it runs.
        unsafe {
            let length = 2 * peek::<usize>(code + self.object_type + 8);
            let within = |start| Some(instruction.wrapping_sub(start)).filter(|&offset| offset < length);
            let in_own_copy = || {
                let index = peek::<u32>(frame + self.frame_copy?) as usize;
                let copies = Some(peek::<usize>(code + self.bytecode - 8)).filter(|&copies| copies != 0)?;
                within((index < peek(copies)).then(|| peek(copies + 8 + 8 * index))?)
            };
            within(code + self.bytecode).or_else(in_own_copy).map(|offset| offset as u32)
        }
    }

    pub fn describe(&self, Running { code, .. }: Running) -> LoggedCode {
        // SAFETY: `running` checked that this is a live code object, so these fields hold strings and bytes, or
        // null in the interpreter's static ones. The functions neither allocate nor fail on those.
        unsafe {
            let field = |offset| Some(peek::<usize>(code + offset)).filter(|&object| object != 0);
            let apply = |address, object| function::<extern "C" fn(usize) -> usize>(address)(object);
            let string = |object| self.string(object);
            let bytes = |object| {
                let data = apply(self.bytes_data, object) as *const u8;
                core::slice::from_raw_parts(data, apply(self.bytes_size, object)).to_vec()
            };
            LoggedCode {
                file: sys::absolute(field(self.file).map_or(Vec::new(), string)),
                name: field(self.name).map_or(Vec::new(), string),
                first_line: peek(code + self.first_line),
                line_table: field(self.line_table).map_or(Vec::new(), bytes),
            }
        }
    }
}
