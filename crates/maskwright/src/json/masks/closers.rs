//! The tokens that close a string or a key.
//!
//! What follows the quote depends only on which runs accepted the text, unless the text is a
//! literal or a rival. So prefixes are grouped by that, and the machine is asked once for a group.

use smallvec::SmallVec;

use super::Filler;
use super::tables::TextTable;
use crate::error::Result;
use crate::json::state::{Mode, State};
use crate::json::text::Text;
use crate::lexeme::{Lexeme, LexemeState};
use crate::schema::Key;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// A group of so few prefixes is quicker taken one at a time.
const FEW_PREFIXES: usize = 4;

/// Indices into a table's prefixes.
type Prefixes = SmallVec<[u32; 8]>;

impl Filler<'_, '_, '_> {
    /// The text must be between characters.
    pub(super) fn closers(&mut self, state: &State, text: &Text, table: &TextTable) -> Result<()> {
        for (bytes, token) in &table.irregular {
            if self.takes(state, bytes)? {
                self.allow_all(&[*token]);
            }
        }
        let (rules, frame) = (&self.schema.rules, &state.frame);
        let longest = table.prefixes.height(Trie::ROOT);
        let is_free = text
            .runs
            .iter()
            .all(|run| rules.lexeme(run.lexeme).accepts_any_text(run.state, longest));
        if is_free
            && std::ptr::eq(table, &self.tables.text)
            && matches!(
                (&state.mode, &frame.threads[..], &frame.record),
                (Mode::String(_), [_], None)
            )
            && !text.runs.is_empty()
            && self.budget.is_none()
        {
            return self.closers_of_free_string(state, table);
        }
        if let Some(closed) = self.after(state, b"\"")? {
            self.gap(&closed, &table.at_once)?;
        }
        if table.alone.is_empty() {
            return Ok(());
        }
        let special = match text.runs.is_empty() || !text.is_key {
            true => prefixes_among(&self.literals(frame, text), text, table),
            false => prefixes_among(&self.rivals(frame, text), text, table),
        };
        special.iter().try_for_each(|&prefix| self.close_alone(state, table, prefix))?;
        if text.runs.is_empty() {
            return Ok(());
        }
        let is_uniform = self.is_uniform(state, text);
        if is_free && is_uniform && special.is_empty() {
            let closed = self.closed(state, table, 0)?;
            return closed.map_or(Ok(()), |closed| self.gap(&closed, &table.together));
        }
        // For each prefix, a bit for each run that accepts it.
        let mut verdicts = vec![0u64; table.alone.len()];
        for (index, run) in text.runs.iter().enumerate() {
            let mut accept = |prefix: u32| verdicts[prefix as usize] |= 1 << index.min(63);
            accepted_prefixes(
                rules.lexeme(run.lexeme),
                run.state,
                &table.prefixes,
                Trie::ROOT,
                &mut accept,
            )?;
        }
        special.iter().for_each(|&prefix| verdicts[prefix as usize] = 0);
        self.close_in_groups(state, table, verdicts, is_uniform)
    }

    /// Whether all the texts that the same runs accept have the same future, rivals aside.
    fn is_uniform(&self, state: &State, text: &Text) -> bool {
        let (rules, frame) = (&self.schema.rules, &state.frame);
        let is_endless = || text.runs.iter().all(|run| rules.lexeme(run.lexeme).is_endless());
        // An ending may have to write more keys, and steer clear of this one.
        let mut object_rules = frame.threads.iter().map(|thread| rules.object(thread.rule));
        let mut may_add_keys =
            || object_rules.any(|rule| rule.condition.is_some() || rule.count.min > rule.required);
        frame.record.is_none()
            && text.runs.len() < 64
            && (!text.is_key || is_endless() && (self.budget.is_none() || !may_add_keys()))
    }

    fn close_in_groups(
        &mut self,
        state: &State,
        table: &TextTable,
        mut verdicts: Vec<u64>,
        is_uniform: bool,
    ) -> Result<()> {
        while let Some(first) = verdicts.iter().position(|&verdict| verdict != 0) {
            let verdict = verdicts[first];
            let group =
                (0..).zip(&verdicts).filter(|entry| *entry.1 == verdict).map(|entry| entry.0);
            if !is_uniform || group.clone().count() <= FEW_PREFIXES {
                group.into_iter().try_for_each(|prefix| self.close_alone(state, table, prefix))?;
            } else if let Some(closed) = self.closed(state, table, first as u32)? {
                let mut tokens = self.stage(|filler| filler.gap(&closed, &table.together))?;
                tokens.retain(|token| verdicts[table.prefix_of[token] as usize] == verdict);
                self.allow_all(&tokens);
            }
            verdicts.iter_mut().filter(|other| **other == verdict).for_each(|other| *other = 0);
        }
        Ok(())
    }

    /// PERF: most steps are in such a string, and all those in one string have the same closers.
    fn closers_of_free_string(&mut self, state: &State, table: &TextTable) -> Result<()> {
        let memo = &state.frame.memo.closers;
        if memo.get().is_none() {
            let closed = State::new(state.frame.clone(), Mode::After);
            let tokens = self.stage(|filler| {
                filler.gap(&closed, &table.at_once)?;
                filler.gap(&closed, &table.together)
            })?;
            _ = memo.set(tokens.into());
        }
        self.allow_all(memo.get().map_or(&[], |tokens| tokens));
        Ok(())
    }

    fn closed(&self, state: &State, table: &TextTable, prefix: u32) -> Result<Option<State>> {
        let Some(mut next) = self.after(state, &table.alone[prefix as usize].0)? else {
            return Ok(None);
        };
        Ok(self.schema.advance(&mut next, b'"')?.then_some(next))
    }

    fn close_alone(&mut self, state: &State, table: &TextTable, prefix: u32) -> Result<()> {
        let closed = self.closed(state, table, prefix)?;
        closed.map_or(Ok(()), |closed| self.gap(&closed, &table.alone[prefix as usize].1))
    }
}

/// The prefixes that make the text one of `wholes`.
#[inline]
fn prefixes_among(wholes: &[&Key], text: &Text, table: &TextTable) -> Prefixes {
    let (longest, done) = (table.prefixes.height(Trie::ROOT), text.finished().len());
    let near = wholes.iter().filter(|whole| whole.len() - done <= longest);
    let nodes =
        near.filter_map(|whole| table.prefixes.descend(Trie::ROOT, &text.canonical_rest(whole)?));
    let mut prefixes: Prefixes =
        nodes.flat_map(|node| table.prefixes.values(node)).copied().collect();
    prefixes.dedup();
    prefixes
}

fn accepted_prefixes(
    lexeme: &Lexeme,
    state: LexemeState,
    trie: &Trie,
    node: NodeIndex,
    accept: &mut impl FnMut(u32),
) -> Result<()> {
    for (byte, child) in trie.children(node) {
        let Some(next) = lexeme.step(state, byte)? else { continue };
        if lexeme.is_free(next) {
            trie.subtree_values(child).iter().copied().for_each(&mut *accept);
            continue;
        }
        trie.values(child)
            .iter()
            .copied()
            .filter(|_| lexeme.is_accepting(next))
            .for_each(&mut *accept);
        if trie.height(child) > 0 {
            accepted_prefixes(lexeme, next, trie, child, accept)?;
        }
    }
    Ok(())
}
