//! The lexers that lark's `Indenter` works with, in which terminals compete for the text.
//!
//! They try the terminals in a fixed order, and the first that matches wins. A string that a regex
//! matches too is a keyword: the regex reads the text, and is renamed if it read just that string.
//! So `iffy` is a name, and `if` never is.
//!
//! lark's basic lexer lets all terminals compete, and its contextual lexer only those that the
//! parser expects. Here two compete everywhere if they are expected together anywhere, and a word
//! is reserved everywhere. That takes what the basic lexer takes, and still lets a terminal such
//! as `/[^\n]+/` stand where nothing else is expected.

use std::cmp::Reverse;

use super::lookbehind::TEXT_START;
use super::neighbours::Neighbours;
use super::pattern::Pattern;
use super::readings::{Keywords, Reading, Readings};
use super::scanner::Scanner;
use super::terminals::{Role, Terminal, TerminalId, Terminals};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;
use crate::recognizer::network::Network;

pub(super) fn readings(
    outline: &Network,
    terminals: &Terminals,
    newline: TerminalId,
    mut work: Work,
) -> Result<Readings> {
    let all = &terminals.all;
    let company = Company::new(outline, terminals, newline, &mut work)?;
    let mut order = Vec::from_iter((0..all.len()).filter(|&id| company.is_used(id)));
    order.sort_by_key(|&id| {
        let Terminal { name, literal, pattern, priority } = &all[id];
        (Reverse((*priority, pattern.widths().1, literal.value.chars().count())), name)
    });
    work.spend_ticks(order.len().saturating_pow(2))?;
    let keywords = keywords(terminals, &order, &company, &mut work)?;
    // A keyword is tried on its own only if it ignores case where its regex does not.
    let has_flags_of =
        |string: usize, regex: usize| all[regex].literal.flags.contains(&all[string].literal.flags);
    let is_embedded =
        |id| (0..all.len()).any(|regex| keywords[regex].contains(&id) && has_flags_of(id, regex));
    order.retain(|&id| !is_embedded(id));

    let firsts = Vec::from_iter(all.iter().map(|terminal| terminal.pattern.first()));
    // These make a letter of each character that `indentation` counts.
    let mut patterns = Vec::from(['\n', ' ', '\t'].map(|c| Pattern::Class(CharSet::single(c))));
    let mut add = |pattern| {
        patterns.push(pattern);
        patterns.len() - 1
    };
    let mut of_terminal = vec![Vec::new(); all.len()];
    for (rank, &id) in order.iter().enumerate() {
        let mut sequence = Vec::new();
        for &earlier in &order[..rank] {
            if company.meet(id, earlier) && !firsts[id].intersection(&firsts[earlier]).is_empty() {
                work.spend_ticks(8 * all[earlier].literal.value.len())?;
                sequence.push(Pattern::Ahead {
                    body: all[earlier].pattern.clone().into(),
                    negated: true,
                });
            }
        }
        sequence.push(all[id].pattern.clone());
        let pattern = add(Pattern::Sequence(sequence));
        let mut words = |words: &[TerminalId], are_wanted| {
            let words = words.iter().map(|&word| all[word].pattern.clone().until_end());
            Keywords { pattern: add(Pattern::Choice(words.collect())), are_wanted }
        };
        let reserved = (!keywords[id].is_empty()).then(|| words(&keywords[id], false));
        of_terminal[id].push(Reading { pattern, keywords: reserved });
        for &keyword in &keywords[id] {
            of_terminal[keyword].push(Reading { pattern, keywords: Some(words(&[keyword], true)) });
        }
    }
    Ok(Readings { scanner: Scanner::new(&patterns, work)?, of_terminal })
}

/// For each regex, the strings that are its keywords.
fn keywords(
    terminals: &Terminals,
    used: &[TerminalId],
    company: &Company,
    work: &mut Work,
) -> Result<Vec<Vec<TerminalId>>> {
    let all = &terminals.all;
    let (regexes, strings): (Vec<_>, Vec<_>) =
        used.iter().partition(|&&id| all[id].literal.is_regex);
    let mut scanner = Readings::independent(terminals, *work)?.scanner;
    let mut keywords = vec![Vec::new(); all.len()];
    for &string in &strings {
        let Terminal { literal, priority, .. } = &all[string];
        let letters =
            Vec::from_iter(literal.value.chars().map(|c| scanner.program.alphabet.letter_of(c)));
        let is_word = literal.value.chars().all(|c| c.is_alphanumeric() || c == '_');
        for &regex in
            regexes.iter().filter(|&&regex: &&TerminalId| all[regex].priority == *priority)
        {
            let mut scan = scanner.start(regex, TEXT_START)?;
            for &letter in &letters {
                scan = scan.map(|scan| scanner.step(scan, letter)).transpose()?.flatten();
            }
            let has_space =
                |part: &Pattern| matches!(part, Pattern::Class(set) if set.contains(' '));
            if scan.is_some_and(|scan| scanner.matches(scan))
                && (company.meet(string, regex) || is_word && !all[regex].pattern.has(&has_space))
            {
                keywords[regex].push(string);
            }
        }
    }
    *work = scanner.conditions.work;
    Ok(keywords)
}

/// Which terminals are expected together somewhere.
struct Company {
    /// For each terminal, in ascending order, the places that it is expected at. A place is the
    /// start of the text, or just after some leaf.
    places: Vec<Vec<u32>>,
    is_everywhere: Vec<bool>,
}

impl Company {
    fn new(
        outline: &Network,
        terminals: &Terminals,
        newline: TerminalId,
        work: &mut Work,
    ) -> Result<Self> {
        let (mut neighbours, count) = (Neighbours::new(outline, terminals), terminals.all.len());
        let mut company =
            Self { places: vec![Vec::new(); count], is_everywhere: vec![false; count] };
        terminals.ignored.iter().chain([&newline]).for_each(|&id| company.is_everywhere[id] = true);
        for symbol in 0..outline.graph.symbols.len() as u32 {
            let leaves = match terminals.roles.get(&symbol) {
                _ if symbol == outline.root => neighbours.firsts(symbol, work)?,
                Some(Role::Gap(_) | Role::LastGap(_)) => continue,
                _ if outline.graph.is_rule(symbol) => continue,
                _ => neighbours.followers(symbol, work)?,
            };
            for leaf in leaves.iter() {
                if let Some(&Role::Terminal(id)) = terminals.roles.get(leaf) {
                    company.places[id].push(symbol);
                }
            }
        }
        Ok(company)
    }

    fn is_used(&self, id: TerminalId) -> bool {
        self.is_everywhere[id] || !self.places[id].is_empty()
    }

    fn meet(&self, first: TerminalId, second: TerminalId) -> bool {
        self.is_everywhere[first]
            || self.is_everywhere[second]
            || self.places[first]
                .iter()
                .any(|place| self.places[second].binary_search(place).is_ok())
    }
}
