//! The matcher: one output under one grammar, for one vocabulary.

pub(crate) mod check;
mod cursor;
mod deadline;
mod forced;
mod history;
mod options;
mod prefix;
mod recording;
mod spelt_out;

use std::fmt;
use std::sync::Arc;

use self::cursor::Cursor;
pub use self::options::MatcherOptions;
use self::prefix::Prefixed;
use self::recording::Recording;
use self::spelt_out::{SpeltOut, special_tokens_in};
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::lark::captures::Capture;
use crate::recognizer::Recognizer;
use crate::recognizer::compiled::Language;
use crate::recognizer::json;
use crate::{Grammar, TokenId, Vocabulary};

/// Follows one output, and says which tokens may come next.
///
/// ```
/// use maskwright::{Grammar, Matcher, Vocabulary, VocabularyOptions};
///
/// let vocabulary = Vocabulary::from_bytes(["a", "b", "ab", "</s>"], &VocabularyOptions::new([3]))?;
/// let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("ab+")?)?;
/// let mut mask = vec![0; vocabulary.mask_words()];
/// matcher.fill_bitmask(&mut mask)?;
/// assert_eq!(mask, [0b0101]);
/// assert!(matcher.accept_token(2)? && matcher.is_complete());
/// # Ok::<(), maskwright::Error>(())
/// ```
pub struct Matcher {
    progress: Box<dyn Progress>,
    mask_words: usize,
    recording: Option<Box<Recording>>,
}

/// A [`Cursor`] over any kind of recogniser.
trait Progress: Send + Sync {
    fn fill(&mut self, words: &mut [u32]) -> Result<()>;
    fn fill_without_budget(&self, words: &mut [u32]) -> Result<()>;
    fn accept(&mut self, token: TokenId) -> Result<bool>;
    fn validate(&self, tokens: &[TokenId]) -> Result<usize>;
    fn rollback(&mut self, count: usize) -> Result<()>;
    fn fork(&self) -> Box<dyn Progress>;
    fn forced_text(&self) -> Result<Vec<u8>>;
    fn forced_tokens(&self) -> Result<Vec<TokenId>>;
    fn is_complete(&self) -> bool;
    fn is_finished(&self) -> bool;
    fn is_near_limit(&self) -> bool;
    fn budget_shaped(&self) -> bool;
    fn eos_token_ids(&self) -> &[TokenId];
    fn place(&self) -> String;
    fn describe(&self) -> String;
}

impl Matcher {
    /// Starts an output of any length. It fails, naming the byte, if the grammar needs one that
    /// the vocabulary has no token for.
    pub fn new(vocabulary: &Vocabulary, grammar: &Grammar) -> Result<Self> {
        Self::with_options(vocabulary, grammar, &MatcherOptions::default())
    }

    /// Starts an output. If none is known to fit in `max_tokens`, the error says how many
    /// tokens one needs.
    pub fn with_options(
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        options: &MatcherOptions,
    ) -> Result<Self> {
        let own_ends = options.eos_token_ids.as_deref().map(|ids| vocabulary.with_end_tokens(ids));
        let own_ends = own_ends.transpose()?;
        let vocabulary = own_ends.as_ref().unwrap_or(vocabulary);
        match grammar.language() {
            Language::Regular(regular) => {
                let (inner, tokens) =
                    (regular.clone(), special_tokens_in(&regular.expr, vocabulary));
                if tokens.is_empty() {
                    return Self::over(inner, vocabulary, options);
                }
                let spelt_out = SpeltOut { inner, tokens, vocabulary: vocabulary.clone() };
                Self::over(Arc::new(spelt_out), vocabulary, options)
            }
            Language::ContextFree(language) => {
                let matcher = Self::over(language.parser(vocabulary)?, vocabulary, options)?;
                let recording = Recording::new(language, vocabulary, options.prefix.len());
                Ok(Self { recording: recording.map(Box::new), ..matcher })
            }
            Language::Json(schema) => Self::over(
                Arc::new(json::Machine::new(schema.clone(), vocabulary)?),
                vocabulary,
                options,
            ),
        }
    }

    fn over<R>(inner: Arc<R>, vocabulary: &Vocabulary, options: &MatcherOptions) -> Result<Self>
    where
        R: Recognizer<State: Send + Sync> + Send + Sync + 'static,
    {
        let progress: Box<dyn Progress> = if options.prefix.is_empty() {
            Box::new(Cursor::new(inner, vocabulary, options.max_tokens)?)
        } else {
            let prefixed = Arc::new(Prefixed { prefix: options.prefix.clone(), inner });
            Box::new(Cursor::new(prefixed, vocabulary, options.max_tokens)?)
        };
        Ok(Self { progress, mask_words: vocabulary.mask_words(), recording: None })
    }

    /// Writes the next mask: bit `t & 31` of word `t >> 5` is 1 if token `t` may come next.
    ///
    /// The row needs [`Vocabulary::mask_words`] words; any more are zeroed. End tokens are allowed
    /// exactly when the text is complete, and are all that a finished matcher allows. If a step
    /// reaches a limit, the row allows nothing and the matcher can still be rolled back.
    #[inline]
    pub fn fill_bitmask(&mut self, row: &mut [u32]) -> Result<()> {
        let words = self.without_padding(row)?;
        self.progress.fill(words).inspect_err(|_| words.fill(0))
    }

