//! A scratch folder in which to run shell commands with `sor` on the path.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use sor_series::Records;
use sor_table::{ColumnType, Table};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox with `train.parquet`, `test.parquet`, `esn.toml` and a `model.parquet` of those.
    pub fn with_model() -> Self {
        let sandbox = Self::new();
        sandbox.write("esn.toml", "[[layer]]\nkind = 'esn'\nunits = 20\n");
        sandbox.run(
            "sor generate patterns --patterns 2 --steps 3000 -o train.parquet
             sor generate patterns --patterns 2 --steps 3000 --split test -o test.parquet
             sor train train.parquet --spec esn.toml -o model.parquet",
        );
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn table(&self, name: &str) -> Records {
        Table::open(&self.path(name)).unwrap().records().unwrap()
    }

    pub fn numbers(&self, name: &str, column: &str) -> Vec<f64> {
        let table = Table::open(&self.path(name)).unwrap();
        let batches = table.read(&[(table.require(column).unwrap(), ColumnType::Number)]);
        batches.flat_map(|batch| batch.unwrap().numbers(0).to_vec()).collect()
    }

    pub fn command(&self, script: &str) -> Command {
        let bin = Path::new(env!("CARGO_BIN_EXE_sor")).parent().unwrap().display();
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", script]).current_dir(self.0.path());
        // An outer `make test` must not lend its flags and variables to the one under test.
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap())).env("ROOT", ROOT);
        ["MAKEFLAGS", "MFLAGS", "MAKELEVEL", "DATA"]
            .iter()
            .fold(&mut command, |command, name| command.env_remove(name));
        command
    }

    pub fn attempt(&self, script: &str) -> Output {
        self.command(script).output().unwrap()
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self.attempt(script);
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Checks that a script exits with `code`, and says each of `causes` without panicking.
    #[track_caller]
    pub fn refuses(&self, script: &str, code: i32, causes: &[&str]) {
        let output = self.attempt(script);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{script}\n{message}");
        assert!(
            causes.iter().all(|cause| message.contains(cause)) && !message.contains("panicked"),
            "{script}\n{message}"
        );
    }

    /// A figure that `sor evaluate` gives for `predictions`.
    pub fn metric(&self, predictions: &str, name: &str) -> f64 {
        let metrics: serde_json::Value =
            serde_json::from_str(&self.run(&format!("sor evaluate {predictions} --json"))).unwrap();
        metrics[name].as_f64().unwrap()
    }
}

/// A nearly Gaussian number of deviation 1, which depends on `index` alone.
pub fn noise(index: usize) -> f64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bytes = mix(mix(mix(index as u64 + 1))).to_le_bytes();
    (bytes[2..].iter().map(|&byte| f64::from(byte)).sum::<f64>() - 765.0) / 181.0
}
