//! Lark's strings and regexes, and the Python regex that each one stands for.

use crate::Limits;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::frontend::lark::syntax::Quoted;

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

    pub fn new(quoted: Quoted<'_>) -> Result<Self> {
        let Quoted { text, is_regex, flags } = quoted;
        // Here a byte-order mark is a character like any other.
        let mut source = Source::new(text, &Limits::default().source_bytes(text.len()))?.at(0);
        let mut value = String::new();
        while let Some(character) = source.take() {
            if character != '\\' {
                value.push(character);
                continue;
            }
            match source.take().unwrap_or(character) {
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
            }
        }
        Ok(Self { value, is_regex, flags: flags.to_owned() })
    }

    /// A warning about a regex, if Lark reads it unexpectedly.
    pub fn advice(quoted: Quoted<'_>) -> Option<&'static str> {
        let escapes_backslash = |(quote, _)| {
            let run = quote - quoted.text[..quote].trim_end_matches('\\').len();
            run > 0 && run.is_multiple_of(2)
        };
        (quoted.is_regex && quoted.text.match_indices('"').any(escapes_backslash)).then_some(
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
