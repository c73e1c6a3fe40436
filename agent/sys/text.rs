//! A C string on the stack, for where nothing may be allocated.

use core::ffi::CStr;

pub struct Text<const ROOM: usize>([u8; ROOM]);

impl<const ROOM: usize> Text<ROOM> {
    /// `None` if they do not fit.
    pub fn join(parts: &[&[u8]]) -> Option<Self> {
        let (mut text, mut length) = (Self([0; ROOM]), 0);
        for part in parts {
            text.0[..ROOM - 1].get_mut(length..length + part.len())?.copy_from_slice(part);
            length += part.len();
        }
        Some(text)
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}
