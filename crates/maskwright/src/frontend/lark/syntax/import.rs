//! Reads other grammars: ours and the caller's for `%import`, and the caller's for `@name`.
//!
//! The caller's are the options' resources. No file is ever opened.

use super::reader::{Change, DEPTH_OF_A_GRAMMAR, File, Reader};
use super::{Definition, Form, Name, Scope};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::{Source, Span};
use crate::frontend::lark::dialect::{Clue, LarkDialect};

impl<'a> Reader<'a, '_> {
    /// Reads the rest of `%import a.b.NAME`, `%import a.b.NAME -> ALIAS` or `%import a.b (X, Y)`.
    pub fn import(&mut self, depth: usize) -> Result<()> {
        // A leading dot means "beside this file", and here every grammar is beside every other.
        self.eat(".");
        let mut path = vec![self.name()?];
        while self.eat(".") {
            self.source.count_item()?;
            path.push(self.name()?);
        }
        let imports = if self.eat("(") {
            self.list(")", |reader| reader.name().map(|(name, span)| (name, name, span)))?
        } else if path.len() > 1
            && let Some((name, span)) = path.pop()
        {
            vec![(if self.eat("->") { self.name()?.0 } else { name }, name, span)]
        } else {
            return Err(self.source.expected("`.` and a name, or names in brackets"));
        };
        let module = Vec::from_iter(path.iter().map(|(part, _)| part.text)).join(".");
        let namespace = self.module(module, path[0].1.start..path[path.len() - 1].1.end, depth)?;
        for (alias, name, span) in imports {
            self.adopt(Name { namespace, ..name }, alias, span)?;
        }
        Ok(())
    }

    /// Makes a definition of another grammar this one's, under the name `alias`.
    fn adopt(&mut self, name: Name<'a>, alias: Name<'a>, span: Span) -> Result<()> {
        let undefined = || self.definitions.undefined(self.source, name, &span);
        let (home, _) = self.definitions.get(name).ok_or_else(undefined)?;
        if home == alias {
            return Ok(());
        }
        let definition = if home.namespace == alias.namespace {
            // It was imported before, under another name.
            let body = self.expression(Form::Name(home, Vec::new()), span.start);
            Definition { body: Some(body), ..self.blank_definition() }
        } else {
            self.definitions.moved.insert(home, alias);
            self.definitions.named.remove(&home).unwrap_or_default()
        };
        self.define(alias, span, definition, Change::New)
    }

    /// The namespace of a module, which is read once for each grammar that imports it.
    fn module(&mut self, module: String, span: Span, depth: usize) -> Result<u32> {
        let key = (Some(self.file.namespace), module);
        if let Some(&known) = self.modules.get(&key) {
            return Ok(known);
        }
        let module = &key.1;
        if self.open_modules.contains(module) {
            let message = format!("`{module}` imports itself");
            return Err(self.source.error(ErrorKind::Invalid, span, &message));
        }
        let file_name = format!("{}.lark", module.replace('.', "/"));
        let supplied = self.resource(module).or_else(|| self.resource(&file_name));
        let text = supplied.or_else(|| library(module, self.dialect));
        let text = text.ok_or_else(|| self.missing(module, file_name, span.clone()))?;
        if supplied.is_none() && module != "common" {
            self.note(Clue::NeedsLark, "an import of lark's own terminals", span.start);
        }
        let (namespace, is_library) = (self.new_namespace(), supplied.is_none());
        self.open_modules.push(module.clone());
        let file = File { namespace, is_library, ..self.file.clone() };
        self.read_file(module, text, file, span, depth)?;
        self.open_modules.pop();
        self.modules.insert(key, namespace);
        Ok(namespace)
    }

    /// Reads `@name`, which stands for a whole supplied grammar or schema.
    pub fn supplied_grammar(&mut self, depth: usize) -> Result<Form<'a>> {
        let start = self.source.offset;
        self.source.take();
        let name = self.name()?.0.text;
        self.note(Clue::NeedsLlguidance, "`@`", start);
        let span = start..self.source.offset;
        let text = self.resource(name);
        let text = text.ok_or_else(|| self.missing(name, name.to_owned(), span.clone()))?;
        if text.trim_start_matches('\u{FEFF}').trim_start().starts_with('{') {
            return Ok(Form::Json(text));
        }
        let key = (None, name.to_owned());
        let namespace = match self.modules.get(&key) {
            Some(&known) => known,
            None => {
                let file = self.nested_file();
                let namespace = file.namespace;
                // It is known before it is read, so grammars may refer to each other.
                self.modules.insert(key, namespace);
                self.read_file(name, text, file, span, depth).map(|()| namespace)?
            }
        };
        Ok(Form::Name(Name { namespace, ..Name::START }, Vec::new()))
    }

    /// A grammar inside the current one, with its own names and its own ignored text.
    pub fn nested_file(&mut self) -> File {
        self.definitions.scopes.push(Scope { parent: self.file.scope, ..Scope::default() });
        let scope = self.definitions.scopes.len() - 1;
        File { namespace: self.new_namespace(), scope, ..self.file.clone() }
    }

    fn new_namespace(&mut self) -> u32 {
        self.namespaces += 1;
        self.namespaces - 1
    }

    fn read_file(
        &mut self,
        name: &str,
        text: &'a str,
        file: File,
        span: Span,
        depth: usize,
    ) -> Result<()> {
        let (source, current) = (self.source, self.current);
        let file = File { imported_at: Some(self.place(span.clone())), ..file };
        let outer = std::mem::replace(&mut self.file, file);
        let mut read = || {
            source.check_depth(depth + DEPTH_OF_A_GRAMMAR)?;
            self.work.spend_ticks(text.len())?;
            self.source = Source::new(text, &self.options.limits)?;
            self.lines(depth + DEPTH_OF_A_GRAMMAR)?;
            self.expect_end()
        };
        read().map_err(|error| source.quote(name, &error, span))?;
        (self.source, self.current, self.file) = (source, current, outer);
        Ok(())
    }

    fn resource(&self, name: &str) -> Option<&'a str> {
        let mut resources = self.options.resources.iter();
        resources.rfind(|(known, _)| known == name).map(|(_, text)| &**text)
    }

    fn missing(&self, name: &str, resource: String, span: Span) -> Error {
        let message = format!("no grammar named `{name}` was supplied");
        let error = self.source.error(ErrorKind::UnresolvedReference, span, &message);
        error.with_help(format!("pass its text as the resource `{resource}`"))
    }
}

fn library(module: &str, dialect: LarkDialect) -> Option<&'static str> {
    Some(match (module, dialect) {
        ("common", LarkDialect::Lark) => include_str!("../library/common.lark"),
        ("common", LarkDialect::Llguidance) => {
            concat!(
                include_str!("../library/common.lark"),
                include_str!("../library/llguidance.lark")
            )
        }
        ("python", _) => include_str!("../library/python.lark"),
        ("unicode", _) => include_str!("../library/unicode.lark"),
        _ => return None,
    })
}
