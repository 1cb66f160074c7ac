//! A model's tokens, and everything about them that is worth computing once.
//!
//! Only text tokens are in the trie and the tables, so no walk can allow a
//! special, empty or padding id by accident.

mod options;
pub(crate) mod tokenizer_json;
pub(crate) mod trie;

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use self::options::Encode;
pub use self::options::VocabularyOptions;
use self::trie::Trie;
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};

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
pub struct Vocabulary {
    tokens: Arc<Tokens>,
    ends: Arc<Ends>,
}

/// All that does not depend on which tokens end an output.
struct Tokens {
    /// No other vocabulary of this process has the same.
    id: u64,
    bytes: Vec<u8>,
    /// Token `t` is `bytes[starts[t]..starts[t + 1]]`.
    starts: Vec<usize>,
    roles: Vec<Role>,
    special_token_ids: Vec<TokenId>,
    encode: Option<Encode>,
    trie: Trie,
    cache_bytes: usize,
    attachments: [OnceLock<Box<dyn Any + Send + Sync>>; 3],
}

/// The end tokens, and what follows from them. A matcher may have a set of its own.
struct Ends {
    /// In ascending order.
    ids: Vec<TokenId>,
    /// Whether one of them is also a text token, and so in the trie.
    has_text: bool,
    spellable: ByteSet,
}

/// The tables that a higher layer builds once from the tokens, and keeps with them.
pub(crate) enum Attachment {
    Lexemes,
    Json,
    Parser,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Text,
    Special,
    Padding,
}

impl Vocabulary {
    /// [`Vocabulary::from_bytes`], with no tables attached yet.
    pub(crate) fn new<T: AsRef<[u8]>>(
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
        let ids = |wanted| (0..).zip(&roles).filter(move |(_, role)| **role == wanted);
        let text = |id: TokenId| &bytes[starts[id as usize]..starts[id as usize + 1]];
        let trie = Trie::new(ids(Role::Text).map(|(id, _)| (text(id), id)));
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let tokens = Tokens {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            special_token_ids: ids(Role::Special).map(|(id, _)| id).collect(),
            encode: options.encode.clone(),
            bytes,
            starts,
            roles,
            trie,
            cache_bytes: options.limits.cache_bytes,
            attachments: Default::default(),
        };
        Ok(Self {
            ends: Arc::new(Ends::new(&tokens, &options.eos_token_ids)?),
            tokens: Arc::new(tokens),
        })
    }

    /// The same tokens, tables and caches, with other end tokens.
    pub(crate) fn with_end_tokens(&self, ids: &[TokenId]) -> Result<Self> {
        Ok(Self { tokens: self.tokens.clone(), ends: Arc::new(Ends::new(&self.tokens, ids)?) })
    }

    /// The width of the model's logits.
    pub fn size(&self) -> usize {
        self.tokens.roles.len()
    }

    /// The number of 32-bit words in one mask.
    pub fn mask_words(&self) -> usize {
        self.size().div_ceil(32)
    }

    /// A text token's bytes or a special token's name; `None` past the tokenizer's last id.
    #[inline]
    pub fn token_bytes(&self, id: TokenId) -> Option<&[u8]> {
        let end = *self.tokens.starts.get(id as usize + 1)?;
        Some(&self.tokens.bytes[self.tokens.starts[id as usize]..end])
    }

    /// Whether the token ends an output.
    #[inline]
    pub fn is_eos(&self, id: TokenId) -> bool {
        self.ends.ids.binary_search(&id).is_ok()
    }

    /// Whether the token is never text. End tokens are special too.
    #[inline]
    pub fn is_special(&self, id: TokenId) -> bool {
        self.tokens.roles.get(id as usize) == Some(&Role::Special)
    }

    /// The tokens that end an output, in ascending order.
    pub fn eos_token_ids(&self) -> &[TokenId] {
        &self.ends.ids
    }

    /// Whether an end token is also a text token, which the tables would allow as text.
    #[inline]
    pub(crate) fn has_text_end_token(&self) -> bool {
        self.ends.has_text
    }

    /// The same for every clone, whatever its end tokens.
    pub(crate) fn id(&self) -> u64 {
        self.tokens.id
    }

    /// The special tokens other than the end tokens, in ascending order.
    pub(crate) fn special_token_ids(&self) -> impl Iterator<Item = TokenId> {
        self.tokens.special_token_ids.iter().copied().filter(|&id| !self.is_eos(id))
    }

    /// A token's bytes, if it is text.
    #[inline]
    pub(crate) fn text(&self, id: TokenId) -> Option<&[u8]> {
        self.token_bytes(id).filter(|_| self.tokens.roles[id as usize] == Role::Text)
    }

    #[inline]
    pub(crate) fn trie(&self) -> &Trie {
        &self.tokens.trie
    }

    /// The tables in one slot, built on first use. They must not depend on the end tokens.
    #[inline]
    pub(crate) fn attached<T: Any + Send + Sync>(
        &self,
        slot: Attachment,
        build: impl FnOnce() -> T,
    ) -> &T {
        let tables = self.tokens.attachments[slot as usize].get_or_init(|| Box::new(build()));
        tables.downcast_ref().expect("each slot is used with one type")
    }

    /// The limit on the cache of masks.
    pub(crate) fn cache_bytes(&self) -> usize {
        self.tokens.cache_bytes
    }

    pub(crate) fn longest_token(&self) -> usize {
        self.tokens.trie.height(Trie::ROOT)
    }

    /// The bytes that are a token on their own, other than an end token.
    pub(crate) fn spellable(&self) -> &ByteSet {
        &self.ends.spellable
    }

    /// The model's own tokenisation of `text`, if its tokeniser was given.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<TokenId>> {
        self.tokens.encode.as_ref().map(|encode| encode(text))
    }
}

impl Ends {
    fn new(tokens: &Tokens, ids: &[TokenId]) -> Result<Self> {
        let (mut ids, size) = (ids.to_vec(), tokens.roles.len());
        ids.sort_unstable();
        ids.dedup();
        let last =
            ids.last().ok_or_else(|| refuse("there is no end token, so no output could finish"))?;
        if *last as usize >= size {
            return Err(refuse(format!("end token {last} is outside the {size} tokens")));
        }
        let has_text = ids.iter().any(|&id| tokens.roles[id as usize] == Role::Text);
        let goes_on = |token: &TokenId| ids.binary_search(token).is_err();
        let first_bytes = tokens.trie.children(Trie::ROOT);
        let single_bytes =
            first_bytes.filter(|&(_, node)| tokens.trie.values(node).iter().any(goes_on));
        let spellable = single_bytes.map(|(byte, _)| byte).collect();
        Ok(Self { ids, has_text, spellable })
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
    let role = |span: &[usize]| if span[0] == span[1] { Role::Padding } else { Role::Text };
    let mut roles: Vec<Role> = starts.windows(2).map(role).collect();
    roles.resize(size, Role::Padding);
    for (ids, name) in [(&options.special_token_ids, "special"), (&options.eos_token_ids, "end")] {
        for &id in ids {
            let outside = || refuse(format!("{name} token {id} is outside the {size} tokens"));
            *roles.get_mut(id as usize).ok_or_else(outside)? = Role::Special;
        }
    }
    Ok(roles)
}

pub(crate) fn refuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Vocabulary, message)
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Vocabulary")
            .field("size", &self.size())
            .field("eos_token_ids", &self.ends.ids)
            .finish_non_exhaustive()
    }
}
