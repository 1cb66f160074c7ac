//! Chat templates, and the one planner of a chat turn. There are no tensors and no network here.
//!
//! A [`Turn`] says what is asked: the messages, the tools, a constraint on the answer and a budget
//! for thought. With a model's [`ChatTemplate`] it gives a [`Plan`]: what the model reads, the
//! grammar of all that it writes, and the parser of its reply.
//!
//! ```
//! use maskwright::{Constraint, Source};
//! use maskwright_chat::{Answer, Chat, ChatTemplate, Turn};
//!
//! let template = ChatTemplate::new("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}");
//! let schema = r#"{"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}"#;
//! let constraint = Constraint { source: Source::JsonSchema(schema.into()), options: Default::default() };
//! let turn = Turn {
//!     chat: Chat::default().message("user", "Ada is 36."),
//!     answer: Some(Answer::new(&constraint)?),
//!     ..Turn::default()
//! };
//! let plan = turn.plan(Some(&template))?;
//! assert!(template.render(&plan.chat)?.contains("- age (integer)"));
//! assert_eq!(plan.parse(br#"{"age": 36}"#).content, r#"{"age": 36}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod chat;
mod end_tokens;
mod error;
mod inference;
mod outline;
mod plan;
mod question;
mod reply;
mod template;
mod tool_check;
mod tools;
mod wire;

pub use answer::{Answer, Instruction};
pub use chat::{AFTER_DRAFT, Chat};
pub use end_tokens::end_of_turn_tokens;
pub use error::{Error, Result};
pub use outline::outline;
pub use plan::{Plan, Turn};
pub use question::{OtherChats, Question};
pub use reply::{Call, Reply, ReplyParser};
pub use template::ChatTemplate;
pub use tool_check::ToolCheck;
pub use tools::{BEFORE_EXAMPLE_CALL, Tools};
