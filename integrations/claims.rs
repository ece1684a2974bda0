//! Has a C compiler check what a plug-in declares of another's headers. Each plug-in's tests use it.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::process::Command;

/// Claims that each of these fields has the offset and the size that it has here.
macro_rules! offsets {
    ($theirs:expr, $ours:ty: $($field:ident $name:literal),*) => {
        [$([
            (format!("offsetof({}, {})", $theirs, $name), std::mem::offset_of!($ours, $field)),
            (format!("sizeof((({} *)0)->{})", $theirs, $name), claims::size_of_field(|it: &$ours| &it.$field)),
        ]),*].concat()
    };
}

pub(super) use offsets;

pub(super) fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// Each claim is a C expression and its value.
pub(super) fn check(flags: &[impl AsRef<OsStr>], header: &str, claims: Vec<(String, usize)>) {
    let mut source = format!("#include <stddef.h>\n#include <{header}>\n");
    for (theirs, ours) in claims {
        writeln!(source, "_Static_assert({theirs} == {ours}, \"{theirs} is not {ours}\");")
            .unwrap();
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.arg("-fsyntax-only").args(flags).arg(file.path());
    assert!(compiler.status().unwrap().success(), "see above, from {compiler:?}");
}
