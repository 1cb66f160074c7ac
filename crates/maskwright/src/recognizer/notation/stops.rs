//! Finds, byte by byte, where a text first holds one of some strings (Aho-Corasick).

use std::collections::VecDeque;

/// How much of some stop a text ends with.
pub(super) type StopState = u16;

/// The text ends with no beginning of any stop.
pub(super) const CLEAR: StopState = 0;
const STOPPED: StopState = StopState::MAX;

pub(super) struct Stops {
    moves: Vec<[StopState; 256]>,
}

impl Stops {
    /// No stop is empty, and together they have far fewer bytes than there are states.
    pub fn new(stops: &[Box<str>]) -> Self {
        // First a trie, in which `CLEAR` stands for a missing child. A stop that starts with a
        // shorter one can never be reached, so the shorter ones go in first.
        let mut moves = vec![[CLEAR; 256]];
        let mut stops = Vec::from_iter(stops.iter().map(|stop| stop.as_bytes()));
        stops.sort_by_key(|stop| stop.len());
        'stops: for (last, body) in stops.into_iter().filter_map(<[u8]>::split_last) {
            let mut state = 0;
            for &byte in body {
                match moves[state][usize::from(byte)] {
                    STOPPED => continue 'stops,
                    CLEAR => {
                        moves[state][usize::from(byte)] = moves.len() as StopState;
                        state = moves.len();
                        moves.push([CLEAR; 256]);
                    }
                    child => state = child.into(),
                }
            }
            moves[state][usize::from(*last)] = STOPPED;
        }

        // Then, breadth first, each state takes its missing moves from its longest proper suffix.
        let children = moves[0].into_iter().filter(|&child| child != CLEAR && child != STOPPED);
        let mut pending = VecDeque::from_iter(children.map(|child| (child, CLEAR)));
        while let Some((state, suffix)) = pending.pop_front() {
            let from_suffix = moves[usize::from(suffix)];
            for (own, inherited) in moves[usize::from(state)].iter_mut().zip(from_suffix) {
                if *own == CLEAR || inherited == STOPPED {
                    *own = inherited;
                } else if *own != STOPPED {
                    pending.push_back((*own, inherited));
                }
            }
        }
        Self { moves }
    }

    /// `None` if the byte completes a stop.
    #[inline]
    pub fn step(&self, state: StopState, byte: u8) -> Option<StopState> {
        Some(self.moves[usize::from(state)][usize::from(byte)]).filter(|&next| next != STOPPED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_stops_where_it_first_holds_a_stop() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut word = |length: std::ops::Range<usize>| {
            String::from_iter((0..random.usize(length)).map(|_| random.char('a'..='c')))
        };
        for _ in 0..500 {
            let (stops, text): ([Box<str>; 3], _) =
                ([(); 3].map(|()| word(1..6).into()), word(0..30));
            let ends = stops.iter().filter_map(|stop| Some(text.find(&**stop)? + stop.len()));
            let automaton = Stops::new(&stops);
            let states = text.bytes().scan(CLEAR, |state, byte| {
                automaton.step(*state, byte).inspect(|&next| *state = next)
            });
            assert_eq!(states.count(), ends.min().map_or(text.len(), |end| end - 1));
        }
    }
}
