//! Writes the shortest input that leads from some nodes to the ends of their symbols.

use smallvec::{SmallVec, smallvec};

use super::Binding;
use crate::TokenId;
use crate::base::error::{Error, ErrorKind, Result};
use crate::recognizer::budget::{Ending, leading_nodes};
use crate::recognizer::network::{Node, NodeId, SpecialTokens, Unless};

pub(in crate::recognizer::earley) struct EndingWriter<'a> {
    binding: &'a Binding,
    ending: Ending,
    /// Where the marker that is being written starts in the text. It is the text's length if the
    /// last thing written was not part of a marker.
    marker_start: usize,
    /// The condition on which the last terminal ended, until the next byte is known.
    condition: Option<Unless>,
}

impl<'a> EndingWriter<'a> {
    pub fn new(binding: &'a Binding) -> Self {
        Self { binding, ending: Ending::default(), marker_start: 0, condition: None }
    }

    /// Writes the way from `node` to the end of its symbol.
    pub fn write_from(&mut self, node: NodeId) -> Result<()> {
        let (binding, graph) = (self.binding, self.binding.graph());
        let limit = binding.network.limits.step_work;
        if self.ending.text.len() + binding.distance(node) as usize > limit {
            let message = format!("the shortest way to finish is longer than {limit} bytes");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut pending: SmallVec<[NodeId; 16]> = smallvec![node];
        while let Some(node) = pending.pop() {
            match *graph.node(node) {
                _ if binding.distance(node) == 0 => {}
                Node::Fork(_) => pending.push(binding.distances.branches[node as usize]),
                Node::Call { symbol, next } => pending.extend([next, graph.symbol(symbol).start]),
                Node::Char { class, next } => {
                    let example = binding.examples[class as usize].unwrap_or_default();
                    let mut buffer = [0; 4];
                    let bytes = example.encode_utf8(&mut buffer).as_bytes();
                    match binding.class(class).special_tokens {
                        SpecialTokens::InMarker => self.append(bytes),
                        _ => self.write_text(bytes),
                    }
                    pending.push(next);
                }
                // Only these three kinds of `Accept` are at a distance from the end.
                Node::Accept => {
                    if let Some(reference) = binding.named_tokens.reference(graph.owner(node)) {
                        self.write_token(reference.tokens.example);
                    } else if let Some(embedded) = binding.embedded(graph.owner(node)) {
                        self.write_ending(&embedded.shortest);
                    } else {
                        self.condition = graph.conditions.get(&node).copied();
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes bytes that are not part of a marker.
    pub fn write_text(&mut self, bytes: &[u8]) {
        self.end_marker(false);
        self.append(bytes);
        self.marker_start = self.ending.text.len();
    }

    fn append(&mut self, bytes: &[u8]) {
        // `if` and `x` need a space between them, but `if` and `(` do not.
        if let Some(&first) = bytes.first()
            && let Some(condition) = self.condition.take()
            && condition.bytes.contains(first)
        {
            self.end_marker(false);
            self.ending.text.push(condition.separator);
            self.marker_start = self.ending.text.len();
        }
        self.ending.text.extend_from_slice(bytes);
    }

    fn write_token(&mut self, token: TokenId) {
        self.end_marker(false);
        self.condition = None;
        self.ending.specials.push((self.ending.text.len(), token));
    }

    fn write_ending(&mut self, ending: &Ending) {
        self.end_marker(false);
        let start = self.ending.text.len();
        self.write_text(&ending.text);
        let moved = ending.specials.iter().map(|&(offset, token)| (start + offset, token));
        self.ending.specials.extend(moved);
    }

    /// Puts special tokens in place of their names in the marker just written: `</think>` is then
    /// one token and not three, and it is the one that the model was trained on.
    fn end_marker(&mut self, is_last: bool) {
        let (vocabulary, named) = (&self.binding.vocabulary, &self.binding.named_tokens);
        if self.marker_start == self.ending.text.len() {
            return;
        }
        let marker = self.ending.text.split_off(self.marker_start);
        let mut rest = &marker[..];
        if is_last {
            // The matcher writes the end token, so its name is left out.
            let mut names = named.closing.iter().filter(|&&token| vocabulary.is_special(token));
            let without = |&token: &TokenId| rest.strip_suffix(vocabulary.token_bytes(token)?);
            rest = names.find_map(without).unwrap_or(rest);
        }
        while let [byte, after_byte @ ..] = rest {
            let nodes = (1..).zip(leading_nodes(&named.special, rest));
            let names = nodes.filter_map(|(length, node)| {
                named.special.values(node).first().map(|&token| (length, token))
            });
            if let Some((length, token)) = names.last() {
                self.ending.specials.push((self.ending.text.len(), token));
                rest = &rest[length..];
            } else {
                self.ending.text.push(*byte);
                rest = after_byte;
            }
        }
        self.marker_start = self.ending.text.len();
    }

    /// The ending, without any end token that the grammar ends in.
    pub fn finish(mut self) -> Ending {
        self.end_marker(true);
        let closing = &self.binding.named_tokens.closing;
        self.ending.specials.pop_if(|(_, token)| closing.contains(token));
        self.ending
    }
}
