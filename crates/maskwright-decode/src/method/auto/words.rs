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
    message: String,
    /// In lower case.
    text: String,
    words: HashSet<String>,
    stems: HashSet<String>,
}

impl UserWords {
    pub fn new(message: &str) -> Self {
        let text = message.to_lowercase();
        let (words, stems) = (words(&text), stems(&text));
        let (words, stems) = (words.into_iter().collect(), stems.into_iter().collect());
        Self { message: message.into(), text, words, stems }
    }

    pub(super) fn message(&self) -> &str {
        &self.message
    }

    /// The line that says what to do with the rest, for an answer's `key`. It is empty unless that
    /// is plain, since the wrong line would hold the answer.
    ///
    /// It is the whole first paragraph. It ends in a colon, or is a question that names the key, as
    /// `What is the topic of this article?` does for `topic`.
    pub(super) fn instruction(&self, key: &str) -> &str {
        const SHORTEST_NAME: usize = 3;
        let mut lines = self.message.trim().lines().map(str::trim);
        let (Some(first), Some("")) = (lines.next(), lines.next()) else { return "" };
        let is_named = |word: &String| word.len() >= SHORTEST_NAME && words(first).contains(word);
        let asks_for_key = first.ends_with('?') && words(key).iter().any(is_named);
        if asks_for_key || first.ends_with(':') { first } else { "" }
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        self.text.contains(&text.to_lowercase())
    }

    pub(super) fn repeats(&self, text: &str) -> bool {
        self.text.matches(&text.to_lowercase()).nth(1).is_some()
    }

    /// Whether the message has the text, or one of its longer words in some form.
    pub(super) fn mentions(&self, text: &str) -> bool {
        self.contains(text) || stems(text).iter().any(|stem| self.has_stem(stem))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_is_found_only_where_it_is_plain() {
        for (message, instruction) in [
            ("Which topic?\n\nThe match ended 2-0.", "Which topic?"),
            ("\r\nWhich TOPIC? \r\n\r\nWe won.\r\n", "Which TOPIC?"),
            ("Classify this:\n\nOn another topic, we won.", "Classify this:"),
            ("Which topic? The match ended 2-0.", ""),
            ("Who won?\n\nClassify that.", ""),
            ("Classify this.\n\nIs sport a topic here?", ""),
            ("Topic: sport\nScore: 2-0\n\nExtract it.", ""),
        ] {
            assert_eq!(UserWords::new(message).instruction("main_topic"), instruction, "{message}");
        }
    }
}
