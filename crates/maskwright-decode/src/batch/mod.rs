//! Merges the model passes of concurrent jobs, so that the weights are read once for all of them.
//!
//! Each job sees an ordinary [`LanguageModel`] and so can run any method. One thread owns the real
//! model: it gathers what the jobs ask for, runs it as one pass, and hands each its own rows.

mod prompts;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use maskwright::Vocabulary;

use self::prompts::PromptCache;
use crate::run::cancelled;
use crate::{Error, LanguageModel, Query, Result, Sequence, Upstream};

/// A long prompt is read in pieces of this many tokens, between which other jobs get their steps.
const PIECE_TOKENS: usize = 128;
/// The longest that a pass waits for a job of the pass before.
const MAX_PATIENCE: Duration = Duration::from_millis(50);

type JobId = u64;
type Logits = Vec<Vec<f32>>;
/// Sequences, each with the number of rows that it wants.
type Wanted = Vec<(Sequence, usize)>;

enum Message {
    Forward(Forward),
    Left(JobId),
}

struct Forward {
    job: JobId,
    wanted: Wanted,
    reply: Sender<Result<(Wanted, Logits)>>,
}

struct Shared {
    model: Arc<dyn LanguageModel>,
    messages: Sender<Message>,
    prompts: Mutex<PromptCache>,
    /// Signalled when a job has read more of its prompt, or has stopped reading it.
    progress: Condvar,
    next_job: AtomicU64,
}

/// Told of each pass: how many sequences it held, and how long it took.
type Observer<'a> = &'a dyn Fn(usize, Duration);

/// Lets jobs on many threads share one model's passes, and the beginnings of their prompts.
///
/// The model's thread ends when this and all its jobs are gone.
pub struct Batcher(Arc<Shared>);

impl Batcher {
    /// Keeps `cached_tokens` of recent prompts read. `on_pass` hears of each pass: how many
    /// sequences it held, and how long it took.
    pub fn start(
        model: Arc<dyn LanguageModel>,
        cached_tokens: usize,
        on_pass: impl Fn(usize, Duration) + Send + 'static,
    ) -> io::Result<Self> {
        let (messages, inbox) = channel();
        let prompts = Mutex::new(PromptCache::new(cached_tokens));
        let (progress, next_job) = (Condvar::new(), AtomicU64::new(0));
        let shared = Shared { model, messages, prompts, progress, next_job };
        let model = shared.model.clone();
        thread::Builder::new()
            .name("model".into())
            .spawn(move || run(&*model, &inbox, &on_pass))?;
        Ok(Self(Arc::new(shared)))
    }

    /// A batcher for many prompts with the same instructions, which stay read if they have up to
    /// 4,096 tokens.
    pub fn for_prompts(model: Arc<dyn LanguageModel>) -> io::Result<Self> {
        Self::start(model, 4096, |_, _| ())
    }

    /// The model for one more job. Once that `is_abandoned`, its next pass is cancelled.
    pub fn join(&self, is_abandoned: impl Fn() -> bool + Send + Sync + 'static) -> BatchedModel {
        let job = self.0.next_job.fetch_add(1, Ordering::Relaxed);
        BatchedModel {
            shared: self.0.clone(),
            job,
            is_abandoned: Box::new(is_abandoned),
            recalled_tokens: AtomicUsize::new(0),
        }
    }
}

fn run(model: &dyn LanguageModel, inbox: &Receiver<Message>, on_pass: Observer<'_>) {
    // The jobs of the last pass are choosing their tokens and will be back in a moment. Starting
    // without them would split the jobs for good into groups that take turns.
    let (mut expected, mut patience) = (HashSet::new(), Duration::ZERO);
    while let Ok(first) = inbox.recv() {
        let deadline = Instant::now() + patience;
        let (mut batch, mut next) = (Vec::new(), Some(first));
        while let Some(message) = next {
            match message {
                Message::Left(job) => expected.remove(&job),
                Message::Forward(forward) => expected.remove(&batch.push_mut(forward).job),
            };
            let waits = !expected.is_empty() && !batch.is_empty();
            let left = deadline.saturating_duration_since(Instant::now());
            next = if waits { inbox.recv_timeout(left).ok() } else { inbox.try_recv().ok() };
        }
        if !batch.is_empty() {
            let started = Instant::now();
            expected = batch.iter().map(|forward: &Forward| forward.job).collect();
            answer(model, batch, on_pass);
            patience = MAX_PATIENCE.min(started.elapsed() / 2);
        }
    }
}

