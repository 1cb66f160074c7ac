//! Turns a YAML schema into JSON that means what its author wrote.
//!
//! YAML guesses the type of an unquoted scalar from its spelling. In
//! `{type: string, enum: [01234, 1.10, true]}` it finds two numbers and a Boolean, none of which the
//! schema could then allow. So a member of `enum` or `const` takes its type from the schema, and
//! keeps its spelling. Numbers keep all their digits too.

use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use crate::report::{Message, Result};
use crate::source::Source;

/// Keywords whose keys are names, so that a property called `enum` is not taken for the keyword.
const NAME_MAPS: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "schemas"];
/// Keywords whose schemas describe the same value as the schema that holds them.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// How many schemas are visited in search of one `type`. References may form a cycle.
const MAX_VISITS: usize = 64;

type Node = Spanned<Content>;

enum Content {
    Text(String),
    Null,
    Boolean(bool),
    /// Its value as JSON, which has no infinities. A float's is rounded.
    Number(Option<String>),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// What a node is to the schema.
#[derive(Clone, Copy)]
enum Role<'a> {
    /// A schema, a list of them or any other keyword's value, and the `type` that it inherits.
    Schema(Option<Typed<'a>>),
    Names,
    /// The list of an `enum`.
    Members(Option<Typed<'a>>),
    /// A value that the output may have to equal, or a part of one.
    Member(Option<Typed<'a>>),
}

/// A schema that has a `type`.
#[derive(Clone, Copy)]
struct Typed<'a>(&'a Node);

impl Typed<'_> {
    fn allows(self, name: &str) -> bool {
        let is_named = |node: &Node| match &node.value {
            Content::Text(text) => text == name,
            _ => false,
        };
        let is_nullable = field(self.0, "nullable")
            .is_some_and(|flag| matches!(flag.value, Content::Boolean(true)));
        name == "null" && is_nullable
            || field(self.0, "type").is_some_and(|types| match &types.value {
                Content::List(names) => names.iter().any(is_named),
                _ => is_named(types),
            })
    }
}

pub fn to_json(source: &Source) -> Result<String> {
    let options = serde_saphyr::options! {
        // As in YAML 1.2 and OpenAPI, `no` and `on` are strings.
        strict_booleans: true,
        null_as_string: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
        // What aliases expand to counts against the budget, so many uses of one anchor are safe.
        budget: serde_saphyr::budget! {
            max_nodes: 1_000_000,
            max_events: 2_000_000,
            max_total_scalar_bytes: 16 << 20,
            enforce_alias_anchor_ratio: false,
        },
    };
    let root: Node = serde_saphyr::from_str_with_options(&source.text, options)
        .map_err(|cause| Message::new(format!("cannot read the YAML: {cause}")).at(source, None))?;
    Writer { source, root: &root }.write(&root, Role::Schema(None))
}

struct Writer<'a> {
    source: &'a Source,
    root: &'a Node,
}

impl<'a> Writer<'a> {
    fn write(&self, node: &'a Node, role: Role<'a>) -> Result<String> {
        match &node.value {
            Content::List(items) => {
                let role = match role {
                    Role::Members(typed) => Role::Member(typed),
                    Role::Member(_) => Role::Member(None),
                    role => role,
                };
                let items: Result<Vec<_>> =
                    items.iter().map(|item| self.write(item, role)).collect();
                Ok(format!("[{}]", items?.join(",")))
            }
            Content::Map(fields) => {
                let typed = match role {
                    Role::Schema(inherited) => self.find_type(node).or(inherited),
                    _ => None,
                };
                let fields = fields.iter().map(|(key, value)| {
                    let role = match (role, key.as_str()) {
                        (Role::Member(_), _) => Role::Member(None),
                        (Role::Schema(_), "enum") => Role::Members(typed),
                        (Role::Schema(_), "const") => Role::Member(typed),
                        (Role::Schema(_), key) if NAME_MAPS.contains(&key) => Role::Names,
                        (_, key) => Role::Schema(typed.filter(|_| IN_PLACE.contains(&key))),
                    };
                    Ok(format!("{}:{}", quote(key), self.write(value, role)?))
                });
                Ok(format!("{{{}}}", fields.collect::<Result<Vec<_>>>()?.join(",")))
            }
            Content::Text(text) => Ok(quote(text)),
            _ => match role {
                Role::Member(typed) => self.write_member(node, typed),
                _ => self.write_guess(node),
            },
        }
    }

