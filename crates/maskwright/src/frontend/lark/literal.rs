//! Lark's strings and regexes, and the Python regex that each one stands for.

use crate::base::error::{ErrorKind, Result};
use crate::base::source::Source;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Literal {
    /// With Lark's own escapes resolved.
    pub value: String,
    pub is_regex: bool,
    pub flags: String,
}

impl Literal {
    pub fn regex(value: String) -> Self {
        Self { value, is_regex: true, flags: String::new() }
    }

    pub fn read(source: &mut Source<'_>) -> Result<Self> {
        let start = source.offset;
        let is_regex = source.eat("/");
        if !is_regex {
            source.expect("\"")?;
        }
        let mut value = String::new();
        while !source.eat(if is_regex { "/" } else { "\"" }) {
            match source.take().ok_or_else(|| source.unclosed(start))? {
                '\\' => match source.take().ok_or_else(|| source.unclosed(start))? {
                    'x' => value.push(source.hexadecimal(2)?),
                    'u' => value.push(source.hexadecimal(4)?),
                    'U' => value.push(source.hexadecimal(8)?),
                    'n' => value.push('\n'),
                    'f' => value.push('\x0C'),
                    't' => value.push('\t'),
                    'r' => value.push('\r'),
                    '"' => value.push('"'),
                    '\\' if !is_regex || source.peek() == Some('"') => value.push('\\'),
                    other => value.extend(['\\', other]),
                },
                character => value.push(character),
            }
        }
        let has_line_break = source.since(start).contains('\n');
        let flags = match is_regex {
            true => source.take_while(|flag| "imsux".contains(flag)),
            false if source.eat("i") => "i",
            false => "",
        };
        if has_line_break && !flags.contains('x') {
            return Err(source.unclosed(start));
        }
        if flags.len() > "imsux".len() {
            return Err(source.error(
                ErrorKind::Syntax,
                start..source.offset,
                "a flag is repeated",
            ));
        }
        Ok(Self { value, is_regex, flags: flags.to_owned() })
    }

    /// A warning about the source text of a literal, if Lark reads it unexpectedly.
    pub fn advice(text: &str) -> Option<&'static str> {
        let escapes_backslash = |(quote, _)| {
            let run = quote - text[..quote].trim_end_matches('\\').len();
            run > 0 && run.is_multiple_of(2)
        };
        (text.starts_with('/') && text.match_indices('"').any(escapes_backslash)).then_some(
            r#"Lark reads `\\"` in a regex as a quote alone; in a class, write `"\\` instead"#,
        )
    }

    /// The range from this character to another, if both are characters.
    pub fn up_to(&self, last: &Self) -> Option<Self> {
        let character =
            |literal: &Self| literal.value.parse::<char>().ok().filter(|_| !literal.is_regex);
        let (first, last) = (character(self)?, character(last)?);
        Some(Self::regex(format!("[{}-{}]", escape(&first.to_string()), escape(&last.to_string()))))
    }

    pub fn to_regex(&self) -> String {
        let text = if self.is_regex { self.value.clone() } else { escape(&self.value) };
        self.flags.chars().fold(text, |text, flag| format!("(?{flag}:{text})"))
    }
}

fn escape(text: &str) -> String {
    let is_special = |character| "()[]{}?*+-|^$\\.&~# \t\n\r\x0B\x0C".contains(character);
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}
