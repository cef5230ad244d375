//! Drivers and GPUs that a working machine does not show. Each test runs again in a child process, which loads
//! `mock.rs` as its driver.
#![cfg(target_os = "linux")]

use std::process::Command;
use std::{env, fs, thread};

use broadleaf_device::{Buffer, Device, Error, Graph, Stream};
use broadleaf_testkit::{Outcome, assert_fails, skip_outside_ci};
use broadleaf_user_kernels::Spread;

/// The mock takes this handle for a green context's stream.
const GREEN_STREAM: usize = 77;

/// Runs `test` on each machine, which is a list of the mock's variables such as `COUNT=2 MAJOR=6,9`.
fn on_mocks(machines: &[&str], test: fn() -> Outcome) -> Outcome {
    if env::var_os("MOCK_DRIVER").is_some() {
        return test();
    }
    let folder = tempfile::tempdir()?;
    let build = |name: &str, source: &str| {
        fs::write(folder.path().join("mock.rs"), source)?;
        let arguments = ["mock.rs", "--edition=2024", "--crate-type=cdylib", "-o", name];
        Command::new("rustc").current_dir(&folder).args(arguments).status()
    };
    let Ok(built) = build("libcuda.so.1", include_str!("mock.rs")) else {
        skip_outside_ci("there is no rustc to build the mock driver");
        return Ok(());
    };
    // The toolkit's stub lies beside every mock, and must never be the one that is loaded.
    let stub = "#[unsafe(no_mangle)] extern \"C\" fn cuInit() -> i32 { 34 }";
    assert!(built.success() && build("libcuda.so", stub)?.success());
    for machine in machines {
        let settings = machine.split(' ').filter_map(|setting| setting.split_once('='));
        let child = Command::new(env::current_exe()?)
            .args(["--exact", thread::current().name().ok_or("the test's thread has no name")?])
            .envs(settings.chain([("DRIVER", "1")]).map(|(name, value)| (format!("MOCK_{name}"), value)))
            .env("LD_LIBRARY_PATH", folder.path())
            .output()?;
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(
            child.status.success() && report.contains("1 passed"),
            "{machine}: {}\n{report}",
            child.status
        );
    }
    Ok(())
}

/// The mock's own functions, as another library in the process would call them.
fn call_driver(name: &std::ffi::CStr, argument: usize) {
    unsafe extern "C" {
        fn dlopen(name: *const std::ffi::c_char, flags: i32) -> usize;
        fn dlsym(library: usize, name: *const std::ffi::c_char) -> Option<extern "C" fn(usize) -> i32>;
    }
    // SAFETY: the functions that the tests name take at most one integer.
    let function = unsafe { dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), name.as_ptr()) };
    assert_eq!(function.unwrap()(argument), 0);
}

fn launch_cooperatively(stream: &Stream) -> Result<(), Error> {
    let (barrier, ring) =
        stream.outside_capture(|aside| Ok((Buffer::zeros(aside, 1)?, Buffer::zeros(aside, 1)?)))?;
    let kernel = Spread { rings: [ring.slice_mut(); 2], rounds: ring.slice_mut(), stride: 1 };
    stream.launch_rounds(usize::MAX, kernel, barrier.slice_mut())
}

#[test]
fn auto_takes_the_first_usable_card() -> Outcome {
    on_mocks(&["COUNT=3 MAJOR=6,9,9", "COUNT=3 RETAIN=46,0,0"], || {
        assert_eq!(Device::auto()?.to_string(), "cuda:1");
        assert!(matches!(Device::cuda(0), Err(Error::Unusable(_))));
        Ok(())
    })
}

#[test]
fn auto_takes_the_cpu_where_there_is_no_gpu() -> Outcome {
    on_mocks(&["INIT=100", "INIT=100 VERSION=11080", "COUNT=0"], || {
        assert_eq!(Device::auto()?, Device::cpu());
        assert_fails!(Device::cuda(0), "CUDA is not available");
        Ok(())
    })
}

