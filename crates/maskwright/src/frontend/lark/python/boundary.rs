//! What one terminal asks of the next, and each terminal's automaton between two such boundaries.

use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Condition, FALSE, TRUE};
use super::guards::{Effect, Guards};
use super::indentation::Layout;
use super::lookbehind::{Context, TEXT_START};
use super::neighbours::Neighbours;
use super::readings::{Cursor, Readings};
use super::terminals::{Role, TerminalId, Terminals};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::frontend::lark::product::{Exit, Lexer, State};
use crate::recognizer::network::{ASCII, Kind, Network, SymbolId, Unless, first_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Boundary {
    /// What the text must be, for the earlier terminals to have ended where they did.
    guard: Condition,
    context: Context,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Start(Boundary),
    Inside {
        cursor: Cursor,
        guard: Condition,
        /// Kept only for the terminal that ends a line of a grammar with indentation.
        is_after_line_break: bool,
    },
}

pub(super) struct PythonLexer<'a> {
    outline: &'a Network,
    terminals: &'a Terminals,
    readings: Readings,
    layout: Option<&'a Layout>,
    neighbours: Neighbours<'a>,
    guards: Guards,
    exits: FxHashMap<(SymbolId, TerminalId, Boundary), Option<Exit<Boundary>>>,
    has_separator: Option<bool>,
}

impl Lexer for PythonLexer<'_> {
    type Boundary = Boundary;

    const START: Boundary = Boundary { guard: TRUE, context: TEXT_START };

    fn work(&mut self) -> &mut Work {
        &mut self.readings.scanner.conditions.work
    }

    fn allows_end(&self, boundary: Boundary) -> bool {
        self.readings.scanner.conditions.holds_at_end(boundary.guard)
    }

    fn relax(&mut self, boundary: Boundary, symbol: SymbolId) -> Result<Boundary> {
        let mut guard =
            self.readings.scanner.relax(boundary.guard, &self.outline.facts(symbol).first)?;
        if self.is_worth_a_look(guard) {
            let firsts =
                self.neighbours.firsts(symbol, &mut self.readings.scanner.conditions.work)?;
            if self.effect(guard, &firsts, None)?.restricted.is_empty() {
                guard = TRUE;
            }
        }
        Ok(Boundary { guard, ..boundary })
    }

    fn automaton(
        &mut self,
        symbol: SymbolId,
        boundary: Boundary,
        builder: &mut Builder,
    ) -> Result<Vec<State<Boundary>>> {
        let role = &self.terminals.roles[&symbol];
        let layout = self.layout.filter(|layout| *role == Role::Terminal(layout.newline));
        let line_break = layout.map(|_| self.readings.scanner.program.alphabet.letter_of('\n'));
        let (mut places, mut states) = (Numbering::with_capacity(8), Vec::with_capacity(8));
        places.id(Place::Start(boundary));
        while let Some(&place) = places.list.get(states.len()) {
            self.work().spend_ticks(32)?;
            let (mut moves, mut exit) = (AutomatonState::default(), None);
            match place {
                Place::Start(boundary) => {
                    for &terminal in role.terminals() {
                        let first = self.starts(terminal, boundary)?;
                        moves.jumps.extend(first.into_iter().map(|place| places.id(place)));
                    }
                }
                Place::Inside { cursor, guard, is_after_line_break } => {
                    let (mut steps, mut previous) = (Vec::new(), None);
                    for (letter, cursor) in self.readings.edges(cursor)? {
                        let guard = self.readings.scanner.after(guard, letter)?;
                        let is_after_line_break = Some(letter) == line_break;
                        let place = Place::Inside { cursor, guard, is_after_line_break };
                        // PERF: neighbouring letters mostly lead to the same place.
                        let target = match previous {
                            _ if guard == FALSE => continue,
                            Some((same, target)) if same == place => target,
                            _ => previous.insert((place, places.id(place))).1,
                        };
                        steps.push((target, letter));
                    }
                    moves.edges = self.readings.scanner.program.alphabet.edges(&mut steps, builder);
                    let mut end = self.end(cursor, guard)?;
                    if let Some(layout) = layout
                        && !(is_after_line_break
                            && self.leaves_only_blanks(cursor, guard, layout)?)
                    {
                        end = None;
                    }
                    if let Some(end) = end {
                        if !matches!(role, Role::Terminal(_)) {
                            moves.jumps.push(places.id(Place::Start(end)));
                        }
                        exit = self.exit(symbol, cursor.terminal, end)?;
                    }
                }
            }
            states.push(State { moves, exit });
        }
        Ok(states)
    }

    fn is_distinct(&self, symbol: SymbolId) -> bool {
        self.layout.is_some_and(|layout| match self.terminals.roles[&symbol] {
            Role::Terminal(terminal) => terminal == layout.newline,
            ref role => matches!(role, Role::LastGap(_)),
        })
    }
}

