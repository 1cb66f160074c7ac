//! Compiles a JSON Schema from files: JSON or YAML, with the local files that it refers to.
//!
//! The engine reads no files. It names a reference that it lacks, and is called again with that
//! file. Nothing is ever fetched from the network.

use std::path::{Path, PathBuf};

use maskwright::{Constraint, Grammar, Options};
use serde_json::{Value, json};
use url::Url;

use crate::report::{Message, Result};
use crate::source::{Source, is_standard_input};
use crate::yaml;

/// A file, and the JSON that the engine is given for it.
#[derive(Clone)]
pub struct Document {
    pub source: Source,
    pub json: String,
    uri: Url,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?.with_unix_lines();
        if source.text.trim().is_empty() {
            return Err(Message::new(format!("{} is empty", source.name)).into());
        }
        let is_json = match path.extension().map(|end| end.to_ascii_lowercase()) {
            Some(end) if end == "yaml" || end == "yml" => false,
            Some(end) if end == "json" => true,
            _ => source.text.trim_start().starts_with(['{', '[']),
        };
        let json = if is_json { source.text.clone() } else { yaml::to_json(&source)? };
        // References from standard input are relative to the working directory.
        let path = if is_standard_input(path) { Path::new("stdin") } else { path };
        let uri = std::path::absolute(path).ok().and_then(|path| Url::from_file_path(path).ok());
        // Parsing resolves `..`, as the engine does in the references that must match this.
        let uri = uri.and_then(|uri| Url::parse(uri.as_str()).ok());
        let uri =
            uri.ok_or_else(|| Message::new(format!("{} has no absolute path", source.name)))?;
        Ok(Self { source, json, uri })
    }

    /// The file for an address. One beside this document's own stands for a file beside it.
    fn local_path(&self, uri: &Url, base_uri: Option<&str>) -> Option<PathBuf> {
        if uri.scheme() == "file" {
            return uri.to_file_path().ok();
        }
        let root: Value = serde_json::from_str(&self.json).ok()?;
        let id = Url::parse(root["$id"].as_str().or(root["id"].as_str()).or(base_uri)?).ok()?;
        self.uri.join(&id.make_relative(uri)?).ok()?.to_file_path().ok()
    }

    /// Places an error. Spans count bytes of the JSON, so they say nothing about a YAML file.
    pub fn locate(&self, error: &maskwright::Error) -> Message {
        Message::from(error)
            .at(&self.source, error.span().filter(|_| self.json == self.source.text))
    }
}

/// A schema's file, then those that it has turned out to need.
pub struct Schema {
    documents: Vec<Document>,
    /// The part of the first file that is the schema, if not all of it.
    pointer: Option<String>,
}

impl Schema {
    /// Reads `FILE` or `FILE#/json/pointer`.
    pub fn read(argument: &Path) -> Result<Self> {
        let split =
            argument.to_str().filter(|_| !argument.exists()).and_then(|text| text.split_once("#/"));
        let (path, pointer) = match split {
            Some((path, pointer)) => (PathBuf::from(path), Some(format!("/{pointer}"))),
            None => (argument.into(), None),
        };
        Ok(Self { documents: vec![Document::read(&path)?], pointer })
    }

    pub fn source(&self) -> &Source {
        &self.documents[0].source
    }

    /// The constraint, with every file that it needs, and its grammar.
    pub fn compile(&mut self, options: &Options) -> Result<(Constraint, Grammar)> {
        loop {
            let (root, mut options) = (&self.documents[0], options.clone());
            let text = match &self.pointer {
                Some(pointer) => {
                    let mut target = root.uri.clone();
                    target.set_fragment(Some(pointer));
                    options.add_resource(root.uri.as_str(), &*root.json);
                    json!({"$ref": target.as_str()}).to_string()
                }
                None => root.json.clone(),
            };
            if self.pointer.is_none() && options.base_uri().is_none() {
                options.set("base_uri", root.uri.as_str())?;
            }
            for document in &self.documents[1..] {
                options.add_resource(document.uri.as_str(), &*document.json);
            }
            let constraint = Constraint { source: maskwright::Source::JsonSchema(text), options };
            let error = match constraint.compile() {
                Ok(grammar) => return Ok((constraint, grammar)),
                Err(error) => error,
            };
            let missing = error.missing_resource().and_then(|uri| Url::parse(uri).ok());
            let missing =
                missing.filter(|uri| self.documents.iter().all(|known| known.uri != *uri));
            let Some(uri) = missing else { return Err(root.locate(&error).into()) };
            let help = match root.local_path(&uri, constraint.options.base_uri()) {
                Some(path) if path.is_file() => {
                    self.documents.push(Document { uri, ..Document::read(&path)? });
                    continue;
                }
                Some(path) => format!("there is no file {}", path.display()),
                None => "nothing is fetched; save it as a file, and refer to it by its path".into(),
            };
            return Err(root.locate(&error).without_help().help(help).into());
        }
    }

    /// The schema on one line, then a line for each file that it refers to.
    pub fn in_full(&self) -> String {
        let compact = |document: &Document, pointer: Option<&str>| {
            let whole = serde_json::from_str::<Value>(&document.json).ok();
            let part = whole.as_ref().and_then(|whole| whole.pointer(pointer.unwrap_or_default()));
            part.map_or_else(|| document.json.clone(), Value::to_string)
        };
        let mut text = compact(&self.documents[0], self.pointer.as_deref());
        for document in &self.documents[1..] {
            let name = self.documents[0].uri.make_relative(&document.uri);
            let name = name.as_deref().unwrap_or(document.uri.as_str());
            text += &format!("\n{name}: {}", compact(document, None));
        }
        text
    }
}
