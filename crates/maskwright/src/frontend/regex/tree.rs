//! A parsed regex, and its lowering to an [`Expr`] over the whole text.
//!
//! Plain expressions match much faster than assertions, so lowering tracks which pieces touch an
//! end of the text, and turns the anchors and lookarounds there into plain operators. For example
//! `^(?!-)[a-z-]+(?<!-)$` becomes "`[a-z-]+`, and not `-.*`, and not `.*-`".

use crate::language::{CharSet, Expr};

/// What a regex matches. Captures and greediness are gone, since they do not change that.
#[derive(Clone, Debug)]
pub(super) enum Tree {
    Literal(String),
    Class(CharSet),
    Sequence(Vec<Tree>),
    Choice(Vec<Tree>),
    Repeat { body: Box<Tree>, min: u32, max: Option<u32> },
    Ahead { body: Box<Tree>, negated: bool },
    Behind { body: Box<Tree>, negated: bool },
    Start,
    End,
    AsciiBoundary { negated: bool },
}

/// One of the four kinds of group that assert what lies beside them.
#[derive(Clone, Copy)]
pub(super) struct Lookaround {
    is_behind: bool,
    negated: bool,
}

impl Lookaround {
    /// The lookaround that `text` opens, if any, and the bytes in its opening.
    pub(super) fn opening(text: &str) -> Option<(Self, usize)> {
        let opening = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().find(|o| text.starts_with(o))?;
        let (is_behind, negated) = (opening.contains('<'), opening.ends_with('!'));
        Some((Self { is_behind, negated }, opening.len()))
    }

    pub(super) fn around(self, body: Tree) -> Tree {
        if self.is_behind { body.behind(self.negated) } else { body.ahead(self.negated) }
    }
}

/// What lies between one side of a piece and that end of the text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    /// Nothing.
    Pinned,
    /// Any text, which the lowered piece must match too.
    Open,
    /// Other pieces.
    Inside,
}

impl Tree {
    pub(super) const EMPTY: Self = Self::Sequence(Vec::new());
    pub(super) const NOTHING: Self = Self::Choice(Vec::new());

    pub(super) fn choice(mut branches: Vec<Tree>) -> Self {
        if branches.len() == 1 { branches.remove(0) } else { Self::Choice(branches) }
    }

    pub(super) fn repeat(self, min: u32, max: Option<u32>) -> Self {
        Self::Repeat { body: Box::new(self), min, max }
    }

    pub(super) fn ahead(self, negated: bool) -> Self {
        Self::Ahead { body: Box::new(self), negated }
    }

    pub(super) fn behind(self, negated: bool) -> Self {
        Self::Behind { body: Box::new(self), negated }
    }

    /// The place before a word's first character, for the given word characters.
    pub(super) fn word_start(word: &CharSet) -> Self {
        Self::between(word, false, true)
    }

    pub(super) fn word_end(word: &CharSet) -> Self {
        Self::between(word, true, false)
    }

    /// `\b` or `\B`.
    pub(super) fn boundary(word: &CharSet, negated: bool) -> Self {
        Self::Choice(vec![Self::between(word, true, negated), Self::between(word, false, !negated)])
    }

    /// A place where the characters on either side are, or are not, in `set`.
    fn between(set: &CharSet, has_previous: bool, has_next: bool) -> Self {
        let class = || Self::Class(set.clone());
        Self::Sequence(vec![class().behind(!has_previous), class().ahead(!has_next)])
    }

    pub(super) fn line_start(breaks: &CharSet) -> Self {
        Self::Class(breaks.complement()).behind(true)
    }

    pub(super) fn line_end(breaks: &CharSet) -> Self {
        Self::Class(breaks.complement()).ahead(true)
    }

    /// Adds this to the end of a sequence, keeping that flat and its literals joined.
    pub(super) fn append_to(self, items: &mut Vec<Tree>) {
        match (self, items.last_mut()) {
            (Self::Literal(text), Some(Self::Literal(last))) => last.push_str(&text),
            (Self::Sequence(inner), _) => items.extend(inner),
            (item, _) => items.push(item),
        }
    }

    fn has_anchor(&self) -> bool {
        match self {
            Self::Sequence(trees) | Self::Choice(trees) => trees.iter().any(Self::has_anchor),
            Self::Repeat { body, .. } | Self::Ahead { body, .. } => body.has_anchor(),
            leaf => matches!(leaf, Self::Start | Self::End),
        }
    }

    fn is_assertion(&self) -> bool {
        use Tree::{Ahead, AsciiBoundary, Behind, End, Start};
        matches!(self, Start | End | Ahead { .. } | Behind { .. } | AsciiBoundary { .. })
    }

    fn is_optional(&self) -> bool {
        matches!(self, Self::Repeat { min: 0, .. })
    }

    /// The expression for this piece together with the text at its open edges.
    pub(super) fn lower(self, left: Edge, right: Edge) -> Expr {
        match self {
            Self::Sequence(items) => lower_sequence(items, left, right),
            Self::Choice(branches) => lower_choice(branches, left, right),
            Self::Repeat { body, min, max } => lower_repeat(*body, min, max, left, right),
            Self::Start if left != Edge::Inside => pad(Expr::empty(), Edge::Pinned, right),
            Self::End if right != Edge::Inside => pad(Expr::empty(), left, Edge::Pinned),
            leaf => pad(leaf.lower_leaf(left), left, right),
        }
    }

