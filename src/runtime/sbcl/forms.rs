//! Finds the line of a form in a Lisp source file.
//!
//! The compiler names a form by the file position of its top-level form and the way down from there. This
//! follows that way through the text, in standard syntax, and evaluates nothing.

use std::collections::HashMap;

/// Nesting beyond this is not followed.
const MAX_DEPTH: usize = 200;

/// A source file.
pub struct LispSource {
    text: Vec<u8>,
    newlines: Vec<usize>,
    top_level: HashMap<usize, Option<Form>>,
}

impl LispSource {
    pub fn new(text: Vec<u8>) -> Self {
        Self { newlines: memchr::memchr_iter(b'\n', &text).collect(), text, top_level: HashMap::new() }
    }

    /// The line of the form at `path`, or of the nearest one around it that the text shows.
    pub fn line(&mut self, path: &[u32], features: &[String]) -> Option<u32> {
        let (&position, way) = path.split_first()?;
        let at = position as usize;
        let read = || FormReader { text: &self.text, at, features, lost: false }.form(0);
        let mut form = self.top_level.entry(at).or_insert_with(read).as_ref()?;
        for &step in way {
            let Some(part) = form.parts.get(step as usize) else { break };
            form = part;
        }
        u32::try_from(self.newlines.partition_point(|&newline| newline < form.start) + 1).ok()
    }
}

struct Form {
    start: usize,
    end: usize,
    parts: Vec<Form>,
}

struct FormReader<'a> {
    text: &'a [u8],
    at: usize,
    features: &'a [String],
    /// Whether a reader conditional has made the places of the current list's later elements unknown.
    lost: bool,
}

