//! Finds the pretrained model inside the `microflow` package, so that no copy of it is kept here.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use cargo_metadata::MetadataCommand;

fn main() -> Result<(), Box<dyn Error>> {
    // Without the filter, cargo would fetch the packages of every other platform.
    let metadata = MetadataCommand::new()
        .other_options(["--filter-platform".to_owned(), env::var("TARGET")?])
        .exec()?;
    let microflow = metadata
        .packages
        .iter()
        .find(|package| package.name == "microflow")
        .ok_or("microflow, which holds the model, is not a dependency: add it to Cargo.toml")?;
    let model = microflow.manifest_path.with_file_name("models/person_detect.tflite");

    // The attribute takes only a string literal, so the path has to be written into source code.
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("model.rs"),
        format!("#[::microflow::model({model:?})]\nstruct Model;\n"),
    )?;
    println!("cargo::rerun-if-changed={model}");
    Ok(())
}
