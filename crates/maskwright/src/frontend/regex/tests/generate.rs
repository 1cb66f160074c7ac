//! Random patterns, and texts over the characters that they mention.

use fastrand::Rng;

/// The pieces of one dialect, each list separated by spaces.
pub struct Pieces {
    pub atoms: &'static str,
    pub assertions: &'static str,
    pub groups: &'static str,
    pub lookarounds: &'static str,
    pub quantifiers: &'static str,
}

pub const ECMA: Pieces = Pieces {
    atoms: r"a a a b b k K - _ 1 é 😀 . \d \D \w \W \s \S \n \r \t \x61 \u00e9 \u{1F600} \ud83d\ude00
        \cJ \. \/ [ab] [^a] [a-k] [^] [] [\d-] [\w\s] [^\W_] [\b] [é-😀] \p{L} \p{Lu} \P{Ll}
        \p{Script=Greek} [^\p{L}\d]",
    assertions: r"^ ^ $ $ \b \B",
    groups: "( (?:",
    lookarounds: "(?= (?! (?<= (?<!",
    quantifiers: QUANTIFIERS,
};

pub const RUST: Pieces = Pieces {
    atoms: r"a a a b b k K - _ 1 é 😀 . \d \D \w \W \s \S \n \r \x61 \u{e9} \. [ab] [^a] [a-k] [\d-]
        [\w&&[^a]] [a-k--b] [a-k~~b1] [[:upper:]] [[:^alpha:]] [^\D] \pL \p{Lu} \P{Greek} (?-u:\w)",
    assertions: r"^ $ \A \z \b \B \b{start} \b{end} \b{start-half} \b{end-half} (?-u:\b) (?-u:\B)",
    groups: "( ( (?: (?: (?i: (?s: (?m: (?mR: (?x: (?U: ((?i)",
    lookarounds: "",
    quantifiers: QUANTIFIERS,
};

/// Python's `$` also matches before a final line feed, and its `\B` not in an empty text. Neither
/// is copied, so neither is here. It reads only lookbehinds of one width, so some are spelt out.
pub const PYTHON: Pieces = Pieces {
    atoms: r"a a a b b k K - _ 1 é . \d \D \w \W \s \S \n \x61 \141 \u00e9 \U0001F600 \é \. \< \> { } {a}
        {} ] [ab] [^a] [a-k] [\d-] [^[\]] [][] [^[] [^]] [\b] [\0-\11] [+--] [&&] [#a] [^\W_] (?#[)a",
    assertions: r"^ \A \Z \b (?<=a) (?<!a) (?<![ab]-) (?<=ab|ba) (?<=\ba) (?<!^a) (?<=a(?!b)) [ab]*+ a{1,2}+",
    groups: "( (?: (?: (?i: (?s: (?m: (?a: (?ai:",
    lookarounds: "(?= (?! (?<= (?<!",
    quantifiers: "* * + ? ? *? {2} {1,} {,2} {,} {,1}?",
};

const QUANTIFIERS: &str = "* * + ? ? *? +? {2} {0} {1,} {0,2} {1,3}?";

/// Has no digit beyond ASCII, since there `\d` differs from the `regex` crate's on purpose.
const CHARACTERS: &str =
    "aaaaaabbbb[]{}<>kK\u{212a}-_1. \n\r\té\u{3a9}😀\u{8}\u{85}\u{2028}\u{feff}";

fn word(rng: &mut Rng, list: &'static str) -> Option<&'static str> {
    rng.choice(list.split_whitespace().collect::<Vec<_>>())
}

impl Pieces {
    pub fn pattern(&self, rng: &mut Rng, depth: u32) -> String {
        let branches = if rng.u8(..4) == 0 { 2 } else { 1 };
        let mut branch = |_| (0..rng.u8(..4)).map(|_| self.term(rng, depth)).collect::<String>();
        (0..branches).map(&mut branch).collect::<Vec<_>>().join("|")
    }

    fn term(&self, rng: &mut Rng, depth: u32) -> String {
        let enclosed = |rng: &mut Rng, openings| {
            word(rng, openings).map(|open| format!("{open}{})", self.pattern(rng, depth - 1)))
        };
        let atom = match rng.u8(..if depth == 0 { 6 } else { 10 }) {
            0 => return word(rng, self.assertions).unwrap().to_owned(),
            1..6 => word(rng, self.atoms).unwrap().to_owned(),
            6 => return enclosed(rng, self.lookarounds).unwrap_or_default(),
            _ => enclosed(rng, self.groups).unwrap(),
        };
        let quantifier = word(rng, self.quantifiers);
        atom + quantifier.filter(|_| rng.bool()).unwrap_or_default()
    }
}

pub fn text(rng: &mut Rng) -> String {
    let characters: Vec<char> = CHARACTERS.chars().collect();
    (0..rng.u8(..5)).map(|_| characters[rng.usize(..characters.len())]).collect()
}

/// Punctuation in any order, which is seldom a well-formed pattern.
pub fn noise(rng: &mut Rng) -> String {
    let pieces = r"( ) (? [ ] [^ { } {1 , | * + ? \ \ - ^ $ . : = ! < > a k p u x c i 0 1 9 é 😀";
    (0..rng.u8(1..9)).map(|_| word(rng, pieces).unwrap()).collect()
}