    /// Writes the mask that there would be with no `max_tokens`.
    ///
    /// A sampler can tell from it whether the limit overrules the model. Draw from this mask, and
    /// offer the token to [`Matcher::accept_token`]. Only the limit can refuse it. If it does, draw
    /// again from [`Matcher::fill_bitmask`], and report that the output was closed early. The two
    /// draws together have the distribution of one draw from the second mask.
    pub fn fill_bitmask_without_budget(&self, row: &mut [u32]) -> Result<()> {
        let words = self.without_padding(row)?;
        self.progress.fill_without_budget(words).inspect_err(|_| words.fill(0))
    }

    /// Zeroes the words that stand for no token, and gives the others.
    #[inline]
    fn without_padding<'a>(&self, row: &'a mut [u32]) -> Result<&'a mut [u32]> {
        let (given, needed) = (row.len(), self.mask_words);
        let Some((words, padding)) = row.split_at_mut_checked(needed) else {
            let message = format!("the mask has {given} words, but the vocabulary needs {needed}");
            return Err(Error::new(ErrorKind::Argument, message));
        };
        padding.fill(0);
        Ok(words)
    }

    /// Appends a token if the mask allows it. `false` or an error changes nothing.
    #[inline]
    pub fn accept_token(&mut self, token: TokenId) -> Result<bool> {
        let is_accepted = self.progress.accept(token)?;
        if is_accepted && let Some(recording) = &mut self.recording {
            recording.tokens.push(token);
        }
        Ok(is_accepted)
    }

    /// How many of these tokens, from the first on, would be accepted.
    pub fn validate_tokens(&self, tokens: &[TokenId]) -> Result<usize> {
        self.progress.validate(tokens)
    }

    /// Takes back the last `count` tokens, end tokens included.
    pub fn rollback(&mut self, count: usize) -> Result<()> {
        self.progress.rollback(count)?;
        if let Some(recording) = &mut self.recording {
            recording.tokens.pop(count);
        }
        Ok(())
    }

    /// An independent matcher at the same place. It costs the same at any length.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self {
            progress: self.progress.fork(),
            mask_words: self.mask_words,
            recording: self.recording.clone(),
        }
    }

    /// The tokens that the grammar forces next, never with an end token. A tail that a longer
    /// token could replace is held back.
    ///
    /// They are split by the vocabulary's [`encode`](crate::VocabularyOptions::encode). Without
    /// one the longest token is taken each time, which is valid but may be a split that the
    /// model has seldom seen.
    pub fn forced_tokens(&self) -> Result<Vec<TokenId>> {
        self.progress.forced_tokens()
    }

    pub(crate) fn forced_text(&self) -> Result<Vec<u8>> {
        self.progress.forced_text()
    }

    /// Whether the text so far is in the language, so that an end token may follow.
    pub fn is_complete(&self) -> bool {
        self.progress.is_complete()
    }

    /// Whether an end token was accepted.
    pub fn is_finished(&self) -> bool {
        self.progress.is_finished()
    }

    /// The tokens that end this output, in ascending order.
    pub fn eos_token_ids(&self) -> &[TokenId] {
        self.progress.eos_token_ids()
    }

    /// Whether `max_tokens` may remove a token from the next mask. If not, that mask is the same
    /// as [`Matcher::fill_bitmask_without_budget`]'s.
    pub fn is_near_limit(&self) -> bool {
        self.progress.is_near_limit()
    }

    /// Whether `max_tokens` has removed a token from a mask of this output. A matcher sees no
    /// logits, so it cannot say whether the model wanted that token: see
    /// [`Matcher::fill_bitmask_without_budget`].
    pub fn budget_shaped(&self) -> bool {
        self.progress.budget_shaped()
    }

    /// Where the next token falls: a JSON pointer into the output, or a rule's name.
    pub fn place(&self) -> String {
        self.progress.place()
    }

    /// What the grammar's rules with a `capture` have matched, in the order in which they ended.
    /// An unfinished output has those that it has gone past. Each call parses the output again.
    ///
    /// ```
    /// use maskwright::{Grammar, Matcher, Vocabulary, VocabularyOptions};
    ///
    /// let vocabulary = Vocabulary::from_bytes(["#", "7", "</s>"], &VocabularyOptions::new([2]))?;
    /// let grammar = Grammar::lark("start: \"#\" number\nnumber[capture]: /7+/")?;
    /// let mut matcher = Matcher::new(&vocabulary, &grammar)?;
    /// for token in [0, 1, 1] {
    ///     assert!(matcher.accept_token(token)?);
    /// }
    /// let captures = matcher.captures()?;
    /// assert_eq!((captures[0].name(), captures[0].text()), ("number", "77"));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn captures(&self) -> Result<Vec<Capture>> {
        self.recording.as_ref().map_or(Ok(Vec::new()), |recording| recording.captures())
    }
}

impl Clone for Matcher {
    fn clone(&self) -> Self {
        self.fork()
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Matcher")
            .field("place", &self.place())
            .field("state", &format_args!("{}", self.progress.describe()))
            .field("is_complete", &self.is_complete())
            .finish_non_exhaustive()
    }
}
