//! Finds what the rules with a `capture` matched, by parsing an output again.
//!
//! The parser that makes masks keeps no positions, which is why it is fast. This one is a plain
//! Earley parser that remembers the marks on the first way that it finds to each item.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::recognizer::network::{Kind, Mark, Network, Node, NodeId, SpecialTokens, SymbolId};
use crate::{TokenId, Vocabulary};

/// The part of an output that a rule with a `capture` matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    name: String,
    text: String,
    range: Range<usize>,
}

impl Capture {
    /// The rule's name, or the one given to its `capture` or `stop_capture`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it matched. A special token stands as its name.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where that is in the output, in bytes.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

/// The captures in the order in which they end. The first `skipped_bytes` of the tokens are not
/// part of the output. An unfinished output has those that it has gone past.
pub(crate) fn captures(
    network: &Network,
    vocabulary: &Vocabulary,
    tokens: &[TokenId],
    skipped_bytes: usize,
) -> Result<Vec<Capture>> {
    // An end token is mostly no part of the grammar, but a rule may name it.
    let ends = tokens.iter().rev().take_while(|&&token| vocabulary.is_eos(token)).count();
    let text = tokens.len() - ends;
    for length in text..=text + ends.min(1) {
        let output = Output::new(vocabulary, &tokens[..length], skipped_bytes);
        let mut chart = Chart::new(network, &output);
        chart.parse()?;
        if let Some(log) = chart.whole {
            return Ok(chart.read(vec![log]));
        } else if ends == 0 {
            return Ok(chart.read(chart.unfinished_logs()));
        }
    }
    Ok(Vec::new())
}

struct Output<'a> {
    vocabulary: &'a Vocabulary,
    bytes: Vec<u8>,
    /// Each token, with the bytes that it covers.
    tokens: Vec<(TokenId, Range<usize>)>,
}

impl<'a> Output<'a> {
    fn new(vocabulary: &'a Vocabulary, ids: &[TokenId], skipped: usize) -> Self {
        let (mut bytes, mut tokens) = (Vec::new(), Vec::new());
        for &token in ids {
            let start = bytes.len().saturating_sub(skipped);
            bytes.extend_from_slice(vocabulary.token_bytes(token).unwrap_or_default());
            tokens.push((token, start..bytes.len().saturating_sub(skipped)));
        }
        bytes.drain(..skipped.min(bytes.len()));
        Self { vocabulary, bytes, tokens }
    }

    /// The index of the token that holds a byte.
    fn token_at(&self, offset: usize) -> usize {
        self.tokens.partition_point(|(_, range)| range.end <= offset)
    }

    fn is_special(&self, offset: usize) -> bool {
        let token = self.tokens.get(self.token_at(offset));
        token.is_some_and(|&(token, _)| self.vocabulary.text(token).is_none())
    }

    /// `None` at the end, and inside a character that is cut off.
    fn character(&self, offset: usize) -> Option<char> {
        let rest = &self.bytes[offset..self.bytes.len().min(offset + 4)];
        rest.utf8_chunks().next()?.valid().chars().next()
    }
}

/// An index into `Chart::logs`, or `None` for no marks.
type LogId = Option<usize>;

/// The marks that a parse has passed, as a tree whose leaves are in their order.
enum Log<'a> {
    Mark(&'a Mark, usize),
    Both(usize, usize),
}

#[derive(Clone, Copy)]
struct Item {
    node: NodeId,
    /// Where its rule started.
    origin: usize,
    log: LogId,
}

/// Where a symbol that is not a rule may end.
#[derive(Default)]
struct Scan {
    ends: Vec<usize>,
    /// Whether it could also go on after the end of the output.
    is_unfinished: bool,
}

struct Chart<'a> {
    network: &'a Network,
    output: &'a Output<'a>,
    work: Work,
    logs: Vec<Log<'a>>,
    /// The items to go on from, by their places.
    agenda: BTreeMap<usize, Vec<Item>>,
    /// The items that go on once a rule that started at some place ends. The first one started it.
    waiting: FxHashMap<(SymbolId, usize), Vec<Item>>,
    /// The log of a parse of the whole output.
    whole: Option<LogId>,
    /// The item after the earliest symbol that the output stops in.
    unfinished: Option<Item>,
}

