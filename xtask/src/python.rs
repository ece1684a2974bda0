//! Builds the Python package, and uses it from virtual environments outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::checks::skip;
use crate::{REASONS_BENCHMARK, release_folder};

const EXAMPLES: [&str; 2] = ["examples/read-signs", "examples/stream-chat"];
const BENCHMARK: &str = "benches/python";
const SERVING_BENCHMARK: &str = "benches/serving";
/// What the services that fetch their models from a hub need.
const HUB: [&str; 3] = ["huggingface_hub==2.9.0", "safetensors==0.8.0", "tokenizers==1.0.1"];
const OPENTELEMETRY: &str = "opentelemetry-sdk==1.46.2";
const TOOLS: [&str; 7] =
    ["mypy==2.5.0", "pandas", "pandas-stubs", "polars", "pyarrow", "pytest", "ruff==0.17.8"];
const NVTX: &str = "nvtx==0.2.17";
const SERVER: [&str; 4] = ["fastapi==0.170.9", "httptools", "uvicorn==0.58.0", "uvloop==0.24.0"];
/// With `SERVER`, the libraries that `record --python` has adapters for.
const ADAPTED: [&str; 6] = [
    "ai-edge-litert==2.4.1",
    "flask==3.1.3",
    "gunicorn==27.0.1",
    "onnxruntime==1.32.0",
    "opencv-python-headless==5.1.0.95",
    "transformers==5.27.1",
];
const SITE: &str = "crates/lateframe-cli/src/plug_ins/sitecustomize.py";
const PEERS: [&str; 2] = [NVTX, "viztracer==1.1.1"];

/// A virtual environment, with a folder to work in.
pub(crate) struct Environment<'a> {
    shell: &'a Shell,
    folder: TempDir,
    pub(crate) bin: PathBuf,
}

impl<'a> Environment<'a> {
    pub(crate) fn new(shell: &'a Shell) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let venv = folder.path().join("venv");
        cmd!(shell, "python3 -m venv {venv}").run()?;
        Ok(Self { shell, folder, bin: venv.join("bin") })
    }

    fn install(&self, arguments: &[&str]) -> Result<()> {
        let bin = &self.bin;
        Ok(cmd!(self.shell, "{bin}/pip install --quiet --no-compile {arguments...}").run()?)
    }

    pub(crate) fn install_wheel(&self, profile: &str) -> Result<()> {
        let (shell, bin, wheels) = (self.shell, &self.bin, self.folder.path().join("wheels"));
        let setting = format!("--config-settings=maturin.build-args=--profile={profile}");
        cmd!(shell, "{bin}/pip wheel --quiet --wheel-dir {wheels} {setting} .").run()?;
        let wheel = shell.read_dir(wheels)?.pop().context("pip made no wheel")?;
        let wheel = wheel.to_string_lossy();
        ensure!(wheel.contains("-abi3-"), "{wheel} is for one version of Python only");
        self.install(&[&wheel])
    }

    /// Of `rapidocr`, only the model files are used.
    fn install_models(&self) -> Result<()> {
        self.install(&["onnxruntime==1.32.0", "pillow"])?;
        self.install(&["--no-deps", "rapidocr==3.10.0"])
    }

    /// With nothing else installed, so this also shows that the package needs nothing.
    fn record_a_span(&self) -> Result<()> {
        let (shell, bin) = (self.shell, &self.bin);
        let _inside = shell.push_dir(self.folder.path());
        let program = "import lateframe\nwith lateframe.span('resize'): pass";
        cmd!(shell, "{bin}/lateframe record -- {bin}/python -c {program}").run()?;
        let report = cmd!(shell, "{bin}/lateframe report trace.lft --format json").read()?;
        let span = &serde_json::from_str::<serde_json::Value>(&report)?["spans"][0];
        ensure!(span["name"] == "resize" && span["count"] == 1, "the span is not in {report}");
        Ok(())
    }
}