#[test]
fn auto_fails_with_the_cause_where_no_gpu_can_be_used() -> Outcome {
    let machines = [
        "INIT=803 SAYS=restart",
        "INIT=34 SAYS=STUB_LIBRARY",
        "INIT=999 SAYS=cuInit",
        "VERSION=11080 SAYS=11.8",
        "COUNT=2 MAJOR=6,5 SAYS=6.0",
        "RETAIN=2 SAYS=OUT_OF_MEMORY",
    ];
    on_mocks(&machines, || {
        assert_fails!(Device::auto(), &env::var("MOCK_SAYS")?);
        assert_fails!(Device::auto(), "device=\"cpu\"");
        Ok(())
    })
}

#[test]
fn a_forked_child_is_told_of_the_fork_whoever_started_cuda() -> Outcome {
    unsafe extern "C" {
        safe fn fork() -> i32;
        safe fn wait(status: &mut i32) -> i32;
        safe fn _exit(status: i32) -> !;
    }
    on_mocks(&["STARTER=ours", "STARTER=other"], || {
        if env::var("MOCK_STARTER")? == "ours" {
            Device::auto()?;
        } else {
            call_driver(c"cuInit", 0);
        }
        if fork() == 0 {
            let message = Device::auto().err().map(|error| error.to_string()).unwrap_or_default();
            _exit(if message.contains("forked") && message.contains("device=\"cpu\"") { 0 } else { 1 });
        }
        let mut status = -1;
        wait(&mut status);
        assert_eq!(status, 0);
        Ok(())
    })
}

#[test]
fn a_cooperative_launch_fills_its_streams_share_of_the_card() -> Outcome {
    on_mocks(&["", "MPS=1"], || {
        let device = Device::cuda(0)?;
        launch_cooperatively(&Stream::new(&device)?)?;
        for handle in [0, GREEN_STREAM] {
            // SAFETY: the mock takes any handle.
            launch_cooperatively(&unsafe { Stream::from_foreign(&device, handle)? })?;
        }
        Ok(())
    })
}

#[test]
fn a_cooperative_launch_that_is_not_allowed_says_why() -> Outcome {
    on_mocks(&["MPS=1 SAYS=MPS", "VERSION=12040 SAYS=12.6", "COOPERATIVE=0 SAYS=cooperative", ""], || {
        let stream = Stream::new(&Device::cuda(0)?)?;
        let condition = Buffer::zeros(&stream, 1)?;
        let looped = Graph::capture(&stream, |stream| stream.repeat_while(&condition, launch_cooperatively));
        match env::var("MOCK_SAYS") {
            Ok(cause) => assert_fails!(looped, &cause),
            Err(_) => drop(looped?),
        }
        Ok(())
    })
}

#[test]
fn a_capture_outlasts_waits_for_the_device_and_releases_of_memory() -> Outcome {
    on_mocks(&[""], || {
        let device = Device::cuda(0)?;
        let stream = Stream::new(&device)?;
        let (kept, dropped) = (Buffer::<u8>::zeros(&stream, 256)?, Buffer::<u8>::zeros(&stream, 512)?);
        let ours = Graph::begin(&stream)?;
        drop(dropped);
        assert!(matches!(device.synchronize(), Err(Error::NotCapturable(_))));
        thread::spawn(move || device.release_cached_memory()).join().unwrap()?;
        assert_eq!(device.allocated_bytes(), 256);
        ours.finish()?;

        let handle = 55;
        call_driver(c"cuStreamBeginCapture_v2", handle);
        device.release_cached_memory()?;
        // SAFETY: the mock takes any handle.
        let lent = unsafe { Stream::from_foreign(&device, handle)? };
        kept.clear(&lent)?;
        assert!(matches!(device.synchronize(), Err(Error::NotCapturable(_))));
        call_driver(c"cuStreamEndCapture", handle);
        Ok(device.synchronize()?)
    })
}
