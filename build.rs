//! Lists the functions of the CUDA libraries, which `src/device/lazy.rs` defines so that they load on first use.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The libraries that cudarc links, each with the prefix of its functions.
const LIBRARIES: [(&str, &str); 5] =
    [("cuda", "cu"), ("cublas", "cublas"), ("cublasLt", "cublasLt"), ("curand", "curand"), ("nvrtc", "nvrtc")];

/// The settings by which cudarc finds the toolkit.
const TOOLKIT_SETTINGS: [&str; 4] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(trampolines)");
    let target = |part: &str| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" || !["x86_64", "aarch64"].contains(&target("ARCH").as_str()) {
        return;
    }
    println!("cargo::rustc-cfg=trampolines");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    if let Err(problem) = link_lazily(&library_folders(&target("ARCH")), &out) {
        println!("cargo::error={problem}");
    }
    drop_unused_kernels(&out);
}

/// Only from our own binary, since a user of the library may run them. Not every linker takes the script.
fn drop_unused_kernels(out: &Path) {
    let script = format!("{}/src/device/unused_kernels.ld", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed={script}");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let mut trial = Command::new(setting("RUSTC"));
    trial.current_dir(out).args(["trial.rs", "--target", &setting("TARGET"), &format!("-Clink-arg=-T{script}")]);
    trial.args(setting("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    trial.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let linked = std::fs::write(out.join("trial.rs"), "fn main() {}").and_then(|()| trial.output());
    if linked.is_ok_and(|output| output.status.success()) {
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
}

fn link_lazily(folders: &[PathBuf], out: &Path) -> Result<(), String> {
    let find = |file: &str| {
        let folder = folders.iter().find(|folder| folder.join(file).exists());
        folder.ok_or(format!("found no {file}; install the CUDA toolkit and set CUDA_HOME to its folder"))
    };
    let mut functions = BTreeMap::new();
    for (name, prefix) in LIBRARIES {
        let file = format!("lib{name}.so");
        let path = find(&file)?.join(file);
        println!("cargo::rerun-if-changed={}", path.display());
        let soname = soname(&path)?;
        println!("cargo::rustc-env=SONAME_{name}={soname}");
        functions.extend(exported_functions(&path, prefix)?.into_iter().map(|function| (function, soname.clone())));
    }
    let lines: String =
        functions.iter().map(|(name, soname)| format!("trampoline {name}, {name}, \"{soname}\"\n")).collect();
    std::fs::write(out.join("trampolines.s"), lines).map_err(|error| format!("{}: {error}", out.display()))?;
    println!("cargo::rustc-env=TOOLKIT_LIBRARIES={}", find("libcublas.so")?.display());

    // candle's precompiled kernels register with the CUDA runtime before `main`, so that library cannot wait for
    // first use. Its static form needs no driver until something runs.
    println!("cargo::rustc-link-search=native={}", find("libcudart_static.a")?.display());
    println!("cargo::rustc-link-lib=static:+whole-archive=cudart_static");
    Ok(())
}

/// Where toolkits keep their libraries, with the folders of stubs last.
fn library_folders(arch: &str) -> Vec<PathBuf> {
    for setting in TOOLKIT_SETTINGS {
        println!("cargo::rerun-if-env-changed={setting}");
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&path).find_map(|folder| folder.join("nvcc").canonicalize().ok());
    let roots = (TOOLKIT_SETTINGS.iter().filter_map(env::var_os).map(PathBuf::from))
        .chain(nvcc.and_then(|nvcc| Some(nvcc.parent()?.parent()?.to_owned())))
        .chain(["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr"].map(PathBuf::from));
    let places = [
        "lib64".into(),
        format!("targets/{arch}-linux/lib"),
        "targets/sbsa-linux/lib".into(),
        format!("lib/{arch}-linux-gnu"),
        "lib".into(),
    ];
    let folders: Vec<PathBuf> = roots.flat_map(|root| places.clone().map(|place| root.join(place))).collect();
    folders.iter().cloned().chain(folders.iter().map(|folder| folder.join("stubs"))).collect()
}

/// The name by which the system loads a library, such as `libcublas.so.12`.
fn soname(library: &Path) -> Result<String, String> {
    let entries = readelf("--dynamic", library)?;
    let line = entries.lines().find(|line| line.contains("(SONAME)"));
    let name = line.and_then(|line| line.split(['[', ']']).nth(1));
    name.map(str::to_owned).ok_or(format!("{} has no SONAME", library.display()))
}

fn exported_functions(library: &Path, prefix: &str) -> Result<Vec<String>, String> {
    let symbols = readelf("--dyn-syms", library)?;
    let names = symbols.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, "FUNC", _, _, section, name] if section != "UND" => name.split('@').next(),
        _ => None,
    });
    Ok(names.filter(|name| name.starts_with(prefix)).map(str::to_owned).collect())
}

fn readelf(table: &str, library: &Path) -> Result<String, String> {
    let output = Command::new("readelf").args(["--wide", table]).arg(library).env("LC_ALL", "C").output();
    match output {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(_) => Err(format!("readelf cannot read {}", library.display())),
        Err(error) => Err(format!("cannot run readelf ({error}); install binutils")),
    }
}
