//! Messages for the user on standard error. An error says where, what, and what to do.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::options::flag_name;
use crate::source::Source;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The exit status when `check` finds that a text leaves the grammar, or `doctor` fails one.
const MISMATCH: u8 = 1;
/// The exit status for any other error, which is also the one for a misused flag.
const ERROR: u8 = 2;
/// The exit status when the token limit changed an output, which is printed all the same.
const TOKEN_LIMIT: u8 = 3;

/// Why a command ended early.
pub enum Failure {
    Error(Box<Message>),
    /// The model's server has failed.
    Upstream(Box<Message>),
    Mismatch(Box<Message>),
    TokenLimit(Box<Message>),
    /// The reader has what it wanted, as in `| head`.
    ClosedPipe,
}

/// An error or a warning.
#[derive(Default)]
pub struct Message {
    title: String,
    source: Option<Source>,
    span: Option<Range<usize>>,
    label: Option<String>,
    help: Vec<String>,
}

impl Message {
    pub fn new(title: impl Display) -> Self {
        Self { title: title.to_string(), ..Self::default() }
    }

    /// Names the source, and quotes the bytes of `span` if there is one.
    pub fn at(self, source: &Source, span: Option<Range<usize>>) -> Self {
        let text = &source.text;
        let span = span
            .map(|span| text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end));
        Self { source: Some(source.clone()), span, ..self }
    }

    pub fn label(self, label: Option<String>) -> Self {
        Self { label, ..self }
    }

    pub fn help(mut self, help: impl Display) -> Self {
        self.help.push(help.to_string());
        self
    }

    /// For advice that is meant for a library's user.
    pub fn without_help(self) -> Self {
        Self { help: Vec::new(), ..self }
    }

    pub fn warn(&self) {
        self.print(Level::WARNING);
    }

    fn print(&self, level: Level<'_>) {
        let mut group = Group::with_title(level.primary_title(&self.title));
        group = match (&self.source, &self.span, &self.label) {
            (Some(source), Some(span), label) => {
                let mark = AnnotationKind::Primary.span(span.clone()).label(label.as_deref());
                group.element(Snippet::source(&source.text).path(&source.name).annotation(mark))
            }
            (Some(source), None, Some(label)) => {
                group.element(Origin::path(format!("{} ({label})", source.name)))
            }
            (Some(source), None, None) => group.element(Origin::path(&source.name)),
            (None, ..) => group,
        };
        let group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        say(Renderer::styled().render(&[group]));
    }
}

impl Failure {
    /// Tells the user, and returns the exit status.
    pub fn report(&self) -> ExitCode {
        let (message, status) = match self {
            Self::Error(message) | Self::Upstream(message) => (message, ERROR),
            Self::Mismatch(message) => (message, MISMATCH),
            Self::TokenLimit(message) => (message, TOKEN_LIMIT),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        message.print(Level::ERROR);
        status.into()
    }
}

/// The cause alone, for a failure that is only one row's.
impl Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Error(message)
            | Self::Upstream(message)
            | Self::Mismatch(message)
            | Self::TokenLimit(message) => formatter.write_str(&message.title),
            Self::ClosedPipe => formatter.write_str("the output was closed"),
        }
    }
}

/// Writes a line on standard error. If that is closed, there is nobody left to tell.
pub fn say(line: impl Display) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// The same for a part of a line.
pub fn say_part(text: &str) {
    let _ = write!(anstream::stderr(), "{text}");
}

/// Prints what a grammar ignored in its source, or dropped from it.
pub fn warn_about(warnings: &[maskwright::Warning], source: &Source) {
    for warning in warnings {
        Message::new(warning.message())
            .at(source, None)
            .label(Some(warning.pointer().into()))
            .warn();
    }
}

impl From<Message> for Failure {
    fn from(message: Message) -> Self {
        Self::Error(message.into())
    }
}

/// Only a failed write of the result is converted like this; a failed read names its file.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Message::new(format_args!("cannot write the output: {error}")).into(),
        }
    }
}

impl From<&maskwright::Error> for Message {
    fn from(error: &maskwright::Error) -> Self {
        let mut help = Vec::from_iter(error.help().map(String::from));
        // The engine names a limit as its table does, and the user needs the flag.
        let said = error.to_string();
        let limits = maskwright::Options::ALL.iter().filter(|info| info.is_limit);
        let limits = limits.chain(maskwright::OptionInfo::named("quote_source").ok());
        let said = said + error.help().unwrap_or_default();
        let named = limits.filter(|info| said.contains(&format!("`{}`", info.name)));
        help.extend(named.map(|info| format!("its flag is --{}", flag_name(info.name))));
        Self { help, ..Self::new(error.message()).label(error.pointer().map(String::from)) }
    }
}

impl From<maskwright::Error> for Failure {
    fn from(error: maskwright::Error) -> Self {
        Message::from(&error).into()
    }
}

impl From<maskwright_decode::Error> for Failure {
    fn from(error: maskwright_decode::Error) -> Self {
        if error.kind() == maskwright_decode::ErrorKind::Upstream {
            return Self::Upstream(Message::new(error).into());
        }
        error
            .cause::<maskwright::Error>()
            .map_or_else(|| Message::new(&error), Message::from)
            .into()
    }
}

impl From<maskwright_model::Error> for Failure {
    fn from(error: maskwright_model::Error) -> Self {
        Message::new(error).into()
    }
}
