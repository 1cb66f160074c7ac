//! Downloads from a stand-in for the hub on a loopback port, which can break off or fail.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::{Folder, Outcome, tiny_model};

/// What the hub does when it is asked for the body of the last shard.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    BreakOff,
    ErrorPage,
    /// Sends half, and then nothing until the client goes away.
    Stall,
}

struct Hub {
    fault: Fault,
    requests: usize,
    stalled: bool,
}

fn answer(mut stream: TcpStream, hub: &Mutex<Hub>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let words: Vec<_> = request[0].split(' ').collect();
    let file = words[1].strip_prefix("/owner/tiny/resolve/main/").unwrap_or("missing");
    hub.lock().unwrap().requests += 1;
    let faulty = words[0] == "GET" && file.contains("00002-of");
    let fault = if faulty { hub.lock().unwrap().fault } else { Fault::None };
    let (status, mut body) = match std::fs::read(tiny_model().join(file)) {
        Ok(_) if fault == Fault::ErrorPage => ("403 Forbidden", b"the link has expired".into()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let (commit, length) = ("c".repeat(40), body.len());
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n")?;
    write!(stream, "ETag: \"{file}\"\r\nX-Repo-Commit: {commit}\r\n\r\n")?;
    if matches!(fault, Fault::BreakOff | Fault::Stall) {
        body.truncate(length / 2);
    }
    stream.write_all(if words[0] == "GET" { &body } else { &[] })?;
    if fault == Fault::Stall {
        hub.lock().unwrap().stalled = true;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        stream.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}

#[test]
fn a_failed_download_breaks_nothing_and_a_cached_model_needs_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let hub = Arc::new(Mutex::new(Hub { fault: Fault::None, requests: 0, stalled: false }));
    let served = Arc::clone(&hub);
    std::thread::spawn(move || {
        listener.incoming().for_each(|stream| drop(answer(stream.unwrap(), &served)))
    });

    let (folder, words) = (Folder::new(), "generate --raw hi --regex [a-z]{20}");
    let command = |model: &str, fault| {
        *hub.lock().unwrap() = Hub { fault, requests: 0, stalled: false };
        let mut command = folder.command(&format!("{words} --model {model}"));
        command.env("HF_ENDPOINT", &endpoint).env("HF_HUB_CACHE", folder.0.path().join("cache"));
        command.env("NO_PROXY", "127.0.0.1").env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
        command.env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN");
        command
    };
    let run = |model: &str, fault| Outcome::of(&mut command(model, fault));
    let offline = || Outcome::of(command("owner/tiny", Fault::None).env("HF_HUB_OFFLINE", "1"));
    offline().expect(2, &["HF_HUB_OFFLINE"]);
    assert_eq!(hub.lock().unwrap().requests, 0);
    run("owner/other", Fault::None).expect(2, &["cannot find the model `owner/other`"]);
    run("owner/tiny", Fault::BreakOff).expect(2, &["cannot download model-00002"]);
    run("owner/tiny", Fault::ErrorPage).expect(2, &["cannot download model-00002"]);
    #[cfg(unix)]
    interrupt(&mut command("owner/tiny", Fault::Stall), || hub.lock().unwrap().stalled);
    let local = folder.run(words).expect(0, &[]).stdout;
    assert_eq!(run("owner/tiny", Fault::None).expect(0, &[]).stdout, local);
    assert_eq!(run("owner/tiny", Fault::None).expect(0, &[]).stdout, local);
    assert_eq!(hub.lock().unwrap().requests, 0);
    assert_eq!(offline().expect(0, &[]).stdout, local);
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
