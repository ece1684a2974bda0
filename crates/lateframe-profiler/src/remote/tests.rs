//! Domains that misbehave. The tests under `firmware/c/remote` have one that is real.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Instant;

use lateframe_core::format::remote::{MAX_MESSAGE_LEN, Message, Operation, PROTOCOL, pack};
use lateframe_core::format::{Block, block_len};

use super::*;

const TIMEOUT: Duration = Duration::from_millis(300);

/// On a domain that no test here opens by its address.
fn open_at(address: &str, timeout: Duration) -> Result<dsp::Dsp, Error> {
    let channel = channel::Channel::open(&address.parse().unwrap(), timeout).unwrap();
    dsp::Dsp::open(DomainId::Sdsp, link::Link::new(channel, timeout), 0, Claim(2))
}

fn reply(number: u32, results: &[u64]) -> Vec<u8> {
    let (mut packed, mut framed) = ([0; 64], [0; MAX_MESSAGE_LEN]);
    let results = pack(results.iter().copied(), &mut packed);
    Message::Reply { number, status: 0, results, text: b"v1" }.encode(&mut framed).unwrap().to_vec()
}

/// Opens a mock that gives `answer` the operation, its sound reply and the stream to send that on.
fn mock(
    protocol: u64,
    timeout: Duration,
    mut answer: impl FnMut(u32, Vec<u8>, &mut UnixStream) -> std::io::Result<()> + Send + 'static,
) -> Result<dsp::Dsp, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    std::thread::spawn(move || -> std::io::Result<()> {
        let mut stream = listener.accept()?.0;
        stream.read_exact(&mut [0; MAX_MESSAGE_LEN])?;
        loop {
            let mut frame = vec![0; 9];
            stream.read_exact(&mut frame)?;
            frame.resize(block_len(&frame).unwrap(), 0);
            stream.read_exact(&mut frame[9..])?;
            let Ok(Message::Request { number, operation, .. }) = Message::decode(&frame) else {
                panic!("not a request: {frame:x?}");
            };
            let results = if operation == Operation::OPEN { [protocol, 1, 960] } else { [7; 3] };
            answer(operation, reply(number, &results), &mut stream)?;
        }
    });
    open_at(&format!("unix:{}", path.display()), timeout)
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it fails");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_program_that_is_no_domain_is_refused_in_bounded_time() {
    for (command, words) in [
        ("true", "SDSP ended, or closed its link"),
        ("exec 0<&- 1>&-; sleep 600", "ended, or closed its link"),
        ("sleep 600", "did not answer within 300 ms"),
        ("cat", "did not answer within 300 ms, though it sent 5"),
        ("while echo noise; do sleep 0.05; done 2>&-", "did not answer within 300 ms, though"),
        ("yes 2>&-", "sent what is not lateframe's protocol"),
        ("cat /dev/urandom 2>&-", "sent what is not lateframe's protocol"),
    ] {
        let started = Instant::now();
        let timeout = if words.contains("300") { TIMEOUT } else { DEFAULT_TIMEOUT };
        assert_fails(open_at(&format!("exec:{command}"), timeout), ErrorKind::NotAttached, words);
        assert!(started.elapsed() < Duration::from_secs(30), "{command}");
    }
}

#[test]
fn another_version_of_the_protocol_is_named() {
    let opened = mock(PROTOCOL + 1, DEFAULT_TIMEOUT, |_, reply, stream| stream.write_all(&reply));
    assert_fails(opened, ErrorKind::Unsupported, "speaks version 2 of the protocol");
}

#[test]
fn noise_and_stale_replies_are_passed_over_and_a_reply_may_come_in_pieces() {
    let dsp = mock(PROTOCOL, DEFAULT_TIMEOUT, |_, sound, stream| {
        let long_frame = b"\xb7l\0\0\0\0\x00\x20\x0f";
        stream.write_all(&[&b"boot\r\n"[..], &reply(0, &[9]), long_frame].concat())?;
        sound.chunks(3).try_for_each(|piece| stream.write_all(piece))
    });
    let dsp = dsp.unwrap();
    assert_eq!(dsp.set_stid(crate::itrace::Stid::PROCESS).unwrap().0, 7);
    assert_eq!(dsp.dsp_version().unwrap(), "v1");
    dsp.close().unwrap();
    assert_fails(dsp.flush(), ErrorKind::Closed, "is closed");
}

#[test]
fn a_reply_with_a_flipped_bit_is_never_taken() {
    let dsp = mock(PROTOCOL, Duration::from_secs(1), |operation, mut reply, stream| {
        *reply.last_mut().unwrap() ^= u8::from(operation == Operation::READ);
        stream.write_all(&reply)
    });
    let dsp = dsp.unwrap();
    assert_fails(dsp.read_events(None), ErrorKind::NotAttached, "though it sent");
    assert_fails(dsp.close(), ErrorKind::NotAttached, "did not answer");
}

#[test]
fn a_log_without_end_is_cut_off() {
    let dsp = mock(PROTOCOL, DEFAULT_TIMEOUT, |operation, reply, stream| {
        let mut block = [0; 32];
        let len = Block::Board { core: 2, boot: 0, section: 1, bytes: &[] }.encode(&mut block);
        if operation == Operation::FLUSH {
            std::iter::repeat(&block[..len.unwrap()])
                .try_for_each(|block| stream.write_all(block))?;
        }
        stream.write_all(&reply)
    });
    assert_fails(dsp.unwrap().flush(), ErrorKind::NotAttached, "not lateframe's protocol");
}

#[test]
fn addresses_are_checked_and_a_file_is_never_written_to() {
    assert_fails(attach(DomainId::Cpu, "unix:x"), ErrorKind::BadParameter, "only a DSP");
    for address in ["", "dsp.elf", "tcp:1", "exec: "] {
        assert_fails(attach(DomainId::Mdsp, address), ErrorKind::BadParameter, "exec:COMMAND");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for (kind, words) in
        [(" Device ", "not a character device"), ("UNIX", "cannot reach MDSP at unix:")]
    {
        attach(DomainId::Mdsp, &format!("{kind}: {}\r\n", file.path().display())).unwrap();
        assert_fails(open(DomainId::Mdsp, 0), ErrorKind::NotAttached, words);
    }
    assert_eq!(file.as_file().metadata().unwrap().len(), 0);
}

#[test]
fn the_manual_gives_the_bytes_of_real_messages() {
    let mut framed = [0; MAX_MESSAGE_LEN];
    let request = Message::Request { number: 1, operation: 1, arguments: &[1, 3, 0], text: &[] };
    let results = &[1, 1, 0x80, 0x20, 8];
    for message in [request, Message::Reply { number: 1, status: 0, results, text: b"v79" }] {
        let bytes = message.encode(&mut framed).unwrap();
        // The frame is that of a file's block, whose checksum another library works out.
        assert!(Block::decode(bytes).is_ok());
        let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let manual = include_str!("../../../../docs/remote.md");
        assert!(manual.contains(&hex.join(" ")), "{}", hex.join(" "));
    }
}
