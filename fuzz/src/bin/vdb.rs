//! The input is a whole OpenVDB file, less its magic number.
#![no_main]

use broadleaf_device::{Device, Stream};
use broadleaf_volume::{LoadOptions, Volume};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (stream, options) = (Stream::new(&Device::cpu()).unwrap(), LoadOptions::new().max_bytes(1 << 22));
    broadleaf_fuzz::with_file("vdb", &[b" BDV\0\0\0\0", bytes].concat(), |path| {
        for options in [options.clone().name("b"), options] {
            for volume in Volume::load_with(&stream, path, &options).unwrap_or_default() {
                volume.validate(&stream).unwrap();
            }
        }
    });
});
