//! A plain `record` notices that the cores were slowed, from a fixture that the application changes.

use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::Duration;

use lateframe::{Run, stage};
use serde_json::{Value, json};

use crate::harness::{Sandbox, run, tests};
use crate::linux_boards::{on_board, raspberry_pi, thermal_zones, write};
use crate::reasons::favour;

tests![
    a_cooling_device_that_caps_the_clock_is_the_reason_also_in_a_sifted_trace,
    a_lowered_limit_is_not_put_down_to_heat_by_a_fan,
    a_growing_count_of_throttling_is_heat,
    a_clock_that_is_low_only_between_frames_is_not_blamed,
    a_raspberry_pi_with_no_firmware_to_ask_mentions_under_voltage,
];

const CORES: &str = "sys/devices/system/cpu";
const STRUCK: u64 = 150;
const WORK: Duration = Duration::from_millis(10);
/// The struck frame takes this many times as long, as it would at 20 MHz. So large a step leaves the
/// outcome alone on a busy machine.
const TIMES: u32 = 100;
const SLOW: u64 = 20_000;

/// In place and at one width, since the file is being read meanwhile.
fn set(path: &str, value: u64) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.write_all_at(format!("{value:<12}\n").as_bytes(), 0).unwrap();
}

fn set_each_core(file: &str, value: u64) {
    let cores = fs::read_dir(CORES).unwrap().map(|core| core.unwrap().path());
    cores.for_each(|core| set(&format!("{}/{file}", core.display()), value));
}

fn cpu_time() -> Duration {
    // SAFETY: all zeros is a valid `timespec`, and the call writes only to it.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Calls `each` with the frame's id before it, and `during` all through the struck one.
fn frames(each: fn(u64), mut during: impl FnMut()) {
    let camera = Run::new("camera").with_deadline(WORK * TIMES / 2);
    for id in 0..STRUCK + 3 {
        each(id);
        let frame = camera.begin_frame();
        let (stage, start) = (stage!("infer", frame), cpu_time());
        while cpu_time() < start + WORK * if id == STRUCK { TIMES } else { 1 } {
            (id == STRUCK).then(&mut during);
        }
        drop(stage);
        frame.finish();
    }
}

fn recorder(sandbox: &Sandbox, options: &str, application: fn()) -> Command {
    // SAFETY: the call only reads.
    for core in 0..unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } {
        let files = [
            ("cpufreq/scaling_cur_freq", "2000000"),
            ("cpufreq/scaling_max_freq", "2000000"),
            ("cpufreq/cpuinfo_max_freq", "2000000"),
            ("thermal_throttle/core_throttle_count", "3"),
        ];
        write(sandbox, &format!("devices/system/cpu/cpu{core}"), &files);
    }
    write(sandbox, "class/thermal/cooling_device0", &[("type", "pwm-fan"), ("cur_state", "2")]);
    write(
        sandbox,
        "class/thermal/cooling_device1",
        &[("type", "cpufreq-cpu0"), ("cur_state", "0")],
    );
    thermal_zones(sandbox, &[("cpu-thermal", "71000"), ("PMIC-Die", "100000")]);
    let mut command = on_board(sandbox, sandbox.recorder(options, application));
    favour(&mut command);
    command
}

fn reason(sandbox: &Sandbox, options: &str, application: fn()) -> Value {
    run(&mut recorder(sandbox, options, application)).expect(0);
    let found = sandbox.explain(&format!("trace.lft --id {STRUCK}"));
    found.0["late_frames"][0]["cause"]["reason"].clone()
}

#[track_caller]
fn assert_slowed(reason: &Value, kind: &str, by: Option<&str>) {
    let is_it = reason["kind"] == kind && reason["clock"]["slowed_by"] == json!(by);
    assert!(is_it, "{reason:#}");
}

fn set_clock(file: &str, is_slow: bool) {
    set_each_core(&format!("cpufreq/{file}"), if is_slow { SLOW } else { 2_000_000 });
}

fn cap(id: u64) {
    ["scaling_max_freq", "scaling_cur_freq"].into_iter().for_each(|it| set_clock(it, id == STRUCK));
}

fn a_cooling_device_that_caps_the_clock_is_the_reason_also_in_a_sifted_trace(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let application = || {
        let heat = |id| {
            set("sys/class/thermal/thermal_zone0/temp", if id == STRUCK { 96_500 } else { 71_000 });
            set("sys/class/thermal/cooling_device1/cur_state", (id == STRUCK).into());
            cap(id);
        };
        frames(heat, || {});
    };
    for options in ["", "--keep-late 200kB"] {
        let reason = reason(sandbox, options, application);
        assert_slowed(&reason, "throttled", Some("heat"));
        let [clock, usual] = ["hz", "typical_hz"].map(|it| reason["clock"][it].as_f64().unwrap());
        assert!(clock < 2e8 && usual > 1.5e9 && reason["clock"]["celsius"] == 96.5, "{reason:#}");
        run(&mut sandbox.lateframe("explain trace.lft")).prints("throttling by heat");
    }
}

fn a_lowered_limit_is_not_put_down_to_heat_by_a_fan(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    assert_slowed(&reason(sandbox, "", || frames(cap, || {})), "throttled", Some("limit"));
}

fn a_growing_count_of_throttling_is_heat(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let application = || {
        let mut counts = 4..;
        let count =
            || set_each_core("thermal_throttle/core_throttle_count", counts.next().unwrap());
        frames(|id| set_clock("scaling_cur_freq", id == STRUCK), count);
    };
    assert_slowed(&reason(sandbox, "", application), "throttled", Some("heat"));
}

fn a_clock_that_is_low_only_between_frames_is_not_blamed(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let application = || {
        let idle = |_| {
            set_clock("scaling_cur_freq", true);
            std::thread::sleep(WORK);
            set_clock("scaling_cur_freq", false);
        };
        frames(idle, || {});
    };
    assert_slowed(&reason(sandbox, "", application), "code", None);
}

fn a_raspberry_pi_with_no_firmware_to_ask_mentions_under_voltage(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    raspberry_pi(sandbox);
    let application = || {
        frames(|id| set("sys/class/hwmon/hwmon2/in0_lcrit_alarm", (id == STRUCK).into()), || {});
    };
    let reason = reason(sandbox, "", application);
    assert_slowed(&reason, "code", Some("under_voltage"));
    assert_eq!(reason["clock"]["hz"], Value::Null);
}