impl<'a> PythonLexer<'a> {
    pub fn new(
        outline: &'a Network,
        terminals: &'a Terminals,
        readings: Readings,
        layout: Option<&'a Layout>,
    ) -> Self {
        Self {
            outline,
            terminals,
            readings,
            layout,
            neighbours: Neighbours::new(outline, terminals),
            guards: Guards::default(),
            exits: FxHashMap::default(),
            has_separator: None,
        }
    }

    fn starts(&mut self, terminal: TerminalId, boundary: Boundary) -> Result<Vec<Place>> {
        let (pattern, mut guard) = (&self.terminals.all[terminal].pattern, boundary.guard);
        if guard != TRUE && pattern.widths().0 > 0 {
            guard = self.readings.scanner.relax(guard, &first_bytes(&pattern.first()))?;
        }
        let cursors = self.readings.start(terminal, boundary.context)?.into_iter();
        Ok(cursors
            .map(|cursor| Place::Inside { cursor, guard, is_after_line_break: false })
            .collect())
    }

    fn end(&mut self, cursor: Cursor, guard: Condition) -> Result<Option<Boundary>> {
        let (end, scanner) = (self.readings.end(cursor), &mut self.readings.scanner);
        let context = scanner.get(cursor.scan).context.filter(|_| scanner.looks_back);
        let guard = scanner.conditions.and(guard, end)?;
        Ok((guard != FALSE).then_some(Boundary { guard, context: context.unwrap_or(TEXT_START) }))
    }

    /// Whether the terminal that ends a line would end in the same way after any more blanks. It
    /// is cut off here, and `indentation` writes the blanks where it knows how many are due.
    fn leaves_only_blanks(
        &mut self,
        cursor: Cursor,
        guard: Condition,
        layout: &Layout,
    ) -> Result<bool> {
        let Some(first) = self.end(cursor, guard)? else { return Ok(false) };
        let (mut pending, mut seen) = (vec![(cursor, guard)], FxHashSet::default());
        while let Some((cursor, guard)) = pending.pop() {
            for &blank in &layout.blanks {
                let letter = self.readings.scanner.program.alphabet.letter_of(blank);
                let Some(next) = self.readings.step(cursor, letter)? else { return Ok(false) };
                let guard = self.readings.scanner.after(guard, letter)?;
                if seen.insert((next, guard)) {
                    let end = self.end(next, guard)?.map_or(FALSE, |end| end.guard);
                    if !self.readings.scanner.are_equivalent(first.guard, end)? {
                        return Ok(false);
                    }
                    pending.push((next, guard));
                }
            }
        }
        Ok(true)
    }

    /// Whether to try a guard on the terminals that it may meet. That never changes the language,
    /// so it is left off for a grammar that needs its work for the rest.
    fn is_worth_a_look(&self, guard: Condition) -> bool {
        let scanner = &self.readings.scanner;
        guard != TRUE
            && scanner.conditions.holds_at_end(guard)
            && !scanner.looks_back
            && (!self.terminals.ignored.is_empty() || self.layout.is_some())
            && scanner.conditions.work.left() > self.outline.limits.compile_work / 2
    }

