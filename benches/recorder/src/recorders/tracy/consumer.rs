//! The least that a Tracy viewer can do: shake hands and empty the socket.
//!
//! Nothing is decoded or written while spans are timed, so this takes less of the machine than
//! Tracy's own capture tool would. The handshake follows `TracyProtocol.hpp` in tracy-client-sys.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::stream;
use crate::recorders::Kept;

const GREETING: &[u8] = b"TracyPrf";
const STATUS_WELCOME: u8 = 1;
const WELCOME_BYTES: usize = 1170;
const WELCOME_PID_OFFSET: usize = 48;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An idle client still reports the system's load, so it never falls silent. Less than this in a
/// whole period means that it has no zones left to send.
const IDLE_BYTES: usize = 1024;
const PERIOD: Duration = Duration::from_millis(300);

/// Receives until standard input has closed and the client has gone idle.
pub fn run(port: u16, client_pid: u32) -> Result<Kept> {
    let mut socket = connect(port)?;
    shake_hands(&mut socket, client_pid)?;

    let input = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    socket.set_read_timeout(Some(PERIOD))?;
    let mut received = Vec::new();
    loop {
        let spans_are_over = input.is_finished();
        let before = received.len();
        receive_for_a_period(&mut socket, &mut received)?;
        if spans_are_over && received.len() - before < IDLE_BYTES {
            break;
        }
    }
    Ok(Kept { spans: stream::count_zones(&received)?, bytes: received.len() as u64 })
}

fn receive_for_a_period(socket: &mut TcpStream, received: &mut Vec<u8>) -> Result<()> {
    let mut buffer = [0; 1 << 16];
    let start = Instant::now();
    while start.elapsed() < PERIOD {
        match socket.read(&mut buffer) {
            Ok(0) => bail!("Tracy closed the connection"),
            Ok(count) => received.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Retries, because the client opens its port on a background thread.
fn connect(port: u16) -> Result<TcpStream> {
    let start = Instant::now();
    loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
            Err(_) if start.elapsed() < CONNECT_TIMEOUT => thread::sleep(Duration::from_millis(10)),
            result => return result.with_context(|| format!("Tracy is not on port {port}")),
        }
    }
}

fn shake_hands(socket: &mut TcpStream, client_pid: u32) -> Result<()> {
    socket.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    socket.write_all(GREETING)?;
    socket.write_all(&stream::PROTOCOL_VERSION.to_le_bytes())?;

    let mut status = [0];
    socket.read_exact(&mut status)?;
    ensure!(
        status == [STATUS_WELCOME],
        "Tracy refused protocol {} with status {}; build with --locked, or update the consumer",
        stream::PROTOCOL_VERSION,
        status[0],
    );

    let mut welcome = [0; WELCOME_BYTES];
    socket.read_exact(&mut welcome)?;
    ensure!(
        welcome[WELCOME_PID_OFFSET..].starts_with(&u64::from(client_pid).to_le_bytes()),
        "another Tracy client took the port; run the benchmark again",
    );
    Ok(())
}
