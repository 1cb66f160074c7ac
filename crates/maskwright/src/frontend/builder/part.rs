//! The right-hand side of a rule, as every front end writes it.
//!
//! A part is an immutable tree that knows its own unrolled size and depth, so
//! nothing is unrolled or recursed into before it is known to fit.

use std::sync::Arc;

use crate::language::{CharSet, Expr};
use crate::recognizer::network::SymbolId;

/// A run has at least this many characters to choose from, and may be at least this long.
const WIDE: u32 = 26;
const LONG: u32 = 12;

#[derive(Clone, Debug)]
pub(crate) struct Part(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    shape: Shape,
    size: usize,
    depth: usize,
    regular: bool,
    loops: bool,
    /// Whether it has a class of many characters.
    is_wide: bool,
    /// Whether each of its branches has a long repeat of such a class.
    has_run: bool,
}

#[derive(Debug)]
pub(crate) enum Shape {
    Class(CharSet),
    /// In a marker, a special token may stand for the characters of its name.
    Text {
        text: Box<str>,
        marker: bool,
    },
    Sequence(Vec<Part>),
    Choice(Vec<Part>),
    Repeat {
        body: Part,
        min: u32,
        max: Option<u32>,
    },
    /// The body of a regular rule, in the place of a reference to it.
    Lifted(Part),
    Symbol(SymbolId),
}

impl Shape {
    pub fn children(&self) -> &[Part] {
        match self {
            Self::Sequence(parts) | Self::Choice(parts) => parts,
            Self::Repeat { body, .. } | Self::Lifted(body) => std::slice::from_ref(body),
            Self::Class(_) | Self::Text { .. } | Self::Symbol(_) => &[],
        }
    }
}

impl Part {
    fn new(shape: Shape) -> Self {
        let children = shape.children();
        let inner = children.iter().fold(1, |size: usize, part| size.saturating_add(part.size()));
        let size = match &shape {
            Shape::Text { text, .. } => text.len(),
            Shape::Repeat { min, max, .. } => inner.saturating_mul(max.unwrap_or(*min).max(1) as _),
            _ => inner,
        };
        let is_wide = match &shape {
            Shape::Class(set) => {
                let widths = set.ranges().iter().map(|&(low, high)| high as u32 - low as u32 + 1);
                widths.sum::<u32>() >= WIDE
            }
            _ => children.iter().any(|part| part.0.is_wide),
        };
        let has_run = match &shape {
            Shape::Repeat { max: None | Some(LONG..), .. } => is_wide,
            Shape::Choice(branches) => branches.iter().all(|part| part.0.has_run),
            _ => children.iter().any(|part| part.0.has_run),
        };
        let is_for_rule = match &shape {
            Shape::Repeat { body, min, max } => body.0.has_run && max.unwrap_or(*min) > 1,
            _ => matches!(shape, Shape::Symbol(_)),
        };
        Self(Arc::new(Shared {
            is_wide,
            has_run,
            size,
            depth: 1 + children.iter().map(Part::depth).max().unwrap_or(0),
            regular: !is_for_rule && children.iter().all(Part::is_regular),
            loops: matches!(shape, Shape::Repeat { max: None | Some(2..), .. })
                || children.iter().any(Part::loops),
            shape,
        }))
    }

    pub fn empty() -> Self {
        Self::new(Shape::Sequence(Vec::new()))
    }

    pub fn class(set: CharSet) -> Self {
        Self::new(Shape::Class(set))
    }

    pub fn text(text: &str) -> Self {
        Self::new(Shape::Text { text: text.into(), marker: false })
    }

    pub fn marker(text: &str) -> Self {
        Self::new(Shape::Text { text: text.into(), marker: true })
    }

    pub fn symbol(symbol: SymbolId) -> Self {
        Self::new(Shape::Symbol(symbol))
    }

    pub fn lifted(self) -> Self {
        Self::new(Shape::Lifted(self))
    }

    pub fn sequence(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut parts: Vec<Part> = parts.into_iter().collect();
        if parts.len() == 1 { parts.remove(0) } else { Self::new(Shape::Sequence(parts)) }
    }

    /// Single characters become one class, which a loop then takes in one step.
    pub fn choice(parts: impl IntoIterator<Item = Part>) -> Self {
        let (mut ranges, mut others) = (Vec::new(), Vec::new());
        for part in parts {
            match part.as_class() {
                Some(set) => ranges.extend_from_slice(set.ranges()),
                None => others.push(part),
            }
        }
        if !ranges.is_empty() {
            others.push(Self::class(CharSet::from_ranges(ranges)));
        }
        if others.len() == 1 { others.remove(0) } else { Self::new(Shape::Choice(others)) }
    }

    pub fn repeat(self, min: u32, max: Option<u32>) -> Self {
        Self::new(Shape::Repeat { body: self, min, max })
    }

    pub fn optional(self) -> Self {
        self.repeat(0, Some(1))
    }

    pub fn star(self) -> Self {
        self.repeat(0, None)
    }

    fn as_class(&self) -> Option<CharSet> {
        match self.shape() {
            Shape::Class(set) => Some(set.clone()),
            Shape::Lifted(body) => body.as_class(),
            Shape::Text { text, marker: false } => text.parse().ok().map(CharSet::single),
            _ => None,
        }
    }

    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// About how many nodes it unrolls to.
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// Whether it can be one terminal. PERF: counted copies of a wide run, as in `line{1,20}`, stay
    /// a rule that calls one terminal, so that the copies share their masks.
    pub fn is_regular(&self) -> bool {
        self.0.regular
    }

    pub fn loops(&self) -> bool {
        self.0.loops
    }

    /// The same for every clone, while any of them lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// Shows `visit` every symbol that it refers to.
    pub fn for_each_symbol(&self, visit: &mut impl FnMut(SymbolId)) {
        match self.shape() {
            _ if self.is_regular() => {}
            Shape::Symbol(symbol) => visit(*symbol),
            shape => shape.children().iter().for_each(|part| part.for_each_symbol(visit)),
        }
    }

    /// The same language as a regular expression, if it refers to no symbol.
    pub fn to_expr(&self) -> Option<Expr> {
        let children =
            || self.shape().children().iter().map(Part::to_expr).collect::<Option<Vec<_>>>();
        Some(match self.shape() {
            Shape::Class(set) => Expr::class(set.clone()),
            Shape::Text { text, .. } => Expr::literal(text),
            Shape::Sequence(_) | Shape::Lifted(_) => Expr::concat(children()?),
            Shape::Choice(_) => Expr::or(children()?),
            Shape::Repeat { body, min, max } => Expr::repeat(body.to_expr()?, *min, *max),
            Shape::Symbol(_) => return None,
        })
    }

    /// The same part with some of its symbols replaced.
    pub fn substitute(&self, replacement: &impl Fn(SymbolId) -> Option<Part>) -> Part {
        let children = || self.shape().children().iter().map(|part| part.substitute(replacement));
        match self.shape() {
            _ if self.is_regular() => self.clone(),
            Shape::Symbol(symbol) => replacement(*symbol).unwrap_or_else(|| self.clone()),
            Shape::Choice(_) => Self::choice(children()),
            Shape::Repeat { min, max, .. } => Self::sequence(children()).repeat(*min, *max),
            _ => Self::sequence(children()),
        }
    }
}
