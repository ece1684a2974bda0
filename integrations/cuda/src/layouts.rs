//! Has a C compiler check each offset and constant that is declared here against NVIDIA's headers.

#[path = "../../claims.rs"]
mod claims;
#[allow(dead_code)] // Only what it declares is of use here.
#[path = "../../../crates/lateframe-counters/src/nvml/field.rs"]
mod field;

use std::{env, fs};

use claims::offsets;

use lateframe_core::cuda::COPIES;

use crate::cupti::api::{self, CallbackData, Kernel, Transfer};
use crate::cupti::version;
use crate::nvtx::event::{self, Attributes};
use crate::nvtx::{self, Callbacks};

/// The numbered record that this CUPTI hands over, such as `CUpti_ActivityKernel10`.
fn newest(header: &str, family: &str) -> String {
    let prefix = format!("}} CUpti_Activity{family}");
    let number =
        |line: &str| line.strip_prefix(&prefix)?.trim().strip_suffix(';')?.parse::<u32>().ok();
    format!("CUpti_Activity{family}{}", header.lines().filter_map(number).max().unwrap())
}

fn cupti_claims(header: &str) -> Vec<(String, usize)> {
    let constants = [
        ("SUCCESS", api::SUCCESS),
        ("ERROR_MAX_LIMIT_REACHED", api::NO_MORE_RECORDS),
        ("ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", api::HAS_SUBSCRIBER),
        ("ERROR_INSUFFICIENT_PRIVILEGES", api::NO_PRIVILEGE),
        ("ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES", api::NO_PRIVILEGE_IN_VM),
        ("CB_DOMAIN_DRIVER_API", api::DRIVER_API),
        ("API_ENTER", api::API_ENTER),
        ("ACTIVITY_FLAG_FLUSH_FORCED", api::FLUSH_FORCED),
        ("ACTIVITY_KIND_MEMCPY", api::MEMCPY),
        ("ACTIVITY_KIND_MEMSET", api::MEMSET),
        ("ACTIVITY_KIND_CONCURRENT_KERNEL", api::CONCURRENT_KERNEL),
        ("ACTIVITY_KIND_MEMCPY2", api::MEMCPY2),
    ];
    let copies = COPIES.iter().enumerate().skip(1).map(|(kind, name)| {
        (format!("CUPTI_ACTIVITY_MEMCPY_KIND_{}", name["Memcpy ".len()..].to_uppercase()), kind)
    });
    let [kernel, copy, memset, peers] =
        ["Kernel", "Memcpy", "Memset", "MemcpyPtoP"].map(|family| newest(header, family));
    let is_long_enough = |record| (format!("(sizeof({record}) >= {})", api::SHORTEST_RECORD), 1);
    [
        [&kernel, &copy, &memset, &peers].map(is_long_enough).to_vec(),
        vec![("CUDA_SUCCESS".into(), api::CUDA_SUCCESS as usize), ("sizeof(CUresult)".into(), 4)],
        constants.map(|(name, value)| (format!("CUPTI_{name}"), value as usize)).to_vec(),
        copies.collect(),
        offsets!("CUpti_CallbackData", CallbackData: site "callbackSite", kept "correlationData",
            correlation "correlationId", result "functionReturnValue"),
        offsets!(kernel, Kernel: start "start", end "end", device "deviceId", stream "streamId",
            correlation "correlationId", name "name"),
        offsets!(copy, Transfer<0>: direction "copyKind", bytes "bytes", start "start", end "end",
            device "deviceId", stream "streamId", correlation "correlationId"),
        offsets!(memset, Transfer<0>: bytes "bytes", start "start", end "end", device "deviceId",
            stream "streamId", correlation "correlationId"),
        offsets!(peers, Transfer<4>: direction "copyKind", bytes "bytes", start "start", end "end",
            device "deviceId", stream "streamId", correlation "correlationId"),
    ]
    .concat()
}

fn version_claims(header: &str) -> Vec<(String, usize)> {
    let version = header.lines().find_map(|it| it.strip_prefix("#define CUPTI_API_VERSION"));
    let major = version::major_of(version.unwrap().trim().parse().unwrap()).unwrap();
    vec![("CUDA_VERSION / 1000".into(), major as usize)]
}

fn nvml_claims() -> Vec<(String, usize)> {
    let constants = [
        ("NVML_FI_DEV_POWER_INSTANT", field::POWER_INSTANT as usize),
        ("NVML_POWER_SCOPE_GPU", field::SCOPE_GPU as usize),
        ("NVML_VALUE_TYPE_UNSIGNED_INT", field::UNSIGNED_INT as usize),
        ("NVML_ERROR_INVALID_ARGUMENT", field::INVALID_ARGUMENT as usize),
        ("NVML_ERROR_NOT_SUPPORTED", field::NOT_SUPPORTED as usize),
        ("sizeof(nvmlFieldValue_t)", size_of::<field::Field>()),
    ];
    [
        constants.map(|(name, value)| (name.to_owned(), value)).to_vec(),
        offsets!("nvmlFieldValue_t", field::Field: id "fieldId", scope "scopeId",
            value_type "valueType", status "nvmlReturn", value "value.uiVal"),
    ]
    .concat()
}

fn nvtx_claims() -> Vec<(String, usize)> {
    let constants = [
        ("NVTX_ETID_CALLBACKS", nvtx::CALLBACKS as usize),
        ("NVTX_CB_MODULE_CORE", nvtx::CORE as usize),
        ("NVTX_CB_MODULE_CORE2", nvtx::CORE2 as usize),
        ("NVTX_MESSAGE_TYPE_ASCII", event::ASCII as usize),
        ("NVTX_MESSAGE_TYPE_UNICODE", event::UNICODE as usize),
        ("NVTX_MESSAGE_TYPE_REGISTERED", event::REGISTERED as usize),
        ("sizeof(nvtxEventAttributes_t)", size_of::<Attributes>()),
    ];
    let hooks = nvtx::hooks().map(|(module, place, name, _)| {
        (format!("NVTX_CBID_CORE{}_{name}", if module == nvtx::CORE { "" } else { "2" }), place)
    });
    [
        constants.map(|(name, value)| (name.to_owned(), value)).to_vec(),
        hooks.to_vec(),
        offsets!("NvtxExportTableCallbacks", Callbacks: get_functions "GetModuleFunctionTable"),
        offsets!("nvtxEventAttributes_t", Attributes: size "size", category "category",
            payload_type "payloadType", payload "payload", message_type "messageType",
            message "message"),
    ]
    .concat()
}

#[test]
#[ignore = "needs NVIDIA's headers, which `cargo xtask test-python` fetches"]
fn what_is_declared_here_is_what_each_release_of_the_headers_has() {
    for include in env::split_paths(&env::var_os("NVIDIA_HEADERS").unwrap()) {
        let header = fs::read_to_string(include.join("cupti_activity.h")).unwrap();
        let flags = ["-I".as_ref(), include.as_os_str()];
        claims::check(&flags, "cupti_activity.h", cupti_claims(&header));
        let versions = fs::read_to_string(include.join("cupti_version.h")).unwrap();
        claims::check(&flags, "cuda.h", version_claims(&versions));
        claims::check(&flags, "nvml.h", nvml_claims());
        claims::check(&flags, "nvtx3/nvToolsExt.h", nvtx_claims());
    }
}