pub(crate) fn test(shell: &Shell) -> Result<()> {
    let probe = "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))";
    if cmd!(shell, "python3 -c {probe}").quiet().output().is_err() {
        return skip(shell, "the Python package", "there is no python3 from 3.11 on, with venv");
    }
    let root = shell.current_dir();
    let target = root.join(release_folder(shell).with_file_name(""));
    let _target = shell.push_env("CARGO_TARGET_DIR", target);

    // Debug builds take a fraction of the time, and check for overflow.
    let environment = Environment::new(shell)?;
    environment.install_wheel("dev")?;
    environment.record_a_span()?;
    environment.install(&[&TOOLS[..], &[NVTX, OPENTELEMETRY], &HUB].concat())?;
    environment.install_models()?;

    let bin = &environment.bin;
    cmd!(shell, "{bin}/ruff check python {SITE} {EXAMPLES...} {BENCHMARK}").run()?;
    cmd!(shell, "{bin}/ruff format --check python {SITE} {EXAMPLES...} {BENCHMARK}").run()?;
    cmd!(
        shell,
        "{bin}/mypy --strict python/lateframe python/_lateframe_command python/build_backend.py {SITE}"
    )
    .run()?;
    cmd!(
        shell,
        "{bin}/mypy --strict {EXAMPLES...} {BENCHMARK} benches/cuda benches/gstreamer benches/predict benches/reasons").run()?;
    cmd!(shell, "{bin}/mypy --strict {SERVING_BENCHMARK}").run()?;
    cmd!(shell, "{bin}/mypy --strict benches/live").run()?;
    cmd!(
        shell,
        "{bin}/python -m mypy.stubtest --mypy-config-file pyproject.toml lateframe._native"
    )
    .run()?;
    let headers =
        crate::plug_ins::check_layouts(shell, &bin.join("pip"), environment.folder.path())?;
    let unedited =
        users_python(shell, environment.folder.path())?.map(|it| ("UNEDITED_PYTHON", it));
    cmd!(shell, "{bin}/pytest --quiet -rs").env("NVIDIA_HEADERS", headers).envs(unedited).run()?;
    Ok(())
}

/// Another version of Python, with no lateframe. PyTorch is conda-forge's, since PyPI's brings all of CUDA.
fn users_python(shell: &Shell, folder: &Path) -> Result<Option<PathBuf>> {
    if cmd!(shell, "micromamba --version").quiet().output().is_err() {
        return skip(shell, "record --python", "there is no micromamba").map(|()| None);
    }
    let (prefix, packages) =
        (folder.join("users"), ["python=3.13", "pip", "pytorch=2.10=cpu_generic*"]);
    cmd!(
        shell,
        "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge {packages...}"
    )
    .run()?;
    cmd!(shell, "{prefix}/bin/pip install --quiet --no-compile --root-user-action=ignore {SERVER...} {ADAPTED...}").run()?;
    Ok(Some(prefix.join("bin/python")))
}

pub(crate) fn install_from_git(shell: &Shell) -> Result<()> {
    let environment = Environment::new(shell)?;
    let url = format!("git+{}", crate::release::repository(shell, environment.folder.path())?);
    environment.install(&["--config-settings=maturin.build-args=--profile=dev", &url])?;
    environment.record_a_span()
}

pub(crate) fn bench(shell: &Shell, sections: &[String]) -> Result<()> {
    let environment = Environment::new(shell)?;
    environment.install_wheel("release")?;
    environment.install(&[&PEERS[..], &SERVER].concat())?;
    environment.install_models()?;
    let bin = &environment.bin;
    Ok(cmd!(shell, "{bin}/python {BENCHMARK}/bench.py {sections...}").run()?)
}

pub(crate) fn bench_serving(shell: &Shell, arguments: &[String]) -> Result<()> {
    let environment = Environment::new(shell)?;
    environment.install_wheel("release")?;
    environment.install(&HUB)?;
    environment.install_models()?;
    let (bin, prefix) = (&environment.bin, environment.folder.path());
    crate::install::install(shell, prefix, None)?;
    Ok(cmd!(shell, "{bin}/python {SERVING_BENCHMARK}/bench.py {prefix} {arguments...}").run()?)
}

pub(crate) fn bench_reasons(shell: &Shell, arguments: &[String]) -> Result<()> {
    let environment = Environment::new(shell)?;
    environment.install_wheel("release")?;
    let (bin, prefix) = (&environment.bin, environment.folder.path());
    crate::install::install(shell, prefix, None)?;
    for program in ["faults", "steady"] {
        let built = crate::build_apart(shell, REASONS_BENCHMARK, program, None)?;
        shell.copy_file(built, prefix.join("bin"))?;
    }
    // With `--nobody`, another user runs them.
    cmd!(shell, "chmod a+rx {prefix}").run()?;
    let path = format!("{}/bin:{}", prefix.display(), shell.var("PATH")?);
    let score =
        cmd!(shell, "{bin}/python {REASONS_BENCHMARK}/score.py {prefix}/bin {arguments...}");
    let score = score.env("PATH", path).env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    Ok(score.env("LD_LIBRARY_PATH", prefix.join("lib")).run()?)
}