fn answer(model: &dyn LanguageModel, mut batch: Vec<Forward>, on_pass: Observer<'_>) {
    let wanted = batch.iter_mut().flat_map(|forward| &mut forward.wanted);
    let mut queries: Vec<_> = wanted.map(|(sequence, rows)| sequence.query(*rows)).collect();
    let started = Instant::now();
    let result = catch_unwind(AssertUnwindSafe(|| model.forward(&mut queries)));
    on_pass(queries.len(), started.elapsed());
    match result.unwrap_or_else(|_| Err(Error::model("the model failed; the log says how"))) {
        Ok(logits) => {
            let mut logits = logits.into_iter();
            for Forward { wanted, reply, .. } in batch {
                let own = logits.by_ref().take(wanted.iter().map(|(_, rows)| rows).sum()).collect();
                drop(reply.send(Ok((wanted, own))));
            }
        }
        Err(error) if batch.len() == 1 => drop(batch[0].reply.send(Err(error))),
        // Only the job at fault should fail.
        Err(_) => batch.into_iter().for_each(|forward| answer(model, vec![forward], on_pass)),
    }
}

/// One job's view of the model.
pub struct BatchedModel {
    shared: Arc<Shared>,
    job: JobId,
    is_abandoned: Box<dyn Fn() -> bool + Send + Sync>,
    recalled_tokens: AtomicUsize,
}

impl BatchedModel {
    /// How many of this job's tokens so far were found already read.
    pub fn recalled_tokens(&self) -> usize {
        self.recalled_tokens.load(Ordering::Relaxed)
    }

    /// Whether nobody wants this job's result any more.
    pub fn is_abandoned(&self) -> bool {
        (self.is_abandoned)()
    }

    fn pass(&self, wanted: Wanted) -> Result<(Wanted, Logits)> {
        if self.is_abandoned() {
            return Err(cancelled());
        }
        let (reply, answer) = channel();
        drop(self.shared.messages.send(Message::Forward(Forward { job: self.job, wanted, reply })));
        answer.recv().map_err(Error::model)?
    }

    /// Has the model read, piece by piece, all but the last piece before the `rows` wanted.
    fn read_ahead(
        &self,
        mut sequence: Sequence,
        rows: usize,
        after_piece: impl Fn(&Sequence),
    ) -> Result<Sequence> {
        let ends = sequence.cached() + PIECE_TOKENS..sequence.tokens().len() - rows;
        for end in ends.step_by(PIECE_TOKENS) {
            let rest = sequence.tokens()[end..].to_vec();
            sequence.truncate(end);
            sequence = self.pass(vec![(sequence, 0)])?.0.swap_remove(0).0;
            sequence.extend(&rest);
            after_piece(&sequence);
        }
        Ok(sequence)
    }

