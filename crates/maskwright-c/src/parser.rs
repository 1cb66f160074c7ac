//! `mw_parser`.

use std::collections::VecDeque;
use std::ffi::c_char;
use std::mem::MaybeUninit;

use maskwright::{ReplyEvent, ReplyParser};

use crate::boundary::{create, destroy, given, slice};
use crate::grammar::mw_text;
use crate::status::{guard, mw_status};
use crate::tools::mw_tools;

/// Splits one reply into its thought, its text and its calls, while it is being written.
pub struct mw_parser {
    parser: ReplyParser,
    waiting: VecDeque<ReplyEvent>,
    /// Owns the texts of the event that C was given last.
    lent: Option<ReplyEvent>,
}

/// What an event reports, and so what its `text` is.
#[repr(C)]
pub enum mw_event_kind {
    /// A piece of the thought.
    MW_EVENT_THOUGHT = 0,
    /// A piece of the text for the user.
    MW_EVENT_TEXT = 1,
    /// The name of the tool.
    MW_EVENT_CALL_START = 2,
    /// A piece of the arguments. In every format, a call's pieces add up to a JSON object.
    MW_EVENT_ARGUMENTS = 3,
    /// The call is whole. There is no text.
    MW_EVENT_CALL_END = 4,
    /// The raw text of a call that started, but was cut off or malformed. Do not run that call.
    MW_EVENT_BROKEN_CALL = 5,
}

/// One step of a reply. Its texts are whole UTF-8 characters, and are not NUL-terminated.
#[repr(C)]
pub struct mw_event {
    pub kind: mw_event_kind,
    /// Which call it is about, counted from 0.
    pub call: usize,
    pub text: mw_text,
    /// The call's id, at its start or its end, if the format has one. Otherwise it is empty.
    pub id: mw_text,
}

impl From<&ReplyEvent> for mw_event {
    fn from(event: &ReplyEvent) -> Self {
        use mw_event_kind::*;

        let new = |kind, call: &usize, text: &str, id: Option<&str>| Self {
            kind,
            call: *call,
            text: text.into(),
            id: id.unwrap_or_default().into(),
        };
        match event {
            ReplyEvent::Thought(text) => new(MW_EVENT_THOUGHT, &0, text, None),
            ReplyEvent::Text(text) => new(MW_EVENT_TEXT, &0, text, None),
            ReplyEvent::CallStart { index, name, id } => {
                new(MW_EVENT_CALL_START, index, name, id.as_deref())
            }
            ReplyEvent::Arguments { index, json } => new(MW_EVENT_ARGUMENTS, index, json, None),
            ReplyEvent::CallEnd { index, id } => new(MW_EVENT_CALL_END, index, "", id.as_deref()),
            ReplyEvent::BrokenCall { index, text } => new(MW_EVENT_BROKEN_CALL, index, text, None),
        }
    }
}

/// Makes a parser for one reply of this turn.
#[unsafe(no_mangle)]
pub extern "C" fn mw_parser_new(
    tools: Option<&mw_tools>,
    out: Option<&mut MaybeUninit<*mut mw_parser>>,
) -> mw_status {
    create(out, || {
        let tools = given("tools", tools)?;
        let parser = ReplyParser::new(&tools.definitions, &tools.options)?;
        Ok(mw_parser { parser, waiting: VecDeque::new(), lent: None })
    })
}

/// Reads the reply's next bytes, which may end inside a character. Give a special token as its
/// name, and leave the end token out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_parser_push(
    parser: Option<&mut mw_parser>,
    bytes: *const c_char,
    length: usize,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let bytes = unsafe { slice("bytes", bytes.cast::<u8>(), length) }?;
        let this = given("parser", parser)?;
        this.waiting.extend(this.parser.push(bytes));
        Ok(())
    })
}

/// Says that the reply is over, so that whatever was held back becomes events.
#[unsafe(no_mangle)]
pub extern "C" fn mw_parser_finish(parser: Option<&mut mw_parser>) -> mw_status {
    guard(|| {
        let this = given("parser", parser)?;
        this.waiting.extend(this.parser.finish());
        Ok(())
    })
}

/// Takes the next event, or returns false if none is waiting. The event's texts are valid until
/// this is called again or the parser is freed.
#[unsafe(no_mangle)]
pub extern "C" fn mw_parser_next(
    parser: Option<&mut mw_parser>,
    event: Option<&mut MaybeUninit<mw_event>>,
) -> bool {
    let (Some(this), Some(event)) = (parser, event) else { return false };
    this.lent = this.waiting.pop_front();
    this.lent.as_ref().map(|next| event.write(next.into())).is_some()
}

/// Frees a parser.
#[unsafe(no_mangle)]
pub extern "C" fn mw_parser_free(parser: Option<Box<mw_parser>>) {
    destroy(parser);
}
