//! Project tasks, run as `cargo xtask TASK`.

mod checks;
mod firmware;
mod install;
mod manual;
mod plug_ins;
mod proofs;
mod python;
mod release;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

const EXAMPLE: &str = "examples/person-detect";
const BENCHMARK: &str = "benches/recorder";
const EXPLAIN_BENCHMARK: &str = "benches/explain";
const REASONS_BENCHMARK: &str = "benches/reasons";

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Build the example pipeline, record it to trace.lft and print its report and explanation
    Demo {
        /// Passed to the example, such as `--frames 300`
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Install the command, the C library and its headers
    Install {
        /// The folder that gets bin, include and lib
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        /// Another target, such as thumbv7em-none-eabihf; bare metal gets the static library alone
        #[arg(long)]
        target: Option<String>,
    },
    /// Run the tests that need nothing but Rust
    Test,
    /// Run rustfmt, clippy and rustdoc on all code
    Lint,
    /// Test the example and the page, and judge exports and causes by outside tools and data
    TestSlow,
    /// Test the firmware in QEMU, and the C and C++ libraries; UPDATE=1 rewrites its expected output
    TestFirmware {
        /// Run only the tests whose names contain this
        filter: Option<String>,
    },
    /// Install the Python package afresh, and test it and its GStreamer and CUDA plug-ins
    TestPython,
    /// Package the crates, install in each way and run the result, and type-check
    TestRelease,
    /// Run clippy on the host crates for macOS and Android, and on the analysis for Windows
    TypeCheck,
    /// Kill recordings at each named step in each mode, and at random moments
    TestKills {
        /// How many moments
        #[arg(long, default_value_t = 1000)]
        rounds: u32,
        /// Which ones
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Record for a long time with --keep-late, and fail if the application's memory grows
    Soak {
        /// How long
        #[arg(long, default_value_t = 30)]
        minutes: u32,
    },
    /// Fuzz each parser
    Fuzz {
        /// Only these of the targets in `fuzz/fuzz_targets`, such as `lft`
        targets: Vec<String>,
        /// How long, for each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Measure the recorder beside its peers, which takes some minutes and a C++ compiler
    Bench {
        /// Passed to the benchmark; try `-- --help`
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Score causes and predictions on simulated pipelines; SEED=2 draws others
    BenchAccuracy,
    /// Score the reasons for faults in Python, C++ and Rust; `-- --help` lists the options
    BenchReasons {
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Measure milestones, attributes and causes on real services; `-- --help` lists the options
    BenchServing {
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Measure how soon `top` and the metrics show a late frame, and their cost; `-- --help` lists the options
    BenchLive {
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Time `explain` beside `report`, up to a million frames
    BenchExplain,
    /// Time the command on 500 million spans and on 10 million frames, with 10 GB of disk
    BenchScale,
    /// Measure Python's spans beside their peers, and a wrapped ONNX Runtime session
    BenchPython {
        /// Only some of `span`, `session` and `memory`
        sections: Vec<String>,
    },
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match Task::parse() {
        Task::Demo { arguments } => {
            let (lateframe, example) = (build_command(&shell)?, build_example(&shell)?);
            cmd!(shell, "{lateframe} record -o trace.lft -- {example} {arguments...}").run()?;
            cmd!(shell, "{lateframe} report trace.lft").run()?;
            cmd!(shell, "{lateframe} explain trace.lft").run()?;
        }
        Task::Install { prefix, target } => {
            let prefix = std::path::absolute(prefix)?;
            if target.is_none() && cfg!(all(target_os = "linux", target_env = "gnu")) {
                install::python::install(&shell, &prefix)?;
            }
            install::install(&shell, &prefix, target.as_deref())?
        }
        Task::Test => checks::test(&shell)?,
        Task::Lint => checks::lint(&shell)?,
        Task::BenchReasons { arguments } => python::bench_reasons(&shell, &arguments)?,
        Task::BenchServing { arguments } => python::bench_serving(&shell, &arguments)?,
        Task::BenchLive { arguments } => {
            let prefix = shell.current_dir().join(release_folder(&shell)).join("bench-prefix");
            install::install(&shell, &prefix, None)?;
            cmd!(shell, "python3 benches/live/bench.py {prefix} {arguments...}").run()?;
        }
        Task::BenchAccuracy => checks::score(&shell)?,
        Task::TestSlow => checks::test_slow(&shell)?,
        Task::TestFirmware { filter } => firmware::test(&shell, filter.as_deref())?,
        Task::TestPython => python::test(&shell)?,
        Task::TestRelease => release::test(&shell)?,
        Task::TypeCheck => release::type_check(&shell)?,
        Task::BenchPython { sections } => python::bench(&shell, &sections)?,
        Task::Bench { arguments } => {
            let prefix = shell.current_dir().join(release_folder(&shell)).join("bench-prefix");
            install::install(&shell, &prefix, None)?;
            // Only the section `span` has peers, and they take minutes to build.
            let given = |word| arguments.iter().any(|argument| argument.contains(word));
            let features =
                (given("--sections") && !given("span")).then_some("--no-default-features");
            let benchmark = build_apart(&shell, BENCHMARK, "recorder-bench", features)?;
            cmd!(shell, "{benchmark} --lateframe {prefix}/bin/lateframe {arguments...}").run()?;
        }
        Task::TestKills { rounds, seed } => proofs::kill(&shell, rounds, seed)?,
        Task::Soak { minutes } => {
            let lateframe = build_command(&shell)?;
            let soak = build_apart(&shell, EXPLAIN_BENCHMARK, "soak", None)?;
            cmd!(shell, "{soak} {lateframe}").arg(minutes.to_string()).run()?;
        }
        Task::Fuzz { targets, seconds } => proofs::fuzz(&shell, &targets, seconds)?,
        task @ (Task::BenchExplain | Task::BenchScale) => {
            let program =
                if matches!(task, Task::BenchScale) { "scale-bench" } else { "explain-bench" };
            let lateframe = build_command(&shell)?;
            let benchmark = build_apart(&shell, EXPLAIN_BENCHMARK, program, None)?;
            cmd!(shell, "{benchmark} {lateframe}").run()?;
        }
    }
    Ok(())
}

fn release_folder(shell: &Shell) -> PathBuf {
    PathBuf::from(shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("release")
}

fn build_command(shell: &Shell) -> Result<PathBuf> {
    install::host::cargo(shell, "build", None).args(install::host::packages(None)).run()?;
    Ok(release_folder(shell).join("lateframe"))
}

fn build_example(shell: &Shell) -> Result<PathBuf> {
    build_apart(shell, EXAMPLE, "person-detect", None)
}

/// Builds a workspace of its own into our target folder, so that they share what they can.
fn build_apart(
    shell: &Shell,
    folder: &str,
    program: &str,
    option: Option<&str>,
) -> Result<PathBuf> {
    let release = release_folder(shell);
    let target = release.parent().unwrap_or(&release);
    cmd!(
        shell,
        "cargo build --release --locked --manifest-path {folder}/Cargo.toml --target-dir {target}"
    )
    .args(option)
    .run()?;
    Ok(release.join(program))
}
