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

const FULL_MATCH: &str = r#"
import json, re, sys, warnings
warnings.simplefilter("ignore")
def judge(pattern, texts):
    try:
        compiled = re.compile(pattern)
    except re.error:
        return None
    return [bool(compiled.fullmatch(text)) for text in texts]
print(json.dumps([judge(*case) for case in json.load(sys.stdin.buffer)]))
"#;

fn ask(program: &str, arguments: [&str; 2], cases: &[Case]) -> Verdicts {
    let mut command = Command::new(program);
    let command = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|_| panic!("these tests need `{program}`"));
    child.stdin.take().unwrap().write_all(&serde_json::to_vec(cases).unwrap()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

/// Whether V8 finds the pattern in each text, under the `u` flag.
pub fn ecma(cases: &[Case]) -> Verdicts {
    ask("node", ["-e", SEARCH], cases)
}

/// Whether Python's `re` matches the whole of each text.
pub fn python(cases: &[Case]) -> Verdicts {
    ask("python3", ["-c", FULL_MATCH], cases)
}

/// Whether the `regex` crate finds the pattern in each text, as Pydantic asks.
pub fn rust_search(cases: &[Case]) -> Verdicts {
    let judge = |(pattern, texts): &Case| {
        let regex = regex::Regex::new(pattern).ok()?;
        Some(texts.iter().map(|text| regex.is_match(text)).collect())
    };
    cases.iter().map(judge).collect()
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
