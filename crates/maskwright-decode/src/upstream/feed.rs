//! Follows a server's free stream for as long as the output agrees with it.
//!
//! If the server draws from the model and a refused token is drawn again from among the allowed,
//! each allowed token comes with probability p + (1 − Z) · p / Z = p / Z, as under the mask.

use maskwright::TokenId;

use super::{Inquiry, Pulse, Sampling, TokenStream, show};
use crate::Result;
use crate::distribution::allows;
use crate::logits::Logits;

/// The server usually writes forced text by itself. For this many tokens, waiting to see is
/// cheaper than starting it again after them.
const MOST_AWAITED: usize = 2;

#[derive(Default)]
pub(crate) struct Feed {
    stream: Option<Box<dyn TokenStream>>,
    /// The stream's prompt, and all that it has given.
    tokens: Vec<TokenId>,
}

impl Feed {
    /// The next step's row. Its drawn token is the server's, if the mask allows that.
    pub fn next(
        &mut self,
        inquiry: Inquiry<'_>,
        sampling: Sampling,
        max_tokens: usize,
        pulse: Pulse<'_>,
    ) -> Result<Logits> {
        let Inquiry { upstream, vocabulary, prompt, mask } = inquiry;
        let mut stream = self.stream.take();
        while let Some(open) = &mut stream
            && prompt.starts_with(&self.tokens)
            && (1..=MOST_AWAITED).contains(&(prompt.len() - self.tokens.len()))
        {
            self.tokens.push(open.next(pulse)?.token);
        }
        let mut stream = match stream.filter(|_| self.tokens == prompt) {
            Some(stream) => stream,
            None => upstream.stream(prompt, sampling, max_tokens),
        };
        let drawn = stream.next(pulse)?;
        // The drawn token may be far down the list, and must not pass for the least of the top.
        let mut top = drawn.top.clone();
        let least = top.iter().map(|it| it.1).fold(0.0, f32::min);
        top.retain(|&(token, log_probability)| token != drawn.token || log_probability > least);
        let mut logits = Logits::from_top(&top, vocabulary.size());
        show(&mut logits, &drawn);
        if mask.is_some_and(|mask| !allows(mask, drawn.token)) {
            logits.drawn = None;
        } else if !vocabulary.is_eos(drawn.token) {
            self.tokens = [prompt, &[drawn.token]].concat();
            self.stream = Some(stream);
        }
        Ok(logits)
    }

    /// Stops the server's writing, which another question would otherwise have to wait for.
    pub fn close(&mut self) {
        self.stream = None;
    }
}
