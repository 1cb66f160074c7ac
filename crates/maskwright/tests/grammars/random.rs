//! Random small grammars, against a recogniser that lists every short text by brute force.

use std::collections::BTreeSet;

use fastrand::Rng;
use maskwright::{ErrorKind, Grammar, Limits, Matcher};

use crate::support::{VOCABULARY, allowed, bytes, matcher, scaled, token, walk};

const LONGEST: usize = 5;
const RULES: usize = 3;

enum Tree {
    Text(&'static str),
    Rule(usize),
    Sequence(Box<[Tree; 2]>),
    Choice(Box<[Tree; 2]>),
    Repeat(Box<Tree>, usize, Option<usize>),
}

/// The texts of up to `LONGEST` bytes, and the prefixes that long of all texts.
#[derive(Clone, Default, PartialEq)]
struct Language {
    texts: BTreeSet<String>,
    prefixes: BTreeSet<String>,
}

impl Language {
    fn of(text: &str) -> Self {
        Self {
            texts: [text.into()].into(),
            prefixes: (0..=text.len()).map(|n| text[..n].into()).collect(),
        }
    }

    fn or(mut self, other: Self) -> Self {
        self.texts.extend(other.texts);
        self.prefixes.extend(other.prefixes);
        self
    }

    fn then(&self, next: &Self) -> Self {
        if next.prefixes.is_empty() {
            return Self::default();
        }
        let join = |tails: &BTreeSet<String>| -> BTreeSet<String> {
            let pairs =
                self.texts.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail)));
            pairs
                .filter(|(a, b)| a.len() + b.len() <= LONGEST)
                .map(|(a, b)| [&**a, b].concat())
                .collect()
        };
        Self { texts: join(&next.texts), prefixes: &self.prefixes | &join(&next.prefixes) }
    }
}

impl Tree {
    fn random(random: &mut Rng, depth: usize) -> Self {
        let pair = |random: &mut Rng| Box::new([(); 2].map(|()| Self::random(random, depth - 1)));
        match random.u8(..if depth == 0 { 2 } else { 8 }) {
            0 => Self::Text(random.choice(["", "a", "a", "b", "c", "ab", "ba"]).unwrap()),
            1 => Self::Rule(random.usize(..RULES)),
            2..=4 => Self::Sequence(pair(random)),
            5 | 6 => Self::Choice(pair(random)),
            _ => {
                let counts = [(0, None), (1, None), (0, Some(1)), (2, Some(3)), (2, None)];
                let (min, max) = random.choice(counts).unwrap();
                Self::Repeat(Self::random(random, depth - 1).into(), min, max)
            }
        }
    }

    /// Text that is both GBNF and Lark.
    fn source(&self) -> String {
        match self {
            Self::Text("") => "()".into(),
            Self::Text(text) => format!("{text:?}"),
            Self::Rule(rule) => format!("r{rule}"),
            Self::Sequence(pair) => format!("({} {})", pair[0].source(), pair[1].source()),
            Self::Choice(pair) => format!("({} | {})", pair[0].source(), pair[1].source()),
            Self::Repeat(body, min, max) => {
                format!(
                    "({}{{{min},{}}})",
                    body.source(),
                    max.map_or(String::new(), |max| max.to_string())
                )
            }
        }
    }

    fn language(&self, rules: &[Language]) -> Language {
        match self {
            Self::Text(text) => Language::of(text),
            Self::Rule(rule) => rules[*rule].clone(),
            Self::Sequence(pair) => pair[0].language(rules).then(&pair[1].language(rules)),
            Self::Choice(pair) => pair[0].language(rules).or(pair[1].language(rules)),
            Self::Repeat(body, min, max) => {
                let (body, empty) = (body.language(rules), Language::of(""));
                let optional = body.clone().or(empty.clone());
                let required = (0..*min).fold(empty, |all, _| all.then(&body));
                (0..max.map_or(LONGEST, |max| max - min))
                    .fold(required, |all, _| all.then(&optional))
            }
        }
    }
}

/// A grammar's text, given its start rule and its sign for "is", and its language.
fn random_grammar(random: &mut Rng) -> (impl Fn(&str, &str) -> String + use<>, Language) {
    let trees: Vec<Tree> = (0..RULES).map(|_| Tree::random(random, 3)).collect();
    let mut rules = vec![Language::default(); RULES];
    loop {
        let grown: Vec<Language> = trees.iter().map(|tree| tree.language(&rules)).collect();
        if std::mem::replace(&mut rules, grown) == rules {
            break;
        }
    }
    let source = move |start: &str, is: &str| {
        let rules =
            trees.iter().enumerate().map(|(n, tree)| format!("r{n}{is} {}\n", tree.source()));
        format!("{start}{is} r0\n{}", rules.collect::<String>())
    };
    (source, rules.swap_remove(0))
}