    /// Reads a prompt, apart from what other jobs have read of it or are about to.
    ///
    /// A job waits only before it starts to read, so no two can wait for each other.
    fn read_prompt(&self, query: &mut Query<'_>) -> Result<Logits> {
        let (mut sequence, mut prompts) = (query.sequence().clone(), self.prompts());
        prompts.recall(&mut sequence);
        while prompts.another_job_will_read(&sequence) && !self.is_abandoned() {
            prompts = self.shared.progress.wait(prompts).unwrap_or_else(PoisonError::into_inner);
            prompts.recall(&mut sequence);
        }
        prompts.show_progress(self.job, &sequence);
        drop(prompts);
        self.recalled_tokens.fetch_add(sequence.cached(), Ordering::Relaxed);

        let show_progress = |sequence: &Sequence| {
            self.prompts().show_progress(self.job, sequence);
            self.shared.progress.notify_all();
        };
        let read = self.read_ahead(sequence, query.rows(), show_progress);
        let read = read.and_then(|sequence| self.pass(vec![(sequence, query.rows())]));
        // Those who wait must hear of a failure too, and then one of them reads on.
        let mut prompts = self.prompts();
        prompts.end_progress(self.job);
        self.shared.progress.notify_all();
        let (mut read, logits) = read?;
        *query.sequence() = read.swap_remove(0).0;
        prompts.remember(query.sequence());
        prompts.show_progress(self.job, query.sequence());
        Ok(logits)
    }

