//! Downloads from a stand-in for the hub on a loopback port, which can break off, stall or lie.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::{Folder, Outcome, tiny_model};

const WORDS: &str = "generate --raw hi --regex [a-z]{20}";
const COMMIT: &str = "cccccccccccccccccccccccccccccccccccccccc";
/// The file whose download goes wrong, and its hash from `sha256sum`.
const SHARD: &str = "model-00002-of-00002.safetensors";
const SHARD_HASH: &str = "25cf29fb7d0ff4f11f104ef63dfd0146a376fccf9c914bf3eb76d10ef884b228";
/// From `git hash-object`.
const CONFIG_HASH: &str = "c2217cf7a6769f2930ecb67a1194e869bb0c4d85";
const TEMPLATE: &str = "{{ messages[0].content }}";

/// What the hub does when it is asked for the body of the shard.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// Sends half of what was asked for.
    BreakOff,
    /// Sends half, and then nothing until the client goes away.
    Stall,
    /// Sends the whole file, whatever range was asked for.
    IgnoreRange,
    Unavailable,
    /// A proxy's page with the status of a success, longer than the file.
    LongPage,
    /// The same, with exactly the file's length.
    PageOfSameLength,
}

#[derive(Default)]
struct State {
    faults: VecDeque<Fault>,
    /// Each request's method and path.
    requests: Vec<String>,
    /// The first byte of the shard that each request for it wanted.
    offsets: Vec<usize>,
    is_stalled: bool,
    storage_saw_token: bool,
}

/// A hub that keeps the shard on a second server, as the real one does, and a user's folder.
struct Hub {
    endpoint: String,
    state: Arc<Mutex<State>>,
    folder: Folder,
}

fn listen(state: &Arc<Mutex<State>>, storage: Option<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, state) = (listener.local_addr().unwrap(), Arc::clone(state));
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (state, storage) = (Arc::clone(&state), storage.clone());
            std::thread::spawn(move || answer(stream?, &state, storage.as_deref()));
        }
    });
    format!("http://{address}")
}

fn respond(stream: &mut TcpStream, status: &str, length: usize, more: &str) -> std::io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n");
    stream.write_all(format!("{head}{more}\r\n").as_bytes())
}

/// Answers as the hub if it knows where the `storage` is, and otherwise as the storage.
fn answer(
    mut stream: TcpStream,
    state: &Mutex<State>,
    storage: Option<&str>,
) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| request.iter().find_map(|line| line.strip_prefix(name));
    let words: Vec<_> = request[0].split(' ').collect();
    state.lock().unwrap().requests.push(words[..2].join(" "));
    let Some(storage) = storage else {
        state.lock().unwrap().storage_saw_token |= header("authorization: ").is_some();
        let offset = header("range: bytes=").map(|range| range.trim_end_matches('-').parse());
        return send_shard(stream, state, offset.map_or(0, Result::unwrap));
    };
    if words[1].starts_with("/owner/gated/") || header("authorization: ") != Some("Bearer secret") {
        return respond(&mut stream, "401 Unauthorized", 0, "");
    }
    if words[1].starts_with("/owner/portal/") {
        return respond(&mut stream, "200 OK", 0, "");
    }
    let in_repository = words[1].strip_prefix("/owner/tiny/resolve/");
    let file = in_repository.and_then(|path| path.split_once('/')).map_or("none", |path| path.1);
    let body = match std::fs::read(tiny_model().join(file)) {
        Ok(body) => body,
        Err(_) if file == "chat_template.jinja" => TEMPLATE.into(),
        Err(_) => return respond(&mut stream, "404 Not Found", 0, ""),
    };
    let commit = format!("X-Repo-Commit: {COMMIT}\r\n");
    if file == SHARD {
        let linked =
            format!("X-Linked-ETag: \"{SHARD_HASH}\"\r\nX-Linked-Size: {}\r\n", body.len());
        let more = format!("{commit}{linked}Location: {storage}/shard\r\n");
        return respond(&mut stream, "302 Found", 0, &more);
    }
    let etag = if file == "config.json" { CONFIG_HASH } else { file };
    respond(&mut stream, "200 OK", body.len(), &format!("{commit}ETag: \"{etag}\"\r\n"))?;
    stream.write_all(if words[0] == "GET" { &body } else { &[] })
}

