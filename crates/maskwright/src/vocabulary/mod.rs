//! A model's tokens, and everything about them that is worth computing once.
//!
//! Only text tokens are in the trie and the tables, so no walk can allow a
//! special, empty or padding id by accident.

mod options;
mod tokenizer_json;
pub(crate) mod trie;

use std::fmt;
use std::sync::Arc;

use self::options::Encode;
pub use self::options::VocabularyOptions;
use self::trie::Trie;
use crate::byte_set::ByteSet;
use crate::error::{Error, ErrorKind, Result};
use crate::json::TableCache;
use crate::lexeme::Tables;

/// A token's index in the model's logits.
pub type TokenId = u32;

/// Walks recurse as deep as the longest token. Real ones are at most 256 bytes.
const MAX_TOKEN_BYTES: usize = 1024;
const MAX_SIZE: usize = 1 << 24;

/// The bytes of every token of a model. Make it once and share it: cloning is
/// cheap, and it holds the cache that every grammar's masks come from.
///
/// ```
/// use maskwright::{Vocabulary, VocabularyOptions};
///
/// let vocabulary = Vocabulary::from_bytes(["a", "b", "</s>"], &VocabularyOptions::new([2]))?;
/// assert_eq!(vocabulary.token_bytes(1), Some(&b"b"[..]));
/// assert!(vocabulary.is_eos(2));
/// # Ok::<(), maskwright::Error>(())
/// ```
#[derive(Clone)]
pub struct Vocabulary(Arc<Shared>);

struct Shared {
    bytes: Vec<u8>,
    /// Token `t` is `bytes[starts[t]..starts[t + 1]]`.
    starts: Vec<usize>,
    roles: Vec<Role>,
    eos_token_ids: Vec<TokenId>,
    special_token_ids: Vec<TokenId>,
    encode: Option<Encode>,
    trie: Trie,
    spellable: ByteSet,
    lexeme_tables: Tables,
    json_tables: TableCache,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Text,
    Special,
    End,
    Padding,
}

impl Vocabulary {
    /// Makes a vocabulary from each token's bytes, in the order of their ids.
    /// A token may hold part of a UTF-8 character. An empty one is always masked.
    pub fn from_bytes<T: AsRef<[u8]>>(
        tokens: impl IntoIterator<Item = T>,
        options: &VocabularyOptions,
    ) -> Result<Self> {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for (id, token) in tokens.into_iter().enumerate() {
            if token.as_ref().len() > MAX_TOKEN_BYTES {
                return Err(refuse(format!("token {id} is longer than {MAX_TOKEN_BYTES} bytes")));
            }
            bytes.extend_from_slice(token.as_ref());
            starts.push(bytes.len());
        }
        let roles = roles(&starts, options)?;
        let texts: Vec<&[u8]> = (roles.iter().enumerate())
            .map(|(id, &role)| match role {
                Role::Text => &bytes[starts[id]..starts[id + 1]],
                _ => &[],
            })
            .collect();
        let trie = Trie::new(texts.iter().copied().zip(0..).filter(|(text, _)| !text.is_empty()));
        let single_bytes = trie.children(Trie::ROOT).filter(|&(_, at)| !trie.values(at).is_empty());
        let spellable = single_bytes.map(|(byte, _)| byte).collect();
        let lexeme_tables = Tables::new(&trie, &texts, options.limits.cache_bytes);
        let ids = |wanted| (0..).zip(&roles).filter(move |(_, role)| **role == wanted);
        Ok(Self(Arc::new(Shared {
            eos_token_ids: ids(Role::End).map(|(id, _)| id).collect(),
            special_token_ids: ids(Role::Special).map(|(id, _)| id).collect(),
            encode: options.encode.clone(),
            bytes,
            starts,
            roles,
            trie,
            spellable,
            lexeme_tables,
            json_tables: TableCache::default(),
        })))
    }

