//! The input is a whole file, which tries its segments and codecs. `grid` tries the trees inside.
#![no_main]

use broadleaf_device::{Device, Stream};
use broadleaf_volume::{LoadOptions, Volume};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (stream, options) = (Stream::new(&Device::cpu()).unwrap(), LoadOptions::new().max_bytes(1 << 20));
    broadleaf_fuzz::with_file("nvdb", bytes, |path| {
        for options in [options.clone().name("b"), options] {
            for volume in Volume::load_with(&stream, path, &options).unwrap_or_default() {
                volume.validate(&stream).unwrap();
            }
        }
    });
});