fn send_shard(mut stream: TcpStream, state: &Mutex<State>, offset: usize) -> std::io::Result<()> {
    state.lock().unwrap().offsets.push(offset);
    let fault = state.lock().unwrap().faults.pop_front();
    let mut body = std::fs::read(tiny_model().join(SHARD))?;
    let size = body.len();
    match fault {
        Some(Fault::Unavailable) => return respond(&mut stream, "503 Unavailable", 0, ""),
        Some(Fault::LongPage) => body = vec![b'<'; size + 9],
        Some(Fault::PageOfSameLength) => body = vec![b'<'; size],
        Some(Fault::IgnoreRange) => {}
        None | Some(Fault::BreakOff | Fault::Stall) => drop(body.drain(..offset)),
    }
    if body.len() < size {
        let range = format!("Content-Range: bytes {offset}-{}/{size}\r\n", size - 1);
        respond(&mut stream, "206 Partial Content", body.len(), &range)?;
    } else {
        respond(&mut stream, "200 OK", body.len(), "")?;
    }
    let is_cut = matches!(fault, Some(Fault::BreakOff | Fault::Stall));
    stream.write_all(&body[..if is_cut { body.len() / 2 } else { body.len() }])?;
    if fault == Some(Fault::Stall) {
        state.lock().unwrap().is_stalled = true;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        stream.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}

impl Hub {
    fn with(faults: &[Fault]) -> Self {
        let state = State { faults: faults.iter().copied().collect(), ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let endpoint = listen(&state, Some(listen(&state, None)));
        Self { endpoint, state, folder: Folder::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.folder.0.path().join("cache/models--owner--tiny").join(path)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.folder.command(words);
        command.env("MASKWRIGHT_MODEL", "owner/tiny").env("HF_ENDPOINT", &self.endpoint);
        command.env("HF_HUB_CACHE", self.folder.0.path().join("cache")).env("HF_TOKEN", "secret");
        command.env("NO_PROXY", "127.0.0.1").env("HF_HUB_DOWNLOAD_TIMEOUT", "60");
        command.env_remove("HF_HUB_OFFLINE").env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN");
        command
    }

    fn run(&self, words: &str) -> Outcome {
        Outcome::of(&mut self.command(words))
    }

    /// Asserts that the downloaded model writes what the one on disk does.
    #[track_caller]
    fn assert_right(&self, outcome: Outcome) {
        assert_eq!(outcome.expect(0, &[]).stdout, self.folder.run(WORDS).expect(0, &[]).stdout);
    }

    /// Whether a stalled download has written all that it was sent.
    fn has_half_of_the_shard(&self) -> bool {
        let partial = self.cached(&format!("blobs/{SHARD_HASH}.incomplete")).metadata();
        self.state().is_stalled && partial.is_ok_and(|found| found.len() == half() as u64)
    }
}

fn half() -> usize {
    tiny_model().join(SHARD).metadata().unwrap().len() as usize / 2
}

#[test]
fn a_cached_model_needs_no_network_and_the_token_stays_with_the_hub() {
    let hub = Hub::with(&[]);
    let offline = || Outcome::of(hub.command(WORDS).env("HF_HUB_OFFLINE", "1"));
    offline().expect(2, &["HF_HUB_OFFLINE"]);
    assert!(hub.state().requests.is_empty());
    hub.assert_right(hub.run(WORDS));
    assert!(!hub.state().storage_saw_token);
    hub.state().requests.clear();
    hub.assert_right(hub.run(WORDS));
    hub.assert_right(offline());
    assert!(hub.state().requests.is_empty());
}

#[test]
fn what_is_not_a_model_on_the_hub_is_explained() {
    let hub = Hub::with(&[]);
    for (model, words) in [("other", "no config.json"), ("gated", "HF_TOKEN"), ("portal", "proxy")]
    {
        hub.run(&format!("{WORDS} --model owner/{model}")).expect(2, &[model, words]);
    }
}

#[test]
fn a_broken_download_goes_on_from_where_it_stopped() {
    use Fault::{BreakOff, IgnoreRange, LongPage, Stall, Unavailable};
    let hub = Hub::with(&[BreakOff, Unavailable, LongPage, Stall, IgnoreRange]);
    hub.assert_right(Outcome::of(hub.command(WORDS).env("HF_HUB_DOWNLOAD_TIMEOUT", "2")));
    assert_eq!(hub.state().offsets, [0, half(), half(), half(), half() + half() / 2]);
}

#[test]
fn an_error_page_never_enters_the_cache() {
    let hub = Hub::with(&[[Fault::LongPage; 2].as_slice(), &[Fault::PageOfSameLength; 3]].concat());
    hub.run(WORDS).expect(2, &[&format!("cannot download {SHARD}"), "not that file"]);
    assert!(!hub.cached(&format!("blobs/{SHARD_HASH}")).exists());
    hub.assert_right(hub.run(WORDS));
}

#[test]
fn a_second_process_waits_for_the_first_and_finishes_its_work() {
    let hub = Hub::with(&[Fault::Stall]);
    let start =
        || hub.command(WORDS).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut first = start();
    while !hub.has_half_of_the_shard() {
        assert!(first.try_wait().unwrap().is_none(), "the first command ended by itself");
        std::thread::sleep(Duration::from_millis(10));
    }
    hub.state().requests.clear();
    let mut second = start();
    while !hub.state().requests.iter().any(|request| request.ends_with(SHARD)) {
        assert!(second.try_wait().unwrap().is_none(), "the second command did not wait");
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(hub.state().offsets, [0]);
    first.kill().and_then(|()| first.wait()).unwrap();
    hub.assert_right(second.wait_with_output().unwrap().into());
    assert_eq!(hub.state().offsets, [0, half()]);
}

#[test]
#[cfg(unix)]
fn an_interrupted_download_is_resumed_by_the_next_run() {
    let hub = Hub::with(&[Fault::Stall]);
    interrupt(&mut hub.command(WORDS), || hub.has_half_of_the_shard());
    hub.assert_right(hub.run(WORDS));
    assert_eq!(hub.state().offsets, [0, half()]);
}

#[test]
fn a_cache_that_another_tool_filled_gets_its_chat_template() {
    let hub = Hub::with(&[]);
    let cached = |path: &str| format!("cache/models--owner--tiny/{path}");
    for file in tiny_model().read_dir().unwrap().map(Result::unwrap) {
        let path = cached(&format!("snapshots/{COMMIT}/{}", file.file_name().display()));
        hub.folder.write(&path, std::fs::read(file.path()).unwrap());
    }
    hub.folder.write(&cached("refs/main"), COMMIT);
    // What is there is enough for a raw prompt, even if the hub will not say what else there is.
    hub.assert_right(Outcome::of(hub.command(WORDS).env("HF_TOKEN", "expired")));
    hub.run("generate hi --choice a").expect(0, &[]);
    assert!(hub.state().requests.iter().all(|request| request.contains(COMMIT)));
    assert!(hub.state().offsets.is_empty());
}

/// Presses Ctrl-C once `ready` holds, and asserts that the command ends of it without a word.
#[cfg(unix)]
fn interrupt(command: &mut std::process::Command, ready: impl Fn() -> bool) {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    // A shell's background jobs ignore the signal, and their children would inherit that.
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let mut child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    while !ready() {
        assert!(child.try_wait().unwrap().is_none(), "the command ended by itself");
        std::thread::sleep(Duration::from_millis(10));
    }
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id().cast_signed(), libc::SIGINT) };
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.signal(), ended.stderr), (Some(libc::SIGINT), Vec::new()));
}
