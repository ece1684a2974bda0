//! Which CUPTIs are known, and which the driver can run.

use std::ffi::c_int;

use super::api::function;

/// The major version of the CUDA release that CUPTI's API `version` belongs to, if it is known.
/// A later record has so far only added fields at the end.
pub(crate) fn major_of(version: u32) -> Result<u32, String> {
    match version {
        ..18 => Err(format!(
            "CUPTI is of version {version}, older than CUDA 11.8's, as in JetPack 5 and before; \
             upgrade CUDA to 11.8 or later, or move to JetPack 6"
        )),
        18 => Ok(11),
        19..=28 => Ok(12),
        130_000..=139_999 => Ok(13),
        _ => Err(format!(
            "CUPTI is of version {version}, and this lateframe knows those of CUDA 11.8 to 13; \
             update lateframe"
        )),
    }
}

/// The newest major version of CUDA that the loaded driver runs.
pub(super) fn of_driver() -> Option<u32> {
    let mut version = 0;
    // SAFETY: the name is a C string, the type is that of `cuda.h`, and the call writes only to
    // `version`. It does not need CUDA to have started.
    unsafe {
        let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let driver = Some(driver).filter(|it| !it.is_null())?;
        let get: unsafe extern "C" fn(*mut c_int) -> c_int =
            function(driver, c"cuDriverGetVersion").ok()?;
        (get(&mut version) == 0 && version > 0).then_some(version as u32 / 1000)
    }
}

pub(super) fn check_driver(major: u32, driver: Option<u32>) -> Result<(), String> {
    match driver.filter(|&driver| driver < major) {
        None => Ok(()),
        Some(driver) => Err(format!(
            "CUPTI is of CUDA {major}, too new for a driver of CUDA {driver}; {}",
            how_to_install(Some(driver))
        )),
    }
}

pub(super) fn how_to_install(major: Option<u32>) -> String {
    let package = match major {
        Some(..=11) => "nvidia-cuda-cupti-cu11",
        Some(12) => "nvidia-cuda-cupti-cu12",
        Some(_) => "nvidia-cuda-cupti",
        None => "nvidia-cuda-cupti (for CUDA 12, nvidia-cuda-cupti-cu12)",
    };
    format!(
        "install the CUDA toolkit's cuda-cupti package or PyPI's {package}, and if need be name \
         the file in LATEFRAME_CUPTI"
    )
}
