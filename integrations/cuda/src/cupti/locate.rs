//! Finds CUPTI. Two in one process would fight over the driver, so one that is loaded comes first.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use os_display::Quotable;

const NAMES: [&str; 4] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so"];
/// From the folder of the CUDA runtime, in NVIDIA's wheels and in its toolkit.
const FROM_RUNTIME: [&str; 3] = [".", "../../cuda_cupti/lib", "../../../extras/CUPTI/lib64"];

pub(super) fn open() -> Result<*mut c_void, String> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let loaded = |prefix: &str| {
        let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        paths.find(|it| {
            it.file_name().is_some_and(|it| it.as_bytes().starts_with(prefix.as_bytes()))
        })
    };
    if let Some(library) = loaded("libcupti").and_then(|path| load(path).ok()) {
        return Ok(library);
    }
    if let Some(path) = env::var_os("LATEFRAME_CUPTI").filter(|path| !path.is_empty()) {
        // The loader's message has the file's name in it.
        let refusal = |why: String| format!("LATEFRAME_CUPTI is of no use: {}", why.quote());
        return load(path.as_ref()).map_err(refusal);
    }

    let runtime = loaded("libcudart").and_then(Path::parent);
    let beside = runtime.into_iter().flat_map(|folder| FROM_RUNTIME.map(|way| folder.join(way)));
    let toolkit = PathBuf::from(env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()));
    // With no folder, the loader searches its own.
    let others = [PathBuf::new(), toolkit.join("lib64"), toolkit.join("extras/CUPTI/lib64")];
    let mut paths = beside.chain(others).flat_map(|folder| NAMES.map(|name| folder.join(name)));
    paths.find_map(|path| load(&path).ok()).ok_or_else(|| {
        "there is no libcupti.so; install the CUDA toolkit's cuda-cupti package or PyPI's \
         nvidia-cuda-cupti, and if need be name the file in LATEFRAME_CUPTI"
            .into()
    })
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
