//! Installs the Python package where `record --python` finds it, outside any environment.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use super::host;
use crate::release_folder;

pub(crate) fn install(shell: &Shell, prefix: &Path) -> Result<()> {
    let build = host::cargo(shell, "build", None)
        .args(host::packages(None))
        .arg("--package=lateframe-python");
    build.envs([("PYO3_NO_PYTHON", "1"), ("PYO3_BUILD_EXTENSION_MODULE", "1")]).run()?;
    let package = prefix.join("lib/lateframe-python/lateframe");
    shell.remove_path(&package)?;
    for folder in ["", "_unedited", "_unedited/adapters"] {
        let target = shell.create_dir(package.join(folder))?;
        for file in shell.read_dir(Path::new("python/lateframe").join(folder))? {
            if file.extension().is_some_and(|it| it == "py") {
                shell.copy_file(file, &target)?;
            }
        }
    }
    let module = release_folder(shell).join("liblateframe_python.so");
    Ok(shell.copy_file(module, package.join("_native.abi3.so"))?)
}