/// Checks every state that texts of up to `LONGEST` bytes reach.
fn agree(matcher: &mut Matcher, text: &str, language: &Language, source: &str) {
    assert_eq!(matcher.is_complete(), language.texts.contains(text), "{text:?} in\n{source}");
    if text.len() > 3 {
        return;
    }
    let mask = allowed(matcher);
    for token in 0..VOCABULARY.size() as u32 {
        let Ok(word) = str::from_utf8(bytes(token)) else { continue };
        let longer = [text, word].concat();
        if longer.len() > LONGEST || VOCABULARY.is_special(token) {
            continue;
        }
        assert_eq!(
            mask.contains(&token),
            language.prefixes.contains(&longer),
            "{longer:?} in\n{source}"
        );
        if (word.len() == 1 || longer.len() == LONGEST) && matcher.accept_token(token).unwrap() {
            agree(matcher, &longer, language, source);
            matcher.rollback(1).unwrap();
        }
    }
}

#[test]
fn masks_allow_exactly_the_prefixes_of_the_language() {
    for seed in 0..scaled(250) {
        let (source, language) = random_grammar(&mut Rng::with_seed(seed));
        let (gbnf, lark) = (source("root", " ::="), source("start", ":"));
        for (grammar, source) in [(Grammar::gbnf(&gbnf), &gbnf), (Grammar::lark(&lark), &lark)] {
            match grammar {
                Ok(grammar) => agree(&mut matcher(&grammar), "", &language, source),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Unsatisfiable, "{error} in\n{source}");
                    assert!(language.prefixes.is_empty(), "{source}");
                }
            }
        }
    }
}

#[test]
fn walks_finish_on_time_and_do_not_depend_on_the_cache() {
    for seed in 1000..1000 + scaled(150) {
        let (source, language) = random_grammar(&mut Rng::with_seed(seed));
        let Some(shortest) = language.texts.iter().map(String::len).min() else { continue };
        let source = source("root", " ::=");
        let roomy = Grammar::gbnf(&source).unwrap();
        let evicting =
            Grammar::gbnf_with_limits(&source, &Limits::default().cache_bytes(0)).unwrap();
        for spare in [1, 3, 16] {
            let output = |grammar| walk(grammar, shortest + spare, &mut Rng::with_seed(seed));
            let text = output(&roomy);
            assert!(
                text.len() > LONGEST || language.texts.contains(&text),
                "{text:?} in\n{source}"
            );
            assert_eq!((output(&roomy), output(&evicting)), (text.clone(), text), "{source}");
        }
    }
}

#[test]
fn an_end_token_stands_only_last() {
    for seed in 2000..2000 + scaled(150) {
        let random = &mut Rng::with_seed(seed);
        let (source, language) = random_grammar(random);
        let source = source("root", " ::=").replace("\"c\"", "<end>");
        let is_possible = |text: &&String| !text.strip_suffix('c').unwrap_or(text).contains('c');
        let possible = Vec::from_iter(language.texts.iter().filter(is_possible));
        let Some(shortest) = possible.iter().map(|text| text.len()).min() else { continue };
        let grammar = Grammar::gbnf(&source).unwrap();
        for text in possible {
            let bytes = text.trim_end_matches('c').bytes().map(u32::from);
            let tokens = Vec::from_iter(bytes.chain([token("<end>")]));
            let taken = matcher(&grammar).validate_tokens(&tokens).unwrap();
            assert_eq!(taken, tokens.len(), "{text:?} in\n{source}");
        }
        for spare in [1, 4] {
            let text = walk(&grammar, shortest + spare, random);
            let is_in =
                language.texts.contains(&text) || language.texts.contains(&format!("{text}c"));
            assert!(is_in || text.len() >= LONGEST, "{text:?} in\n{source}");
        }
    }
}

#[test]
fn masks_of_wide_classes_agree_with_trying_each_token() {
    let classes =
        ["[a-z]", "[a-z0-9]", "[^\"]", "[^a]", ".", "[a-zé]", "([^<] | \"<a\")", "\"a\"", "\"}\""];
    let repeats = ["", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,4}"];
    for seed in 0..scaled(200) {
        let random = &mut Rng::with_seed(seed);
        let mut item =
            || [random.choice(classes).unwrap(), random.choice(repeats).unwrap(), " "].concat();
        let (first, copies) = (item() + &item(), if seed % 3 == 0 { "{1,2}" } else { "" });
        let source = format!("root ::= ({first}){copies} (root? {} | {})", item(), item());
        let grammar = Grammar::gbnf(&source).unwrap();
        for max_tokens in [12, 40] {
            let text = walk(&grammar, max_tokens, random);
            assert_eq!(grammar.check(text.as_bytes()).unwrap(), None, "{source}");
        }
    }
}