    fn prompts(&self) -> MutexGuard<'_, PromptCache> {
        self.shared.prompts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LanguageModel for BatchedModel {
    fn vocabulary(&self) -> &Vocabulary {
        self.shared.model.vocabulary()
    }

    fn context_length(&self) -> Option<usize> {
        self.shared.model.context_length()
    }

    fn upstream(&self) -> Option<&dyn Upstream> {
        self.shared.model.upstream()
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Logits> {
        // A server makes its own batches, and keeps its own cache.
        if self.upstream().is_some() {
            return if self.is_abandoned() {
                Err(cancelled())
            } else {
                self.shared.model.forward(batch)
            };
        }
        // A decoder reads its prompt alone, before it forks.
        if let [query] = batch
            && query.sequence().cached() == 0
        {
            return self.read_prompt(query);
        }
        let mut wanted = Vec::with_capacity(batch.len());
        for query in batch.iter_mut() {
            // A copy, so that a failed pass leaves the caller's sequence as it was.
            let sequence = query.sequence().clone();
            wanted.push((self.read_ahead(sequence, query.rows(), |_| ())?, query.rows()));
        }
        let (read, logits) = self.pass(wanted)?;
        for (query, (sequence, _)) in batch.iter_mut().zip(read) {
            *query.sequence() = sequence;
        }
        Ok(logits)
    }
}

impl Drop for BatchedModel {
    fn drop(&mut self) {
        self.prompts().end_progress(self.job);
        drop(self.shared.messages.send(Message::Left(self.job)));
    }
}

#[cfg(test)]
mod tests {
    use maskwright::{TokenId, VocabularyOptions};

    use super::*;

    const POISON: TokenId = 666;

    /// Answers each row with its own token, and notes how many tokens each pass had to read.
    struct Echo(Vocabulary, Mutex<Vec<usize>>);

    impl LanguageModel for Echo {
        fn vocabulary(&self) -> &Vocabulary {
            &self.0
        }

        fn forward(&self, batch: &mut [Query<'_>]) -> Result<Logits> {
            let (mut logits, mut read) = (Vec::new(), 0);
            for query in batch {
                if query.tokens().contains(&POISON) {
                    return Err(Error::model("poisoned"));
                }
                let length = query.tokens().len();
                read += length - query.sequence().cached();
                let last = &query.tokens()[length - query.rows()..];
                logits.extend(last.iter().map(|&token| vec![token as f32]));
                query.set_cache(());
            }
            self.1.lock().unwrap().push(read);
            Ok(logits)
        }
    }

    fn echo() -> Arc<Echo> {
        let vocabulary = Vocabulary::from_bytes(["<end>"], &VocabularyOptions::new([0])).unwrap();
        Arc::new(Echo(vocabulary, Mutex::default()))
    }

    /// What each job is told, and the passes that it took, when all have asked before the first.
    fn ask_together(jobs: &[&[TokenId]]) -> (Vec<Option<Vec<f32>>>, Vec<usize>) {
        let (model, (messages, inbox)) = (echo(), channel());
        let ask = |(job, tokens): (JobId, &&[TokenId])| {
            let (wanted, (reply, answer)) =
                (vec![(Sequence::new(tokens), tokens.len())], channel());
            messages.send(Message::Forward(Forward { job, wanted, reply })).unwrap();
            answer
        };
        let answers: Vec<_> = (0..).zip(jobs).map(ask).collect();
        drop(messages);
        run(&*model, &inbox, &|_, _| ());
        let told = answers.iter().map(|answer| Some(answer.recv().unwrap().ok()?.1.concat()));
        (told.collect(), model.1.lock().unwrap().clone())
    }

    #[test]
    fn waiting_jobs_share_one_pass_and_get_their_own_rows() {
        let (told, passes) = ask_together(&[&[1, 2], &[3], &[4, 5]]);
        assert_eq!(told, [Some(vec![1.0, 2.0]), Some(vec![3.0]), Some(vec![4.0, 5.0])]);
        assert_eq!(passes, [5]);
    }

    #[test]
    fn a_failure_stays_with_its_job() {
        let (told, _) = ask_together(&[&[1], &[POISON], &[3]]);
        assert_eq!(told, [Some(vec![1.0]), None, Some(vec![3.0])]);
    }

    #[test]
    fn a_long_prompt_is_read_in_pieces_and_only_once() {
        let model = echo();
        let batcher = Batcher::start(model.clone(), 1000, |_, _| ()).unwrap();
        for length in [300, 310] {
            let mut sequence = Sequence::new(&Vec::from_iter(0..length));
            let logits = batcher.join(|| false).forward(&mut [sequence.query(1)]).unwrap();
            assert_eq!(
                (logits, sequence.cached()),
                (vec![vec![length as f32 - 1.0]], length as usize)
            );
        }
        assert_eq!(*model.1.lock().unwrap(), [128, 128, 44, 10]);

        assert!(batcher.join(|| true).forward(&mut [Sequence::new(&[1]).query(1)]).is_err());
        assert_eq!(model.1.lock().unwrap().len(), 4);
    }

    /// Whether each job is answered, and how many tokens are read, when they all start at once.
    fn read_together(prompts: &[Vec<TokenId>], cached_tokens: usize) -> (Vec<bool>, usize) {
        let model = echo();
        // The pause has the jobs overlap. No result depends on its length.
        let pause = |_, _| thread::sleep(Duration::from_millis(5));
        let batcher = Batcher::start(model.clone(), cached_tokens, pause).unwrap();
        let ask = |job: &BatchedModel, prompt: &[TokenId]| {
            let logits = job.forward(&mut [Sequence::new(prompt).query(1)]);
            logits.is_ok_and(|logits| logits == [[prompt[prompt.len() - 1] as f32]])
        };
        let jobs = Vec::from_iter(prompts.iter().map(|prompt| (batcher.join(|| false), prompt)));
        let answered = thread::scope(|scope| {
            let threads = jobs.iter().map(|(job, prompt)| scope.spawn(|| ask(job, prompt)));
            Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        (answered, model.1.lock().unwrap().iter().sum())
    }

    #[test]
    fn prompts_that_arrive_together_share_the_reading_of_their_beginning() {
        let prompts = [1000, 1001, 1002, 1003].map(|own| Vec::from_iter((0..300).chain([own])));
        assert_eq!(read_together(&prompts, 2000), (vec![true; 4], 300 + 4));
        assert_eq!(read_together(&prompts, 100), (vec![true; 4], 300 + 4));
        assert_eq!(read_together(&prompts, 0), (vec![true; 4], 4 * 301));
    }

    #[test]
    fn a_job_that_fails_leaves_its_prompt_to_those_that_waited_for_it() {
        let prompts = [POISON, 1001, POISON, 1003].map(|own| Vec::from_iter((0..300).chain([own])));
        assert_eq!(read_together(&prompts, 2000).0, [false, true, false, true]);
    }
}
