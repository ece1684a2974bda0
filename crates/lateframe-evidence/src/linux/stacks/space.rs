//! Which module a process has at each address.
//!
//! A library may be unloaded and another put in its place, or its file replaced. So a module counts only
//! while the process's memory starts with the same bytes as the file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framehop::Unwinder as _;
use proc_maps::MapRange;

use super::memory::Memory;
use super::module::{Bytes, Module, Modules};

/// The list of mappings is read at most this often, since that holds a lock of the process's.
const REFRESH_NS: u64 = 50_000_000;
const MOST_VDSO_LEN: usize = 1 << 20;

pub(super) type Unwinder = framehop::UnwinderNative<Bytes, framehop::MayAllocateDuringUnwind>;

#[derive(Clone)]
pub(super) struct Loaded {
    pub(super) module: Arc<Module>,
    /// What is added to the module's addresses.
    pub(super) bias: u64,
}

struct Code {
    mapping: MapRange,
    /// It is read when first needed. Inside is `None` if no file has those bytes.
    loaded: Option<Option<Loaded>>,
    checked_ns: u64,
}

impl Code {
    fn range(&self) -> Range<u64> {
        range(&self.mapping)
    }
}

fn range(mapping: &MapRange) -> Range<u64> {
    mapping.start() as u64..(mapping.start() + mapping.size()) as u64
}

pub(super) struct Space {
    pid: u32,
    pub(super) memory: Memory,
    pub(super) unwinder: Unwinder,
    /// The executable mappings, in order.
    code: Vec<Code>,
    shared: Vec<Range<u64>>,
    /// When the list was read.
    listed_ns: u64,
}

impl Space {
    pub(super) fn open(pid: u32) -> Option<Self> {
        let mut space = Self {
            pid,
            memory: Memory::open(pid)?,
            unwinder: Unwinder::new(),
            code: Vec::new(),
            shared: Vec::new(),
            listed_ns: 0,
        };
        space.list();
        Some(space)
    }

    fn list(&mut self) {
        let all = proc_maps::get_process_maps(self.pid as _).unwrap_or_default();
        self.shared = all.iter().filter(|it| it.flags.ends_with('s')).map(range).collect();
        let mappings = all.into_iter().filter(MapRange::is_exec);
        let mut before = std::mem::take(&mut self.code);
        let keep = |mapping: MapRange| match before
            .iter()
            .position(|it| it.mapping == mapping && !matches!(it.loaded, Some(None)))
        {
            Some(at) => before.swap_remove(at),
            None => Code { mapping, loaded: None, checked_ns: 0 },
        };
        self.code = mappings.map(keep).collect();
        before.iter().for_each(|gone| self.unwinder.remove_module(gone.range().start));
    }

    /// `None` for code that is in no file, as a compiler's at run time is.
    pub(super) fn find(
        &mut self,
        address: u64,
        modules: &mut Modules,
        now_ns: u64,
    ) -> Option<Loaded> {
        let at = self.code.partition_point(|it| it.range().end <= address);
        if let Some(code) = self.code.get_mut(at).filter(|it| it.range().contains(&address)) {
            if code.loaded.is_none() {
                code.loaded = Some(load(self.pid, &self.memory, &code.mapping, modules));
                if let Some(Some(Loaded { module, bias })) = &code.loaded {
                    self.unwinder.add_module(framehop::Module::new(
                        String::new(),
                        code.range(),
                        *bias,
                        module.sections.clone(),
                    ));
                }
            }
            let loaded = code.loaded.clone().flatten();
            if loaded
                .as_ref()
                .is_some_and(|it| code.checked_ns == now_ns || is_there(it, &self.memory))
            {
                code.checked_ns = now_ns;
                return loaded;
            }
            self.unwinder.remove_module(code.range().start);
            code.loaded = Some(None);
        }
        // What is there now may not have been when the stack was taken, so it serves later ones.
        self.refresh(now_ns);
        None
    }

    fn refresh(&mut self, now_ns: u64) {
        if now_ns >= self.listed_ns + REFRESH_NS {
            self.listed_ns = now_ns;
            self.list();
        }
    }

    pub(super) fn is_shared(&mut self, address: u64, now_ns: u64) -> bool {
        self.refresh(now_ns);
        self.shared.iter().any(|it| it.contains(&address))
    }

    /// An address in each module that might be CPython: the program, and any library named for it.
    pub(super) fn python_candidates(&self) -> Vec<u64> {
        let name = |code: &Code| {
            Some(code.mapping.filename()?.file_name()?.to_string_lossy().into_owned())
        };
        let may_be = |code: &&Code| {
            name(code).is_some_and(|it| {
                it.starts_with("libpython") || !it.contains(".so") && !it.starts_with('[')
            })
        };
        self.code.iter().filter(may_be).map(|code| code.range().start).collect()
    }
}

fn is_there(Loaded { module, bias }: &Loaded, memory: &Memory) -> bool {
    module.address_of(0).is_some_and(|start| {
        memory.bytes(start.wrapping_add(*bias), module.head.len()) == module.head
    })
}

fn load(pid: u32, memory: &Memory, mapping: &MapRange, modules: &mut Modules) -> Option<Loaded> {
    let (path, start) = (mapping.filename()?, mapping.start() as u64);
    let place = |module: Arc<Module>| {
        // A mapping may begin and end with bytes of the segments next to its own.
        let middle = mapping.size() as u64 / 2;
        let bias = |into: u64| {
            Some((start + into).wrapping_sub(module.address_of(mapping.offset as u64 + into)?))
        };
        let loaded = |bias| {
            Some(Loaded { module: Arc::clone(&module), bias }).filter(|it| is_there(it, memory))
        };
        [middle, 0].into_iter().filter_map(bias).find_map(loaded)
    };
    if path == Path::new("[vdso]") {
        return place(modules.of_vdso(memory.bytes(start, mapping.size().min(MOST_VDSO_LEN)))?);
    }
    let name = path.file_name()?.to_string_lossy();
    let in_its_root = Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").ok()?);
    let paths: [PathBuf; 3] = [path.into(), in_its_root, format!("/proc/{pid}/exe").into()];
    paths.iter().find_map(|path| place(modules.of_file(path, name.trim_end_matches(" (deleted)"))?))
}
