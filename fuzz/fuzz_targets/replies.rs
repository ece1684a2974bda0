//! What a host takes from a DSP, and the small texts: a domain's address and a frame.
#![no_main]

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::LazyLock;

use lateframe_core::format::block_len;
use lateframe_core::format::remote::{MAX_MESSAGE_LEN, Message};
use lateframe_profiler::itrace::{DomainId, Logger, Measured, Stid};
use lateframe_profiler::remote::attach;
use tempfile::TempDir;

static HOST: LazyLock<(Logger, UnixListener, TempDir)> = LazyLock::new(|| {
    let (folder, logger) = (tempfile::tempdir().unwrap(), Logger::new());
    let socket = folder.path().join("socket");
    attach(DomainId::Cdsp, &format!("unix:{}", socket.display())).unwrap();
    logger.set_root_filename(folder.path().join("out")).unwrap();
    (logger, UnixListener::bind(socket).unwrap(), folder)
});

/// Each part of the input is a status, results, and noise to send first. Then it hangs up.
fn answer(mut stream: UnixStream, input: &[u8]) -> io::Result<()> {
    stream.read_exact(&mut [0; MAX_MESSAGE_LEN])?;
    for part in input.split(|&byte| byte == b'\n') {
        let mut frame = vec![0; 9];
        stream.read_exact(&mut frame)?;
        frame.resize(block_len(&frame).unwrap(), 0);
        stream.read_exact(&mut frame[9..])?;
        let Ok(Message::Request { number, .. }) = Message::decode(&frame) else { panic!() };
        let mut fields = part.splitn(4, |&byte| byte == b',');
        let [status, results, text, noise] = [(); 4].map(|()| fields.next().unwrap_or_default());
        let status = status.first().map_or(0, |&it| it.into());
        let (reply, mut framed) =
            (Message::Reply { number, status, results, text }, [0; MAX_MESSAGE_LEN]);
        let reply = reply.encode(&mut framed).ok_or(io::ErrorKind::InvalidInput)?;
        stream.write_all(&[&lateframe_fuzz::with_good_checksums(noise), reply].concat())?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    // That domain is never opened.
    let _ = (attach(DomainId::Adsp, &text), text.parse::<lateframe::Frame>());
    let (logger, listener, _) = &*HOST;
    std::thread::scope(|scope| {
        scope.spawn(|| answer(listener.accept()?.0, input));
        let Ok(dsp) = logger.open_profiler(DomainId::Cdsp, 0) else { return };
        let mut measured = Measured::default();
        let _ = (dsp.add_all_pmu_events(), dsp.register_events(), dsp.set_stid(Stid::PROCESS));
        let _ =
            (dsp.start_section("work", Some(&mut measured)), dsp.end_section(Some(&mut measured)));
        let _ = dsp.close();
    });
});
