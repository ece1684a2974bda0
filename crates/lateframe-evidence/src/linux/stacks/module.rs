//! A program or a library as it is on disk, shared by all the processes that have it loaded.

use std::fs::{File, Metadata};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use framehop::ExplicitModuleSectionInfo;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol};
use rustc_hash::FxHashMap;

/// A file is known by this much of its start, which has the sizes of its parts and its build id.
const HEAD_LEN: usize = 1024;
const DEBUG_FOLDER: &str = "/usr/lib/debug";
const SYSTEM: [&str; 8] =
    ["libc.so", "libc-", "libm.so", "libpthread", "libstdc++", "libgcc", "ld-", "vdso"];

/// Some of a module's bytes.
#[derive(Clone)]
pub(super) struct Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>, Range<usize>);

impl Default for Bytes {
    fn default() -> Self {
        Self(Arc::new([]), 0..0)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref().get(self.1.clone()).unwrap_or_default()
    }
}

type Identity = (u64, u64, u64, i64, i64);

fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// A file as it once was.
#[derive(Clone)]
pub(in crate::linux) struct KnownFile {
    pub(in crate::linux) path: PathBuf,
    identity: Identity,
}

impl KnownFile {
    fn at(path: PathBuf) -> Option<Self> {
        Some(Self { identity: identity(&path.metadata().ok().filter(Metadata::is_file)?), path })
    }

    pub(in crate::linux) fn is_unchanged(&self) -> bool {
        self.path.metadata().is_ok_and(|it| identity(&it) == self.identity)
    }

    pub(in crate::linux) fn len(&self) -> u64 {
        self.identity.2
    }
}

/// Addresses here are the module's own, as its symbols have them.
pub(in crate::linux) struct Module {
    pub(in crate::linux) id: u64,
    pub(in crate::linux) name: String,
    pub(in crate::linux) is_system: bool,
    file: Option<KnownFile>,
    build_id: String,
    debug_link: Option<String>,
    #[cfg(target_arch = "x86_64")]
    bytes: Bytes,
    pub(super) head: Vec<u8>,
    /// Each one's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    pub(super) sections: ExplicitModuleSectionInfo<Bytes>,
    /// In CPython: its global state, which holds the GIL, and the function that runs bytecode.
    pub(super) python: Option<[Range<u64>; 2]>,
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Module {
    fn parse(
        id: u64,
        name: &str,
        file: Option<KnownFile>,
        all: Arc<dyn AsRef<[u8]> + Send + Sync>,
    ) -> Option<Self> {
        let whole = (*all).as_ref();
        let elf = ElfFile64::<Endianness>::parse(whole).ok()?;
        let section = |name| {
            let section = elf.section_by_name(name)?;
            let (offset, len) = section.file_range()?;
            let bytes = Bytes(Arc::clone(&all), offset as usize..offset.checked_add(len)? as usize);
            Some((section.address()..section.address().checked_add(len)?, bytes))
        };
        let [
            (text_svma, _),
            (got_svma, _),
            (eh_frame_svma, eh_frame),
            (eh_frame_hdr_svma, eh_frame_hdr),
        ] = [".text", ".got", ".eh_frame", ".eh_frame_hdr"].map(|name| section(name).unzip());
        let symbol = |name: &str| {
            let found = elf
                .dynamic_symbols()
                .find(|it| it.name_bytes() == Ok(name.as_bytes()) && it.is_definition())?;
            Some(found.address()..found.address().checked_add(found.size())?)
        };
        let place = |(offset, len): (u64, u64)| offset..offset.saturating_add(len);
        let is_pythons_own =
            file.as_ref().is_some_and(|it| it.path.iter().any(|part| part == "lib-dynload"));
        let may_be_python = name.contains("python") || !name.contains(".so");
        Some(Self {
            id,
            name: name.into(),
            is_system: is_pythons_own || SYSTEM.iter().any(|it| name.starts_with(it)),
            file,
            build_id: hex::encode(elf.build_id().ok().flatten().unwrap_or_default()),
            debug_link: elf
                .gnu_debuglink()
                .ok()
                .flatten()
                .map(|it| String::from_utf8_lossy(it.0).into()),
            #[cfg(target_arch = "x86_64")]
            bytes: Bytes(Arc::clone(&all), 0..whole.len()),
            head: whole[..whole.len().min(HEAD_LEN)].into(),
            segments: elf.segments().map(|it| (place(it.file_range()), it.address())).collect(),
            sections: ExplicitModuleSectionInfo {
                text_svma,
                got_svma,
                eh_frame_svma,
                eh_frame,
                eh_frame_hdr_svma,
                eh_frame_hdr,
                ..Default::default()
            },
            python: may_be_python
                .then(|| Some([symbol("_PyRuntime")?, symbol("_PyEval_EvalFrameDefault")?]))
                .flatten(),
        })
    }

    /// The address of the byte at `offset` in the file.
    pub(super) fn address_of(&self, offset: u64) -> Option<u64> {
        let (place, address) = self.segments.iter().find(|it| it.0.contains(&offset))?;
        address.checked_add(offset - place.start)
    }

    /// The bytes from `address` to the end of its segment.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn code(&self, address: u64) -> Option<&[u8]> {
        let (place, start) =
            self.segments.iter().find(|it| address.wrapping_sub(it.1) < it.0.end - it.0.start)?;
        self.bytes.get((place.start + (address - start)) as usize..place.end as usize)
    }

    /// The files that its names come from. The first is the one to open, and leads to any other.
    pub(in crate::linux) fn name_files(&self) -> Vec<KnownFile> {
        // Reading the system's own debug files would take tens of megabytes, for lines that nobody can change.
        let by_id = self.build_id.split_at_checked(2).filter(|_| !self.is_system).and_then(
            |(folder, rest)| {
                KnownFile::at(format!("{DEBUG_FOLDER}/.build-id/{folder}/{rest}.debug").into())
            },
        );
        let (None, Some(own)) = (&by_id, &self.file) else { return by_id.into_iter().collect() };
        let folder = own.path.canonicalize().unwrap_or_default().with_file_name("");
        let below = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(&folder));
        let folders = [folder.join(".debug"), folder, below, DEBUG_FOLDER.into()];
        let linked =
            folders.iter().filter_map(|it| KnownFile::at(it.join(self.debug_link.as_ref()?)));
        [own.clone()].into_iter().chain(linked).collect()
    }
}

#[derive(Default)]
pub(super) struct Modules {
    known: FxHashMap<Identity, Weak<Module>>,
    count: u64,
}

impl Modules {
    pub(super) fn of_file(&mut self, path: &Path, name: &str) -> Option<Arc<Module>> {
        let file = KnownFile::at(path.into())?;
        let own = file.identity;
        if let Some(known) = self.known.get(&own).and_then(Weak::upgrade) {
            return Some(known);
        }
        // SAFETY: a file that changes gives wrong bytes, and zeros if it shrinks. Each use comes just
        // after a check that its start is unchanged, which a file that is being rewritten fails.
        let bytes = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
        self.count += 1;
        let module = Arc::new(Module::parse(self.count, name, Some(file), Arc::new(bytes))?);
        self.known.retain(|_, it| it.strong_count() > 0);
        self.known.insert(own, Arc::downgrade(&module));
        Some(module)
    }

    /// The kernel's own, which is in no file.
    pub(super) fn of_vdso(&mut self, bytes: Vec<u8>) -> Option<Arc<Module>> {
        self.count += 1;
        Module::parse(self.count, "vdso", None, Arc::new(bytes)).map(Arc::new)
    }
}