    /// Reads the text of a Hugging Face `tokenizer.json`: byte-level BPE, or
    /// SentencePiece with or without byte fallback, where `▁` is a space. Its
    /// special tokens join those of `options`.
    pub fn from_tokenizer_json(json: &str, options: &VocabularyOptions) -> Result<Self> {
        let mut table = tokenizer_json::parse(json).map_err(refuse)?;
        table.fit(options.size.unwrap_or(usize::MAX));
        Self::from_bytes(table.tokens, &options.clone().special_token_ids(table.special))
    }

    /// The width of the model's logits.
    pub fn size(&self) -> usize {
        self.0.roles.len()
    }

    /// The number of 32-bit words in one mask.
    pub fn mask_words(&self) -> usize {
        self.size().div_ceil(32)
    }

    /// A text token's bytes or a special token's name; `None` past the tokenizer's last id.
    #[inline]
    pub fn token_bytes(&self, id: TokenId) -> Option<&[u8]> {
        let end = *self.0.starts.get(id as usize + 1)?;
        Some(&self.0.bytes[self.0.starts[id as usize]..end])
    }

    /// Whether the token ends an output.
    #[inline]
    pub fn is_eos(&self, id: TokenId) -> bool {
        self.0.roles.get(id as usize) == Some(&Role::End)
    }

    /// Whether the token is never text. End tokens are special too.
    #[inline]
    pub fn is_special(&self, id: TokenId) -> bool {
        matches!(self.0.roles.get(id as usize), Some(Role::Special | Role::End))
    }

    /// The tokens that end an output, in ascending order.
    pub fn eos_token_ids(&self) -> &[TokenId] {
        &self.0.eos_token_ids
    }

    /// Whether both are clones of one vocabulary.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The special tokens other than the end tokens, in ascending order.
    pub(crate) fn special_token_ids(&self) -> &[TokenId] {
        &self.0.special_token_ids
    }

    /// A token's bytes, if it is text.
    #[inline]
    pub(crate) fn text(&self, id: TokenId) -> Option<&[u8]> {
        self.token_bytes(id).filter(|_| self.0.roles[id as usize] == Role::Text)
    }

    #[inline]
    pub(crate) fn trie(&self) -> &Trie {
        &self.0.trie
    }

    #[inline]
    pub(crate) fn lexeme_tables(&self) -> &Tables {
        &self.0.lexeme_tables
    }

    pub(crate) fn json_tables(&self) -> &TableCache {
        &self.0.json_tables
    }

    pub(crate) fn longest_token(&self) -> usize {
        self.0.trie.height(Trie::ROOT)
    }

    /// The bytes that are a token on their own.
    pub(crate) fn spellable(&self) -> &ByteSet {
        &self.0.spellable
    }

    /// The model's own tokenisation of `text`, if its tokeniser was given.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<TokenId>> {
        self.0.encode.as_ref().map(|encode| encode(text))
    }
}

fn roles(starts: &[usize], options: &VocabularyOptions) -> Result<Vec<Role>> {
    let count = starts.len() - 1;
    let size = options.size.unwrap_or(count);
    if size < count {
        return Err(refuse(format!("the size is {size}, but there are {count} tokens")));
    }
    if size > MAX_SIZE {
        return Err(refuse(format!("the size is {size}; the limit is {MAX_SIZE}")));
    }
    if options.eos_token_ids.is_empty() {
        return Err(refuse("there is no end token, so no output could finish"));
    }
    let role = |span: &[usize]| if span[0] == span[1] { Role::Padding } else { Role::Text };
    let mut roles: Vec<Role> = starts.windows(2).map(role).collect();
    roles.resize(size, Role::Padding);
    for (ids, role, name) in [
        (&options.special_token_ids, Role::Special, "special"),
        (&options.eos_token_ids, Role::End, "end"),
    ] {
        for &id in ids {
            let outside = || refuse(format!("{name} token {id} is outside the {size} tokens"));
            *roles.get_mut(id as usize).ok_or_else(outside)? = role;
        }
    }
    Ok(roles)
}

fn refuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Vocabulary, message)
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Vocabulary")
            .field("size", &self.size())
            .field("eos_token_ids", &self.0.eos_token_ids)
            .finish_non_exhaustive()
    }
}
