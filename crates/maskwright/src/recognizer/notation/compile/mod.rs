//! Turns a description into a program.
//!
//! Each method adds some instructions that go on to `next`, and returns the first of them. So a
//! construct is built from its end to its start.

mod literals;
mod tags;

use self::literals::Literals;
use super::program::{Action, Address, Instruction, Program, Punctuation, TextRule, WHITESPACE};
use super::stops::Stops;
use super::syntax::{Description, Piece, Syntax, landmark};
use crate::language::formula::TypeSet;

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
}
