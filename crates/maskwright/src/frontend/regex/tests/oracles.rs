//! The independent engines. Each gives `None` for a pattern that it cannot read.

use std::io::Write;
use std::process::{Command, Stdio};

/// A pattern, and texts to try it on.
pub type Case = (String, Vec<String>);
pub type Verdicts = Vec<Option<Vec<bool>>>;

/// A leading `(?ims)` becomes flags. The search is written out, because V8's own also tries
/// between the halves of a surrogate pair.
const SEARCH: &str = r#"
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(([pattern, texts]) => {
  const [, flags = "", source] = pattern.match(/^(?:\(\?([ims]+)\))?([^]*)$/);
  try { new RegExp(source, "u" + flags); } catch { return null; }
  const search = new RegExp(`[^]*?(?:${source})`, "uy" + flags);
  return texts.map((text) => { search.lastIndex = 0; return search.test(text); });
})));
"#;

/// Whether V8 finds the pattern in each text, under the `u` flag.
pub fn ecma(cases: &[Case]) -> Verdicts {
    let mut node = Command::new("node");
    let node = node.args(["-e", SEARCH]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut node = node.spawn().expect("these tests need Node.js on the PATH");
    node.stdin.take().unwrap().write_all(&serde_json::to_vec(cases).unwrap()).unwrap();
    serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap()
}

/// Whether the `regex` crate matches the whole of each text.
pub fn rust(cases: &[Case]) -> Verdicts {
    let judge = |(pattern, texts): &Case| {
        regex_syntax::parse(pattern).ok()?;
        let regex = regex::Regex::new(&format!(r"\A(?:{pattern})\z")).ok()?;
        Some(texts.iter().map(|text| regex.is_match(text)).collect())
    };
    cases.iter().map(judge).collect()
}
