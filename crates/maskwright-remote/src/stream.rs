//! A server's stream that outlasts its connection: if that fails, it goes on from the last token.

use std::collections::VecDeque;
use std::sync::Arc;

use maskwright::TokenId;
use maskwright_decode::{Drawn, Error, Pulse, Result, Sampling, TokenStream};

use crate::http::{Failure, with_retries};
use crate::server::{Completion, Connection, Server};

/// A stream that keeps failing is given up, even if it moves on a little each time.
const MOST_FAILURES: usize = 16;

pub(crate) struct Resuming {
    server: Arc<dyn Server>,
    vocabulary_size: usize,
    /// The prompt, and each token that has been handed out.
    tokens: Vec<TokenId>,
    sampling: Sampling,
    /// The length of `tokens` at which nothing more will be read.
    end: usize,
    completion: Option<Box<dyn Completion>>,
    received: VecDeque<Drawn>,
    failures: usize,
}

impl Resuming {
    pub fn new(
        connection: &Connection,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
    ) -> Self {
        let (completion, received, failures) = Default::default();
        let (tokens, end) = (prompt.to_vec(), prompt.len().saturating_add(max_tokens));
        let (server, vocabulary_size) =
            (connection.server.clone(), connection.spelling.vocabulary.size());
        Self { server, vocabulary_size, tokens, sampling, end, completion, received, failures }
    }

    fn receive(&mut self, pulse: Pulse<'_>) -> Result<Drawn, Failure> {
        let mut is_fresh = false;
        loop {
            if let Some(drawn) = self.received.pop_front() {
                return Ok(drawn);
            }
            // It is put back only if it still works.
            let mut completion = match self.completion.take() {
                Some(completion) => completion,
                None => {
                    // The same seed would repeat the draws that the last request began with.
                    self.sampling.seed = (self.sampling.seed + 1) % (1 << 31);
                    is_fresh = true;
                    let left = self.end.saturating_sub(self.tokens.len()).max(1);
                    self.server.complete(&self.tokens, self.sampling, left, pulse)?
                }
            };
            match completion.next(pulse)? {
                Some(drawn) => self.received.extend(drawn),
                None if is_fresh => {
                    // A server may fail to stream a token that it can still be made to draw.
                    drop(completion);
                    let all = Vec::from_iter(0..self.vocabulary_size as TokenId);
                    let drawn = self.server.draw_among(&self.tokens, &all, self.sampling, pulse)?;
                    return drawn.ok_or_else(|| Failure::passing("the model server wrote nothing"));
                }
                None => continue,
            }
            self.completion = Some(completion);
        }
    }
}

impl TokenStream for Resuming {
    fn next(&mut self, pulse: Pulse<'_>) -> Result<Drawn> {
        let drawn = with_retries(pulse, |pulse| match self.receive(pulse) {
            Err(failure @ Failure::Passing { .. }) => {
                self.failures += 1;
                Err(if self.failures < MOST_FAILURES {
                    failure
                } else {
                    Error::from(failure).into()
                })
            }
            result => result,
        })?;
        self.tokens.push(drawn.token);
        Ok(drawn)
    }
}
