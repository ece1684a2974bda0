//! Answers scrapes. A client that is slow, or never reads, holds one of a few threads for a bounded time.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::metrics::Metrics;
use super::{Shared, lock};

/// One more than this closes the oldest.
const MOST_CONNECTIONS: usize = 16;
/// For each read and write, and for the whole of a request. It is Prometheus's default for a scrape.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_LEN: usize = 16 << 10;
const MOST_HEADERS: usize = 100;

struct Client {
    stream: TcpStream,
    /// It has been counted if it failed.
    is_settled: AtomicBool,
}

pub(super) fn serve(listener: &TcpListener, metrics: &Shared<Metrics>) {
    let mut open = VecDeque::<(Weak<Client>, thread::JoinHandle<()>)>::new();
    for stream in listener.incoming() {
        // The process may be out of descriptors for now.
        let Ok(stream) = stream.inspect_err(|_| thread::sleep(PATIENCE / 100)) else {
            continue;
        };
        open.retain(|it| !it.1.is_finished());
        for (oldest, thread) in open.drain(..open.len().saturating_sub(MOST_CONNECTIONS - 1)) {
            if let Some(client) = oldest.upgrade()
                && !client.is_settled.swap(true, Relaxed)
            {
                lock(metrics).count_failed_scrape();
                let _ = client.stream.shutdown(Shutdown::Both);
            }
            let _ = thread.join();
        }
        let client = Arc::new(Client { stream, is_settled: AtomicBool::new(false) });
        let (own, metrics) = (Arc::downgrade(&client), Arc::clone(metrics));
        let answered = thread::Builder::new().spawn(move || {
            let has_failed = answer(&client.stream, &metrics).is_err();
            if !client.is_settled.swap(true, Relaxed) && has_failed {
                lock(&metrics).count_failed_scrape();
            }
            // A child that was forked to sift the trace may have the socket too.
            let _ = client.stream.shutdown(Shutdown::Both);
        });
        open.extend(answered.map(|thread| (own, thread)));
    }
}

fn answer(mut stream: &TcpStream, metrics: &Shared<Metrics>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let Some((method, path)) = read_request(stream)? else { return Ok(()) };
    let (status, body) = match (method.as_str(), path.split('?').next()) {
        ("GET" | "HEAD", Some("/metrics")) => ("200 OK", lock(metrics).text()),
        ("GET" | "HEAD", _) => ("404 Not Found", "The metrics are at /metrics\n".into()),
        _ => ("405 Method Not Allowed\r\nAllow: GET, HEAD", String::new()),
    };
    let (kind, len) = (prometheus::TEXT_FORMAT, body.len());
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}; charset=utf-8\r\nContent-Length: {len}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all((head + if method == "HEAD" { "" } else { &body }).as_bytes())?;
    // The socket's buffer takes an answer that nobody reads, so only the client's close shows that it did.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream.take(MAX_REQUEST_LEN as u64), &mut io::sink()).map(drop)
}

/// Its method and path. `None` for a connection that only looks whether the port is open.
fn read_request(mut stream: &TcpStream) -> io::Result<Option<(String, String)>> {
    let (mut bytes, mut len, start) = (vec![0; MAX_REQUEST_LEN], 0, Instant::now());
    while start.elapsed() < PATIENCE {
        match stream.read(&mut bytes[len..])? {
            0 if len == 0 => return Ok(None),
            0 => break,
            more => len += more,
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&bytes[..len]).map_err(io::Error::other)?.is_complete() {
            return Ok(request
                .method
                .zip(request.path)
                .map(|(method, path)| (method.into(), path.into())));
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}
