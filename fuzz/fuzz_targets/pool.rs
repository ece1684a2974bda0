//! A pool that a program scribbled on before it was killed. Each 3 bytes of input change one.
#![no_main]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use lateframe_analysis::{Options, Trace};
use lateframe_core::format::Mode;
use lateframe_pool::{Recording, Settings};
use tempfile::TempDir;

const POOL_LEN: u64 = 256 << 10;

struct Killed {
    folder: TempDir,
    pool: File,
    sound: Vec<u8>,
    /// Those in or near a word that is not zero.
    places: Vec<usize>,
}

fn sound_pool(folder: &TempDir) -> Vec<u8> {
    let path = folder.path().join("sound.lft");
    let _recording = lateframe::Options::new().ring().pool_size(POOL_LEN).start(&path).unwrap();
    let camera = lateframe::Run::new("camera");
    let frame = || {
        let frame = camera.begin_frame();
        drop((lateframe::span!("resize", width = 96), lateframe::stage!("infer", frame)));
        frame.finish();
    };
    std::thread::scope(|scope| _ = scope.spawn(frame));
    frame();
    fs::read(pool_path(folder)).unwrap()
}

/// That of the one recording which is on.
fn pool_path(folder: &TempDir) -> PathBuf {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().join("1.pool"));
    entries.into_iter().find(|pool| pool.exists()).unwrap()
}

static KILLED: LazyLock<Killed> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    // SAFETY: no other thread reads the environment. With this the pools go with the folder.
    unsafe { std::env::set_var("LATEFRAME_POOL_DIR", folder.path()) };
    let mut sound = sound_pool(&folder);
    let settings = Settings { mode: Mode::RING, pool_len: POOL_LEN, ..Settings::default() };
    let recording = Recording::create(&folder.path().join("trace.lft"), &settings).unwrap();
    recording.create_pool().unwrap();
    let pool = File::options().read(true).write(true).open(pool_path(&folder)).unwrap();
    // A pool starts with the id of its recording.
    pool.read_exact_at(&mut sound[..16], 0).unwrap();
    let is_used = |&at: &usize| sound[at & !63..][..64].iter().any(|&byte| byte != 0);
    Killed { places: (0..sound.len()).filter(is_used).collect(), folder, pool, sound }
});

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    let Killed { folder, pool, sound, places } = &*KILLED;
    let mut bytes = sound.clone();
    for &[low, high, value] in changes.as_chunks().0 {
        bytes[places[usize::from(u16::from_le_bytes([low, high])) % places.len()]] = value;
    }
    pool.write_all_at(&bytes, 0).unwrap();
    let report =
        Trace::open(folder.path().join("trace.lft"), &Options::new()).and_then(|it| it.report());
    assert!(changes.len() >= 3 || report.unwrap().has_spans());
});
