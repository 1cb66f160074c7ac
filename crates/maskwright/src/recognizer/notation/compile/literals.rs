//! Values that have quotes and brackets of their own: JSON, Python and Gemma's dictionaries.

use super::{Compiler, Containers};
use crate::base::byte_set::ByteSet;
use crate::language::formula::TypeSet;
use crate::recognizer::notation::program::{Action, Address};
use crate::recognizer::notation::syntax::Syntax;

/// A word as it is written, and as JSON.
struct Word {
    types: TypeSet,
    written: &'static str,
    json: &'static str,
}

const JSON_WORDS: &[Word] = &[
    Word { types: TypeSet::TRUE, written: "true", json: "true" },
    Word { types: TypeSet::FALSE, written: "false", json: "false" },
    Word { types: TypeSet::NULL, written: "null", json: "null" },
];
const PYTHON_WORDS: &[Word] = &[
    Word { types: TypeSet::TRUE, written: "True", json: "true" },
    Word { types: TypeSet::FALSE, written: "False", json: "false" },
    Word { types: TypeSet::NULL, written: "None", json: "null" },
];

/// Each escape as it is written, and as JSON.
const SHARED_ESCAPES: &[(&str, &str)] = &[
    ("\\\"", "\\\""),
    ("\\\\", "\\\\"),
    ("\\n", "\\n"),
    ("\\t", "\\t"),
    ("\\r", "\\r"),
    ("\\b", "\\b"),
    ("\\f", "\\f"),
];
const JSON_ESCAPES: &[(&str, &str)] = &[("\\/", "/")];
const PYTHON_ESCAPES: &[(&str, &str)] = &[("\\'", "'"), ("\\a", "\\u0007"), ("\\v", "\\u000b")];
/// After a backslash, Python gives these a meaning. Before any other, the backslash stands as it is.
const PYTHON_ESCAPE_LETTERS: ByteSet = ByteSet::of(b"\n\\'\"abfnrtv01234567xNuU");

/// How scalars, arrays and objects are written where they have brackets and quotes.
pub(super) struct Literals<'a> {
    /// In order of preference, as are the words.
    quotes: Vec<&'a str>,
    words: Vec<&'static Word>,
    escapes: Escapes,
    has_bare_keys: bool,
    /// Whether a space usually follows a comma or a colon.
    is_spaced: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    Json,
    Python,
}

impl<'a> Literals<'a> {
    pub fn of(syntax: &'a Syntax) -> Self {
        let json = Self {
            quotes: vec!["\""],
            words: JSON_WORDS.iter().collect(),
            escapes: Escapes::Json,
            has_bare_keys: false,
            is_spaced: true,
        };
        // Templates mix Python's spellings with JSON's, as in `f(a=True, b={"c": false})`.
        match syntax {
            Syntax::Python => Self {
                quotes: vec!["'", "\""],
                words: PYTHON_WORDS.iter().chain(JSON_WORDS).collect(),
                escapes: Escapes::Python,
                ..json
            },
            Syntax::Tags(tags) if tags.takes_python => Self {
                quotes: vec!["\"", "'"],
                words: JSON_WORDS.iter().chain(PYTHON_WORDS).collect(),
                escapes: Escapes::Python,
                ..json
            },
            Syntax::Dictionary { quote } => Self {
                quotes: vec![quote],
                // Gemma's template writes null as `None`.
                words: JSON_WORDS.iter().chain(PYTHON_WORDS.last()).collect(),
                escapes: Escapes::None,
                has_bare_keys: true,
                is_spaced: false,
            },
            Syntax::Json | Syntax::Tags(_) => json,
        }
    }
}

