//! Runs requests as jobs: a bounded queue, a thread for each, and model passes that they share.
//!
//! A job's permits travel with its thread, so the bounds hold even for work whose client has left.

mod events;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use axum::http::StatusCode;
use maskwright_decode::{BatchedModel, Batcher, LanguageModel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub(crate) use self::events::{Events, event_stream};
use crate::error::{Error, Result};
use crate::metrics::{Counted, Metrics};
use crate::{App, ServerOptions};

/// Compiling is the one step whose memory a stranger's grammar decides, so few do it at once.
const COMPILERS: usize = 2;
/// As much as a main thread has, which is what the engine's nesting limit assumes.
pub(crate) const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Scheduler {
    /// One for each request that is waiting or running.
    places: Arc<Semaphore>,
    place_count: usize,
    compilers: Arc<Semaphore>,
    decoders: Arc<Semaphore>,
    batcher: Batcher,
}

/// What a running job has to work with.
pub(crate) struct Job<E> {
    pub app: Arc<App>,
    /// It fails once the client has left, which ends any job at its next pass.
    pub model: BatchedModel,
    events: mpsc::UnboundedSender<Result<E>>,
}

impl<E> Job<E> {
    /// Never waits, so that a slow reader cannot hold up a batch.
    pub fn send(&self, event: E) {
        drop(self.events.send(Ok(event)));
    }

    /// The model for another thread of this job, whose passes are merged as another job's are.
    pub fn another_model(&self) -> BatchedModel
    where
        E: Send + 'static,
    {
        let client = self.events.clone();
        self.app.scheduler.batcher.join(move || client.is_closed())
    }
}

impl Scheduler {
    pub fn start(
        model: Arc<dyn LanguageModel>,
        options: &ServerOptions,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let places = permits(options.parallel.saturating_add(options.queue));
        let on_pass = move |sequences: usize, time: Duration| {
            metrics.batch_sequences.observe(sequences as f64);
            metrics.model_seconds.inc_by(time.as_secs_f64());
        };
        Ok(Self {
            place_count: places.available_permits(),
            places,
            compilers: permits(COMPILERS),
            decoders: permits(options.parallel),
            batcher: Batcher::start(model, options.cached_tokens, on_pass)?,
        })
    }

    /// Whether no request is waiting or running.
    pub fn is_idle(&self) -> bool {
        self.places.available_permits() == self.place_count
    }
}

/// A request that has a place in the queue, and what has been made of it so far.
pub(crate) struct Admitted<T> {
    app: Arc<App>,
    place: OwnedSemaphorePermit,
    waiting: Counted,
    pub compiled: T,
}

/// Takes a place in the queue, or refuses at once, and then runs `compile` off the event loop.
///
/// That needs no turn at the model, so a bad request never waits for a long one.
pub(crate) async fn admit<T: Send + 'static>(
    app: Arc<App>,
    compile: impl FnOnce(&App) -> Result<T> + Send + 'static,
) -> Result<Admitted<T>> {
    let place = app.scheduler.places.clone().try_acquire_owned().map_err(|_| {
        Error::new(StatusCode::TOO_MANY_REQUESTS, "the server's queue is full; try again shortly")
            .code("queue_full")
    })?;
    let waiting = Counted::new(&app.metrics.waiting);
    let turn = app.scheduler.compilers.clone().acquire_owned().await.map_err(Error::internal)?;
    let (sender, receiver) = oneshot::channel();
    spawn(move || {
        let compile = || app.metrics.compile_seconds.observe_closure_duration(|| compile(&app));
        let compiled = without_panic(compile);
        drop(turn);
        drop(sender.send(compiled.map(|compiled| Admitted { app, place, waiting, compiled })));
    })?;
    receiver.await.map_err(Error::internal)?
}

impl<T: Send + 'static> Admitted<T> {
    /// Waits for a turn at the model and starts `work`. An error before its first event is
    /// returned here, while it can still be the response's status.
    pub async fn run<E: Send + 'static>(
        self,
        work: impl FnOnce(&Job<E>, T) -> Result<()> + Send + 'static,
    ) -> Result<Events<E>> {
        let Self { app, place, waiting, compiled } = self;
        let turn = app.scheduler.decoders.clone().acquire_owned().await.map_err(Error::internal)?;
        let running = Counted::new(&app.metrics.running);
        drop(waiting);

        let (events, receiver) = mpsc::unbounded_channel();
        let client = events.clone();
        let job =
            Job { model: app.scheduler.batcher.join(move || client.is_closed()), app, events };
        spawn(move || {
            let result = without_panic(|| work(&job, compiled));
            // Freed before the client hears of the end, so that its next request finds room.
            drop((running, turn, place));
            if result.is_err_and(|error| job.events.send(Err(error)).is_err()) {
                job.app.metrics.abandoned.inc();
            }
        })?;
        Events::open(receiver).await
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name("request".into()).stack_size(STACK_BYTES);
    thread.spawn(work).map(drop).map_err(Error::internal)
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let failed = |_| Err(Error::internal("the server failed on this request; its log says how"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}
