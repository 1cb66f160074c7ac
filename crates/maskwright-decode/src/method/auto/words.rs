//! The user's last message, as the rules search it for what a model has written.

use std::collections::HashSet;

/// A text's words in lower case. `getStocks` has two.
pub(super) fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower_case) = (String::new(), false);
    for letter in text.chars() {
        spaced.extend((follows_lower_case && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower_case = letter.is_lowercase();
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).map(String::from).collect()
}

/// The beginnings of its longer words, which `stock` and `stocks` have in common.
pub(super) fn stems(text: &str) -> Vec<String> {
    const LETTERS: usize = 4;
    let longer = words(text).into_iter().filter(|word| word.chars().count() >= LETTERS);
    longer.map(|word| word.chars().take(LETTERS).collect()).collect()
}

/// Every search ignores case.
#[derive(Default)]
pub(crate) struct UserWords {
    text: String,
    words: HashSet<String>,
    stems: HashSet<String>,
}

impl UserWords {
    pub fn new(message: &str) -> Self {
        let text = message.to_lowercase();
        let (words, stems) = (words(&text), stems(&text));
        Self { text, words: words.into_iter().collect(), stems: stems.into_iter().collect() }
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        self.text.contains(&text.to_lowercase())
    }

    /// For one of a text's [`words`].
    pub(super) fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// For one of a text's [`stems`].
    pub(super) fn has_stem(&self, stem: &str) -> bool {
        self.stems.contains(stem)
    }

    pub(super) fn has_numbers(&self) -> bool {
        self.text.contains(char::is_numeric)
    }
}
