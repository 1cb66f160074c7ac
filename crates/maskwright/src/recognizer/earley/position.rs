//! A place in the input: a configuration, and what no table can hold beside it.
//!
//! In `"Score: " %json {"type": "integer"} "/5"`, the position after `Score: 4` has an open
//! embedded schema, which may take more digits, and the configuration that starts `"/5"`. Every
//! embedded language that may start at a position has been started in it.

use smallvec::SmallVec;

use super::configuration::{ConfigurationId, DEAD, check_readings};
use super::frames::{Call, Calls};
use super::generation::Generation;
use super::store::Input;
use super::token_limit::Allowances;
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::network::embedded::{AnyReader, Edges};
use crate::vocabulary::trie::Trie;

#[derive(Clone, Default)]
pub(super) struct Position {
    pub configuration: ConfigurationId,
    pub embedded: Vec<OpenEmbedded>,
    allowances: Allowances,
}

/// A text of an embedded language that is being read.
#[derive(Clone)]
pub(super) struct OpenEmbedded {
    pub call: Call,
    pub reader: AnyReader,
}

impl OpenEmbedded {
    pub fn edges<'a>(&self, tables: &'a Generation) -> &'a Edges {
        &tables.binding.embedded(self.call.symbol).expect("it was started from the binding").edges
    }
}

impl Position {
    pub fn start(tables: &Generation) -> Result<Self> {
        let mut start = Self::at(tables, tables.configurations.start()?);
        start.count_token(tables, DEAD, Input::Text, &[])?;
        Ok(start)
    }

    pub fn at(tables: &Generation, id: ConfigurationId) -> Self {
        let mut position = Self::default();
        position.enter(tables, id);
        position
    }

    /// Where the parser is once `call`, and nothing else, has ended.
    pub fn after(tables: &Generation, call: Call) -> Result<Self> {
        Ok(Self::at(tables, tables.configurations.continuation(Calls::from_slice(&[call]))?))
    }

    /// For the part of a mask that leaves out the embedded languages that start at `id`.
    pub fn without_embedded(id: ConfigurationId) -> Self {
        Self { configuration: id, ..Self::default() }
    }

    fn is_live(&self) -> bool {
        self.configuration != DEAD || !self.embedded.is_empty()
    }

    #[inline]
    fn enter(&mut self, tables: &Generation, id: ConfigurationId) {
        self.configuration = id;
        let configuration = tables.configurations.get(id);
        if configuration.starts_embedded {
            for &call in &configuration.frontier.others {
                let start = tables.binding.embedded(call.symbol).map(|bound| bound.start.clone());
                self.embedded.extend(start.map(|reader| OpenEmbedded { call, reader }));
            }
        }
    }

    pub fn next_bytes(&self, tables: &Generation) -> Result<ByteSet> {
        let mut bytes = tables.configurations.get(self.configuration).next_bytes;
        for open in &self.embedded {
            bytes |= open.reader.next_bytes()?;
        }
        Ok(bytes)
    }

    /// Says whether the byte is taken. If it is not, the position means nothing any more. The same
    /// goes for the other ways to read.
    #[inline]
    pub fn read_byte(&mut self, tables: &Generation, byte: u8) -> Result<bool> {
        let configurations = &tables.configurations;
        let from = configurations.get(self.configuration);
        let ended = self.advance_embedded(tables, |reader| reader.advance(byte))?;
        let next = if ended.is_empty() {
            configurations.step(from, Input::Text, byte)?
        } else if !from.next_bytes.contains(byte) {
            configurations.continuation(ended)?
        } else {
            configurations.step_while_ending(from, Input::Text, byte, ended)?
        };
        self.enter(tables, next);
        Ok(self.is_live())
    }

    #[inline]
    pub fn read_bytes(&mut self, tables: &Generation, mut bytes: &[u8]) -> Result<bool> {
        if self.embedded.is_empty() {
            // PERF: the usual case, which is one look-up for each byte.
            let mut from = tables.configurations.get(self.configuration);
            while let Some(&byte) = bytes.split_off_first() {
                self.configuration = tables.configurations.step(from, Input::Text, byte)?;
                from = tables.configurations.get(self.configuration);
                if from.starts_embedded {
                    self.enter(tables, self.configuration);
                    break;
                }
            }
        }
        for &byte in bytes {
            if !self.read_byte(tables, byte)? {
                break;
            }
        }
        Ok(self.is_live())
    }

