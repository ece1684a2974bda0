//! Requests and their replies, over a stream that may be noisy, stall or end.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use lateframe::Relay;
use lateframe_core::format::remote::{MAX_MESSAGE_LEN, MAX_TEXT_LEN, Message, pack};
use lateframe_core::format::{BLOCK_HEADER_LEN, Block, Numbers, block_len, truncate};

use super::channel::Channel;

/// A console's text may share the stream. More than this before one reply is no such thing.
const MOST_RUBBISH: usize = 64 << 10;
/// The longest frame holds a log's names.
const LONGEST_FRAME: usize = 17 << 10;
/// A chunk of a log is at least this long.
const LEAST_CHUNK_LEN: u64 = 96;

pub(super) struct Request<'a> {
    pub(super) operation: u32,
    pub(super) arguments: &'a [u64],
    pub(super) text: &'a str,
    /// How long the domain may rightly take over it.
    pub(super) work: Duration,
}

pub(super) struct Reply {
    pub(super) status: u32,
    pub(super) results: Vec<u64>,
    pub(super) text: String,
    /// The domain answered between these times.
    pub(super) bracket_ns: (u64, u64),
}

enum State {
    Idle,
    /// A reply is overdue. Calls fail, with this reason, until it has come.
    Stalled(String),
    Broken(String),
}

pub(super) struct Link {
    channel: Channel,
    timeout: Duration,
    state: State,
    /// That of the last request. It starts anywhere, so a reply to an earlier host is not taken.
    number: u32,
    inbox: Vec<u8>,
    /// Where the domain's log goes, and the most blocks of it that can come before one reply.
    log: Option<(Relay, u64)>,
    /// Since the last request: blocks of the log, and bytes that were passed over.
    blocks: u64,
    rubbish: usize,
}

impl Link {
    pub(super) fn new(channel: Channel, timeout: Duration) -> Self {
        let (number, inbox) = ((lateframe::now_ns() >> 10) as u32, Vec::new());
        let state = State::Idle;
        Self { channel, timeout, state, number, inbox, log: None, blocks: 0, rubbish: 0 }
    }

    /// Completes any request that an earlier host left half sent, so that the domain passes over it.
    pub(super) fn clear_the_line(&mut self) {
        let _ = self.channel.write(&[0; MAX_MESSAGE_LEN], Instant::now() + self.timeout);
    }

    pub(super) fn relay_log(&mut self, domain: &'static str, log_len: u64) {
        // Each chunk may come with the names.
        self.log = Some((Relay::new(domain), 2 * (log_len.min(1 << 22) / LEAST_CHUNK_LEN + 1)));
    }

    /// Adds a block of the host's own to the domain's log.
    pub(super) fn note(&mut self, block: Block) {
        let mut bytes = vec![0; block.encoded_len()];
        if let Some(((relay, _), len)) = self.log.as_mut().zip(block.encode(&mut bytes)) {
            relay.write(&bytes[..len]);
        }
    }

    /// Whether any of the log came with the last reply.
    pub(super) fn got_log(&self) -> bool {
        self.blocks > 0
    }

    /// The error says what the domain did, in words that follow its name.
    pub(super) fn ask(&mut self, request: &Request) -> Result<Reply, String> {
        match &self.state {
            State::Idle => {}
            State::Broken(problem) => return Err(problem.clone()),
            State::Stalled(problem) => {
                let problem = problem.clone();
                if let Err(cause) = self.receive(self.timeout / 10) {
                    return Err(self.fail(&cause, problem));
                }
                self.state = State::Idle;
            }
        }
        (self.number, self.blocks, self.rubbish) = (self.number.wrapping_add(1), 0, 0);
        let (mut packed, mut framed) = ([0; 64], [0; MAX_MESSAGE_LEN]);
        let message = Message::Request {
            number: self.number,
            operation: request.operation,
            arguments: pack(request.arguments.iter().copied(), &mut packed),
            text: truncate(request.text, MAX_TEXT_LEN).as_bytes(),
        };
        let (framed, patience) = (message.encode(&mut framed), self.timeout + request.work);
        let (deadline, before_ns) = (Instant::now() + self.timeout, lateframe::now_ns());
        let sent = self.channel.write(framed.unwrap_or_default(), deadline);
        match sent.and_then(|()| self.receive(patience)) {
            Ok(reply) => Ok(Reply { bracket_ns: (before_ns, reply.bracket_ns.1), ..reply }),
            Err(cause) => {
                let noise = match self.rubbish + self.inbox.len() {
                    0 => String::new(),
                    len => format!(", though it sent {len} other bytes"),
                };
                let late = format!("did not answer within {} ms{noise}", patience.as_millis());
                Err(self.fail(&cause, late))
            }
        }
    }

    fn fail(&mut self, cause: &io::Error, late: String) -> String {
        let problem = match cause.kind() {
            ErrorKind::TimedOut => {
                self.state = State::Stalled(late.clone());
                return late;
            }
            ErrorKind::InvalidData => "sent what is not lateframe's protocol".into(),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                "ended, or closed its link".into()
            }
            _ => format!("could no longer be reached ({cause})"),
        };
        self.state = State::Broken(problem.clone());
        problem
    }

    /// Waits for the reply to the last request. Each block of the log renews the `patience`.
    fn receive(&mut self, patience: Duration) -> io::Result<Reply> {
        let mut deadline = Instant::now() + patience;
        loop {
            let (now_ns, blocks) = (lateframe::now_ns(), self.blocks);
            if let Some(reply) = self.take_frames(now_ns) {
                return Ok(reply);
            }
            let most_blocks = self.log.as_ref().map_or(0, |log| log.1);
            if self.rubbish > MOST_RUBBISH || self.blocks > most_blocks {
                return Err(ErrorKind::InvalidData.into());
            }
            if self.blocks > blocks {
                deadline = Instant::now() + patience;
            }
            self.channel.read(&mut self.inbox, deadline)?;
        }
    }

    /// Uses up the inbox as far as the reply, or else as far as a frame that has yet to be completed.
    fn take_frames(&mut self, now_ns: u64) -> Option<Reply> {
        let (mut used, mut at, mut unfinished, mut reply) = (0, 0, None, None);
        while reply.is_none() && at + BLOCK_HEADER_LEN <= self.inbox.len() {
            let rest = &self.inbox[at..];
            let len = block_len(rest).filter(|&len| len <= LONGEST_FRAME);
            // Noise may look like the start of a long frame, so a sound one inside it still counts.
            unfinished = unfinished.or(len.filter(|&len| len > rest.len()).and(Some(at)));
            let Some((block, len)) = len.and_then(|_| Block::decode(rest).ok()) else {
                at += 1;
                continue;
            };
            self.rubbish += at - used;
            match (block, &mut self.log) {
                (Block::Board { .. }, Some((relay, _))) => {
                    relay.write(&rest[..len]);
                    self.blocks += 1;
                }
                _ => match Message::decode(rest) {
                    Ok(Message::Reply { number, status, results, text })
                        if number == self.number =>
                    {
                        let (results, text) =
                            (Numbers(results).collect(), String::from_utf8_lossy(text));
                        reply = Some(Reply {
                            status,
                            results,
                            text: text.into(),
                            bracket_ns: (0, now_ns),
                        });
                    }
                    _ => self.rubbish += len,
                },
            }
            (used, at, unfinished) = (at + len, at + len, None);
        }
        let keep_from = unfinished.unwrap_or(at);
        self.rubbish += keep_from - used;
        self.inbox.drain(..keep_from);
        reply
    }
}
