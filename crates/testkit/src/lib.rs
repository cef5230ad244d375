//! What the workspace's tests share: finding a GPU and the data, and running a test on both back ends.

use std::io::Write;
use std::path::{Path, PathBuf};

use broadleaf_algorithms::PairList;
use broadleaf_device::{Device, Error, Stream};
pub use fastrand::Rng;

/// What a test returns, so that it can use `?` on any error.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Writes past the harness's capture, which hides the output of tests that pass.
fn say_skipped(reason: impl std::fmt::Display) {
    let thread = std::thread::current();
    let line = format!("skipped {}: {reason}\n", thread.name().unwrap_or("a test"));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// The first GPU. Without one the test says that it is skipped or, under `BROADLEAF_REQUIRE_CUDA=1`, fails.
pub fn cuda() -> Option<Device> {
    let is_required = std::env::var_os("BROADLEAF_REQUIRE_CUDA").is_some_and(|value| value == "1");
    match Device::cuda(0) {
        Ok(device) => Some(device),
        Err(error @ Error::Unavailable(_)) if !is_required => {
            say_skipped(error);
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// For a test that lacks its data or a tool: it says that it is skipped or, under `CI=true`, fails.
pub fn skip_outside_ci(reason: impl std::fmt::Display) {
    assert!(
        std::env::var_os("CI").is_none_or(|value| value != "true"),
        "CI may not skip this test: {reason}"
    );
    say_skipped(reason);
}

/// A file or folder under `BROADLEAF_DATA`, by default `../shared/data` beside the workspace. If it is
/// not there, see [`skip_outside_ci`].
pub fn data(relative: &str) -> Option<PathBuf> {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let path = std::env::var_os("BROADLEAF_DATA").map_or_else(default, PathBuf::from).join(relative);
    if !path.exists() {
        skip_outside_ci(format_args!("{} is absent", path.display()));
    }
    path.exists().then_some(path)
}

/// A new stream on the CPU, whose answers a test compares a GPU's with.
pub fn cpu_stream() -> Stream {
    Stream::new(&Device::cpu()).expect("a CPU stream needs no resources")
}

/// Whether `BROADLEAF_SANITIZING` says that the GPU's tests run under compute-sanitizer, which is hundreds of times slower.
pub fn is_sanitizing() -> bool {
    std::env::var_os("BROADLEAF_SANITIZING").is_some()
}

/// A size or a number of repeats, which is the second under a sanitizer.
pub fn usual_or_sanitized<T>(usual: T, sanitized: T) -> T {
    if is_sanitizing() { sanitized } else { usual }
}

/// [`cuda`] for a test that only repeats, at great length, the work of shorter ones. A sanitizer skips it.
#[doc(hidden)]
pub fn cuda_for_long() -> Option<Device> {
    if is_sanitizing() {
        say_skipped("it is too long for a sanitizer");
        return None;
    }
    cuda()
}

#[doc(hidden)]
pub fn run_on(device: Option<Device>, test: fn(&Stream) -> Outcome) {
    let Some(device) = device else { return };
    let stream = Stream::new(&device).unwrap();
    if let Err(error) = test(&stream).and_then(|()| Ok(stream.synchronize()?)) {
        panic!("{error}");
    }
}

/// Makes the tests `name::cpu` and `name::cuda` of each `fn name(&Stream) -> Outcome` that is listed.
///
/// An unlisted function is dead code, which the linter refuses. A sanitizer skips those in a list that starts with `long:`.
#[macro_export]
macro_rules! on_both_devices {
    (long: $($name:ident),* $(,)?) => { $crate::on_both_devices!(@on cuda_for_long: $($name),*); };
    ($($name:ident),* $(,)?) => { $crate::on_both_devices!(@on cuda: $($name),*); };
    (@on $gpu:ident: $($name:ident),*) => {$(
        mod $name {
            #[test]
            fn cpu() {
                $crate::run_on(Some($crate::cpu_stream().device()), super::$name);
            }

            #[test]
            fn cuda() {
                $crate::run_on($crate::$gpu(), super::$name);
            }
        }
    )*};
}

/// Asserts that a result is an error whose message contains the text.
#[macro_export]
macro_rules! assert_fails {
    ($result:expr, $text:expr) => {
        match $result {
            Ok(_) => panic!("expected an error that says {:?}", $text),
            Err(error) => assert!(error.to_string().contains($text), "{:?} is not in: {error}", $text),
        }
    };
}

/// Points uniform in a cube of this side, centred on the origin.
pub fn cube(rng: &mut Rng, count: usize, side: f32) -> Vec<[f32; 3]> {
    (0..count).map(|_| [(); 3].map(|()| (rng.f32() - 0.5) * side)).collect()
}

/// What a search finds, in the device's sorted order.
pub fn sorted(
    stream: &Stream,
    search: impl FnOnce(&mut PairList) -> broadleaf_algorithms::Result<()>,
) -> Outcome<Vec<[u32; 2]>> {
    let mut pairs = PairList::new(stream)?;
    search(&mut pairs)?;
    pairs.sort(stream)?;
    Ok(pairs.to_vec(stream)?)
}

/// The pairs of an index below `first` and one below `second` that are wanted, in order.
pub fn all_pairs(first: usize, second: usize, is_wanted: impl Fn(usize, usize) -> bool) -> Vec<[u32; 2]> {
    let every = (0..first).flat_map(|a| (0..second).map(move |b| (a, b)));
    every.filter(|&(a, b)| is_wanted(a, b)).map(|(a, b)| [a as u32, b as u32]).collect()
}
