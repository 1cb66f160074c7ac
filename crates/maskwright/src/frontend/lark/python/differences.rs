//! Finds the terminals of a grammar that lark and llguidance would read differently.

use rustc_hash::FxHashSet;

use super::joiner::Joiner;
use super::literal::Literal;
use super::lookbehind::TEXT_START;
use super::pattern::Pattern;
use super::scanner::Scanner;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::llguidance::regex;
use crate::frontend::lark::rules::Input;
use crate::frontend::lark::syntax::{Expression, Form, OUTERMOST, Quoted};
use crate::language::CharSet;

pub(in crate::frontend::lark) struct Difference {
    /// The rule or terminal that it is written in.
    pub definition: String,
    /// What to call it.
    pub terminal: String,
    pub cause: String,
}

/// Whatever is wrong with a terminal is left for its dialect to report.
pub(in crate::frontend::lark) fn differences(input: Input<'_, '_>, work: Work) -> Vec<Difference> {
    let (joiner, seen, found) = (Joiner::new(input), FxHashSet::default(), Vec::new());
    let mut finder = Finder { joiner, work, seen, found };
    for (name, _, body) in input.definitions.written() {
        match name.is_terminal() {
            true => finder.compare(name.text, format!("`{}`", name.text), body),
            false => finder.compare_each(name.text, body),
        }
    }
    for ignored in &input.definitions.scopes[OUTERMOST].ignored {
        if !matches!(ignored.form, Form::Name(..)) {
            finder.compare("%ignore", "this ignored text".to_owned(), ignored);
        }
    }
    finder.found
}

struct Finder<'a, 'd> {
    joiner: Joiner<'a, 'd>,
    work: Work,
    /// The strings and regexes in rules.
    seen: FxHashSet<(&'a str, bool)>,
    found: Vec<Difference>,
}

impl<'a> Finder<'a, '_> {
    fn compare_each(&mut self, rule: &str, expression: &Expression<'a>) {
        if let Form::Quoted(Quoted { text, is_regex, .. }) = expression.form
            && (is_regex || text.contains('\\'))
            && self.seen.insert((text, is_regex))
        {
            let delimiter = if is_regex { '/' } else { '"' };
            self.compare(rule, format!("`{delimiter}{text}{delimiter}`"), expression);
        }
        expression.form.parts().iter().for_each(|part| self.compare_each(rule, part));
    }

    fn compare(&mut self, definition: &str, terminal: String, body: &Expression<'a>) {
        if let Ok(Some(cause)) = self.cause(body) {
            self.found.push(Difference { definition: definition.to_owned(), terminal, cause });
        }
    }

    fn cause(&mut self, body: &Expression<'a>) -> Result<Option<String>> {
        if has_ambiguous_escape(body) {
            return Ok(Some("its escapes stand for other characters".to_owned()));
        }
        let literal = self.joiner.join(body, 0, &mut self.work)?;
        if !literal.is_regex {
            return Ok(None);
        }
        let pattern = self.joiner.pattern(&literal, &body.span, &mut self.work)?;
        // With any other assertion, llguidance would not read the grammar at all.
        if pattern.has_assertion() {
            let cause = "to lark an anchor is an edge of the whole output, not of the terminal";
            return Ok(Some(cause.to_owned()));
        }
        let text = if choices(&pattern) > 1 { self.lost_text(pattern)? } else { None };
        Ok(text.map(|text| format!("only llguidance matches all of {text:?}")))
    }

    /// A short text that the pattern describes, but of which `re.match` prefers a part.
    fn lost_text(&mut self, pattern: Pattern) -> Result<Option<String>> {
        const MOST_TRIED: usize = 400;
        let mut scanner = Scanner::new(&[pattern.clone().until_end(), pattern], self.work)?;
        let (Some(any), preferred) = (scanner.start(0, TEXT_START)?, scanner.start(1, TEXT_START)?)
        else {
            return Ok(None);
        };
        let (mut texts, mut seen) = (vec![(String::new(), any, preferred)], FxHashSet::default());
        let mut search = || {
            for index in 0..MOST_TRIED {
                let Some((text, any, preferred)) = texts.get(index).cloned() else { break };
                if scanner.matches(any) && !preferred.is_some_and(|scan| scanner.matches(scan)) {
                    return Ok(Some(text));
                }
                for &(letter, any) in scanner.edges(any)?.iter() {
                    let preferred =
                        preferred.map(|scan| scanner.step(scan, letter)).transpose()?.flatten();
                    if seen.insert((any, preferred)) {
                        let example = example(scanner.program.alphabet.characters(letter));
                        texts.push((format!("{text}{example}"), any, preferred));
                    }
                }
            }
            Ok(None)
        };
        let lost = search();
        self.work = scanner.conditions.work;
        lost
    }
}

fn example(set: &CharSet) -> char {
    ('a'..='z').chain('!'..='~').find(|&c| set.contains(c)).unwrap_or(set.ranges()[0].0)
}

/// How many choices a backtracking matcher has to make. One greedy repeat counts as one, and
/// alone it always finds the longest match.
fn choices(pattern: &Pattern) -> usize {
    let inside: usize = pattern.parts().iter().map(choices).sum();
    inside
        + match *pattern {
            Pattern::Choice(_) | Pattern::Repeat { lazy: true, .. } => 2,
            Pattern::Repeat { min, max, .. } => usize::from(max != Some(min)) + inside.min(1),
            _ => 0,
        }
}

/// Whether a string in it has an escape such as `\/`, which lark leaves as it is.
fn has_ambiguous_escape(expression: &Expression<'_>) -> bool {
    match expression.form {
        Form::Quoted(quoted) if !quoted.is_regex && quoted.text.contains('\\') => {
            Literal::new(quoted).ok().map(|literal| literal.value) != regex::string(quoted.text)
        }
        ref form => form.parts().iter().any(has_ambiguous_escape),
    }
}
