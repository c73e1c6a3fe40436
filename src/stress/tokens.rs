//! A line as the pieces that can vary one by one.

/// Words, and the single characters between them. A number, a time of day or a temporary name is one word, and
/// padding is one space.
pub fn tokens(line: &str) -> Vec<&str> {
    let bytes = line.as_bytes();
    let is_digit = |place: usize| bytes.get(place).is_some_and(u8::is_ascii_digit);
    let in_word = |place: usize| match bytes[place] {
        b':' => place > 0 && is_digit(place - 1) && is_digit(place + 1),
        byte => is_word_byte(byte),
    };
    let mut tokens = Vec::new();
    let mut start = 0;
    while start < bytes.len() {
        let end = (start..bytes.len()).find(|&place| !in_word(place)).unwrap_or(bytes.len()).max(start + 1);
        if bytes[start] != b' ' || tokens.last() != Some(&" ") {
            tokens.push(&line[start..end]);
        }
        start = end;
    }
    tokens
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_.-+".contains(&byte)
}

pub fn differing<'a>(ours: &'a [&str], theirs: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    (0..ours.len()).filter(|&token| ours[token] != theirs[token])
}

/// Whether two lines differ in their words alone.
pub fn same_shape(ours: &[&str], theirs: &[&str]) -> bool {
    let is_word = |token: &str| token.bytes().next().is_some_and(is_word_byte);
    ours.len() == theirs.len()
        && differing(ours, theirs).all(|token| is_word(ours[token]) && is_word(theirs[token]))
}
