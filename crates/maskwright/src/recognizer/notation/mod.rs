//! Other ways to write a JSON value: tags, Python literals and Gemma's dictionaries.
//!
//! A notation knows nothing of schemas. It translates what is written into compact JSON, byte by
//! byte, and the JSON machine says whether that may come. So every keyword, the order of keys and
//! the token budget hold in each notation without being stated again.
//!
//! ```text
//! written   <parameter=  days  >    3  </parameter>  <parameter=  city  >    Oslo  </parameter>
//! JSON      {"           days  ":   3                ,"           city  ":"  Oslo  "             }
//! ```
//!
//! Each piece of JSON is sent on at the *first* byte of the text that stands for it. `,"` is tried
//! at the `<` of a second parameter, so that `<` is masked if the object cannot have another key.
//!
//! A [`syntax`] is compiled by [`compile`] into a [`program`]. [`read`] runs that forwards, for
//! the [`machine`] and its [`masks`], and for the [`translation`] that parses a reply. [`mod@write`]
//! runs it backwards, for [`endings`].

mod compile;
mod endings;
pub(crate) mod input;
pub(crate) mod machine;
mod masks;
mod program;
mod read;
mod stops;
pub(crate) mod syntax;
mod tables;
mod text_tokens;
pub(crate) mod translation;
mod write;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use self::program::Program;
use self::syntax::Description;
use self::tables::Tables;
use super::cache::PerVocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::json;
use crate::{Vocabulary, VocabularyOptions};

/// A process keeps this many notations that nothing uses at the moment.
const MOST_KEPT: usize = 32;

/// A compiled way of writing values.
pub(crate) struct Notation {
    pub description: Description,
    program: Program,
    last_bytes: ByteSet,
    tables: PerVocabulary<Tables>,
}

/// What a notation cannot write, since it would be read back as something else.
#[derive(Default)]
pub(crate) struct Unwritable {
    /// No string or key holds one of these, such as `</parameter>`.
    pub in_texts: Vec<Box<str>>,
    /// Where keys have no quotes, a key is not empty, holds none of these...
    pub in_bare_keys: Vec<Box<str>>,
    /// ...and starts with none of these.
    pub starting_bare_keys: ByteSet,
}

impl Notation {
    /// Equal descriptions share one notation, and so its masks: every request names its own.
    pub fn shared(description: Description) -> Arc<Self> {
        static KEPT: Mutex<Vec<Arc<Notation>>> = Mutex::new(Vec::new());
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let notation = match kept.iter().position(|known| known.description == description) {
            Some(index) => kept.remove(index),
            None => Arc::new(Self::new(description)),
        };
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, notation.clone());
        notation
    }

    fn new(description: Description) -> Self {
        let program = compile::compile(&description);
        let last_bytes = machine::last_bytes(&program);
        Self { description, program, last_bytes, tables: PerVocabulary::default() }
    }

    fn tables(&self, vocabulary: &Vocabulary) -> Result<Arc<Tables>> {
        let is_in_punctuation = |token| {
            let name = vocabulary.token_bytes(token).and_then(|name| str::from_utf8(name).ok());
            name.is_some_and(|name| {
                self.program.punctuation.iter().any(|own| own.text.contains(name))
            })
        };
        self.tables
            .get(vocabulary, is_in_punctuation, || Ok(Tables::new(&self.program, vocabulary)))
    }

    pub fn unwritable(&self) -> &Unwritable {
        &self.program.unwritable
    }

    /// Compact JSON in this notation, spaced as a model would write it.
    pub fn write(&self, json: &str) -> Option<String> {
        write::whole(&self.program, json)
    }
}

/// A schema's machine, for reading bytes and nothing else.
pub(crate) fn byte_machine(schema: Arc<json::Schema>) -> Result<json::Machine> {
    json::Machine::bare(schema, byte_vocabulary()?)
}

/// Each byte is a token, and the end token comes last.
pub(crate) fn byte_vocabulary() -> Result<&'static Vocabulary> {
    static BYTES: LazyLock<Result<Vocabulary>> = LazyLock::new(|| {
        Vocabulary::new((0..=u8::MAX).map(|byte| [byte]), &VocabularyOptions::new([256]).size(257))
    });
    BYTES.as_ref().map_err(Clone::clone)
}
