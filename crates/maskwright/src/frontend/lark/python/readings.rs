//! The ways in which the lexer can produce each terminal, run letter by letter.

use super::condition::{Condition, FALSE};
use super::lookbehind::{Context, TEXT_START};
use super::pattern::Pattern;
use super::scanner::{ScanId, Scanner};
use super::terminals::{TerminalId, Terminals};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::alphabet::Letter;

/// A match of one of the scanner's patterns.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub pattern: usize,
    pub keywords: Option<Keywords>,
}

/// A pattern of whole words, which the match must be one of, or must not be.
#[derive(Clone, Copy)]
pub(super) struct Keywords {
    pub pattern: usize,
    pub are_wanted: bool,
}

/// A reading under way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Cursor {
    pub terminal: TerminalId,
    pub scan: ScanId,
    /// The scan of the keywords, while the text may still be one.
    keyword: Option<ScanId>,
    wants_keyword: bool,
}

pub(super) struct Readings {
    pub scanner: Scanner,
    pub of_terminal: Vec<Vec<Reading>>,
}

impl Readings {
    /// Those of the dynamic lexer, which tries each terminal on its own.
    pub fn independent(terminals: &Terminals, work: Work) -> Result<Self> {
        let patterns: Vec<Pattern> = terminals.all.iter().map(|t| t.pattern.clone()).collect();
        let of_terminal =
            (0..patterns.len()).map(|pattern| vec![Reading { pattern, keywords: None }]);
        Ok(Self { scanner: Scanner::new(&patterns, work)?, of_terminal: of_terminal.collect() })
    }

    pub fn start(&mut self, terminal: TerminalId, context: Context) -> Result<Vec<Cursor>> {
        let mut cursors = Vec::new();
        for &Reading { pattern, keywords } in &self.of_terminal[terminal] {
            let keyword = keywords.map(|keywords| self.scanner.start(keywords.pattern, TEXT_START));
            let keyword = keyword.transpose()?.flatten();
            let wants_keyword = keywords.is_some_and(|keywords| keywords.are_wanted);
            let scan = self.scanner.start(pattern, context)?;
            cursors.extend(scan.map(|scan| Cursor { terminal, scan, keyword, wants_keyword }));
        }
        Ok(cursors)
    }

    /// The letters after which the reading may still end, in ascending order.
    pub fn edges(&mut self, cursor: Cursor) -> Result<Vec<(Letter, Cursor)>> {
        let scans = self.scanner.edges(cursor.scan)?;
        self.scanner.conditions.work.spend_ticks(2 * scans.len())?;
        let mut edges = Vec::with_capacity(scans.len());
        for &(letter, scan) in scans.iter() {
            let keyword = cursor.keyword.map(|keyword| self.scanner.step(keyword, letter));
            let keyword = keyword.transpose()?.flatten();
            if keyword.is_some() || !cursor.wants_keyword {
                edges.push((letter, Cursor { scan, keyword, ..cursor }));
            }
        }
        Ok(edges)
    }

    pub fn step(&mut self, cursor: Cursor, letter: Letter) -> Result<Option<Cursor>> {
        Ok(self.edges(cursor)?.into_iter().find(|edge| edge.0 == letter).map(|edge| edge.1))
    }

    /// What the text to come must be, for the reading to end here.
    pub fn end(&self, cursor: Cursor) -> Condition {
        let is_keyword = cursor.keyword.is_some_and(|keyword| self.scanner.matches(keyword));
        if is_keyword == cursor.wants_keyword { self.scanner.get(cursor.scan).end } else { FALSE }
    }
}
