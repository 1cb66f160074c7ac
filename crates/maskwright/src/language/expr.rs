//! Regular expressions over code points, with intersection, complement and assertions.
//!
//! An [`Expr`] matches a whole text. It is an immutable tree that compares by structure, so it can
//! key a cache. The constructors apply only rewrites that hold in every context; assertions look
//! past the subexpression that holds them, at the whole text.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHasher;

use super::CharSet;

/// A regular expression. Cloning and hashing take constant time.
#[derive(Clone)]
pub(crate) struct Expr(Arc<Shared>);

struct Shared {
    node: Node,
    hash: u64,
    depth: u32,
}

/// The top of an [`Expr`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// One character of the set. The empty set matches nothing.
    Class(CharSet),
    /// One of these texts, which are sorted and distinct.
    Literals(Arc<[Box<str>]>),
    /// With no parts, the empty text.
    Concat(Box<[Expr]>),
    Or(Box<[Expr]>),
    And(Box<[Expr]>),
    Not(Expr),
    Repeat {
        body: Expr,
        min: u32,
        max: Option<u32>,
    },
    LookAhead {
        body: Expr,
        negated: bool,
    },
    LookBehind {
        body: Expr,
        negated: bool,
    },
    TextStart,
    TextEnd,
    WordBoundary {
        negated: bool,
    },
}

impl Expr {
    fn new(node: Node) -> Self {
        let mut hasher = FxHasher::default();
        node.hash(&mut hasher);
        let depth = 1 + node.children().iter().map(Expr::depth).max().unwrap_or(0);
        Self(Arc::new(Shared { node, hash: hasher.finish(), depth }))
    }

    /// Matches no text.
    pub(crate) fn nothing() -> Self {
        Self::class(CharSet::default())
    }

    /// Matches the empty text.
    pub(crate) fn empty() -> Self {
        Self::new(Node::Concat(Box::new([])))
    }

    /// Matches every text.
    pub(crate) fn any_text() -> Self {
        static ANY_TEXT: LazyLock<Expr> =
            LazyLock::new(|| Expr::repeat(Expr::class(CharSet::any()), 0, None));
        ANY_TEXT.clone()
    }

    pub(crate) fn class(set: CharSet) -> Self {
        Self::new(Node::Class(set))
    }

    pub(crate) fn literal(text: &str) -> Self {
        Self::literals([text])
    }

    /// Matches any one of `texts`. A long list costs far less this way than through [`Expr::or`].
    pub(crate) fn literals(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut texts: Vec<Box<str>> = texts.into_iter().map(|text| text.as_ref().into()).collect();
        texts.sort_unstable();
        texts.dedup();
        match texts.as_slice() {
            [] => Self::nothing(),
            [text] if text.is_empty() => Self::empty(),
            _ => Self::new(Node::Literals(texts.into())),
        }
    }

    pub(crate) fn concat(parts: impl IntoIterator<Item = Expr>) -> Self {
        let mut parts: Vec<Expr> = parts.into_iter().filter(|part| !part.is_empty_text()).collect();
        if parts.iter().any(Expr::is_nothing) {
            return Self::nothing();
        }
        if parts.len() == 1 { parts.remove(0) } else { Self::new(Node::Concat(parts.into())) }
    }

    pub(crate) fn or(branches: impl IntoIterator<Item = Expr>) -> Self {
        let mut branches: Vec<Expr> = branches.into_iter().filter(|b| !b.is_nothing()).collect();
        branches.dedup();
        match branches.len() {
            0 => Self::nothing(),
            1 => branches.remove(0),
            _ if branches.iter().any(Expr::is_any_text) => Self::any_text(),
            _ => Self::new(Node::Or(branches.into())),
        }
    }

    pub(crate) fn and(parts: impl IntoIterator<Item = Expr>) -> Self {
        let mut parts: Vec<Expr> = parts.into_iter().filter(|part| !part.is_any_text()).collect();
        parts.dedup();
        match parts.len() {
            0 => Self::any_text(),
            1 => parts.remove(0),
            _ if parts.iter().any(Expr::is_nothing) => Self::nothing(),
            _ => Self::new(Node::And(parts.into())),
        }
    }

    /// Matches the texts that `body` does not.
    pub(crate) fn not(body: Expr) -> Self {
        match body.node() {
            Node::Not(inner) => inner.clone(),
            _ if body.is_nothing() => Self::any_text(),
            _ if body.is_any_text() => Self::nothing(),
            _ => Self::new(Node::Not(body)),
        }
    }

    /// Matches `min..=max` repeats of `body`; `None` sets no limit.
    pub(crate) fn repeat(body: Expr, min: u32, max: Option<u32>) -> Self {
        match (min, max) {
            (_, Some(max)) if max < min => Self::nothing(),
            (_, Some(0)) => Self::empty(),
            (1, Some(1)) => body,
            (0, _) if body.is_nothing() => Self::empty(),
            _ if body.is_nothing() || body.is_empty_text() || body.is_any_text() => body,
            _ => Self::new(Node::Repeat { body, min, max }),
        }
    }

    /// Matches the empty text where the rest of the text starts (or not) with a match of `body`.
    pub(crate) fn look_ahead(body: Expr, negated: bool) -> Self {
        Self::new(Node::LookAhead { body, negated })
    }

    /// Matches the empty text where the text so far ends (or not) with a match of `body`.
    pub(crate) fn look_behind(body: Expr, negated: bool) -> Self {
        Self::new(Node::LookBehind { body, negated })
    }

    pub(crate) fn text_start() -> Self {
        Self::new(Node::TextStart)
    }

    pub(crate) fn text_end() -> Self {
        Self::new(Node::TextEnd)
    }

    /// `\b` (or `\B`), where the word characters are `[0-9A-Za-z_]`.
    pub(crate) fn word_boundary(negated: bool) -> Self {
        Self::new(Node::WordBoundary { negated })
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    /// The height of the tree; a leaf has 1.
    pub(crate) fn depth(&self) -> u32 {
        self.0.depth
    }

    /// Whether this is [`Expr::nothing`] as written; another form may match nothing too.
    pub(crate) fn is_nothing(&self) -> bool {
        matches!(self.node(), Node::Class(set) if set.is_empty())
    }

    /// Whether this is [`Expr::any_text`] as written.
    pub(crate) fn is_any_text(&self) -> bool {
        matches!(self.node(), Node::Repeat { body, min: 0, max: None }
            if matches!(body.node(), Node::Class(set) if set.is_any()))
    }

    fn is_empty_text(&self) -> bool {
        matches!(self.node(), Node::Concat(parts) if parts.is_empty())
    }
}

impl Node {
    pub(crate) fn children(&self) -> &[Expr] {
        match self {
            Node::Concat(parts) | Node::Or(parts) | Node::And(parts) => parts,
            Node::Not(body)
            | Node::Repeat { body, .. }
            | Node::LookAhead { body, .. }
            | Node::LookBehind { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.0.node == other.0.node)
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.node().fmt(formatter)
    }
}
