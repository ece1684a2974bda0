//! `record --python`. The interpreters leave notes in a file, which are told once the command has ended.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

use crate::arguments::Record;
use crate::output::say;

pub(super) const ADVICE: &str = "the functions that were named were found, and never called";

const PACKAGE_VARIABLE: &str = "LATEFRAME_PYTHON_PACKAGE";
const MOST_NOTES: u64 = 1 << 20;

pub(super) struct Python {
    notes: NamedTempFile,
    folder: TempDir,
}

/// A worker may run as another user. It can reach the notes only by their name, which is in its environment.
pub(super) fn attach(command: &mut Command, arguments: &Record) -> Result<Python> {
    let folder = TempDir::with_prefix("lateframe-python-")?;
    let (notes, site) = (NamedTempFile::new_in(&folder)?, folder.path().join("site"));
    let script = site.join("sitecustomize.py");
    fs::create_dir(&site)?;
    fs::write(&script, include_str!("sitecustomize.py"))?;
    for (path, mode) in
        [(folder.path(), 0o711), (&site, 0o755), (&script, 0o644), (notes.path(), 0o622)]
    {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }

    let theirs = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
    let paths: Vec<_> = iter::once(site.as_os_str()).chain(theirs.as_deref()).collect();
    command.env("PYTHONPATH", paths.join(OsStr::new(":"))).env("LATEFRAME_NOTES", notes.path());
    // With no package of its own, the command relies on one in the program's environment.
    if env::var_os(PACKAGE_VARIABLE).is_none() {
        command.envs(super::find("lateframe-python/lateframe").map(|it| (PACKAGE_VARIABLE, it)));
    }
    let lines: Vec<_> = functions(arguments).map(|(kind, it)| format!("{kind} {it}")).collect();
    let deadline = arguments.deadline.map(|it| format!("{}ns", it.as_nanos()));
    command.env("LATEFRAME_FUNCTIONS", lines.join("\n"));
    command.env("LATEFRAME_DEADLINE", deadline.unwrap_or_default());
    Ok(Python { notes, folder })
}

/// Each once, with its kind.
fn functions(arguments: &Record) -> impl Iterator<Item = (&str, &String)> {
    let mut seen = BTreeSet::new();
    let frames = arguments.frame_function.iter().map(|it| ("frame", it));
    frames
        .chain(arguments.stage_function.iter().map(|it| ("stage", it)))
        .filter(move |it| seen.insert(it.1))
}

impl Python {
    /// Says what was not recorded, and whether there was anything to say.
    pub(super) fn tell(&self, arguments: &Record, has_events: bool) -> Result<bool> {
        let mut bytes = Vec::new();
        File::open(self.notes.path())?.take(MOST_NOTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let notes: BTreeSet<_> = text.lines().filter_map(|it| it.split_once(' ')).collect();
        let of = |kind| notes.iter().filter(move |it| it.0 == kind).map(|it| it.1);
        let mut lines: Vec<_> = of("say").chain(of("failed")).map(String::from).collect();

        let missing = functions(arguments).filter(|it| of("found").all(|found| found != it.1));
        let with_file = |name: &str| of("file").find(|it| it.split(' ').next() == Some(name));
        let missing: String =
            missing.map(|it| format!("{}\n", with_file(it.1).unwrap_or(it.1))).collect();
        // The program may have marks of its own.
        let has_frames =
            of("frames").next().is_some() || has_events && arguments.stage_function.is_empty();
        let lacks_frames = !has_frames && arguments.frame_function.is_empty();
        match fs::read(self.folder.path().join("program")) {
            Ok(program) if lacks_frames || !missing.is_empty() => {
                lines.extend(advise(&program, &missing, arguments)?.lines().map(String::from))
            }
            Ok(_) => {}
            Err(_) if lines.is_empty() => lines.push(
                "no Python interpreter was recorded; one that runs with -I, -E or -S, or without \
                 PYTHONPATH, cannot be"
                    .into(),
            ),
            Err(_) => lines.push(
                "install lateframe with pip or `cargo xtask install`, and use that command".into(),
            ),
        }
        lines.iter().for_each(|line| say(&line.replace(char::is_control, " ")));
        Ok(!lines.is_empty())
    }
}

/// Has the program's interpreter look at its source. None of that is run.
fn advise(program: &[u8], missing: &str, arguments: &Record) -> Result<String> {
    let mut fields = program.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let mut field = || fields.next().context("the program did not describe itself");
    let (interpreter, folder, script) = (field()?, field()?, field()?);
    let mut child = Command::new(interpreter)
        .args(["-I", "-S", "-X", "utf8"])
        .args([Path::new(folder).join("advice.py").as_os_str(), script])
        .args(&arguments.command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    child.stdin.take().context("it has no input")?.write_all(missing.as_bytes())?;
    Ok(String::from_utf8_lossy(&child.wait_with_output()?.stdout).into())
}