impl FormReader<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// The next form. There is none at the end of a list or of the text.
    fn form(&mut self, depth: usize) -> Option<Form> {
        if depth > MAX_DEPTH {
            self.at = self.text.len();
        }
        loop {
            let start = self.at;
            let parts = match self.next()? {
                byte if byte.is_ascii_whitespace() => continue,
                b';' => {
                    while self.next()? != b'\n' {}
                    continue;
                }
                b')' => return None,
                b'(' => self.list(depth),
                b'"' => self.delimited(b'"').map(|()| Vec::new())?,
                b'\'' | b'`' => self.quoted(start, depth)?,
                b',' => {
                    self.at += usize::from(matches!(self.peek(), Some(b'@' | b'.')));
                    self.quoted(start, depth)?
                }
                b'#' => {
                    while self.peek()?.is_ascii_digit() {
                        self.at += 1;
                    }
                    match self.next()?.to_ascii_lowercase() {
                        b'|' => {
                            self.block_comment()?;
                            continue;
                        }
                        sign @ (b'+' | b'-') => {
                            let test = self.form(depth + 1)?;
                            let holds = self.holds(&test);
                            self.lost |= holds.is_none();
                            if holds == Some(sign == b'-') {
                                self.form(depth + 1)?;
                            }
                            continue;
                        }
                        b'=' => continue,
                        b'\'' => self.quoted(start, depth)?,
                        b'(' => {
                            self.list(depth);
                            Vec::new()
                        }
                        b'.' | b'a' | b'c' | b'p' | b's' => self.form(depth + 1).map(|_| Vec::new())?,
                        other => {
                            self.at += usize::from(other == b'\\');
                            self.token()?;
                            Vec::new()
                        }
                    }
                }
                _ => {
                    self.at = start;
                    self.token()?;
                    // SBCL reads `package::(form)` as the form.
                    if self.text[start..self.at].ends_with(b"::") {
                        continue;
                    }
                    Vec::new()
                }
            };
            return Some(Form { start, end: self.at.min(self.text.len()), parts });
        }
    }

    fn list(&mut self, depth: usize) -> Vec<Form> {
        let outer = std::mem::take(&mut self.lost);
        let mut parts = Vec::new();
        while let Some(part) = self.form(depth + 1) {
            if &self.text[part.start..part.end] == b"." {
                self.lost = true;
            } else if !self.lost {
                parts.push(part);
            }
        }
        self.lost = outer;
        parts
    }

    /// `'x` and its like are read as a list of an operator and `x`.
    fn quoted(&mut self, start: usize, depth: usize) -> Option<Vec<Form>> {
        Some(vec![Form { start, end: start, parts: Vec::new() }, self.form(depth + 1)?])
    }

    fn delimited(&mut self, close: u8) -> Option<()> {
        loop {
            match self.next()? {
                b'\\' => self.at += 1,
                byte if byte == close => return Some(()),
                _ => {}
            }
        }
    }

    fn token(&mut self) -> Option<()> {
        while let Some(byte) =
            self.peek().filter(|byte| !byte.is_ascii_whitespace() && !b"\"'(),;`".contains(byte))
        {
            self.at += 1 + usize::from(byte == b'\\');
            if byte == b'|' {
                self.delimited(b'|')?;
            }
        }
        (self.at <= self.text.len()).then_some(())
    }

    fn block_comment(&mut self) -> Option<()> {
        let mut open = 1;
        while open > 0 {
            match (self.next()?, self.peek()?) {
                (b'|', b'#') => open -= 1,
                (b'#', b'|') => open += 1,
                _ => continue,
            }
            self.at += 1;
        }
        Some(())
    }

    /// Whether a feature expression is true, unless that takes evaluation.
    fn holds(&self, test: &Form) -> Option<bool> {
        let name = |form: &Form| {
            self.text[form.start..form.end]
                .rsplit(|&byte| byte == b':')
                .next()
                .map(<[u8]>::to_ascii_uppercase)
        };
        let Some((operator, operands)) = test.parts.split_first() else {
            let name = name(test).filter(|_| !self.text[test.start..].starts_with(b"#."))?;
            return Some(self.features.iter().any(|feature| feature.as_bytes() == name));
        };
        let operands = operands.iter().map(|operand| self.holds(operand)).collect::<Option<Vec<_>>>()?;
        match &name(operator)?[..] {
            b"AND" => Some(!operands.contains(&false)),
            b"OR" => Some(operands.contains(&true)),
            b"NOT" => Some(!operands.contains(&true)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn line(text: &str, path: &[u32]) -> Option<u32> {
        LispSource::new(text.into()).line(path, &["SBCL".into()])
    }

    #[test]
    fn follows_quotes_and_stops_at_the_nearest_form() {
        let text = "; (\n(defun f (x)\n  #'(lambda ()\n      (g x)))";
        assert_eq!(line(text, &[0]), Some(2));
        assert_eq!(line(text, &[0, 3, 1, 2]), Some(4));
        assert_eq!(line(text, &[0, 3, 7, 7]), Some(3));
        assert_eq!(line(text, &[9999]), None);
        assert_eq!(line(text, &[]), None);
    }

    #[test]
    fn a_conditional_that_needs_evaluating_leaves_only_the_list_known() {
        assert_eq!(line("(a\n(b)\n#+#.(test) (c)\n(d))", &[0, 1]), Some(2));
        assert_eq!(line("(a\n(b)\n#+#.(test) (c)\n(d))", &[0, 2]), Some(1));
    }

    const ELEMENTS: [&str; 16] = [
        "a",
        "\"\\\")(\"",
        "#\\(",
        "#\\)",
        "#\\\\",
        "#\\Space",
        "|a )b|",
        "'(a . b)",
        "`(,a ,@(b))",
        "#(1 (2))",
        "#2A((1))",
        "#p\"a\"",
        "#.(f)",
        "#:a",
        "sb-c::(f)",
        "#+(or sbcl ccl) (f)",
    ];
    const NOTHINGS: [&str; 6] =
        ["", "; )", "#| ) #| ( |# |#", "#-sbcl (f \")\")", "#+(and :sbcl (not sbcl)) a", "#+(or) #+sbcl (f)"];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn finds_each_element_of_a_list(
            rows in prop::collection::vec((prop::sample::select(&ELEMENTS[..]), prop::sample::select(&NOTHINGS[..])), 1..12)
        ) {
            let lines: String = rows.iter().map(|(element, nothing)| format!("{element} {nothing}\r\n")).collect();
            for index in 0..rows.len() as u32 {
                prop_assert_eq!(line(&format!("(\n{lines})"), &[0, index]), Some(index + 2));
            }
        }

        #[test]
        fn never_panics(text in r##"[()"'`,@#\\|;.+=:a1 \n-]{0,40}"##, path in prop::collection::vec(0..4u32, 0..4)) {
            line(&text, &path);
            line(&text.repeat(500), &path);
        }
    }
}
