//! The worker that translates the median and the largest module in dpnp's folder, for NVIDIA's
//! driver. It answers the requests that `workers.py` describes.
#![forbid(unsafe_code)]

mod modules;

use anyhow::{Context, Result, bail};
use rur_translate::{Target, translate};
use std::hint::black_box;
use std::time::Instant;

fn check(module: &[u8], median: &[u8]) -> Result<String> {
    let translation = translate(&[module], &[], &Target::NVIDIA)?;
    if translation.kernels.is_empty() {
        return Ok(r#"{"wrong": "the translation has no kernel"}"#.into());
    }
    let (bytes, times) = (module.len(), module.len() as f64 / median.len() as f64);
    Ok(format!(r#"{{"bytes": {bytes}, "times_median_size": {times}}}"#))
}

fn time(module: &[u8], least_samples: usize, least_seconds: f64) -> Result<String> {
    let (began, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < least_samples || began.elapsed().as_secs_f64() < least_seconds {
        let start = Instant::now();
        black_box(translate(&[black_box(module)], &[], &Target::NVIDIA)?);
        samples.push(start.elapsed().as_secs_f64());
    }
    Ok(format!(r#"{{"seconds": {samples:?}}}"#))
}

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).context("usage: rur-bench-translation FOLDER")?;
    let mut modules = Vec::new();
    modules::collect(folder.as_ref(), &mut modules)?;
    // Ties go by content, since a folder is listed in no fixed order.
    modules.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    let largest = modules.last().with_context(|| format!("{folder:?} has no modules"))?;
    let median = &modules[modules.len() / 2];
    let module = |name: &str| match name {
        "median" => Ok(median),
        "largest" => Ok(largest),
        _ => bail!("there is no problem {name}"),
    };
    for line in std::io::stdin().lines() {
        let line = line?;
        let answer = match Vec::from_iter(line.split_whitespace())[..] {
            ["check", name] => check(module(name)?, median)?,
            ["time", name, samples, seconds] => {
                time(module(name)?, samples.parse()?, seconds.parse()?)?
            }
            _ => bail!("cannot read the request {line}"),
        };
        println!("{answer}");
    }
    Ok(())
}
