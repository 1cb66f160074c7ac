//! The tokens that start a value.
//!
//! A token that ends before the value does, such as `[{"` or `tr`, depends on the value's set
//! alone, so those are found once for each set. Only the few that go on into the container, such
//! as `[],`, are walked at every step.

use smallvec::smallvec;

use super::Masker;
use super::tables::{Skeleton, Tokens};
use crate::base::error::Result;
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;
use crate::recognizer::json::read::{Candidate, Mode, State};

impl Masker<'_, '_, '_> {
    #[inline]
    pub(super) fn value(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        let machine = self.machine;
        let depends_on_set_alone =
            !self.judge.has_budget() && !state.may_repeat() && !machine.forbids_whitespace(state);
        let Some(split) = skeleton.value.as_deref().filter(|_| depends_on_set_alone) else {
            return self.walk_value(state, skeleton);
        };
        for candidate in &state.frame.candidates {
            let known = machine.token_cache().values.get(candidate.values, split.index);
            if known.get().is_none() {
                _ = known.set(self.within_value(state, candidate, &split.within)?);
            }
            known.get().into_iter().flatten().for_each(|tokens| self.out.allow(tokens));
        }
        self.walk_value(state, &split.leaving)
    }

    fn within_value(
        &mut self,
        state: &State,
        only: &Candidate,
        within: &Skeleton,
    ) -> Result<Box<[Tokens]>> {
        let alone =
            State::new(state.frame.with(smallvec![only.clone()], None).into(), Mode::BeforeValue);
        let outer = self.out.start_list_with_rows();
        let walked = self.walk_value(&alone, within);
        let list = self.out.end_list(outer);
        walked?;
        let others = Tokens { list: list.tokens.into(), row: None };
        Ok(list.rows.into_iter().flatten().chain([others]).collect())
    }

    fn walk_value(&mut self, state: &State, skeleton: &Skeleton) -> Result<()> {
        let types = state.frame.wanted_types(&self.reader.rules);
        if let Some(scalars) = &skeleton.scalars
            && !(TypeSet::STRING | TypeSet::ARRAY | TypeSet::OBJECT).contains(types)
        {
            self.scalars(state, &Numeral::default(), scalars)?;
        }
        self.edges(state, skeleton, |symbol| match symbol {
            b'[' => types.contains(TypeSet::ARRAY),
            symbol => symbol == b'{' && types.contains(TypeSet::OBJECT),
        })?;
        if types.contains(TypeSet::STRING) { self.opening_quote(state, skeleton) } else { Ok(()) }
    }
}
