//! Where the servers, binaries and tools are.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// Far more than anything takes, so that only a hang reaches it, also on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn exported(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: run scripts/test, or first `eval \"$(scripts/servers start DIR)\"`")
    })
}

/// The AWS emulator's URL. The AWS variables in the environment already point at it.
pub fn ministack() -> String {
    exported("STRANDLINE_TEST_MINISTACK")
}

/// The root that signed the database servers' certificate, which names `127.0.0.1` but not `localhost`.
pub fn ca_file() -> PathBuf {
    exported("STRANDLINE_TEST_CA").into()
}

pub fn repository() -> &'static Path {
    let manifest_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest_dir.ancestors().nth(2).unwrap_or(manifest_dir)
}

/// A binary of this workspace, from the test's own target directory, or from `STRANDLINE_TEST_BIN_DIR`.
pub fn binary(name: &str) -> PathBuf {
    let beside_test = || Some(env::current_exe().ok()?.parent()?.parent()?.to_owned());
    let dir = env::var_os("STRANDLINE_TEST_BIN_DIR").map(PathBuf::from).or_else(beside_test);
    existing(dir.unwrap_or_default().join(name), "cargo build --workspace")
}

/// A program in one of the virtual environments of `scripts/python`, such as `tool("cfn-lint", "cfn-lint")`.
pub fn tool(environment: &str, program: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    existing(cache.join("strandline").join(environment).join("bin").join(program), "scripts/install")
}

/// The Python that has the packages of `scripts/python/tools.txt`.
pub fn python() -> PathBuf {
    tool("tools", "python")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing: run `{remedy}`", path.display());
    path
}

/// Lower-case letters and digits that no other test uses: fit for a database, role, bucket or stack.
pub fn unique_name(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() & 0xffff;
    format!("{prefix}{now:04x}p{}n{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Asks again and again until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        );
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
