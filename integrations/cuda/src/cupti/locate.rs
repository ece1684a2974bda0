//! Finds CUPTI. Two in one process would fight over the driver, so one that is loaded comes first.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use os_display::Quotable;

use super::version;

/// With the major version of CUDA. JetPack 5's is looked for only so that the message can name it.
const NAMES: [(&str, Option<u32>); 5] = [
    ("libcupti.so.13", Some(13)),
    ("libcupti.so.12", Some(12)),
    ("libcupti.so.11.8", Some(11)),
    ("libcupti.so.11.4", Some(11)),
    ("libcupti.so", None),
];
/// From the folder of the CUDA runtime, in NVIDIA's wheels and in its toolkit.
const FROM_RUNTIME: [&str; 3] = [".", "../../cuda_cupti/lib", "../../../extras/CUPTI/lib64"];

pub(super) enum Refusal {
    /// Another CUPTI may do.
    OfLibrary(String),
    /// None will.
    OfProcess(String),
}

impl From<Refusal> for String {
    fn from((Refusal::OfLibrary(why) | Refusal::OfProcess(why)): Refusal) -> Self {
        why
    }
}

/// What `start` makes of the first library that it accepts. `driver` is a major version of CUDA.
pub(super) fn first<T>(
    driver: Option<u32>,
    start: impl Fn(*mut c_void) -> Result<T, Refusal>,
) -> Result<T, String> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let loaded = |prefix: &str| {
        let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        paths.find(|it| {
            it.file_name().is_some_and(|it| it.as_bytes().starts_with(prefix.as_bytes()))
        })
    };
    if let Some(library) = loaded("libcupti").and_then(|path| load(path).ok()) {
        return Ok(start(library)?);
    }
    if let Some(path) = env::var_os("LATEFRAME_CUPTI").filter(|path| !path.is_empty()) {
        // The loader's message has the file's name in it.
        let refusal = |why: String| format!("LATEFRAME_CUPTI is of no use: {}", why.quote());
        return Ok(start(load(path.as_ref()).map_err(refusal)?)?);
    }

    let runtime = loaded("libcudart");
    let major = runtime.and_then(major_in_name).into_iter().chain(driver).min();
    let beside = runtime.and_then(Path::parent).into_iter();
    let beside = beside.flat_map(|folder| FROM_RUNTIME.map(|way| folder.join(way)));
    let toolkit = PathBuf::from(env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()));
    // With no folder, the loader searches its own.
    let others = [PathBuf::new(), toolkit.join("lib64"), toolkit.join("extras/CUPTI/lib64")];
    let in_folder = |folder: PathBuf| NAMES.map(|(name, major)| (folder.join(name), major));
    let mut paths: Vec<_> = beside.chain(others).flat_map(in_folder).collect();
    // The program's own version comes first, since that is the one which it may load later.
    paths.sort_by_key(|it| major.is_some() && it.1 != major);

    let (mut tried, mut problem) = (Vec::new(), None);
    for (path, major) in paths {
        // One whose name shows it to be too new is not even loaded.
        if major.is_some_and(|major| version::check_driver(major, driver).is_err()) {
            continue;
        }
        let Some(library) = load(&path).ok().filter(|it| !tried.contains(it)) else { continue };
        tried.push(library);
        match start(library) {
            Err(Refusal::OfLibrary(why)) => _ = problem.get_or_insert(why),
            started => return Ok(started?),
        }
    }
    Err(problem.unwrap_or_else(|| {
        let release = major.map(|major| format!(" for CUDA {major}")).unwrap_or_default();
        format!("there is no libcupti.so{release}; {}", version::how_to_install(major))
    }))
}

/// As in `libcudart.so.12.4.127`.
fn major_in_name(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.split_once(".so.")?.1.split('.').next()?.parse().ok()
}

fn load(path: &Path) -> Result<*mut c_void, String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the path is a C string, and after a failure `dlerror` gives one.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        match library.is_null() {
            true => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()),
            false => Ok(library),
        }
    }
}
