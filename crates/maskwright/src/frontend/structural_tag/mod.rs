//! Reads structural tags: the JSON in which vLLM and SGLang describe a whole turn.
//!
//! The nodes are those of XGrammar's format. Every string in one is a marker, so special tokens
//! may stand in it.

mod dispatch;
mod styles;

use std::borrow::Cow;

use crate::base::document::{Document, Kind, Value};
use crate::base::error::{ErrorKind, Result};
use crate::frontend::builder::Builder;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::frontend::{gbnf, json_schema, lark, regex};
use crate::recognizer::network::tokens::TokenChoice;
use crate::{Grammar, JsonSchemaOptions};

/// Each type of node, with its fields.
const NODES: [(&str, &[&str]); 21] = [
    ("const_string", &["value"]),
    ("json_schema", &["json_schema", "style", "any_order", "max_whitespace_cnt", "excludes"]),
    ("qwen_xml_parameter", &["json_schema"]),
    ("regex", &["pattern"]),
    ("grammar", &["grammar", "syntax"]),
    ("any_text", &["excludes", "max_tokens", "max_chars"]),
    ("token", &["token"]),
    ("exclude_token", &["exclude_tokens"]),
    ("any_tokens", &["exclude_tokens", "max_tokens"]),
    ("sequence", &["elements"]),
    ("or", &["elements"]),
    ("optional", &["content"]),
    ("plus", &["content"]),
    ("star", &["content"]),
    ("repeat", &["content", "min", "max"]),
    ("tag", &["begin", "content", "end"]),
    ("tags_with_separator", &["tags", "separator", "at_least_one", "stop_after_first"]),
    ("triggered_tags", &["triggers", "tags", "excludes", "at_least_one", "stop_after_first"]),
    (
        "token_triggered_tags",
        &["trigger_tokens", "tags", "exclude_tokens", "at_least_one", "stop_after_first"],
    ),
    ("dispatch", &["rules", "loop", "excludes"]),
    ("token_dispatch", &["rules", "loop", "exclude_tokens"]),
];

/// Reads a tag in either form: `structures` with `triggers`, or a tree under `format`.
pub(crate) fn compile(json: &str, options: &JsonSchemaOptions) -> Result<Grammar> {
    let document = Document::parse(0, "", json, &options.limits)?;
    let (root, mut reader) =
        (document.root(), Reader { builder: Builder::new(options.limits), options });
    // Hosts leave a model's own markers inside free text and regexes, as XGrammar allows.
    reader.builder.special_tokens_in_text = true;
    let whole = match root.field("structures") {
        Some(_) => reader.structures(root)?,
        None => reader.node(root.required("format")?, &Ends::default())?,
    };
    reader.builder.into_grammar(&whole)
}

struct Reader<'a> {
    builder: Builder,
    options: &'a JsonSchemaOptions,
}

/// What ends the nearest tag around a node, and so cannot be in its free text.
#[derive(Default)]
struct Ends<'a> {
    texts: Vec<Cow<'a, str>>,
    token: Option<Value<'a>>,
}

