//! The parser's phases, in the order in which a reply goes through them.
//!
//! Each has a method that reads what it can, and returns the next phase or `None` to wait.

use super::events::ReplyEvent;
use super::scan::{self, Match, Matches, Names, Scan};
use super::setup::{CallSetup, Head, Setup};
use crate::ThinkingMode;
use crate::recognizer::notation::syntax::Syntax;
use crate::recognizer::notation::translation::Translation;
use crate::turn::format::phrase::{Phrase, Piece};
use crate::turn::thinking::MAX_LINE_BREAKS;

#[derive(Clone)]
pub(super) enum Phase {
    /// Where a thought may open.
    Start,
    Thought,
    /// Where the calls or a channel of text may open.
    Opening {
        is_after_thought: bool,
    },
    Text,
    Arguments(Box<Call>),
    /// Where another call may follow.
    AfterCall,
    /// Whitespace after the calls is no text.
    AfterCalls,
}

#[derive(Clone)]
pub(super) struct Call {
    index: usize,
    name: String,
    id: Option<String>,
    /// Which of the format's calls it is.
    template: usize,
    translation: Translation,
    /// All of it so far, in case it turns out to be broken.
    written: String,
}

/// One pass over the text that has come.
pub(super) struct Pass<'a> {
    pub setup: &'a Setup,
    pub unread: &'a str,
    /// Whether no more text will come.
    pub is_final: bool,
    pub calls_begun: &'a mut usize,
    pub events: Vec<ReplyEvent>,
}

impl<'a> Pass<'a> {
    pub fn run(&mut self, phase: &mut Phase) {
        loop {
            let next = match (&mut *phase, &self.setup.calls) {
                (Phase::Start, _) => self.start(),
                (Phase::Thought, _) => self.thought(),
                (Phase::Opening { is_after_thought }, _) => self.opening(*is_after_thought),
                (Phase::Arguments(call), Some(calls)) => self.arguments(calls, call),
                (Phase::AfterCall, Some(calls)) => self.after_call(calls),
                (Phase::AfterCalls, _) => {
                    self.unread = self.unread.trim_start();
                    (!self.unread.is_empty()).then_some(Phase::Text)
                }
                (_, Some(calls)) => self.text(calls),
                (_, None) => {
                    self.hand_out(self.unread.len(), ReplyEvent::Text);
                    None
                }
            };
            let Some(next) = next else { return };
            *phase = next;
        }
    }

    fn start(&mut self) -> Option<Phase> {
        let (thought, mut scan) = (&self.setup.thought, self.scan());
        if thought.thinking.as_ref().is_some_and(|thinking| thinking.mode == ThinkingMode::Opened) {
            return Some(Phase::Thought);
        }
        let space = Phrase::from_iter(thought.is_implied.then_some(Piece::Space));
        let mut markers = Vec::new();
        if let Some(thinking) = &thought.thinking {
            let spaced = scan.phrase(&space, &scan::start());
            let opened = scan.marker(&thinking.open, &spaced);
            markers.extend(opened.into_iter().map(|found| (found, Phase::Thought)));
        }
        if let Some(thinking) = &thought.left_open {
            let closed = scan.marker(&thinking.close, &scan::start());
            let next = Phase::Opening { is_after_thought: true };
            markers.extend(closed.into_iter().map(|found| (found, next.clone())));
        }
        self.decide(&scan)?;
        let no_thought = (Match::default(), Phase::Opening { is_after_thought: false });
        let (found, next) = scan::longest(markers).unwrap_or(no_thought);
        self.take(found.end);
        Some(next)
    }

    fn thought(&mut self) -> Option<Phase> {
        let close = self.setup.thought.thinking.as_ref().map_or("", |thinking| &thinking.close);
        if let Some(length) = self.unread.find(close) {
            self.hand_out(length, ReplyEvent::Thought);
            self.take(close.len());
            return Some(Phase::Opening { is_after_thought: true });
        }
        let (unread, is_final) = (self.unread, self.is_final);
        let may_close = |&at: &usize| unread.get(at..).is_some_and(|end| close.starts_with(end));
        let held = (unread.len().saturating_sub(close.len())..unread.len()).find(may_close);
        self.hand_out(held.filter(|_| !is_final).unwrap_or(unread.len()), ReplyEvent::Thought);
        None
    }

    fn opening(&mut self, is_after_thought: bool) -> Option<Phase> {
        let mut scan = self.scan();
        // The line breaks after a thought may instead be those that open the calls.
        let most_breaks = if is_after_thought { MAX_LINE_BREAKS as usize } else { 0 };
        let breaks = scan.run_end(0, most_breaks, |byte| byte == b'\n');
        let starts = Matches::from_iter((0..=breaks).map(|end| Match { end, ..Match::default() }));
        let (mut text_start, mut head) = (breaks, None);
        if let Some(calls) = &self.setup.calls {
            for channel in calls.layout.preamble.iter().chain([&calls.layout.text]) {
                let opened = scan.any_of(&channel.open, &starts);
                text_start = opened.iter().map(|found| found.end).fold(text_start, usize::max);
            }
            head = calls.head_at_start(&mut scan, &starts).map(|head| (calls, head));
        }
        self.decide(&scan)?;
        if let Some((calls, head)) = head.filter(|(_, head)| head.found.end > text_start) {
            return Some(self.begin_call(calls, head));
        }
        self.take(text_start);
        Some(Phase::Text)
    }

