//! The tokens that end inside a string or a key.
//!
//! A lexeme gives its own tokens. Only those on the way to a rival, which is a named key, a used
//! key or a twin, can differ from its answer, and those are checked one by one.

use smallvec::SmallVec;

use super::Filler;
use super::tables::TextTable;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::language::formula::Key;
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::recognizer::Recognizer;
use crate::recognizer::json::Machine;
use crate::recognizer::json::state::{Frame, State, Thread};
use crate::recognizer::json::text::Text;
use crate::vocabulary::trie::{NodeIndex, Trie};

pub(super) type Keys<'a> = SmallVec<[&'a Key; 16]>;

impl<'a> Filler<'a, '_, '_> {
    /// All the tokens of a state that is inside a text.
    pub(super) fn current_text(&mut self, state: &State, text: &Text) -> Result<()> {
        self.unless_covered(state, Machine::bound_here, |filler| {
            filler.inside_current_text(state, text)
        })?;
        let tables = self.tables;
        match text.decoder.is_idle() {
            true => self.closers(state, text, &tables.text),
            false => self.walk(state, &tables.quoted, Trie::ROOT),
        }
    }

    #[inline]
    fn inside_current_text(&mut self, state: &State, text: &Text) -> Result<()> {
        let (trie, tables) = (self.vocabulary.trie(), self.tables);
        let any_text = tables.any_text.as_ref().filter(|_| self.takes_any_key(state, text));
        let mut is_covered = any_text.is_some();
        if let Some(lexeme) = any_text {
            lexeme.allow_inside(self.vocabulary, lexeme.start(), self.mask)?;
        }
        for run in text.runs.iter().filter(|_| any_text.is_none()) {
            let lexeme = self.schema.rules.lexeme(run.lexeme);
            if self.budget.is_none() && !self.may_run_out(state, text, lexeme) {
                lexeme.allow_inside(self.vocabulary, &run.state, self.mask)?;
                is_covered |= lexeme.is_free(&run.state);
            } else {
                self.checked_run(state, text, run)?;
            }
        }
        if is_covered { Ok(()) } else { self.along_literals(state, text, trie) }
    }

    /// The tokens that open a text and end inside it.
    pub(super) fn inside_new_text(
        &mut self,
        state: &State,
        text: &Text,
        table: &TextTable,
    ) -> Result<()> {
        let (rules, trie) = (&self.schema.rules, &table.inside);
        if self.takes_any_key(state, text) {
            self.allow(&table.all_inside);
            return Ok(());
        }
        let mut is_delicate = false;
        for run in &text.runs {
            let lexeme = rules.lexeme(run.lexeme);
            if self.may_run_out(state, text, lexeme) || !self.has_margin(state, text, run)? {
                is_delicate = true;
            } else if lexeme.takes_any_text(&run.state, trie.height(Trie::ROOT)) {
                self.allow(&table.all_inside);
                return Ok(());
            } else if let Some(index) = table.index {
                let known = self.machine.shared.openings.texts.get(run.lexeme, index);
                let walk =
                    |filler: &mut Self| filler.within_lexeme(lexeme, &run.state, trie, Trie::ROOT);
                let tokens = self.kept(known, |filler| filler.stage(walk))?;
                self.allow_all(tokens);
            } else {
                self.within_lexeme(lexeme, &run.state, trie, Trie::ROOT)?;
            }
        }
        if !trie.values(Trie::ROOT).is_empty() && self.fits(state)? {
            self.allow_all(trie.values(Trie::ROOT));
        }
        if is_delicate {
            self.walk(state, trie, Trie::ROOT)
        } else {
            self.along_literals(state, text, trie)
        }
    }

    /// Whether some thread's regions, between them, take all but a few keys.
    #[inline]
    fn takes_any_key(&self, state: &State, text: &Text) -> bool {
        let frame = &state.frame;
        let is_open = |thread: &Thread| {
            let rule = self.schema.rules.object(thread.rule);
            rule.is_open
                && rule.region_members().all(|region| thread.offers(rule, frame.count, region.0))
        };
        text.is_key
            && text.decoder.is_idle()
            && self.budget.is_none()
            && frame.threads.iter().any(is_open)
    }

    fn within_lexeme(
        &mut self,
        lexeme: &Lexeme,
        state: &LexemeState,
        trie: &Trie,
        node: NodeIndex,
    ) -> Result<()> {
        let bytes = if node == Trie::ROOT { lexeme.next_bytes(state)? } else { ByteSet::ALL };
        for (byte, child) in trie.children_in(node, &bytes) {
            if let Some(next) = lexeme.step(state, byte)? {
                if lexeme.takes_any_text(&next, trie.height(child)) {
                    self.allow_all(trie.subtree_values(child));
                    continue;
                }
                self.allow_all(trie.values(child));
                if trie.height(child) > 0 {
                    self.within_lexeme(lexeme, &next, trie, child)?;
                }
            }
        }
        Ok(())
    }

    /// Whether used keys or twins might be all that some prefix of the lexeme can become.
    #[inline]
    pub(super) fn may_run_out(&self, state: &State, text: &Text, lexeme: &Lexeme) -> bool {
        (self.schema.has_twins(state) || text.is_key && state.frame.may_exhaust_keys())
            && !lexeme.is_endless()
    }

    fn along_literals(&mut self, state: &State, text: &Text, trie: &Trie) -> Result<()> {
        if !text.may_be_literal || trie.height(Trie::ROOT) == 0 {
            return Ok(());
        }
        let has_twins = self.schema.has_twins(state);
        let mut literals = self.literals(&state.frame, text);
        if has_twins {
            literals
                .retain(|literal| !self.schema.is_forbidden_repeat(&state.frame, text, literal));
        }
        // The nodes along the literal before, which mostly starts the same way.
        let mut path: SmallVec<[(u8, NodeIndex); 32]> = SmallVec::new();
        for literal in literals {
            let is_checked = self.budget.is_some()
                || has_twins && self.schema.is_twin(&state.frame, text, literal);
            let Some(rest) = text.canonical_rest(literal) else { continue };
            path.truncate(
                path.iter().zip(rest.iter()).take_while(|(step, byte)| step.0 == **byte).count(),
            );
            while let Some(&byte) = rest.get(path.len()) {
                let Some(node) = trie.child(path.last().map_or(Trie::ROOT, |step| step.1), byte)
                else {
                    break;
                };
                path.push((byte, node));
                let tokens = trie.values(node);
                if !tokens.is_empty() && (!is_checked || self.takes(state, &rest[..path.len()])?) {
                    self.allow_all(tokens);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn literals<'f>(&self, frame: &'f Frame, text: &Text) -> Keys<'f>
    where
        'a: 'f,
    {
        let mut literals = Keys::new();
        text.find_literal(&self.schema.rules, frame, |literal| {
            literals.push(literal.text);
            false
        });
        literals
    }

    /// The named keys, used keys and twins that start as the text does.
    pub(super) fn rivals<'f>(&self, frame: &'f Frame, text: &'f Text) -> Keys<'f>
    where
        'a: 'f,
    {
        let mut rivals = Keys::from_vec(self.schema.twin_texts(frame, text));
        if text.is_key {
            for rule in frame.threads.iter().map(|thread| self.schema.rules.object(thread.rule)) {
                rivals.extend(
                    rule.named_from(text.finished()).iter().map(|&member| rule.key(member)),
                );
            }
            if frame.has_other_keys() {
                rivals.extend(frame.other_keys_from(text.as_str()));
            }
        }
        rivals
    }
}
