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
        const TAG_BITS: usize = 7;
        // SAFETY: the offsets are this version's, and a running thread's frame and its executable are alive.
        let follow =
            |from: usize, offset: &usize| (from != 0).then(|| unsafe { peek::<usize>(from + offset) });
        let frame = self.frame_path.iter().try_fold(self.thread_state(), follow)?;
        let code = follow(frame, &self.frame_code)? & !TAG_BITS;
        (follow(code, &self.object_type)? == self.code_type).then_some(Running { code, frame })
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
            let string = |object| {
                let read = function::<extern "C" fn(usize, usize) -> u32>(self.string_char);
                let character =
                    |index| char::from_u32(read(object, index)).unwrap_or(char::REPLACEMENT_CHARACTER);
                (0..apply(self.string_length, object)).map(character).collect::<String>().into_bytes()
            };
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