    /// The effect of a guard on these leaves. `run` is a terminal to leave out of any gap.
    fn effect(
        &mut self,
        guard: Condition,
        leaves: &[SymbolId],
        run: Option<TerminalId>,
    ) -> Result<Effect> {
        let mut effect = Effect::default();
        self.work().spend_ticks(leaves.len())?;
        for role in leaves.iter().filter_map(|leaf| self.terminals.roles.get(leaf)) {
            let is_wanted = |&&terminal: &&TerminalId| {
                matches!(role, Role::Terminal(_)) || Some(terminal) != run
            };
            for &terminal in role.terminals().iter().filter(is_wanted) {
                effect.add(self.guards.effect(
                    guard,
                    terminal,
                    self.terminals,
                    &mut self.readings,
                )?);
            }
        }
        Ok(effect)
    }

    /// The simplest way for a stand-in to end, where a match of this terminal asks for `end`.
    fn exit(
        &mut self,
        symbol: SymbolId,
        terminal: TerminalId,
        end: Boundary,
    ) -> Result<Option<Exit<Boundary>>> {
        let guard = self.readings.scanner.relax(end.guard, &self.outline.facts(symbol).follow)?;
        let end = Boundary { guard, ..end };
        if !self.is_worth_a_look(guard) {
            return Ok(Some(Exit::at(end)));
        } else if let Some(&known) = self.exits.get(&(symbol, terminal, end)) {
            return Ok(known);
        }
        let followers =
            self.neighbours.followers(symbol, &mut self.readings.scanner.conditions.work)?;
        let is_gap = matches!(self.terminals.roles[&symbol], Role::Gap(_));
        // Where one gap meets another, it does no harm to cut a run of spaces in two.
        let run =
            Some(terminal).filter(|_| is_gap && self.terminals.all[terminal].pattern.is_run());
        let Effect { restricted, surviving } = self.effect(guard, &followers, run)?;
        let is_for_parser = !is_gap
            && !self.is_distinct(symbol)
            && !self.outline.facts(symbol).nullable
            && (restricted & surviving).is_empty()
            && restricted.is_subset(&ASCII)
            && !restricted.contains(b' ');
        let exit = if is_gap && !self.can_go_on(guard, &followers)? {
            None
        } else if restricted.is_empty() {
            Some(Exit::at(Self::START))
        } else if is_for_parser && self.has_separator()? {
            Some(Exit {
                boundary: Self::START,
                unless: Some(Unless { bytes: restricted, separator: b' ' }),
            })
        } else {
            let guard = self.guards.canonical(guard, &mut self.readings)?;
            Some(Exit::at(Boundary { guard, ..end }))
        };
        self.exits.insert((symbol, terminal, end), exit);
        Ok(exit)
    }

    /// Whether anything but a gap can come after a gap that ends with this guard. If not, the
    /// output ends there, and the last gap has the same text.
    fn can_go_on(&mut self, guard: Condition, followers: &[SymbolId]) -> Result<bool> {
        let roles = &self.terminals.roles;
        if followers.iter().any(|leaf| !roles.contains_key(leaf)) {
            return Ok(true);
        }
        let terminals = followers.iter().filter(|leaf| matches!(roles[leaf], Role::Terminal(_)));
        Ok(!self.effect(guard, &Vec::from_iter(terminals.copied()), None)?.surviving.is_empty())
    }

    /// Whether one space is ignored after every terminal, whatever comes after it.
    fn has_separator(&mut self) -> Result<bool> {
        if let Some(known) = self.has_separator {
            return Ok(known);
        }
        let mut holds = true;
        for (symbol, definition) in (0..).zip(&self.outline.graph.symbols) {
            holds &= match self.terminals.roles.get(&symbol) {
                Some(Role::Gap(_)) => self.takes_space(symbol)?,
                _ => !matches!(definition.kind, Kind::Embedded(_)),
            };
        }
        Ok(*self.has_separator.insert(holds))
    }

    fn takes_space(&mut self, gap: SymbolId) -> Result<bool> {
        let space = self.readings.scanner.program.alphabet.letter_of(' ');
        for &terminal in self.terminals.roles[&gap].terminals() {
            for start in self.readings.start(terminal, TEXT_START)? {
                if let Some(cursor) = self.readings.step(start, space)?
                    && let Some(end) = self.end(cursor, TRUE)?
                    && self
                        .exit(gap, terminal, end)?
                        .is_some_and(|exit| exit.boundary == Self::START)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
