//! Folders are the layers, and imports only go down. Tests may import anything.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. `grammar.rs` and `tokenizer.rs` hold the public constructors.
const LAYERS: [&str; 10] = [
    "base",
    "vocabulary",
    "language",
    "recognizer",
    "frontend",
    "matcher",
    "turn",
    "tokenizer",
    "grammar",
    "constraint",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let pattern = regex::Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn height(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == layer)
}

/// The layer of what follows `crate::`, which is a layer or a name that `lib.rs` exports from one.
fn layer_of(name: &str) -> usize {
    let root = fs::read_to_string(source_folder().join("lib.rs")).unwrap();
    let exporter = || {
        let by_name = captures(&format!(r"pub use (\w+)::[^;]*\b{name}\b"), &root);
        let by_glob = captures(r"pub use (\w+)::\*", &root);
        height(by_name.first().or(by_glob.first())?)
    };
    height(name).or_else(exporter).unwrap_or_else(|| panic!("`{name}` is in no layer"))
}

/// What the file at `path`, from the source folder, takes from the layers above its own.
fn upward_imports(path: &Path, text: &str) -> Vec<String> {
    let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = without_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(lines).join("\n");

    let own_name = path.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
    let own = height(&own_name).unwrap_or_else(|| panic!("{own_name} is not a layer"));
    // So many `super`s lead to the crate's root too.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let root = format!("(?:crate::|(?:super::){{{depth}}})");

    let mut names = captures(&format!(r"\b{root}(\w+)"), &code);
    for list in captures(&format!(r"\b{root}\{{([^;]*)\}};"), &code) {
        names.extend(captures(r"(?:^|,)\s*(\w+)", &list));
    }
    names.retain(|name| layer_of(name) > own);

    // A call such as `Grammar::regex(..)` goes up to `grammar.rs` without any import.
    if Some(own) < height("grammar") {
        let constructors = fs::read_to_string(source_folder().join("grammar.rs")).unwrap();
        let public = captures(r"pub fn (\w+)", &constructors);
        let called = captures(r"\bGrammar::(\w+)", &code);
        names.extend(called.into_iter().filter(|name| public.contains(name)));
    }
    names
}

#[test]
fn no_layer_imports_one_above_it() {
    let mut faults = Vec::new();
    for file in rust_files(&source_folder()) {
        let path = file.strip_prefix(source_folder()).unwrap();
        let is_test = path.with_extension("").iter().any(|part| part == "tests");
        if !is_test && path != Path::new("lib.rs") {
            let names = upward_imports(path, &fs::read_to_string(&file).unwrap());
            faults.extend(names.iter().map(|name| format!("{} uses `{name}`", path.display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_way_of_importing_upward_is_seen() {
    let text = "use crate::recognizer::json::Schema;
        use crate::{Limits, Matcher, ToolFormat};
        use super::super::frontend::gbnf;
        // crate::turn, in a comment
        fn f() { crate::base::work::g(Grammar::regex(\"a\")) }";
    let found = upward_imports(Path::new("vocabulary/trie.rs"), text);
    assert_eq!(found, ["recognizer", "frontend", "Matcher", "ToolFormat", "regex"]);
}
