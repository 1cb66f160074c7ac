//! Values between tags, where a string is raw text and the schema may have to say what is one.

use super::{Compiler, Containers};
use crate::base::byte_set::ByteSet;
use crate::language::formula::TypeSet;
use crate::recognizer::notation::program::{Action, Address, NUMBER_STARTS};
use crate::recognizer::notation::syntax::{Form, Piece, Tags};

impl Compiler<'_> {
    pub(super) fn tags(&mut self, tags: &Tags, next: Address) -> Address {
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