impl Compiler<'_> {
    /// A comma or a colon, and the whitespace after it.
    fn separator(&mut self, separator: &'static str, next: Address) -> Address {
        let space = self.add(Action::Space { is_usual: self.literals.is_spaced }, next);
        self.translated(separator, separator, space)
    }

    fn quoted_text(&mut self, is_key: bool, next: Address) -> Address {
        let escapes = self.literals.escapes;
        let mut strings = Vec::new();
        for quote in self.literals.quotes.clone() {
            let mut stops = vec![Box::from(quote)];
            stops.extend((escapes != Escapes::None).then(|| "\\".into()));
            // Templates put line breaks in Python strings as they are, and nothing else reads so.
            if escapes == Escapes::Json {
                stops.extend(('\0'..' ').map(|control| control.to_string().into()));
            }
            let (rule, again) =
                (self.text_rule(&stops, escapes != Escapes::None, is_key), self.label());
            let mut branches =
                vec![self.translated(quote, "\"", next), self.add(Action::Text(rule), again)];
            branches.extend(self.escapes(again));
            self.define(again, branches);
            strings.push(self.translated(quote, "\"", again));
        }
        self.fork(strings)
    }

    fn escapes(&mut self, next: Address) -> Vec<Address> {
        let own = match self.literals.escapes {
            Escapes::None => return Vec::new(),
            Escapes::Json => JSON_ESCAPES,
            Escapes::Python => PYTHON_ESCAPES,
        };
        let simple = SHARED_ESCAPES.iter().chain(own);
        let mut branches =
            Vec::from_iter(simple.map(|(written, json)| self.translated(written, json, next)));
        let two_digits = (0..2).fold(next, |next, _| self.add(Action::HexDigit, next));
        let four_digits = (0..2).fold(two_digits, |next, _| self.add(Action::HexDigit, next));
        branches.push(self.translated("\\u", "\\u", four_digits));
        if self.literals.escapes == Escapes::Python {
            branches.push(self.translated("\\x", "\\u00", two_digits));
            let plain = self.add(Action::NotBefore(PYTHON_ESCAPE_LETTERS), next);
            branches.push(self.translated("\\", "\\\\", plain));
        }
        branches
    }

    /// A value of one of these types, with its own quotes or brackets.
    pub(super) fn literal(&mut self, types: TypeSet, next: Address) -> Address {
        let mut branches = Vec::new();
        for Word { types: own, written, json } in self.literals.words.clone() {
            branches.extend(types.contains(*own).then(|| self.translated(written, json, next)));
        }
        branches.extend(types.contains(TypeSet::NUMBER).then(|| self.add(Action::Number, next)));
        branches.extend(types.contains(TypeSet::STRING).then(|| self.quoted_text(false, next)));
        let Containers { array, object } = self.containers;
        for (own, subroutine) in [(TypeSet::ARRAY, array), (TypeSet::OBJECT, object)] {
            branches.extend(types.contains(own).then(|| self.add(Action::Call(subroutine), next)));
        }
        self.fork(branches)
    }

    pub(super) fn define_containers(&mut self) {
        self.containers = Containers { array: self.label(), object: self.label() };
        let Containers { array, object } = self.containers;
        for (label, open, close) in [(array, "[", "]"), (object, "{", "}")] {
            let leave = self.add(Action::Return, 0);
            let close = self.translated(close, close, leave);
            let entries = self.list(close, |compiler, next| {
                let value = compiler.literal(TypeSet::ALL, next);
                if label == array { value } else { compiler.literal_key(value) }
            });
            let open = self.translated(open, open, entries);
            self.define(label, vec![open]);
        }
    }

    /// Any number of entries, with commas between them.
    fn list(&mut self, end: Address, entry: impl FnOnce(&mut Self, Address) -> Address) -> Address {
        let more_or_end = self.label();
        let after_entry = self.space(more_or_end);
        let entry = entry(self, after_entry);
        let more = self.separator(",", entry);
        self.define(more_or_end, vec![end, more]);
        let first_or_end = self.fork(vec![end, entry]);
        self.space(first_or_end)
    }

    fn literal_key(&mut self, value: Address) -> Address {
        if self.literals.has_bare_keys {
            return self.key_before(":", value);
        }
        let colon = self.separator(":", value);
        let after_key = self.space(colon);
        let key = self.quoted_text(true, after_key);
        self.add(Action::StartKey, key)
    }

    /// A key with no quotes, and the `sign` between it and its value.
    fn key_before(&mut self, sign: &str, value: Address) -> Address {
        let after_sign = self.space(value);
        let sign = self.punctuation(sign, after_sign);
        let key = self.bare_key(sign);
        self.add(Action::Send("\""), key)
    }

    pub(super) fn keyword_arguments(&mut self, next: Address) -> Address {
        let end = self.add(Action::Send("}"), next);
        let arguments = self.list(end, |compiler, next| {
            let value = compiler.literal(TypeSet::ALL, next);
            compiler.key_before("=", value)
        });
        self.add(Action::Send("{"), arguments)
    }
}
