//! One description of a report, which a terminal and a web page both show.
//!
//! A document holds plain text only. Each renderer escapes it, so what a model wrote stays text.

mod html;
mod plot;
mod terminal;

pub(super) use self::plot::{Axis, Plot};

/// A result that can be shown to a person.
pub trait Report: serde::Serialize {
    /// Its text, tables and plots.
    fn document(&self) -> Document;
}

/// A report, ready to be rendered.
#[derive(Clone, Debug)]
pub struct Document {
    title: String,
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
enum Block {
    Heading(String),
    /// A conclusion, shown more prominently than `Text`.
    Lead(String),
    Text(String),
    /// The method and its limits, shown less prominently.
    Note(String),
    List(Vec<String>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    Plot(Plot),
    Tokens(Vec<Token>),
}

/// A token, coloured by the mass that its step kept.
#[derive(Clone, Debug)]
pub(super) struct Token {
    pub text: String,
    pub mass: f64,
    /// What a pointer resting on it shows.
    pub detail: String,
}

/// The least mass of each shade but the last.
const SHADES: [f64; 3] = [0.9, 0.5, 0.1];

impl Token {
    fn shade(&self) -> usize {
        SHADES.iter().take_while(|&&least| self.mass < least).count()
    }

    pub fn legend() -> Vec<Self> {
        [
            ("Z ≥ 90%", 1.0),
            (" ", 1.0),
            ("≥ 50%", 0.7),
            (" ", 1.0),
            ("≥ 10%", 0.3),
            (" ", 1.0),
            ("< 10%", 0.0),
        ]
        .map(|(text, mass)| Self { text: text.into(), mass, detail: String::new() })
        .into()
    }
}

impl Document {
    pub(super) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    /// Appends another report under its own title.
    pub fn append(&mut self, other: Self) {
        self.heading(other.title);
        self.blocks.extend(other.blocks);
    }

    pub(super) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(super) fn lead(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Lead(text.into()));
    }

    pub(super) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub(super) fn note(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Note(text.into()));
    }

    pub(super) fn list(&mut self, items: impl IntoIterator<Item = String>) {
        self.blocks.push(Block::List(items.into_iter().collect()));
    }

    /// A table, unless it has no rows.
    pub(super) fn table<const COLUMNS: usize>(
        &mut self,
        header: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [String; COLUMNS]>,
    ) {
        let rows: Vec<_> =
            [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect();
        if rows.len() > 1 {
            self.blocks.push(Block::Table(rows));
        }
    }

    pub(super) fn plot(&mut self, plot: Plot) {
        self.blocks.push(Block::Plot(plot));
    }

    pub(super) fn tokens(&mut self, tokens: Vec<Token>) {
        self.blocks.push(Block::Tokens(tokens));
    }
}

/// A model's text between backticks, on one line and cut short if it is long.
pub(super) fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown: String = text.chars().take(LONGEST).collect();
    let dots = if shown.len() < text.len() { "…" } else { "" };
    format!("`{}{dots}`", visible(&shown))
}

/// The text with its control characters spelt out, so that none can steer a terminal.
fn visible(text: &str) -> String {
    let show = |character: char| match character.is_control() {
        true => character.escape_debug().to_string(),
        false => character.to_string(),
    };
    text.chars().map(show).collect()
}