impl<'a> Chart<'a> {
    fn new(network: &'a Network, output: &'a Output<'a>) -> Self {
        // The output has taken this much for each of its tokens already.
        let allowance = network.limits.step_work.saturating_mul(1 + output.tokens.len() / 64);
        let start = Item { node: network.graph.symbol(network.root).start, origin: 0, log: None };
        Self {
            network,
            output,
            work: Work::new(allowance, Task::Parse),
            logs: Vec::new(),
            agenda: BTreeMap::from([(0, vec![start])]),
            waiting: FxHashMap::default(),
            whole: None,
            unfinished: None,
        }
    }

    fn parse(&mut self) -> Result<()> {
        while let Some((place, items)) = self.agenda.pop_first() {
            self.close(place, items)?;
        }
        Ok(())
    }

    /// The items are taken last first. The last came by the terminal that started latest, so where
    /// there is a choice, an earlier terminal takes all that it can.
    fn close(&mut self, place: usize, mut pending: Vec<Item>) -> Result<()> {
        let graph = &self.network.graph;
        let (mut seen, mut scans) = (FxHashSet::default(), FxHashMap::<_, Scan>::default());
        let mut empty_rules = FxHashMap::default();
        while let Some(item) = pending.pop() {
            self.work.spend_ticks(2)?;
            match *graph.node(item.node) {
                _ if !seen.insert((item.node, item.origin)) => {}
                Node::Call { symbol, next } if graph.is_rule(symbol) => {
                    let caller = Item { node: next, ..item };
                    self.waiting.entry((symbol, place)).or_default().push(caller);
                    if let Some(&log) = empty_rules.get(&symbol) {
                        pending.push(Item { log: self.join(caller.log, log), ..caller });
                    }
                    pending.push(Item {
                        node: graph.symbol(symbol).start,
                        origin: place,
                        log: None,
                    });
                }
                Node::Call { symbol, next } => {
                    let scan = match scans.entry(symbol) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(slot) => slot.insert(self.scan(symbol, place)?),
                    };
                    let item = Item { node: next, ..item };
                    self.work.spend_ticks(scan.ends.len())?;
                    self.unfinished = self.unfinished.or(scan.is_unfinished.then_some(item));
                    for &end in &scan.ends {
                        if end == place {
                            &mut pending
                        } else {
                            self.agenda.entry(end).or_default()
                        }
                        .push(item);
                    }
                }
                Node::Accept => {
                    let (rule, mut log) = (graph.owner(item.node), item.log);
                    if let Some(mark) = &graph.symbol(rule).mark {
                        self.logs.push(Log::Mark(mark, place));
                        log = Some(self.logs.len() - 1);
                    }
                    if item.origin == place {
                        empty_rules.entry(rule).or_insert(log);
                    }
                    if (rule, item.origin, place) == (self.network.root, 0, self.output.bytes.len())
                    {
                        self.whole.get_or_insert(log);
                    }
                    for caller in
                        self.waiting.get(&(rule, item.origin)).cloned().unwrap_or_default()
                    {
                        pending.push(Item { log: self.join(caller.log, log), ..caller });
                    }
                }
                ref fork => pending
                    .extend(fork.successors().iter().rev().map(|&node| Item { node, ..item })),
            }
        }
        Ok(())
    }

    fn join(&mut self, first: LogId, second: LogId) -> LogId {
        let Some((first, second)) = first.zip(second) else { return first.or(second) };
        self.logs.push(Log::Both(first, second));
        Some(self.logs.len() - 1)
    }

    fn scan(&mut self, symbol: SymbolId, start: usize) -> Result<Scan> {
        let (output, symbol) = (self.output, self.network.graph.symbol(symbol));
        let mut scan = Scan { ends: Vec::new(), is_unfinished: start == output.bytes.len() };
        let mut tokens = output.tokens[output.token_at(start)..].iter();
        match &symbol.kind {
            Kind::Tokens(choice) => {
                if let Some((token, range)) =
                    tokens.next().filter(|(_, range)| range.start == start)
                {
                    scan.ends.extend(
                        choice.resolve(output.vocabulary)?.contains(*token).then_some(range.end),
                    );
                }
            }
            Kind::Embedded(language) => {
                let mut reader = language.start(output.vocabulary)?;
                for (token, range) in tokens {
                    let is_special = output.is_special(range.start);
                    for offset in
                        if is_special { range.end - 1 } else { range.start.max(start) }..range.end
                    {
                        self.work.spend(1)?;
                        let is_taken = match is_special {
                            true => reader.advance_special(*token)?,
                            false => reader.advance(output.bytes[offset])?,
                        };
                        if !is_taken {
                            return Ok(scan);
                        }
                        scan.ends.extend(reader.is_complete()?.then_some(offset + 1));
                    }
                }
                scan.is_unfinished = !reader.next_bytes()?.is_empty();
            }
            &Kind::Text { token_limit } => return self.scan_text(symbol.start, token_limit, start),
            Kind::Rule => {}
        }
        Ok(scan)
    }

    fn scan_text(&mut self, first: NodeId, token_limit: Option<u32>, start: usize) -> Result<Scan> {
        let (output, graph, lengths) =
            (self.output, &self.network.graph, &self.network.distances.lengths);
        let (mut scan, mut nodes, mut offset) = (Scan::default(), vec![first], start);
        let last_token = token_limit.map(|limit| output.token_at(start) + limit as usize - 1);
        while !nodes.is_empty() {
            let (character, is_special) = (output.character(offset), output.is_special(offset));
            // Once it is out of tokens, a terminal can only take its shortest way to its end.
            let is_closing = last_token.is_some_and(|last| output.token_at(offset) > last);
            let shortest =
                nodes.iter().map(|&node| lengths[node as usize]).min().filter(|_| is_closing);
            let (mut seen, mut next_nodes, mut may_end) = (FxHashSet::default(), Vec::new(), false);
            while let Some(node) = nodes.pop() {
                self.work.spend_ticks(1)?;
                match *graph.node(node) {
                    _ if !seen.insert(node)
                        || shortest.is_some_and(|s| lengths[node as usize] > s) => {}
                    Node::Char { class, next } => {
                        let class = &graph.classes[class as usize];
                        let may_read = !is_special || class.special_tokens != SpecialTokens::None;
                        next_nodes.extend(
                            character.filter(|&c| may_read && class.set.contains(c)).map(|_| next),
                        );
                        scan.is_unfinished |=
                            character.is_none() && output.bytes.len() < offset + 4;
                    }
                    Node::Accept => {
                        let next = output.bytes.get(offset).filter(|_| !is_special);
                        let unless = graph.conditions.get(&node).zip(next);
                        may_end |=
                            !unless.is_some_and(|(unless, &next)| unless.bytes.contains(next));
                    }
                    ref fork => nodes.extend(fork.successors()),
                }
            }
            scan.ends.extend(may_end.then_some(offset));
            (nodes, offset) = (next_nodes, offset + character.map_or(0, char::len_utf8));
        }
        Ok(scan)
    }

    /// The logs of the rules that the output stops in, innermost first.
    fn unfinished_logs(&self) -> Vec<LogId> {
        let caller = |item: &Item| {
            let rule = self.network.graph.owner(item.node);
            let is_root = (rule, item.origin) == (self.network.root, 0);
            self.waiting.get(&(rule, item.origin)).filter(|_| !is_root).map(|callers| callers[0])
        };
        std::iter::successors(self.unfinished, caller).map(|item| item.log).collect()
    }

    /// The captures of these logs, of which the last comes first in the output.
    fn read(&self, logs: Vec<LogId>) -> Vec<Capture> {
        let mut pending = Vec::from_iter(logs.into_iter().flatten());
        let (mut starts, mut captures) = (Vec::new(), Vec::new());
        while let Some(log) = pending.pop() {
            match self.logs[log] {
                Log::Both(first, second) => pending.extend([second, first]),
                Log::Mark(Mark::Open, start) => starts.push(start),
                Log::Mark(Mark::Close(name), end) => {
                    let range = starts.pop().unwrap_or(end)..end;
                    let text =
                        String::from_utf8_lossy(&self.output.bytes[range.clone()]).into_owned();
                    captures.push(Capture { name: name.to_string(), text, range });
                }
            }
        }
        captures
    }
}
