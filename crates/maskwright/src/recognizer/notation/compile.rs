//! Turns a description into a program.
//!
//! Each method adds some instructions that go on to `next`, and returns the first of them. So a
//! construct is built from its end to its start.

use super::program::{
    Action, Address, Instruction, NUMBER_STARTS, Program, Punctuation, TextRule, WHITESPACE,
};
use super::stops::Stops;
use super::syntax::{Description, Form, Piece, Syntax, Tags, landmark};
use crate::base::byte_set::ByteSet;
use crate::language::formula::TypeSet;

/// A word as it is written, and as JSON.
struct Word(TypeSet, &'static str, &'static str);

const JSON_WORDS: &[Word] = &[
    Word(TypeSet::TRUE, "true", "true"),
    Word(TypeSet::FALSE, "false", "false"),
    Word(TypeSet::NULL, "null", "null"),
];
const PYTHON_WORDS: &[Word] = &[
    Word(TypeSet::TRUE, "True", "true"),
    Word(TypeSet::FALSE, "False", "false"),
    Word(TypeSet::NULL, "None", "null"),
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
struct Literals<'a> {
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
    fn of(syntax: &'a Syntax) -> Self {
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

/// The two subroutines that write containers.
#[derive(Clone, Copy)]
struct Containers {
    array: Address,
    object: Address,
}

struct Compiler<'a> {
    program: Program,
    literals: Literals<'a>,
    /// With brackets.
    containers: Containers,
}

pub(super) fn compile(description: &Description) -> Program {
    let syntax = &description.syntax;
    let mut compiler = Compiler {
        program: Program::default(),
        literals: Literals::of(syntax),
        containers: Containers { array: 0, object: 0 },
    };
    let accept = compiler.add(Action::Accept, 0);
    compiler.find_unwritable(description);
    compiler.define_containers();
    compiler.program.start = match syntax {
        Syntax::Tags(_) if description.is_lone_value => {
            let literal = compiler.literal(!TypeSet::STRING, accept);
            let string = compiler.raw_string(accept);
            let string = compiler.add(Action::Send("\""), string);
            compiler.fork(vec![literal, string])
        }
        _ if description.is_lone_value => compiler.literal(TypeSet::ALL, accept),
        Syntax::Json | Syntax::Dictionary { .. } => compiler.literal(TypeSet::OBJECT, accept),
        Syntax::Python => compiler.keyword_arguments(accept),
        Syntax::Tags(tags) => compiler.tags(tags, accept),
    };
    compiler.program.texts_per_entry = match syntax {
        Syntax::Tags(tags) => {
            let texts = |pieces: &[Piece]| {
                pieces.iter().filter(|own| matches!(own, Piece::Text(_))).count()
            };
            let forms = tags.members.iter().chain(&tags.items);
            let around_value =
                forms.map(|form| texts(&form.before_value) + texts(&form.after_value));
            texts(&tags.separator) + texts(&tags.before_key) + around_value.max().unwrap_or(0)
        }
        // A comma, a colon and two quotes.
        _ => 4,
    };
    compiler.program.analyse();
    compiler.program
}

impl Compiler<'_> {
    fn find_unwritable(&mut self, description: &Description) {
        let unwritable = &mut self.program.unwritable;
        unwritable.in_texts.clone_from(&description.excluded);
        let mut in_keys = String::from_iter('\0'..' ');
        match &description.syntax {
            Syntax::Json => {}
            Syntax::Python => in_keys += " =,()[]{}'\"\\",
            Syntax::Dictionary { quote } => {
                unwritable.in_texts.push(quote.clone());
                unwritable.starting_bare_keys = WHITESPACE;
                in_keys += ":,[]{}";
            }
            Syntax::Tags(tags) => {
                let forms = || tags.members.iter().chain(&tags.items);
                let strings = || forms().filter(|form| form.types.contains(TypeSet::STRING));
                let closers = || strings().filter_map(|form| landmark(&form.after_value));
                unwritable.in_texts.extend(closers().map(Box::from));
                for form in &tags.members {
                    if let Some(Piece::Text(after_key)) = form.before_value.first() {
                        in_keys.extend(after_key.chars().next());
                    }
                }
                // Where `<a>` may hold a string or more tags, a string cannot hold an opening tag.
                let containers = TypeSet::ARRAY | TypeSet::OBJECT;
                if !tags.items.is_empty() && strings().any(|form| form.types.intersects(containers))
                {
                    let items = tags.items.iter().map(|form| &form.before_value);
                    let openers = items.chain([&tags.before_key]).filter_map(|text| landmark(text));
                    unwritable.in_texts.extend(openers.map(Box::from));
                }
                // With `<a>` and `</a>`, the key `/a` would read as a closing tag.
                let opener = landmark(&tags.before_key).unwrap_or_default();
                let after_opener = closers().filter_map(|closer| closer.strip_prefix(opener));
                let first_bytes = after_opener.filter_map(|rest| rest.bytes().next());
                unwritable.starting_bare_keys = first_bytes.filter(u8::is_ascii).collect();
            }
        }
        unwritable.in_texts.sort();
        unwritable.in_texts.dedup();
        unwritable.in_bare_keys = in_keys.chars().map(|stop| stop.to_string().into()).collect();
    }

    fn add(&mut self, action: Action, next: Address) -> Address {
        self.program.instructions.push(Instruction { action, next });
        self.program.instructions.len() as Address - 1
    }

    fn fork(&mut self, branches: Vec<Address>) -> Address {
        self.add(Action::Fork(branches), 0)
    }

    /// A fork whose branches are given later, so that they can lead back to it.
    fn label(&mut self) -> Address {
        self.fork(Vec::new())
    }

    fn define(&mut self, label: Address, branches: Vec<Address>) -> Address {
        self.program.instructions[label as usize].action = Action::Fork(branches);
        label
    }

    /// For a `text` that is not empty.
    fn punctuation(&mut self, text: &str, next: Address) -> Address {
        let start = self.program.instructions.len() as Address;
        let last = start + text.len() as Address - 1;
        for (address, byte) in (start..).zip(text.bytes()) {
            self.add(Action::Byte(byte), if address == last { next } else { address + 1 });
        }
        self.program.punctuation.push(Punctuation { start, text: text.into() });
        start
    }

    /// Punctuation that stands for some JSON.
    fn translated(&mut self, written: &str, json: &'static str, next: Address) -> Address {
        let written = self.punctuation(written, next);
        self.add(Action::Send(json), written)
    }

    fn space(&mut self, next: Address) -> Address {
        self.add(Action::Space { is_usual: false }, next)
    }

    /// A comma or a colon, and the whitespace after it.
    fn separator(&mut self, separator: &'static str, next: Address) -> Address {
        let space = self.add(Action::Space { is_usual: self.literals.is_spaced }, next);
        self.translated(separator, separator, space)
    }

    fn text_rule(&mut self, own_stops: &[Box<str>], has_escapes: bool, is_key: bool) -> usize {
        let stops = Stops::new(&[own_stops, &self.program.unwritable.in_texts].concat());
        self.program.rules.push(TextRule { stops, has_escapes, is_key });
        self.program.rules.len() - 1
    }

    /// A string's text with no escapes, and the JSON quote after it.
    fn raw_string(&mut self, next: Address) -> Address {
        let (rule, again) = (self.text_rule(&[], false, false), self.label());
        let branches =
            vec![self.add(Action::Send("\""), next), self.add(Action::Text(rule), again)];
        self.define(again, branches)
    }

    /// A key's text, and the JSON quote and colon after it.
    fn bare_key(&mut self, next: Address) -> Address {
        let stops = self.program.unwritable.in_bare_keys.clone();
        let (rule, again) = (self.text_rule(&stops, false, true), self.label());
        let (end, text) =
            (self.add(Action::Send("\":"), next), self.add(Action::Text(rule), again));
        self.define(again, vec![end, text]);
        let first = self.add(Action::NotBefore(self.program.unwritable.starting_bare_keys), text);
        self.add(Action::StartKey, first)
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
    fn literal(&mut self, types: TypeSet, next: Address) -> Address {
        let mut branches = Vec::new();
        for Word(own, written, json) in self.literals.words.clone() {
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

    fn define_containers(&mut self) {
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

    fn keyword_arguments(&mut self, next: Address) -> Address {
        let end = self.add(Action::Send("}"), next);
        let arguments = self.list(end, |compiler, next| {
            let value = compiler.literal(TypeSet::ALL, next);
            compiler.key_before("=", value)
        });
        self.add(Action::Send("{"), arguments)
    }

    fn tags(&mut self, tags: &Tags, next: Address) -> Address {
        // With nested tags, these write the entries of a container that is not empty.
        let nested = (!tags.items.is_empty())
            .then(|| Containers { array: self.label(), object: self.label() });
        if let Some(Containers { array, object }) = nested {
            let leave = self.add(Action::Return, 0);
            let end = self.add(Action::Send("]"), leave);
            let items = self.tag_list(tags, end, |own, next| own.forms(&tags.items, nested, next));
            self.define(array, vec![items]);
            let end = self.add(Action::Send("}"), leave);
            let members = self.tag_list(tags, end, |own, next| own.member(tags, nested, next));
            self.define(object, vec![members]);
        }
        let end = self.add(Action::Send("}"), next);
        let members = self.tag_list(tags, end, |own, next| own.member(tags, nested, next));
        let mut start = self.fork(vec![end, members]);
        // Whitespace that may come before a member may also stand where there is none.
        if tags.before_key.first() == Some(&Piece::Space) {
            start = self.space(start);
        }
        self.add(Action::Send("{"), start)
    }

    /// One entry or more, with the separator between them.
    fn tag_list(
        &mut self,
        tags: &Tags,
        end: Address,
        entry: impl FnOnce(&mut Self, Address) -> Address,
    ) -> Address {
        let more_or_end = self.label();
        let entry = entry(self, more_or_end);
        let separator = self.pieces(&tags.separator, Side::Before, entry);
        let more = self.add(Action::Send(","), separator);
        self.define(more_or_end, vec![end, more]);
        entry
    }

    fn member(&mut self, tags: &Tags, nested: Option<Containers>, next: Address) -> Address {
        let value = self.forms(&tags.members, nested, next);
        let key = self.bare_key(value);
        let before_key = self.pieces(&tags.before_key, Side::Before, key);
        self.add(Action::Send("\""), before_key)
    }

    /// A value with its tags. The order of the branches settles what an untyped text means: `3` is
    /// a number if the schema takes that number, and an empty text is a string if it takes that.
    fn forms(&mut self, forms: &[Form], nested: Option<Containers>, next: Address) -> Address {
        let (mut preferred, mut strings, mut empty) = (Vec::new(), Vec::new(), Vec::new());
        for form in forms {
            let after = self.after_value(form, next);
            let tagged = |own: &mut Self, check: Action, value: Address| {
                let before = own.pieces(&form.before_value, Side::Before, value);
                own.add(check, before)
            };
            let mut literals = form.types & !TypeSet::STRING;
            if let Some(Containers { array, object }) = nested {
                literals = literals & !(TypeSet::ARRAY | TypeSet::OBJECT);
                let kinds =
                    [(TypeSet::ARRAY, "[", "[]", array), (TypeSet::OBJECT, "{", "{}", object)];
                for (own, open, whole, entries) in kinds {
                    if form.types.contains(own) {
                        let entries = self.add(Action::Call(entries), after);
                        preferred.push(tagged(self, Action::Send(open), entries));
                        empty.push(tagged(self, Action::Send(whole), after));
                    }
                }
            }
            if !literals.is_empty() {
                let literal = self.literal(literals, after);
                preferred.push(tagged(self, Action::Expect(first_bytes(literals)), literal));
            }
            if form.types.contains(TypeSet::STRING) {
                let text = self.raw_string(after);
                strings.push(tagged(self, Action::Send("\""), text));
            }
        }
        self.fork([preferred, strings, empty].concat())
    }

    fn after_value(&mut self, form: &Form, next: Address) -> Address {
        let last_text = form.after_value.iter().rposition(|piece| *piece != Piece::Space);
        let (closer, spaces) = form.after_value.split_at(last_text.map_or(0, |last| last + 1));
        let spaces = self.pieces(spaces, Side::After, next);
        let commit = self.add(Action::Commit, spaces);
        self.pieces(closer, Side::After, commit)
    }

    fn pieces(&mut self, pieces: &[Piece], side: Side, next: Address) -> Address {
        pieces.iter().rev().fold(next, |next, piece| match piece {
            Piece::Text(text) => self.punctuation(text, next),
            Piece::Space => self.space(next),
            Piece::Key => self.add(Action::Key, next),
            Piece::Padding => {
                let no_line_break = match side {
                    Side::Before => Action::NotBefore(ByteSet::of(b"\n")),
                    Side::After => Action::NotAfterLineBreak,
                };
                let branches = vec![self.punctuation("\n", next), self.add(no_line_break, next)];
                self.fork(branches)
            }
        })
    }
}

/// Which side of a value some pieces are on.
#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// What JSON values of these types, strings aside, start with.
fn first_bytes(types: TypeSet) -> ByteSet {
    let starts = [
        (TypeSet::NULL, ByteSet::of(b"n")),
        (TypeSet::TRUE, ByteSet::of(b"t")),
        (TypeSet::FALSE, ByteSet::of(b"f")),
        (TypeSet::NUMBER, NUMBER_STARTS),
        (TypeSet::ARRAY, ByteSet::of(b"[")),
        (TypeSet::OBJECT, ByteSet::of(b"{")),
    ];
    let included = starts.into_iter().filter(|(own, _)| types.contains(*own));
    included.fold(ByteSet::EMPTY, |all, (_, bytes)| all | bytes)
}