    fn text(&mut self, calls: &CallSetup) -> Option<Phase> {
        let unread = self.unread;
        let may_start = |&(_, byte): &(usize, u8)| calls.marker_starts.contains(byte);
        let starts = unread.bytes().enumerate().filter(may_start).map(|(at, _)| at);
        for at in starts.filter(|&at| unread.is_char_boundary(at)) {
            let rest = &unread.as_bytes()[at..];
            let mut scan = self.setup.scan(rest);
            let head = calls.head_after_text(&mut scan);
            // A closing marker counts only at the very end, since an answer may hold one.
            let closers = scan.any_of(&calls.layout.text.close, &scan::start());
            let closes = closers.iter().any(|found| found.end == rest.len());
            let is_decided = self.decide(&scan).is_some();
            if head.is_some() || closes || !is_decided {
                self.hand_out(at, ReplyEvent::Text);
                if closes && self.is_final {
                    self.take(rest.len());
                    return None;
                }
                return head.filter(|_| is_decided).map(|head| self.begin_call(calls, head));
            }
        }
        self.hand_out(unread.len(), ReplyEvent::Text);
        None
    }

    fn begin_call(&mut self, calls: &CallSetup, Head { found, template }: Head) -> Phase {
        let written = self.take(found.end).to_owned();
        let name = written[found.name.unwrap_or_default()].to_owned();
        let (index, id) = (*self.calls_begun, found.id.map(|id| written[id].to_owned()));
        *self.calls_begun += 1;
        self.events.push(ReplyEvent::CallStart { index, name: name.clone(), id: id.clone() });
        let translation = calls.translation(&name);
        Phase::Arguments(Box::new(Call { index, name, id, template, translation, written }))
    }

    fn arguments(&mut self, calls: &CallSetup, call: &mut Call) -> Option<Phase> {
        let (before, index, mut json) = (self.unread, call.index, Vec::new());
        let outcome = self.read_arguments(calls, call, &mut json);
        let read = &before[..before.len() - self.unread.len()];
        call.written += read;
        // JSON is passed on as it was written, whitespace and all.
        let json = if calls.layout.syntax == Syntax::Json {
            read.into()
        } else {
            String::from_utf8_lossy(&json)
        };
        if !json.is_empty() {
            self.events.push(ReplyEvent::Arguments { index, json: json.into_owned() });
        }
        match outcome? {
            Outcome::Whole(tail) => {
                let written = self.take(tail.end);
                let id = tail.id.map(|id| written[id].to_owned()).or(call.id.take());
                self.events.push(ReplyEvent::CallEnd { index, id });
                Some(Phase::AfterCall)
            }
            Outcome::Broken => {
                let text = std::mem::take(&mut call.written);
                self.events.push(ReplyEvent::BrokenCall { index, text });
                Some(Phase::Text)
            }
        }
    }

    /// Reads up to the call's tail, or to the first character that cannot be part of the call.
    fn read_arguments(
        &mut self,
        calls: &CallSetup,
        call: &mut Call,
        json: &mut Vec<u8>,
    ) -> Option<Outcome> {
        let (layout, names) = (&calls.layout, Names::Only(std::slice::from_ref(&call.name)));
        loop {
            if call.translation.is_complete() {
                // Calls that start alike may end differently, as with an id and without one.
                let head = &layout.calls[call.template].head;
                let mut scan = Scan::new(self.unread.as_bytes(), names, layout.id_length);
                let templates = layout.calls.iter().filter(|template| template.head == *head);
                let tails =
                    templates.flat_map(|template| scan.phrase(&template.tail, &scan::start()));
                let tail = scan::longest(tails.map(|found| (found, ())));
                self.decide(&scan)?;
                if let Some((tail, ())) = tail {
                    call.translation.finish(json);
                    return Some(Outcome::Whole(tail));
                }
            }
            let Some(character) = self.unread.chars().next() else {
                return self.is_final.then_some(Outcome::Broken);
            };
            let (length, sent) = (character.len_utf8(), json.len());
            if !self.unread.bytes().take(length).all(|byte| call.translation.push(byte, json)) {
                json.truncate(sent);
                return Some(Outcome::Broken);
            }
            self.take(length);
        }
    }

    fn after_call(&mut self, calls: &CallSetup) -> Option<Phase> {
        let mut scan = self.scan();
        let head = calls.head_after(&calls.layout.separator, &mut scan, &scan::start());
        let closers = scan.any_of(&calls.layout.close, &scan::start());
        self.decide(&scan)?;
        if let Some(head) = head {
            return Some(self.begin_call(calls, head));
        }
        self.take(closers.iter().map(|found| found.end).max().unwrap_or(0));
        Some(Phase::AfterCalls)
    }

    fn scan(&self) -> Scan<'a> {
        self.setup.scan(self.unread.as_bytes())
    }

    /// `None` if text that is still to come could change what the scan found.
    fn decide(&self, scan: &Scan<'_>) -> Option<()> {
        (self.is_final || !scan.is_cut_short).then_some(())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.unread) = self.unread.split_at(length);
        taken
    }

    fn hand_out(&mut self, length: usize, event: fn(String) -> ReplyEvent) {
        let text = self.take(length);
        self.events.extend((!text.is_empty()).then(|| event(text.to_owned())));
    }
}

enum Outcome {
    /// With the match of the text after the arguments.
    Whole(Match),
    Broken,
}
