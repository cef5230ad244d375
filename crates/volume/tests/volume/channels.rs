//! Names and channels, through files and batches.

use std::fs;

use broadleaf_device::{Buffer, Graph, Scalar, Stream};
use broadleaf_testkit::{Outcome, assert_fails, on_both_devices};
use broadleaf_volume::*;

use crate::reference::*;
use crate::surgery::{SIZE, get};

on_both_devices!(
    long_names_and_channels_come_back_and_grids_stay_aligned,
    a_batchs_channels_follow_its_members,
    a_channel_must_suit_the_voxels,
);

fn channel<T: Scalar>(stream: &Stream, name: &str, numbers: &[T], columns: usize) -> Outcome<Channel> {
    Ok(Channel::new(name, &Buffer::from_slice(stream, numbers)?, columns)?)
}

fn numbers<T: Scalar>(stream: &Stream, grids: &Grids, name: &str) -> Outcome<Vec<T>> {
    Ok(grids.channel(name)?.numbers()?.to_vec(stream)?)
}

fn long_names_and_channels_come_back_and_grids_stay_aligned(stream: &Stream) -> Outcome {
    let (file, names) = (tempfile::NamedTempFile::new()?, ["a", "b"].map(|end| "é".repeat(299) + end));
    let named = |name: &str| Volume::from_points(stream, &along_x(&[1, 20]), &unit_voxels().name(name));
    let (mut first, second) = (named(&names[0])?, named(&names[1])?);
    first.set_channel(stream, channel(stream, "v", &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], 3)?)?;
    first.set_channel(stream, channel(stream, "ids", &[1i16, 2, 3, 4], 2)?.with_background(&[-1i16, -2])?)?;
    for codec in [Codec::Zip, Codec::Blosc, Codec::None] {
        Volume::save_all(stream, &[&first, &second], &file, codec)?;
        let loaded = Volume::load_all(stream, &file)?;
        assert_eq!([loaded[0].name(), loaded[1].name()], [&names[0], &names[1]]);
        assert_eq!(numbers::<f32>(stream, &loaded[0], "v")?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        assert_eq!(numbers::<i16>(stream, &loaded[0], "ids")?, [1, 2, 3, 4]);
        assert_eq!(loaded[0].channel("ids")?.background::<i16>()?, [-1, -2]);
        assert!(loaded[0].to_bytes(stream)? == first.to_bytes(stream)? && loaded[1].channels().is_empty());
        assert_eq!(Volume::load_named(stream, &file, &names[1])?.name(), names[1]);
    }
    let bare = [first.to_bytes(stream)?, second.to_bytes(stream)?].concat();
    assert_eq!(get::<u64>(&bare, SIZE) % 32, 0);
    fs::write(&file, bare)?;
    assert_eq!(Volume::load_named(stream, &file, &names[1])?.name(), names[1]);
    assert_eq!(first.apply(stream, &Operation::dual())?.name(), names[0]);
    Ok(())
}

fn a_batchs_channels_follow_its_members(stream: &Stream) -> Outcome {
    let (coords, transforms) = (along_x(&[1, 2, 3]), [Transform::uniform(1.0)?; 3]);
    let points = Points::new(&coords).offsets(&[0, 2, 2, 3]);
    let mut batch = VolumeBatch::from_points(stream, points, &transforms, &unit_voxels())?;
    let without = batch.compact(stream)?;
    batch.set_channel(stream, channel(stream, "c", &[10i64, 20, 30], 1)?)?;
    assert_eq!(numbers::<i64>(stream, &*batch.select(stream, &[2, 1, 0, 2])?, "c")?, [30, 10, 20, 30]);
    assert_eq!(numbers::<i64>(stream, &*batch.member(stream, 2)?, "c")?, [30]);
    let file = tempfile::NamedTempFile::new()?;
    batch.save(stream, &file, Codec::Blosc)?;
    assert_eq!(numbers::<i64>(stream, &Volume::load_all(stream, &file)?[0], "c")?, [10, 20]);
    assert_eq!(numbers::<i64>(stream, &*VolumeBatch::load(stream, &file)?, "c")?, [10, 20, 30]);
    assert_fails!(VolumeBatch::concatenate(stream, &[&without, &batch]), "channels of the same names");
    Ok(())
}

fn a_channel_must_suit_the_voxels(stream: &Stream) -> Outcome {
    let mut volume = Volume::from_points(stream, &along_x(&[1, 2]), &unit_voxels().rebuildable())?;
    let one_point = Buffer::from_slice(stream, &[[5, 0, 0]])?;
    assert_fails!(volume.set_channel(stream, channel(stream, "c", &[1u8], 1)?), "2 voxels");
    assert_fails!(channel(stream, "c", &[1u64], 1), "no channels of u64");
    assert_fails!(channel(stream, &"c".repeat(256), &[1u8], 1), "255 bytes");
    let graph = Graph::capture(stream, |stream| volume.rebuild(stream, &one_point).map(drop))?;

    volume.set_channel(stream, channel(stream, "c", &[1u8, 2], 1)?)?;
    volume.set_channel(stream, channel(stream, "c", &[3u8, 4], 1)?)?;
    assert_eq!((volume.channels().len(), numbers::<u8>(stream, &volume, "c")?), (1, vec![3, 4]));
    assert_fails!(numbers::<f32>(stream, &volume, "c"), "holds U8");
    graph.launch(stream)?;
    assert_fails!(volume.to_bytes(stream), "replaced");

    let removed = volume.remove_channel("c")?;
    assert_fails!(volume.channel("c"), "no channel named");
    volume.set_channel(stream, removed)?;
    volume.rebuild(stream, &one_point)?;
    assert!(volume.channels().is_empty());
    Ok(())
}