impl<'a> Ends<'a> {
    fn excluded_texts(&self, node: Value<'a>) -> Result<Vec<Cow<'a, str>>> {
        let all = node.texts("excludes")?.into_iter().chain(self.texts.iter().cloned());
        Ok(all.filter(|text| !text.is_empty()).collect())
    }

    fn excluded_tokens(&self, node: Value<'a>) -> Result<Vec<Value<'a>>> {
        Ok(node.list("exclude_tokens")?.into_iter().chain(self.token).collect())
    }
}

impl<'a> Reader<'a> {
    fn node(&mut self, node: Value<'a>, ends: &Ends<'a>) -> Result<Part> {
        let name = node.required("type")?;
        let Some(&(kind, fields)) = NODES.iter().find(|known| known.0 == name.lossy_text()) else {
            return Err(name.unknown("type of node", NODES.iter().map(|known| known.0)));
        };
        node.expect_only(&[fields, &["type"]].concat(), &mut self.builder.warnings);
        match kind {
            "sequence" | "or" => {
                let parts = node.required("elements")?.items()?.map(|item| self.node(item, ends));
                let parts = parts.collect::<Result<Vec<Part>>>()?;
                Ok(if kind == "or" { Part::choice(parts) } else { Part::sequence(parts) })
            }
            "optional" | "plus" | "star" | "repeat" => {
                let (min, max) = bounds(kind, node)?;
                Ok(self.node(node.required("content")?, ends)?.repeat(min, max))
            }
            "tag" => self.tag(node),
            "tags_with_separator" => self.separated(node),
            "triggered_tags" | "token_triggered_tags" => {
                self.triggered(node, kind == "triggered_tags", ends)
            }
            "dispatch" | "token_dispatch" => self.dispatch(node, kind == "dispatch", ends),
            _ => self.leaf(kind, node, ends),
        }
    }

    // Apart from `node`, so that nesting takes little stack.
    #[inline(never)]
    fn leaf(&mut self, kind: &str, node: Value<'a>, ends: &Ends<'a>) -> Result<Part> {
        let count = |name| node.field(name).map(Value::count).transpose();
        match kind {
            "const_string" => Ok(Part::marker(&node.required("value")?.exact_text()?)),
            "regex" => {
                let source = node.required("pattern")?;
                let regex = regex::compile(&source.exact_text()?, &self.options.limits);
                self.builder.embed_at("", source, regex)
            }
            "grammar" => self.grammar(node),
            "any_text" => {
                let excluded = ends.excluded_texts(node)?;
                let excluded = &Vec::from_iter(excluded.iter().map(|text| &**text));
                let (max_tokens, max_characters) = (count("max_tokens")?, count("max_chars")?);
                self.builder.free_text(
                    "text",
                    FreeText { excluded, before: "", max_tokens, max_characters },
                )
            }
            "token" => self.tokens(&[node.required("token")?], false),
            "exclude_token" => self.tokens(&ends.excluded_tokens(node)?, true),
            "any_tokens" => {
                Ok(self.tokens(&ends.excluded_tokens(node)?, true)?.repeat(0, count("max_tokens")?))
            }
            "qwen_xml_parameter" => self.styled(node, "qwen_xml"),
            _ => self.styled(node, "json"),
        }
    }

    fn grammar(&mut self, node: Value<'a>) -> Result<Part> {
        let source = node.required("grammar")?;
        let grammar = match node.field("syntax").filter(|syntax| syntax.lossy_text() != "ebnf") {
            None => gbnf::compile(&source.exact_text()?, &self.options.limits),
            Some(syntax) if syntax.lossy_text() == "lark" => {
                lark::compile(&source.exact_text()?, self.options)
            }
            Some(other) => return Err(other.unknown("syntax", ["ebnf", "lark"].into_iter())),
        };
        self.builder.embed_at("", source, grammar)
    }

    /// A schema that is `null` allows any JSON. One that is left out is a mistake.
    fn schema(
        &mut self,
        node: Value<'a>,
        field: &str,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        if node.member(field).is_some_and(|schema| schema.kind() == Kind::Null) {
            return self.builder.embed("", &json_schema::compile("true", options)?);
        }
        self.builder.schema_at(node.required(field)?, options)
    }

    /// One token, by id or by name, from the list or from all the others.
    fn tokens(&mut self, list: &[Value<'a>], negated: bool) -> Result<Part> {
        let mut choice = TokenChoice { negated, ..TokenChoice::default() };
        for &token in list {
            match token.kind() {
                Kind::String => choice.names.push(token.exact_text()?.into()),
                _ => choice.ids.push(token.count()?..=token.count()?),
            }
        }
        self.builder.tokens(choice).map(Part::symbol)
    }

    fn tag(&mut self, tag: Value<'a>) -> Result<Part> {
        let begin = match tag.required("begin")? {
            begin if begin.kind() == Kind::Object => {
                self.tokens(&[begin.required("token")?], false)?
            }
            begin => Part::marker(&begin.exact_text()?),
        };
        let (end, mut ends) = (tag.required("end")?, Ends::default());
        match end.kind() {
            Kind::Object => ends.token = Some(end.required("token")?),
            Kind::Array => ends.texts = tag.texts("end")?,
            _ => ends.texts.push(end.exact_text()?),
        }
        let content = self.node(tag.required("content")?, &ends)?;
        let end = match ends.token {
            Some(token) => self.tokens(&[token], false)?,
            None => Part::choice(ends.texts.iter().map(|end| Part::marker(end))),
        };
        Ok(Part::sequence([begin, content, end]))
    }

    fn separated(&mut self, node: Value<'a>) -> Result<Part> {
        let tags = node.required("tags")?.items()?.map(|tag| self.tag(tag));
        let tags = Part::choice(tags.collect::<Result<Vec<Part>>>()?);
        let mut list = Part::symbol(self.builder.shared(&tags)?);
        if node.flag("stop_after_first")? != Some(true) {
            let separator = Part::marker(&node.required("separator")?.exact_text()?);
            list = Part::sequence([list.clone(), Part::sequence([separator, list]).star()]);
        }
        Ok(if node.flag("at_least_one")? == Some(true) { list } else { list.optional() })
    }
}

fn bounds(kind: &str, node: Value<'_>) -> Result<(u32, Option<u32>)> {
    match kind {
        "optional" => Ok((0, Some(1))),
        "plus" => Ok((1, None)),
        "star" => Ok((0, None)),
        _ => match (node.required("min")?.count()?, node.required("max")?) {
            (min, max) if max.node().text == "-1" => Ok((min, None)),
            (min, max) if max.count()? >= min => Ok((min, Some(max.count()?))),
            (_, max) => Err(max.error(ErrorKind::Invalid, "`max` is less than `min`")),
        },
    }
}