    /// Advances each embedded reader, drops those that refuse, and gives those that may end.
    #[inline]
    fn advance_embedded(
        &mut self,
        tables: &Generation,
        advance: impl Fn(&mut AnyReader) -> Result<bool>,
    ) -> Result<Calls> {
        const MANY: usize = 16;
        if self.embedded.len() > MANY {
            check_readings(&tables.binding, &self.embedded)?;
        }
        let (mut ended, mut index) = (Calls::new(), 0);
        while let Some(open) = self.embedded.get_mut(index) {
            if advance(&mut open.reader)? {
                ended.extend(open.reader.is_complete()?.then_some(open.call));
                index += 1;
            } else {
                self.embedded.remove(index);
            }
        }
        Ok(ended)
    }

    /// Reads any token but an end token: as its text or its name, and as a whole.
    #[inline]
    pub fn read_token(&mut self, tables: &Generation, token: TokenId) -> Result<bool> {
        let (binding, before) = (&*tables.binding, self.configuration);
        let named_tokens = &binding.named_tokens;
        let bytes = binding.vocabulary.token_bytes(token).unwrap_or_default();
        let (mut input, mut ended) = (Input::Text, Calls::new());
        if binding.vocabulary.is_special(token) {
            input = Input::SpecialTokenName;
            ended = self.advance_embedded(tables, |reader| reader.advance_special(token))?;
            let node = named_tokens.special.descend(Trie::ROOT, bytes);
            let is_spelt = node.is_some_and(|n| named_tokens.special.values(n).contains(&token));
            let next = if is_spelt { read_name(tables, before, input, bytes)? } else { DEAD };
            self.enter(tables, next);
        } else if named_tokens.is_reserved(token) {
            self.configuration = DEAD;
            self.embedded.clear();
        } else if self.stays_inside_embedded(tables, bytes) {
            ended = self.advance_embedded(tables, |reader| reader.advance_text(token, bytes))?;
        } else {
            self.read_bytes(tables, bytes)?;
        }

        if named_tokens.has_references() {
            let others = tables.configurations.get(before).frontier.others.iter();
            ended.extend(others.copied().filter(|call| {
                named_tokens.reference(call.symbol).is_some_and(|r| r.tokens.contains(token))
            }));
        }
        if !ended.is_empty() {
            let (spelt, continuation) =
                (self.configuration, tables.configurations.continuation(ended)?);
            self.enter(tables, continuation);
            self.configuration = tables.configurations.union(spelt, continuation)?;
        }
        self.count_token(tables, before, input, bytes)?;
        Ok(self.is_live())
    }

    /// Whether only embedded languages are open, and none can end before the last of these bytes.
    /// They can then take the token at once, which is quicker than byte by byte.
    #[inline]
    fn stays_inside_embedded(&self, tables: &Generation, bytes: &[u8]) -> bool {
        let inner = bytes.split_last().map_or(&[][..], |(_, inner)| inner);
        self.configuration == DEAD
            && self.embedded.iter().all(|open| {
                let last_bytes = open.edges(tables).last_bytes;
                !inner.iter().any(|&byte| last_bytes.contains(byte))
            })
    }

    #[inline]
    fn count_token(
        &mut self,
        tables: &Generation,
        before: ConfigurationId,
        input: Input,
        bytes: &[u8],
    ) -> Result<()> {
        if tables.binding.has_token_limits {
            self.configuration =
                self.allowances.count_token(tables, before, input, bytes, self.configuration)?;
        }
        Ok(())
    }

    /// The end tokens that the grammar itself may end in here.
    pub fn closing_tokens(&self, tables: &Generation) -> Result<SmallVec<[TokenId; 2]>> {
        let (binding, configurations) = (&*tables.binding, &tables.configurations);
        let is_complete = |id| configurations.get(id).frontier.is_complete;
        let mut tokens = SmallVec::new();
        for &token in &binding.named_tokens.closing {
            let others = configurations.get(self.configuration).frontier.others.iter().copied();
            let asking = others.filter(|call| {
                let reference = binding.named_tokens.reference(call.symbol);
                reference.is_some_and(|reference| reference.tokens.end_tokens.contains(&token))
            });
            let name = binding.vocabulary.token_bytes(token).unwrap_or_default();
            let is_marker = binding.vocabulary.is_special(token) && !name.is_empty();
            if is_complete(configurations.continuation(asking.collect())?)
                || is_marker
                    && is_complete(read_name(
                        tables,
                        self.configuration,
                        Input::EndTokenName,
                        name,
                    )?)
            {
                tokens.push(token);
            }
        }
        Ok(tokens)
    }
}

/// Only terminals read a name: no embedded language starts inside a special token.
fn read_name(
    tables: &Generation,
    from: ConfigurationId,
    input: Input,
    name: &[u8],
) -> Result<ConfigurationId> {
    let configurations = &tables.configurations;
    name.iter().try_fold(from, |id, &byte| configurations.step(configurations.get(id), input, byte))
}
