//! Accepts connections and ends them. No client can hold one, or a shutdown, by staying silent.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// How long a connection may take to send a request's headers, or stay idle between requests.
const HEADER_TIME: Duration = Duration::from_secs(30);
/// At shutdown, how long clients get to read their replies once the last job has ended.
const GRACE: Duration = Duration::from_secs(2);

/// Serves until `shutdown` completes, and then until the connections close or `is_idle` has held
/// for a moment. What is then still open has half sent a request, or is not reading its reply.
pub(crate) async fn serve(
    mut listener: TcpListener,
    router: Router,
    shutdown: impl Future<Output = ()>,
    is_idle: impl Fn() -> bool,
) {
    let (stop, stopping) = watch::channel(());
    // Dropping the set closes every connection in it.
    let mut connections = JoinSet::new();
    let mut shutdown = pin!(shutdown);
    loop {
        tokio::select! {
            // axum's `accept` waits and tries again if the process is out of file descriptors.
            (stream, _) = Listener::accept(&mut listener) => {
                connections.spawn(serve_one(stream, router.clone(), stopping.clone()));
            }
            Some(_) = connections.join_next() => {}
            () = &mut shutdown => break,
        }
    }
    drop((listener, stop));

    let stays_idle = async {
        loop {
            let was_idle = is_idle();
            tokio::time::sleep(GRACE).await;
            if was_idle && is_idle() {
                break;
            }
        }
    };
    tokio::select! {
        () = async { while connections.join_next().await.is_some() {} } => {}
        () = stays_idle => {}
    }
}

/// A connection's errors are its client's: it left, or did not speak HTTP.
async fn serve_one(stream: TcpStream, router: Router, mut stopping: watch::Receiver<()>) {
    // A streamed token should not wait for the next one to fill a packet.
    drop(stream.set_nodelay(true));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIME)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    drop(connection.await);
}
