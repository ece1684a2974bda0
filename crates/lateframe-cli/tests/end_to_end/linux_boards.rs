//! Counters on Jetson, Raspberry Pi and big.LITTLE boards, against the layouts of their `/sys`.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use lateframe::counters::{Counter, Counters, Reading};
use lateframe::{Run, stage};

use crate::counters::{figure, lacks_perf, touch};
use crate::harness::{Report, Sandbox, run, tests};

tests![
    a_nano_has_a_real_temperature_and_the_power_of_its_input,
    each_later_jetson_adds_up_only_rails_that_do_not_feed_each_other,
    rails_that_are_not_known_are_read_only_by_name,
    a_rail_that_cannot_be_read_leaves_no_sum,
    a_raspberry_pi_never_gives_the_requested_clock_as_the_true_one,
    an_event_is_counted_on_each_kind_of_core_and_added_up,
    a_software_event_may_come_before_those_of_the_pmus,
];

pub(crate) fn write(sandbox: &Sandbox, folder: &str, files: &[(&str, &str)]) {
    for (name, text) in files {
        let path = sandbox.path(&format!("sys/{folder}/{name}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
}

pub(crate) fn thermal_zones(sandbox: &Sandbox, zones: &[(&str, &str)]) {
    for (at, (name, value)) in zones.iter().enumerate() {
        let folder = format!("class/thermal/thermal_zone{at}");
        write(sandbox, &folder, &[("type", name), ("temp", value)]);
    }
}

/// Each channel has its label, millivolts and milliamperes. The driver also shows the shunts and their sum.
fn ina3221(sandbox: &Sandbox, number: u32, channels: [(&str, &str, &str); 3]) {
    let folder = &format!("class/hwmon/hwmon{number}");
    let sums = [("in7_label", "sum of shunt voltages"), ("in7_input", "9"), ("curr4_input", "999")];
    write(sandbox, folder, &sums);
    write(sandbox, folder, &[("name", "ina3221"), ("in4_input", "5000")]);
    for (at, (label, volts, current)) in (1..).zip(channels) {
        let names = [format!("in{at}_label"), format!("in{at}_input"), format!("curr{at}_input")];
        write(sandbox, folder, &[(&names[0], label), (&names[1], volts), (&names[2], current)]);
    }
}

pub(crate) fn on_board(sandbox: &Sandbox, mut command: Command) -> Command {
    command.env("LATEFRAME_SYSFS", sandbox.path("sys"));
    command
}

fn record(sandbox: &Sandbox, list: &str) -> Report {
    let recorder = sandbox.recorder(&format!("--counters {list}"), || {
        let frame = Run::new("camera").begin_frame();
        drop((stage!("infer", frame), sleep(Duration::from_millis(20))));
        frame.finish();
    });
    run(&mut on_board(sandbox, recorder)).expect(0);
    sandbox.report("trace.lft")
}

/// The stage's energy is taken between two readings, which lie just outside it and inside the recording.
#[track_caller]
fn assert_draws(report: &Report, watts: f64) {
    assert_eq!(figure(report, "infer", "power", "mean"), watts);
    let seconds = figure(report, "infer", "energy", "mean") / watts;
    let [least, most] = [report.span("infer").at("/mean_ns"), report.at("/duration_ns")];
    assert!((least as f64 * 0.99..most as f64 * 1.01).contains(&(seconds * 1e9)), "{seconds}");
}

fn a_nano_has_a_real_temperature_and_the_power_of_its_input(sandbox: &Sandbox) {
    let zones = [
        ("AO-therm", "49000"),
        ("CPU-therm", "41500"),
        ("GPU-therm", "43000"),
        ("PLL-therm", "39000"),
        ("PMIC-Die", "100000"),
        ("thermal-fan-est", "42250"),
    ];
    thermal_zones(sandbox, &zones);
    let rails = [
        ("name", "ina3221x"),
        ("rail_name_0", "POM_5V_IN"),
        ("in_power0_input", "4250"),
        ("rail_name_1", "POM_5V_GPU"),
        ("in_power1_input", "1500"),
        ("rail_name_2", "POM_5V_CPU"),
        ("in_power2_input", "900"),
    ];
    write(sandbox, "bus/iio/devices/iio:device0", &rails);
    let list = "temperature,temperature.pmic-die,power,power.pom_5v_gpu,energy,gpu-power";
    let report = record(sandbox, list);
    assert_eq!(figure(&report, "infer", "temperature", "mean"), 43.0);
    assert_eq!(figure(&report, "infer", "power.pom_5v_gpu", "mean"), 1.5);
    assert_draws(&report, 4.25);
    report.assert_warns("temperature.pmic-die is unavailable: that chip has an alarm");
    // A machine that runs this test may have a GPU of its own.
    let gpu = report.row("/counters", "gpu-power").0;
    assert!(gpu["problem"].as_str().is_none_or(|it| it.contains("use power or energy")), "{gpu}");
}

fn each_later_jetson_adds_up_only_rails_that_do_not_feed_each_other(sandbox: &Sandbox) {
    write(sandbox, "class/hwmon/hwmon0", &[("name", "pwmfan"), ("in1_label", "VDD_IN")]);
    thermal_zones(sandbox, &[("cpu-thermal", "51000"), ("cv0-thermal", "-256000")]);
    // A Xavier NX, an Orin NX or an Orin Nano.
    let input = ("VDD_IN", "5000", "1400");
    ina3221(sandbox, 1, [input, ("VDD_CPU_GPU_CV", "5000", "500"), ("VDD_SOC", "5000", "300")]);
    let report = record(sandbox, "power,energy,power.vdd_soc,temperature.cv0-thermal");
    assert_draws(&report, 7.0);
    assert_eq!(figure(&report, "infer", "power.vdd_soc", "mean"), 1.5);
    report.assert_warns("gives no reading; see that its device is on");

    // An AGX Orin.
    let (system, unused) = (("VIN_SYS_5V0", "5000", "800"), ("NC", "0", "0"));
    ina3221(sandbox, 1, [("VDD_GPU_SOC", "20000", "300"), ("VDD_CPU_CV", "20000", "100"), system]);
    ina3221(sandbox, 2, [unused, ("VDDQ_VDD2_1V8AO", "5000", "200"), unused]);
    assert_draws(&record(sandbox, "power,energy"), 12.0);
    let listed = run(&mut on_board(sandbox, sandbox.lateframe("counters"))).expect(0).stdout;
    assert!(listed.contains("energy.vddq_vdd2_1v8ao") && !listed.contains("power.nc"), "{listed}");

    // An AGX Xavier.
    ina3221(sandbox, 1, ["GPU", "CPU", "SOC"].map(|name| (name, "19000", "100")));
    ina3221(sandbox, 2, ["CV", "VDDRQ", "SYS5V"].map(|name| (name, "5000", "100")));
    assert_draws(&record(sandbox, "power,energy"), 7.2);
}

fn rails_that_are_not_known_are_read_only_by_name(sandbox: &Sandbox) {
    ina3221(sandbox, 3, ["MAIN", "CAMERA", "MODEM"].map(|name| (name, "12000", "250")));
    let report = record(sandbox, "power,power.camera");
    report.assert_warns("power is unavailable: name one that this machine has after the dot: main");
    assert_eq!(figure(&report, "infer", "power.camera", "mean"), 3.0);
}

fn a_rail_that_cannot_be_read_leaves_no_sum(sandbox: &Sandbox) {
    let rails = ["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"].map(|name| (name, "5000", "100"));
    ina3221(sandbox, 1, rails);
    fs::remove_file(sandbox.path("sys/class/hwmon/hwmon1/curr2_input")).unwrap();
    record(sandbox, "energy").assert_warns("energy is unavailable: cannot open");
}

pub(crate) fn raspberry_pi(sandbox: &Sandbox) {
    let board = ("compatible", "raspberrypi,5-model-b\0brcm,bcm2712\0");
    write(sandbox, "firmware/devicetree/base", &[board]);
    write(sandbox, "class/hwmon/hwmon2", &[("name", "rpi_volt"), ("in0_lcrit_alarm", "0")]);
    thermal_zones(sandbox, &[("cpu-thermal", "55100")]);
}

fn a_raspberry_pi_never_gives_the_requested_clock_as_the_true_one(sandbox: &Sandbox) {
    raspberry_pi(sandbox);
    write(sandbox, "devices/system/cpu/cpu0/cpufreq", &[("scaling_cur_freq", "2400000")]);
    let report = record(sandbox, "frequency,temperature,energy");
    report.assert_warns("frequency is unavailable: only a Raspberry Pi's firmware knows");
    report.assert_warns("Most VMs and other boards have neither");
    assert_eq!(figure(&report, "infer", "temperature", "mean"), 55.1);
}

/// The kernel's software events stand in for an RK3588's two PMUs: its type is 1, and with the code 2
/// it counts page faults, with 5 the minor ones, and with 9 nothing.
fn big_little(sandbox: &Sandbox) {
    let little = [("events/inst_retired", "event=0x0002"), ("events/cpu_cycles", "event=0x0009")];
    let big = [
        ("events/inst_retired", "event=0x0005"),
        ("events/cpu_cycles", "event=0x0002"),
        ("events/stall_backend", "event=0x0002"),
    ];
    for (name, cores, events) in [("a55", "0-3", &little[..]), ("a76", "4-7", &big)] {
        let folder = &format!("bus/event_source/devices/armv8_cortex_{name}");
        write(sandbox, folder, &[("type", "1"), ("cpus", cores)]);
        write(sandbox, folder, events);
    }
    write(sandbox, "bus/event_source/devices/arm_dsu_0", &[("type", "9"), ("cpumask", "0")]);
}

/// The counts while 1,000 pages are faulted in.
fn counts(list: &str) -> (Counters, Vec<Reading>) {
    let counters = Counters::of_this_thread(Counter::list(list).unwrap()).unwrap();
    let once = |_| {
        let (before, (), after) = (counters.read(), touch(1000), counters.read());
        counters.between(&before, &after).collect()
    };
    // The first time faults in the code and the stack too.
    let [_, readings] = [0, 1].map(once);
    (counters, readings)
}

fn an_event_is_counted_on_each_kind_of_core_and_added_up(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    big_little(sandbox);
    let application = sandbox.application(|| {
        let (counters, readings) = counts("instructions,stalled-cycles-backend,cycles");
        let expected = [Reading::Exact(2000.0), Reading::Unavailable, Reading::Exact(1000.0)];
        assert_eq!(readings, expected);
        assert!(counters.problem(1).unwrap().contains("kinds of core has no such event"));
    });
    run(&mut on_board(sandbox, application)).expect(0);
}

fn a_software_event_may_come_before_those_of_the_pmus(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    big_little(sandbox);
    let application = sandbox.application(|| {
        let readings = counts("major-faults,instructions,page-faults").1;
        assert_eq!(readings, [0.0, 2000.0, 1000.0].map(Reading::Exact));
    });
    run(&mut on_board(sandbox, application)).expect(0);
}