    /// An unquoted scalar in an `enum` or a `const`.
    fn write_member(&self, node: &Node, typed: Option<Typed<'_>>) -> Result<String> {
        let spelling = self.spelling(node);
        let allows = |name| typed.is_some_and(|typed| typed.allows(name));
        let is_allowed = match node.value {
            Content::Null => allows("null"),
            Content::Boolean(_) => allows("boolean"),
            _ => allows("number") || allows("integer"),
        };
        let is_not_a_string = allows("string") && !is_allowed;
        // `enum: [a, null]` is the usual way to say null, so it never becomes the string "null".
        if is_not_a_string && ["null", "~", ""].contains(&spelling) {
            self.message(
                node,
                "this member is never generated, since the type does not allow null",
            )
            .help("add \"null\" to the type, or quote the member if it is a string")
            .warn();
        } else if is_not_a_string {
            return Ok(quote(spelling));
        }
        let has_leading_zero = matches!(spelling.as_bytes(), [b'0', b'0'..=b'9', ..]);
        if has_leading_zero && (typed.is_none() || allows("string")) {
            let message = self.message(node, "YAML reads this as a number, without its first 0");
            return Err(message.help("quote it if it is a string, or else drop the 0").into());
        }
        self.write_guess(node)
    }

    /// An unquoted scalar, with the type that YAML gives it.
    fn write_guess(&self, node: &Node) -> Result<String> {
        let spelling = self.spelling(node);
        match &node.value {
            Content::Number(_) if serde_json::from_str::<&RawValue>(spelling).is_ok() => {
                Ok(spelling.to_owned())
            }
            // Only YAML has spellings such as `0x1F` and `+1`.
            Content::Number(Some(number)) => Ok(number.clone()),
            Content::Number(None) => Err(self.message(node, "JSON has no such number").into()),
            Content::Boolean(value) => Ok(value.to_string()),
            _ => Ok("null".into()),
        }
    }

    /// The schema, or one that it takes in by `allOf` or a `$ref` within the file, that has a `type`.
    fn find_type(&self, schema: &'a Node) -> Option<Typed<'a>> {
        let mut pending = vec![schema];
        for _ in 0..MAX_VISITS {
            let schema = pending.pop()?;
            if field(schema, "type").is_some() {
                return Some(Typed(schema));
            }
            if let Some(Content::List(parts)) = field(schema, "allOf").map(|all| &all.value) {
                pending.extend(parts.iter().take(MAX_VISITS));
            }
            pending.extend(field(schema, "$ref").and_then(|target| self.resolve(target)));
        }
        None
    }

    fn resolve(&self, reference: &Node) -> Option<&'a Node> {
        let Content::Text(reference) = &reference.value else { return None };
        let mut keys = reference.strip_prefix("#/")?.split('/');
        keys.try_fold(self.root, |node, key| {
            field(node, &key.replace("~1", "/").replace("~0", "~"))
        })
    }

    fn spelling(&self, node: &Node) -> &'a str {
        span(node).and_then(|span| self.source.text.get(span)).unwrap_or_default()
    }

    fn message(&self, node: &Node, title: &str) -> Message {
        Message::new(title).at(self.source, span(node))
    }
}

fn field<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let Content::Map(fields) = &node.value else { return None };
    fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// Where a node is written, which for an alias is at its anchor.
fn span(node: &Node) -> Option<Range<usize>> {
    let span = node.defined.span();
    let start = span.byte_offset()? as usize;
    Some(start..start + span.byte_len()? as usize)
}

fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Content;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Text(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(Content::Number(Some(value.to_string())))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(Content::Number(Some(value.to_string())))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Content, E> {
        Ok(Content::Number(Some(value.to_string())))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Content, E> {
        Ok(Content::Number(Some(value.to_string())))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        Ok(Content::Number(value.is_finite().then(|| format!("{value:?}"))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Content, A::Error> {
        let fields = std::iter::from_fn(|| fields.next_entry().transpose());
        fields.collect::<Result<_, _>>().map(Content::Map)
    }
}
