//! Free text in which a trigger, a string or a token, starts something constrained.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::{Ends, Reader};
use crate::base::document::Value;
use crate::base::error::{ErrorKind, Result};
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;

/// Each trigger, with all that may start at it.
type Triggers<'a> = Vec<(Value<'a>, Vec<Part>)>;

#[derive(Clone, Copy)]
struct Rounds {
    /// The first trigger comes at once.
    at_least_one: bool,
    /// Nothing comes after what the first trigger starts.
    stop_after_first: bool,
}

impl Rounds {
    fn read(node: Value<'_>) -> Result<Self> {
        let is_set = |name| Result::Ok(node.flag(name)? == Some(true));
        Ok(Self {
            at_least_one: is_set("at_least_one")?,
            stop_after_first: is_set("stop_after_first")?,
        })
    }
}

impl<'a> Reader<'a> {
    /// The older form of a structural tag.
    pub(super) fn structures(&mut self, root: Value<'a>) -> Result<Part> {
        let mut triggers = listed(root.required("triggers")?)?;
        for structure in root.required("structures")?.items()? {
            let (begin, end) = (structure.required("begin")?, structure.required("end")?);
            let content = self.schema(structure, "schema", self.options)?;
            let tag =
                [Part::marker(&begin.exact_text()?), content, Part::marker(&end.exact_text()?)];
            self.builder.work.spend_ticks(triggers.len())?;
            assign(&mut triggers, begin, true)?.push(Part::sequence(tag));
        }
        self.interleave(root, triggers, true, Rounds::read(root)?, &Ends::default())
    }

    pub(super) fn triggered(
        &mut self,
        node: Value<'a>,
        by_text: bool,
        ends: &Ends<'a>,
    ) -> Result<Part> {
        let mut triggers =
            listed(node.required(if by_text { "triggers" } else { "trigger_tokens" })?)?;
        for tag in node.required("tags")?.items()? {
            let begin = tag.required("begin")?;
            let begin = if by_text { begin } else { begin.required("token")? };
            self.builder.work.spend_ticks(triggers.len())?;
            assign(&mut triggers, begin, by_text)?.push(self.tag(tag)?);
        }
        self.interleave(node, triggers, by_text, Rounds::read(node)?, ends)
    }

    pub(super) fn dispatch(
        &mut self,
        node: Value<'a>,
        by_text: bool,
        ends: &Ends<'a>,
    ) -> Result<Part> {
        let mut triggers = Triggers::new();
        for rule in node.required("rules")?.items()? {
            let [trigger, content] = Vec::from_iter(rule.items()?)[..] else {
                return Err(rule.error(ErrorKind::Invalid, "a rule is a trigger and a node"));
            };
            let begin = if by_text {
                Part::marker(&trigger.exact_text()?)
            } else {
                self.tokens(&[trigger], false)?
            };
            triggers.push((trigger, vec![Part::sequence([begin, self.node(content, ends)?])]));
        }
        let rounds =
            Rounds { at_least_one: false, stop_after_first: node.flag("loop")? == Some(false) };
        self.interleave(node, triggers, by_text, rounds, ends)
    }

    #[inline(never)]
    fn interleave(
        &mut self,
        node: Value<'a>,
        triggers: Triggers<'a>,
        by_text: bool,
        rounds: Rounds,
        ends: &Ends<'a>,
    ) -> Result<Part> {
        let values = Vec::from_iter(triggers.iter().map(|trigger| trigger.0));
        let (last_text, texts) = if by_text {
            self.texts_before(&values, ends.excluded_texts(node)?)
                .map_err(|error| node.blame(error))?
        } else {
            let any =
                self.tokens(&[&values[..], &ends.excluded_tokens(node)?].concat(), true)?.star();
            (any.clone(), vec![any; values.len()])
        };
        let (mut firsts, mut later) = (Vec::new(), Vec::new());
        for ((_, starts), text) in triggers.into_iter().zip(texts).filter(|t| !t.0.1.is_empty()) {
            let start = Part::symbol(self.builder.shared(&Part::choice(starts))?);
            firsts.push(start.clone());
            later.push(Part::sequence([text, start]));
        }
        let (first, later) = (Part::choice(firsts), Part::choice(later));
        Ok(match (rounds.at_least_one, rounds.stop_after_first) {
            (true, true) => first,
            (true, false) => Part::sequence([first, later.star(), last_text]),
            (false, true) => Part::choice([later, last_text]),
            (false, false) => Part::sequence([later.star(), last_text]),
        })
    }

    /// The free text before the end, and before each trigger.
    fn texts_before(
        &mut self,
        triggers: &[Value<'a>],
        others: Vec<Cow<'a, str>>,
    ) -> Result<(Part, Vec<Part>)> {
        let triggers = triggers.iter().map(|t| t.exact_text()).collect::<Result<Vec<_>>>()?;
        let excluded = &Vec::from_iter(triggers.iter().chain(&others).map(|text| &**text));
        let text = FreeText { excluded, ..FreeText::default() };
        let last = self.builder.free_text("text", text)?;
        // Most triggers cannot start inside an excluded string, and share one text.
        let inner = FxHashSet::from_iter(excluded.iter().flat_map(|text| text.chars().skip(1)));
        let texts =
            triggers.iter().map(|before| match before.starts_with(|c| inner.contains(&c)) {
                true => self.builder.free_text("text", FreeText { before, ..text }),
                false => Ok(last.clone()),
            });
        Ok((last.clone(), texts.collect::<Result<_>>()?))
    }
}

fn listed(triggers: Value<'_>) -> Result<Triggers<'_>> {
    Ok(triggers.items()?.map(|trigger| (trigger, Vec::new())).collect())
}

/// The list of the trigger that a tag begins with.
fn assign<'t>(
    triggers: &'t mut Triggers<'_>,
    begin: Value<'_>,
    by_text: bool,
) -> Result<&'t mut Vec<Part>> {
    let text = begin.lossy_text();
    let found = triggers.iter_mut().find(|(trigger, _)| match by_text {
        true => text.starts_with(&*trigger.lossy_text()),
        false => trigger.kind() == begin.kind() && trigger.lossy_text() == text,
    });
    let message = "this tag begins with none of the triggers, so it could never be written";
    found.map(|trigger| &mut trigger.1).ok_or_else(|| begin.error(ErrorKind::Invalid, message))
}
