//! Random walks under the mask, which check on the way that it is never empty and never lies.

use fastrand::Rng;
use maskwright::{ErrorKind, Grammar, Matcher, MatcherOptions, TokenId};
use serde_json::Value;

use crate::tokens::{TOKENS, VOCABULARY, end_token, has, mask};

/// More than the shortest ending of any random schema needs.
const AMPLE: usize = 1000;

pub struct Walker<'a> {
    grammar: &'a Grammar,
    least_budget: usize,
}

impl<'a> Walker<'a> {
    pub fn new(grammar: &'a Grammar) -> Self {
        let least_budget = least_where(|budget| with_budget(grammar, budget).is_some());
        Self { grammar, least_budget: least_budget.expect("no budget is enough") }
    }

    /// Walks with no budget, then shows that the place it reached can still finish.
    pub fn wander_then_finish(&self, rng: &mut Rng) -> Vec<u8> {
        let (mut matcher, mut tokens) = (Matcher::new(&VOCABULARY, self.grammar).unwrap(), vec![]);
        for _ in 0..rng.usize(1..40) {
            step(&mut matcher, &mut tokens, rng);
            if matcher.is_finished() {
                return text(&tokens);
            }
        }
        let resumed = |budget| {
            let mut matcher = with_budget(self.grammar, tokens.len() + budget)?;
            tokens.iter().all(|&token| matcher.accept_token(token).unwrap()).then_some(matcher)
        };
        let found = [8, 32, 128, AMPLE].into_iter().find_map(|more| Some((resumed(more)?, more)));
        let (matcher, more) = found.unwrap_or_else(|| panic!("no ending for {}", shown(&tokens)));
        finish(matcher, tokens, more, rng)
    }

    pub fn on_a_tight_budget(&self, rng: &mut Rng) -> Vec<u8> {
        let budget = self.least_budget + rng.usize(..12);
        finish(with_budget(self.grammar, budget).unwrap(), Vec::new(), budget, rng)
    }
}

fn least_where(holds: impl Fn(usize) -> bool) -> Option<usize> {
    let budgets: Vec<usize> = (1..=AMPLE).collect();
    budgets.get(budgets.partition_point(|&budget| !holds(budget))).copied()
}

fn with_budget(grammar: &Grammar, max_tokens: usize) -> Option<Matcher> {
    let options = MatcherOptions::default().max_tokens(max_tokens);
    match Matcher::with_options(&VOCABULARY, grammar, &options) {
        Err(error) if error.kind() == ErrorKind::Budget => None,
        matcher => Some(matcher.unwrap()),
    }
}

fn finish(mut matcher: Matcher, mut tokens: Vec<TokenId>, left: usize, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..left {
        step(&mut matcher, &mut tokens, rng);
        if matcher.is_finished() {
            return text(&tokens);
        }
    }
    panic!("the budget ran out at {}", shown(&tokens));
}

pub fn step(matcher: &mut Matcher, tokens: &mut Vec<TokenId>, rng: &mut Rng) {
    let mask = mask(matcher).unwrap_or_else(|error| panic!("{error}: {}", shown(tokens)));
    let is_allowed = |token: &TokenId| has(&mask, *token);
    for token in (0..8).map(|_| rng.u32(..=end_token())) {
        let is_accepted = matcher.validate_tokens(&[token]).unwrap() == 1;
        assert_eq!(
            is_allowed(&token),
            is_accepted,
            "{:?} after {}",
            shown(&[token]),
            shown(tokens)
        );
    }
    let allowed: Vec<TokenId> = (0..=end_token()).filter(is_allowed).collect();
    // Left to chance, a walk would spend all its time inside one string.
    let is_telling = |token: &&TokenId| {
        u8::try_from(**token).ok().is_none_or(|byte| br#""{}[],:abc012"#.contains(&byte))
    };
    let telling: Vec<TokenId> = allowed.iter().filter(is_telling).copied().collect();
    let pool = if telling.is_empty() || rng.u8(..6) == 0 { allowed } else { telling };
    let token = rng.choice(pool).unwrap_or_else(|| panic!("a dead end at {}", shown(tokens)));
    tokens.push(token);
    assert!(matcher.accept_token(token).unwrap(), "allowed, then refused: {}", shown(tokens));
}

fn text(tokens: &[TokenId]) -> Vec<u8> {
    let spoken = tokens.iter().filter(|&&token| token != end_token());
    spoken.flat_map(|&token| TOKENS[token as usize].iter().copied()).collect()
}

fn shown(tokens: &[TokenId]) -> String {
    String::from_utf8_lossy(&text(tokens)).into_owned()
}

/// Whether the keys of a value's objects can be put in an order that the grammar accepts.
pub fn accepts_in_some_order(grammar: &Grammar, value: &Value) -> bool {
    spell(&Matcher::new(&VOCABULARY, grammar).unwrap(), value, &Matcher::is_complete)
}

/// What must hold of the matcher after a spelling.
type Rest<'a> = &'a dyn Fn(&Matcher) -> bool;

fn spell(matcher: &Matcher, value: &Value, rest: Rest<'_>) -> bool {
    match value {
        Value::Array(items) => feed(matcher, "[", &|next| spell_items(next, items, "", rest)),
        Value::Object(members) => {
            feed(matcher, "{", &|next| spell_members(next, &Vec::from_iter(members), "", rest))
        }
        _ => feed(matcher, &value.to_string(), rest),
    }
}

fn spell_items(matcher: &Matcher, items: &[Value], comma: &str, rest: Rest<'_>) -> bool {
    let Some((item, others)) = items.split_first() else { return feed(matcher, "]", rest) };
    feed(matcher, comma, &|next| spell(next, item, &|next| spell_items(next, others, ",", rest)))
}

fn spell_members(
    matcher: &Matcher,
    members: &[(&String, &Value)],
    comma: &str,
    rest: Rest<'_>,
) -> bool {
    if members.is_empty() {
        return feed(matcher, "}", rest);
    }
    (0..members.len()).any(|index| {
        let mut others = members.to_vec();
        let (key, value) = others.remove(index);
        let opening = format!("{comma}{}:", Value::from(key.as_str()));
        feed(matcher, &opening, &|next| {
            spell(next, value, &|next| spell_members(next, &others, ",", rest))
        })
    })
}

fn feed(matcher: &Matcher, text: &str, rest: Rest<'_>) -> bool {
    let mut next = matcher.fork();
    text.bytes().all(|byte| next.accept_token(byte.into()).unwrap()) && rest(&next)
}
