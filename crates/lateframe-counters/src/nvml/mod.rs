//! Power and energy of NVIDIA's GPUs, from the driver's NVML, which is loaded on first use.

mod field;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::transmute_copy;
use std::sync::OnceLock;

use field::Field;

const NO_DRIVER: &str = "this machine has no NVIDIA driver; install it, or start the container \
                         with `--gpus all`";

const ONLY_AVERAGE: &str = "this driver gives the GPU's power only as a one-second average; update \
                            it, or use gpu-energy:normalised";
/// The compute capability of GA100. On later GPUs `nvmlDeviceGetPowerUsage` is that average.
const LAST_WITH_INSTANT_USAGE: (c_int, c_int) = (8, 0);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    Milliwatts,
    Millijoules,
}

/// An `nvmlDevice_t`, which any thread may use.
type Device = usize;

struct Nvml {
    devices: Vec<Device>,
    fields: unsafe extern "C" fn(Device, c_int, *mut Field) -> c_int,
    capability: unsafe extern "C" fn(Device, *mut c_int, *mut c_int) -> c_int,
    usage: unsafe extern "C" fn(Device, *mut c_uint) -> c_int,
    energy: unsafe extern "C" fn(Device, *mut u64) -> c_int,
    explain: unsafe extern "C" fn(c_int) -> *const c_char,
}

fn open(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string, and the library is never unloaded.
    let load = || unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
    cfg!(not(target_feature = "crt-static")).then(load).filter(|library| !library.is_null())
}

/// `F` must be the function's type.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F, String> {
    // SAFETY: the library is open, and the caller gives the type.
    let found =
        unsafe { libc::dlsym(library, name.as_ptr()).as_ref().map(|it| transmute_copy(&it)) };
    found.ok_or(format!("this NVML lacks {name:?}; update the driver"))
}

impl Nvml {
    /// `None` where the library is not installed.
    fn get() -> Option<&'static Result<Self, String>> {
        static NVML: OnceLock<Option<Result<Nvml, String>>> = OnceLock::new();
        NVML.get_or_init(|| open(c"libnvidia-ml.so.1").map(Self::start)).as_ref()
    }

    fn start(library: *mut c_void) -> Result<Self, String> {
        // SAFETY: the types are those of `nvml.h`, and each call writes only to its last argument.
        unsafe {
            let init: unsafe extern "C" fn() -> c_int = function(library, c"nvmlInit_v2")?;
            let count: unsafe extern "C" fn(*mut c_uint) -> c_int =
                function(library, c"nvmlDeviceGetCount_v2")?;
            let handle: unsafe extern "C" fn(c_uint, *mut Device) -> c_int =
                function(library, c"nvmlDeviceGetHandleByIndex_v2")?;
            let mut nvml = Self {
                devices: Vec::new(),
                fields: function(library, c"nvmlDeviceGetFieldValues")?,
                capability: function(library, c"nvmlDeviceGetCudaComputeCapability")?,
                usage: function(library, c"nvmlDeviceGetPowerUsage")?,
                energy: function(library, c"nvmlDeviceGetTotalEnergyConsumption")?,
                explain: function(library, c"nvmlErrorString")?,
            };
            let mut found = 0;
            nvml.check(init())?;
            nvml.check(count(&mut found))?;
            for index in 0..found {
                let mut device = 0;
                // A container may see a GPU that it cannot open.
                nvml.devices.extend((handle(index, &mut device) == 0).then_some(device));
            }
            let none = "NVIDIA's driver shows no GPU; see what `nvidia-smi` says";
            if nvml.devices.is_empty() { Err(none.into()) } else { Ok(nvml) }
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVML gives a static string for any status.
        let reason = unsafe { CStr::from_ptr((self.explain)(status)) }.to_string_lossy();
        Err(format!("NVML answers \"{reason}\"; see what `nvidia-smi` says"))
    }

    /// `None` where power is to be had only as an average.
    fn read(&self, device: Device, quantity: Quantity) -> Result<Option<u64>, c_int> {
        match quantity {
            Quantity::Milliwatts => Ok(self.instant_power(device)?.map(u64::from)),
            Quantity::Millijoules => {
                let mut energy = 0;
                // SAFETY: the device is NVML's, and the call writes only to `energy`.
                succeed(unsafe { (self.energy)(device, &mut energy) })?;
                Ok(Some(energy))
            }
        }
    }

    fn instant_power(&self, device: Device) -> Result<Option<c_uint>, c_int> {
        let (mut field, mut usage, mut major, mut minor) = (Field::instant_power(), 0, 0, 0);
        // SAFETY: the device is NVML's, and each call writes only through its pointers.
        unsafe {
            let status = (self.fields)(device, 1, &mut field);
            if let Some(power) = field.answer(status)? {
                return Ok(Some(power));
            }
            succeed((self.usage)(device, &mut usage))?;
            succeed((self.capability)(device, &mut major, &mut minor))?;
        }
        Ok(((major, minor) <= LAST_WITH_INSTANT_USAGE).then_some(usage))
    }
}

fn succeed(status: c_int) -> Result<(), c_int> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// Why CUDA can find no GPU here, and the remedy.
pub fn missing_gpu() -> Option<String> {
    match Nvml::get() {
        Some(started) => started.as_ref().err().cloned(),
        // Older Jetson boards have CUDA without NVML.
        None => open(c"libcuda.so.1").is_none().then(|| NO_DRIVER.into()),
    }
}

/// The error says why there is no reading, and what to do.
pub(crate) fn probe(quantity: Quantity, index: Option<usize>) -> Result<(), String> {
    let absent =
        || missing_gpu().unwrap_or("the driver has no libnvidia-ml.so.1; update it".into());
    let nvml = Nvml::get().ok_or_else(absent)?.as_ref()?;
    let last = nvml.devices.len() - 1;
    let devices =
        chosen(nvml, index).ok_or(format!("name a GPU from 0 to {last} after the dot"))?;
    devices.iter().try_for_each(|&it| match nvml.read(it, quantity) {
        Ok(value) => value.map(drop).ok_or_else(|| ONLY_AVERAGE.into()),
        Err(status) => nvml.check(status),
    })
}

pub(crate) fn read(quantity: Quantity, index: Option<usize>) -> Option<u64> {
    let nvml = Nvml::get()?.as_ref().ok()?;
    chosen(nvml, index)?.iter().map(|&device| nvml.read(device, quantity).ok()?).sum()
}

fn chosen(nvml: &Nvml, index: Option<usize>) -> Option<&[Device]> {
    index.map_or(Some(&nvml.devices), |index| nvml.devices.get(index..=index))
}
