//! The encoding of messages and log records. It is by hand because the agent can have no dependencies.

use alloc::vec::Vec;

/// A value that can cross between the agent and the host.
pub trait Wire: Sized {
    /// Appends its encoding.
    fn put(&self, out: &mut Vec<u8>);

    /// Decodes one from the front of `input`.
    fn take(input: &mut &[u8]) -> Option<Self>;

    /// Its encoding.
    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(32);
        self.put(&mut out);
        out
    }

    /// Decodes one that fills `input`.
    fn from_bytes(mut input: &[u8]) -> Option<Self> {
        Self::take(&mut input).filter(|_| input.is_empty())
    }
}

impl Wire for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }
}

/// Seven bits a byte, lowest first.
impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = u8::take(input)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

macro_rules! wire_through_u64 {
    ($($narrow:ty),*) => {$(
        impl Wire for $narrow {
            fn put(&self, out: &mut Vec<u8>) {
                (*self as u64).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                u64::take(input)?.try_into().ok()
            }
        }
    )*};
}
wire_through_u64!(u16, u32, usize);

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u8::take(input)? != 0)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(if bool::take(input)? { Some(T::take(input)?) } else { None })
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..usize::take(input)?).map(|_| T::take(input)).collect()
    }
}

/// Defines structs that are encoded field by field.
macro_rules! wire_structs {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident { $($(#[$field_attribute:meta])* pub $field:ident: $kind:ty,)* }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_attribute])* pub $field: $kind,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* })
            }
        }
    )*};
}
pub(crate) use wire_structs;

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    type Nested = Vec<Option<Vec<u64>>>;

    #[test]
    fn numbers_take_seven_bits_a_byte() {
        assert_eq!(300u64.to_bytes(), [0xac, 0x02]);
        assert_eq!(u16::from_bytes(&70_000u64.to_bytes()), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn values_come_back_and_their_prefixes_do_not(value: Nested, cut: prop::sample::Index) {
            let bytes = value.to_bytes();
            prop_assert_eq!(Nested::from_bytes(&bytes), Some(value));
            prop_assert_eq!(Nested::from_bytes(&bytes[..cut.index(bytes.len())]), None);
        }
    }
}
