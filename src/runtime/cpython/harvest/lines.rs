//! Reads `co_linetable`, whose format is the same from 3.11 on.

/// The line of each instruction of a code object.
pub struct LineTable(Vec<(u32, Option<u32>)>);

impl LineTable {
    pub fn decode(table: &[u8], first_line: u32) -> Self {
        let (mut line, mut end) = (i64::from(first_line), 0u32);
        // Only an entry's first byte has its top bit set.
        let ranges = table.chunk_by(|_, next| next & 0x80 == 0).map(|entry| {
            let form = entry[0] >> 3 & 15;
            line += match form {
                10..=12 => i64::from(form) - 10,
                13 | 14 => signed_number(&entry[1..]),
                _ => 0,
            };
            end = end.saturating_add(2 * (u32::from(entry[0] & 7) + 1));
            (end, u32::try_from(line).ok().filter(|_| form != 15))
        });
        Self(ranges.collect())
    }

    /// The line of the instruction at a byte offset.
    pub fn at(&self, offset: u32) -> Option<u32> {
        self.0.get(self.0.partition_point(|&(end, _)| end <= offset))?.1
    }
}

/// Six bits a byte, lowest first, with the sign in the lowest bit.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (shift, byte) in (0..36).step_by(6).zip(bytes) {
        number |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_form_moves_the_line_as_documented() {
        // Short, one line down, no location, 40 lines down without columns, 3 lines up in the long form.
        let table = [0x80, 0x00, 0xd9, 0x04, 0x08, 0xf8, 0xe8, 0x50, 0x01, 0xf0, 0x07, 0x00, 0x01, 0x01];
        let lines = LineTable::decode(&table, 10);
        let found: Vec<_> = (0..7).map(|unit| lines.at(2 * unit)).collect();
        assert_eq!(found, [Some(10), Some(11), Some(11), None, Some(51), Some(48), None]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_lines_come_back(lines in prop::collection::vec(0u32..1_000_000, 0..30), noise: Vec<u8>) {
            let (mut table, mut previous) = (Vec::new(), 0);
            for &line in &lines {
                let mut number = line.abs_diff(previous) << 1 | u32::from(line < previous);
                table.push(0xe8);
                while number >= 64 {
                    table.push(number as u8 & 63 | 64);
                    number >>= 6;
                }
                table.push(number as u8);
                previous = line;
            }
            table.push(0xf8);
            table.extend(noise);
            let decoded = LineTable::decode(&table, 0);
            prop_assert!(lines.iter().zip(0..).all(|(&line, unit)| decoded.at(2 * unit) == Some(line)));
        }
    }
}
