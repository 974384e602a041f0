#![deny(unsafe_code)]

use std::path::Path;

use anyhow::{Result, bail};

const USAGE: &str = "usage: ze-spec extract HEADERS VALIDATION_LAYER | verify HEADERS
  HEADERS           the folder of ze_api.h
  VALIDATION_LAYER  libze_validation_layer.so.1, no older than the headers";

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["extract", headers, layer] => {
            ze_spec::extract(&root, Path::new(headers), Path::new(layer))?;
            for (path, text) in ze_spec::generate(&root)? {
                std::fs::write(root.join(path), text)?;
            }
        }
        ["verify", headers] => println!("{}", ze_spec::verify(&root, Path::new(headers))?),
        _ => bail!(USAGE),
    }
    Ok(())
}