    fn lower_leaf(self, left: Edge) -> Expr {
        match self {
            Self::Literal(text) => Expr::literal(&text),
            Self::Class(set) => Expr::class(set),
            Self::Ahead { body, negated } => {
                Expr::look_ahead(body.lower(left.closed(), Edge::Inside), negated)
            }
            Self::Behind { body, negated } => {
                Expr::look_behind(body.lower(Edge::Inside, Edge::Inside), negated)
            }
            Self::Start => Expr::text_start(),
            Self::End => Expr::text_end(),
            Self::AsciiBoundary { negated } => Expr::word_boundary(negated),
            _ => unreachable!("`lower` takes sequences, choices and repeats"),
        }
    }
}

impl Edge {
    /// The edge that is left once the open text is matched by something else.
    fn closed(self) -> Self {
        if self == Self::Open { Self::Inside } else { self }
    }
}

fn pad(expr: Expr, left: Edge, right: Edge) -> Expr {
    if left != Edge::Open && right != Edge::Open {
        return expr;
    }
    if expr == Expr::empty() {
        return Expr::any_text();
    }
    let open = |edge| (edge == Edge::Open).then(Expr::any_text);
    Expr::concat(open(left).into_iter().chain([expr]).chain(open(right)))
}

fn lower_choice(branches: Vec<Tree>, left: Edge, right: Edge) -> Expr {
    let (mut words, mut plain, mut anchored) = (Vec::new(), Vec::new(), Vec::new());
    let is_open = left == Edge::Open || right == Edge::Open;
    for branch in branches {
        match branch {
            Tree::Literal(word) => words.push(word),
            _ if is_open && branch.has_anchor() => anchored.push(branch.lower(left, right)),
            _ => plain.push(branch.lower(left.closed(), right.closed())),
        }
    }
    if !words.is_empty() {
        plain.push(Expr::literals(words));
    }
    anchored.push(pad(Expr::or(plain), left, right));
    Expr::or(anchored)
}

fn lower_repeat(body: Tree, min: u32, max: Option<u32>, left: Edge, right: Edge) -> Expr {
    // Open text takes the repeats beyond the minimum.
    let max = if left == Edge::Open || right == Edge::Open { Some(min) } else { max };
    match (min, max) {
        (1, Some(1)) => body.lower(left, right),
        (0, Some(1)) => Expr::repeat(body.lower(left, right), min, max),
        _ => pad(Expr::repeat(body.lower(Edge::Inside, Edge::Inside), min, max), left, right),
    }
}

fn lower_sequence(mut items: Vec<Tree>, mut left: Edge, mut right: Edge) -> Expr {
    // Open text takes whatever an optional piece beside it would: a search for `a*b` is one for `b`.
    if left == Edge::Open {
        items.drain(..items.iter().take_while(|item| item.is_optional()).count());
    }
    // A `^` among the leading assertions pins the sequence, and is then no longer needed.
    if left != Edge::Inside {
        let run = items.iter().take_while(|item| item.is_assertion()).count();
        if items.extract_if(..run, |item| matches!(item, Tree::Start)).count() > 0 {
            left = Edge::Pinned;
        }
    }
    if right == Edge::Open {
        while items.pop_if(|item| item.is_optional()).is_some() {}
    }
    if right == Edge::Inside {
        return join(items, left, right);
    }
    let run = items.len() - items.iter().rev().take_while(|item| item.is_assertion()).count();
    if items.extract_if(run.., |item| matches!(item, Tree::End)).count() > 0 {
        right = Edge::Pinned;
    }

    // The sequence spans the whole text, so a final lookbehind is an intersection. That leaves the
    // count in `[a-z ]{1,3000}(?<! )` to be kept as a length, and not as 3,000 states.
    if left != Edge::Inside && right == Edge::Pinned {
        let mut parts = Vec::new();
        while let Some(Tree::Behind { body, negated }) =
            items.pop_if(|item| matches!(item, Tree::Behind { .. }))
        {
            let text = body.lower(Edge::Open, Edge::Pinned);
            parts.push(if negated { Expr::not(text) } else { text });
        }
        if !parts.is_empty() {
            parts.push(intersect_lookaheads(items, left, right));
            return Expr::and(parts);
        }
    }
    intersect_lookaheads(items, left, right)
}

fn intersect_lookaheads(mut items: Vec<Tree>, left: Edge, right: Edge) -> Expr {
    // The sequence reaches the end of the text, so a leading lookahead is an intersection.
    let leading = items.iter().take_while(|item| matches!(item, Tree::Ahead { .. })).count();
    if leading == 0 {
        return join(items, left, right);
    }
    let mut parts = vec![join(items.split_off(leading), left.closed(), right)];
    for item in items {
        if let Tree::Ahead { body, negated } = item {
            let rest = body.lower(left.closed(), Edge::Open);
            parts.push(if negated { Expr::not(rest) } else { rest });
        }
    }
    pad(Expr::and(parts), left, Edge::Pinned)
}

fn join(items: Vec<Tree>, left: Edge, right: Edge) -> Expr {
    let Some(last) = items.len().checked_sub(1) else { return pad(Expr::empty(), left, right) };
    let edge = |is_outermost, edge| if is_outermost { edge } else { Edge::Inside };
    let mut parts = Vec::with_capacity(items.len());
    for (index, item) in items.into_iter().enumerate() {
        parts.push(item.lower(edge(index == 0, left), edge(index == last, right)));
    }
    Expr::concat(parts)
}
