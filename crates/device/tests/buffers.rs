//! Devices, buffers and input arrays. The tests that need kernels are in `broadleaf-user-kernels`.

use std::sync::Arc;

use broadleaf_device::{Buffer, Device, Error, ScalarType, Slice, Sorter, Stream, Table};
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices};

on_both_devices!(
    copies_fills_and_ranges_touch_only_their_items,
    wrong_lengths_are_errors,
    running_out_of_memory_is_an_error_that_passes,
    borrowed_memory_is_handed_back,
    sorting_is_stable_and_follows_a_count,
);

fn copies_fills_and_ranges_touch_only_their_items(stream: &Stream) -> Outcome {
    let bytes = Buffer::from_slice(stream, &[1u8; 9])?;
    bytes.range(1..7)?.cast::<[u8; 3]>()?.fill(stream, [4, 5, 6])?;
    bytes.range(8..9)?.copy_from(stream, &bytes.range(2..3)?)?;
    bytes.range(3..4)?.clear(stream)?;
    assert_eq!(bytes.to_vec(stream)?, [1, 4, 5, 0, 4, 5, 6, 1, 5]);
    let rows = Buffer::zeros(stream, 1001)?;
    rows.range(0..1000)?.fill(stream, [1.5f64, -2.0, 3.0])?;
    assert_eq!(rows.to_vec(stream)?, [vec![[1.5, -2.0, 3.0]; 1000], vec![[0.0; 3]]].concat());
    assert_eq!(Buffer::<u32>::zeros(stream, 0)?.to_vec(stream)?, [0u32; 0]);
    Ok(())
}

fn wrong_lengths_are_errors(stream: &Stream) -> Outcome {
    let buffer = Buffer::<u32>::zeros(stream, 3)?;
    assert_fails!(buffer.write(stream, &[1]), "arrays of 1 and 3 items");
    assert_fails!(buffer.get(stream, 3), "outside an array of 3");
    assert_fails!(buffer.cast::<u64>(), "not an array of u64");
    assert_fails!(buffer.range(0..2)?.copy_from(stream, &buffer.range(1..3)?), "overlapping");
    Ok(())
}

fn running_out_of_memory_is_an_error_that_passes(stream: &Stream) -> Outcome {
    for len in [1 << 46, usize::MAX] {
        assert!(matches!(Buffer::<u64>::zeros(stream, len), Err(Error::OutOfMemory { .. })));
    }
    assert_eq!(Buffer::from_slice(stream, &[3u8])?.get(stream, 0)?, 3);
    Ok(())
}

fn borrowed_memory_is_handed_back(stream: &Stream) -> Outcome {
    let owner = Arc::new(Buffer::<u32>::zeros(stream, 4)?);
    stream.synchronize()?;
    // SAFETY: the lender is the buffer that owns these four items.
    let borrowed =
        unsafe { Buffer::<u32>::from_foreign(&stream.device(), owner.address(), 4, owner.clone()) };
    borrowed.fill(stream, 8)?;
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(borrowed);
    stream.synchronize()?;
    assert_eq!(owner.to_vec(stream)?, [8; 4]);
    // Another test's thread may have taken the lender from the shared queue, and be about to drop it.
    while Arc::strong_count(&owner) > 1 {
        std::thread::yield_now();
    }
    Ok(())
}

fn sorting_is_stable_and_follows_a_count(stream: &Stream) -> Outcome {
    let (mut rng, sorter) = (Rng::with_seed(0), Sorter::new(stream, 3_000_000)?);
    for (len, live, digits, bytes) in [
        (0, 0, 1, 2),
        (1, 1, 1, 1),
        (2049, 2049, 256, 8),
        (99_999, 70_000, 2, 3),
        (3_000_000, 3_000_000, 256, 2),
    ] {
        let mut keys: Vec<_> =
            (0..len).map(|_| u64::from_le_bytes([(); 8].map(|()| rng.u32(..digits) as u8))).collect();
        let (buffer, count) =
            (Buffer::from_slice(stream, &keys)?, Buffer::from_slice(stream, &[live as u32])?);
        let shifts: Vec<_> = (8 - bytes..8).map(|byte| 8 * byte).collect();
        let sorted = sorter.sort(stream, &buffer, count.slice(), &shifts)?.to_vec(stream)?;
        keys[..live].sort_by_key(|key| key >> shifts[0]);
        assert!(sorted[..live] == keys[..live], "{len} keys");
    }
    Ok(())
}

#[test]
fn device_names_parse_and_a_missing_gpu_is_never_the_cpu() {
    assert_eq!("cpu".parse::<Device>().unwrap(), Device::cpu());
    assert_eq!("auto".parse::<Device>().unwrap().is_cuda(), Device::cuda(0).is_ok());
    assert_fails!("cuda:4096".parse::<Device>(), "CUDA is not available");
    assert_fails!("gpu".parse::<Device>(), "expected auto, cpu, cuda or cuda:N");
}

#[test]
fn a_table_reads_any_strides_and_refuses_those_that_leave_its_memory() -> Outcome {
    let numbers = [0i64, 1, 2, 3, 4, 5];
    let table = |first, strides| {
        Table::strided(Slice::from(&numbers[..]).cast(), ScalarType::I64, first, [2, 3], strides)
    };
    assert_eq!(table(0, [8, 16])?.integers(1), [1, 3, 5]);
    assert_eq!(table(40, [-24, -8])?.floats(1), [2.0, 1.0, 0.0]);
    assert_fails!(table(8, [24, 8]), "outside its memory");
    assert_fails!(table(0, [20, 8]), "not aligned");
    Ok(())
}

#[test]
#[cfg(debug_assertions)]
fn memory_that_is_not_cleared_is_poisoned() -> Outcome {
    let stream = broadleaf_testkit::cpu_stream();
    assert!(!Buffer::<u32>::for_overwrite(&stream, 100)?.to_vec(&stream)?.contains(&0));
    Ok(())
}

#[test]
fn an_argument_hash_covers_the_names_and_types_of_its_fields() {
    use broadleaf_device::{KernelArg, Slice};
    macro_rules! hash {
        ($field:ident: $type:ty) => {{
            #[derive(Clone, Copy, KernelArg)]
            #[repr(C)]
            struct Argument<'a> {
                $field: Slice<'a, $type>,
            }
            Argument::LAYOUT.0
        }};
    }
    assert_eq!(hash!(mass: f32), hash!(mass: f32));
    assert_ne!(hash!(mass: f32), hash!(heat: f32));
    assert_ne!(hash!(mass: f32), hash!(mass: u32));
}

#[test]
fn an_argument_hash_covers_the_order_and_values_of_an_enum() {
    use broadleaf_device::KernelArg;
    macro_rules! hash {
        ($($variants:tt)*) => {{
            #[derive(Clone, Copy, KernelArg)]
            #[repr(u32)]
            #[allow(dead_code, reason = "only its hash is used")]
            enum Mode { $($variants)* }
            Mode::LAYOUT.0
        }};
    }
    assert_eq!(hash!(Sum, Max), hash!(Sum, Max));
    assert_ne!(hash!(Sum, Max), hash!(Max, Sum));
    assert_ne!(hash!(Sum, Max), hash!(Sum, Max = 2));
}
