//! Compiles kymo's core with the target's C compiler.

use std::{env, fs, path::Path};

/// Each of these that is in the environment is passed on, as a definition.
const SETTINGS: [&str; 9] = [
    "KYMO_COUNTER_HZ",
    "KYMO_RING_ITEMS",
    "KYMO_MAX_EXECUTORS",
    "KYMO_MAX_NODES",
    "KYMO_MAX_TASKS",
    "KYMO_MAX_CELLS",
    "KYMO_MAX_HOLDUPS",
    "KYMO_NAME_BYTES",
    "KYMO_HISTOGRAMS",
];

fn setting(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn main() -> std::io::Result<()> {
    let sources = Path::new("../..");
    let port = setting("KYMO_PORT").unwrap_or_else(|| {
        match env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
            Ok("arm") => "cortex-m".into(),
            Ok("riscv32" | "riscv64") => "riscv".into(),
            _ => panic!("set KYMO_PORT to cortex-m, riscv or the full path of a port's folder"),
        }
    });
    let mut build = cc::Build::new();

    build
        .flag("-std=c11")
        .flag("-ffreestanding")
        .warnings(false);
    build
        .include(".")
        .include(sources)
        .include(sources.join("../include"));
    build.include(sources.join("port").join(port));
    for name in SETTINGS {
        if let Some(value) = setting(name) {
            build.define(name, value.as_str());
        }
    }
    for folder in ["core", "format", "port/firmware"] {
        println!("cargo:rerun-if-changed={}", sources.join(folder).display());
        for entry in fs::read_dir(sources.join(folder))? {
            let path = entry?.path();

            if path.extension() == Some("c".as_ref()) {
                build.file(path);
            }
        }
    }
    build.compile("kymo");
    Ok(())
}
