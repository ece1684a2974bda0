//! Finds the pretrained model inside the `microflow` package, so that no copy of it is kept here.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    // Without the filter, cargo would fetch the packages of every other platform.
    let metadata = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--filter-platform", &env::var("TARGET")?])
        .stderr(std::process::Stdio::inherit())
        .output()?;
    let metadata: Value = serde_json::from_slice(&metadata.stdout)?;
    let manifest = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == "microflow")
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or("microflow, which holds the model, is not a dependency: add it to Cargo.toml")?;
    let model = Path::new(manifest).with_file_name("models/speech.tflite");

    // The attribute takes only a string literal, so the path has to be written into source code.
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("model.rs"),
        format!("#[::microflow::model({model:?})]\nstruct Model;\n"),
    )?;
    println!("cargo::rerun-if-changed={}", model.display());
    Ok(())
}
