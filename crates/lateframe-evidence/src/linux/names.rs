//! Gives the calls of a stack their functions, files and lines.

use std::rc::Rc;

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Symbolizer};
use rustc_hash::FxHashMap;

use super::plain_name::plain_name;
use super::stacks::{KnownFile, Module, Stack};

/// Only the innermost calls of a deeper stack are kept.
const MOST_CALLS: usize = 96;
/// The names that are remembered are forgotten when there are this many.
const MOST_KNOWN: usize = 50_000;
/// Debug information is read only from a file up to this size, which bounds memory. A larger has its symbols.
const MOST_DEBUG_LEN: u64 = 128 << 20;
/// How the functions of a language's own library start, which are often compiled into the program.
const STANDARD: [&str; 5] = ["std::", "core::", "alloc::", "__", "_start"];
const STANDARD_FILES: [&str; 3] = ["/rustc/", "/include/c++/", "/rustlib/src/"];

#[derive(Clone)]
pub(super) struct Call {
    pub(super) function: Rc<str>,
    pub(super) file: Rc<str>,
    pub(super) line: u32,
    /// It is of the system or the language, where the program's author will not look for a fault.
    pub(super) is_library: bool,
}

pub(super) struct Names {
    symbolizer: Symbolizer,
    /// By module.
    files: FxHashMap<u64, Vec<KnownFile>>,
    /// By module and address, outermost first.
    known: FxHashMap<(u64, u64), Rc<[Call]>>,
}

impl Names {
    pub(super) fn new() -> Self {
        Self {
            symbolizer: Symbolizer::new(),
            files: FxHashMap::default(),
            known: FxHashMap::default(),
        }
    }

    /// Outermost first. Without `may_read`, an address that is new gets no name.
    pub(super) fn of(&mut self, stack: &Stack, may_read: bool) -> Vec<Call> {
        (self.known.len() >= MOST_KNOWN).then(|| *self = Self::new());
        let python = stack.python.iter().map(|it| {
            let is_standard = it.file.contains("/lib/python3") && !it.file.contains("-packages/");
            let is_library =
                is_standard || it.file.starts_with("<frozen") || it.file.contains("/lateframe/");
            Call {
                function: (*it.function).into(),
                file: (*it.file).into(),
                line: it.line,
                is_library,
            }
        });
        let mut calls: Vec<_> = python.collect();
        for (module, address) in &stack.native {
            let named = self.known.entry((module.id, *address)).or_insert_with(|| {
                let files = &*self.files.entry(module.id).or_insert_with(|| module.name_files());
                // The symbolizer keeps them mapped, and one may be written over at any time.
                let are_sound = || files.iter().all(KnownFile::is_unchanged);
                let found = (may_read && are_sound())
                    .then(|| name(&self.symbolizer, module, files, *address));
                let found = found.flatten().filter(|_| are_sound());
                let unnamed = || Call {
                    function: format!("[{}]", module.name).into(),
                    file: "".into(),
                    line: 0,
                    is_library: module.is_system,
                };
                found.unwrap_or_else(|| vec![unnamed()]).into()
            });
            calls.extend_from_slice(named);
        }
        // Calls with no names in one library say no more than one of them.
        calls.dedup_by(|a, b| a.function.starts_with('[') && a.function == b.function);
        calls.split_off(calls.len().saturating_sub(MOST_CALLS))
    }
}

/// With the functions that were inlined there.
fn name(
    symbolizer: &Symbolizer,
    module: &Module,
    files: &[KnownFile],
    address: u64,
) -> Option<Vec<Call>> {
    let debug_syms = !module.is_system && files.iter().all(|it| it.len() <= MOST_DEBUG_LEN);
    let source = Source::Elf(Elf { debug_syms, ..Elf::new(&files.first()?.path) });
    let symbol =
        symbolizer.symbolize_single(&source, Input::VirtOffset(address)).ok()?.into_sym()?;
    // A symbol with no size may be only the nearest one before the address.
    (symbol.size.is_some() || symbol.code_info.is_some()).then_some(())?;
    let call = |function: &str, place: Option<&CodeInfo>| {
        let function = plain_name(function);
        let file = place.map(|it| it.to_path().to_string_lossy().into_owned()).unwrap_or_default();
        let is_standard = STANDARD.iter().any(|it| function.starts_with(it))
            || STANDARD_FILES.iter().any(|it| file.contains(it));
        let line = place.and_then(|it| it.line).unwrap_or(0);
        Call {
            function: function.into(),
            file: file.into(),
            line,
            is_library: module.is_system || is_standard,
        }
    };
    let inlined = symbol.inlined.iter().map(|it| call(&it.name, it.code_info.as_ref()));
    Some([call(&symbol.name, symbol.code_info.as_deref())].into_iter().chain(inlined).collect())
}
