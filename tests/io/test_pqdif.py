import pickle
import struct
import tracemalloc
import zlib
from datetime import timedelta

import numpy as np
import pytest

import pqdcore
from pqdcore.errors import PQDError
from pqdcore.io import open_recordings
from pqdcore.io.pqdif import Tag
from pqdif_writer import (
    SCALED,
    START,
    VALUES,
    build,
    channel,
    definition,
    observation,
    shared,
    source,
    stamps,
    steps,
)

pytestmark = pytest.mark.filterwarnings("error")
FS, COUNT = 3200, 640
TIMES = np.arange(COUNT) / FS
CLOCK = steps((COUNT, FS))


def wave(times=TIMES):
    return 230 * np.sqrt(2) * np.sin(100 * np.pi * times)


ONE = source(definition("Va"))
SOUND = observation(channel(0, CLOCK, wave()))


@pytest.fixture
def load(tmp_path):
    def load(*records, edit=bytes, encoding=None, **options):
        (tmp_path / "r.pqd").write_bytes(edit(build(*records, **options)))
        return open_recordings(tmp_path / "r.pqd", encoding=encoding)

    return load


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "u1", "u2", "u4", "f4", "f8"])
def test_values_and_labels(load, packed, dtype):
    counts = (np.arange(COUNT) % 100).astype(dtype)
    values = {Tag.VALUES: counts, Tag.SCALE: 0.5, Tag.OFFSET: -3.0}
    (recording,) = load(
        source(definition("Va"), definition("", phase=6), definition("Feeder", units=7)),
        (Tag.SETTINGS, {Tag.NOMINAL_FREQUENCY: 50.0}),
        observation(
            channel(0, {Tag.VALUES: CLOCK.astype("f4"), Tag.OFFSET: -0.25}, values),
            channel(1, shared(0), counts),
            channel(2, shared(1), shared(0, 1)),
        ),
        packed=packed,
    )
    recording = pickle.loads(pickle.dumps(recording))
    assert recording.samples.tolist() == np.array([counts / 2 - 3, counts, counts / 2 - 3]).tolist()
    assert [(each.name, each.unit, each.phase) for each in recording.details] == [
        ("Va", "V", "A"),
        ("Vbc", "V", "BC"),
        ("Feeder", "A", "A"),
    ]
    assert (recording.fs, recording.frequency, recording.station) == (FS, 50, "Meter: Dip")
    assert (recording.start_time, recording.notes) == (START - timedelta(seconds=0.25), ())


@pytest.mark.parametrize(
    ("method", "units", "times"),
    [
        (VALUES, 2, TIMES + 2),
        (VALUES, 2, (TIMES + 2).astype("f4")),
        (VALUES | SCALED, 2, {Tag.VALUES: np.rint(1e6 * TIMES + 2e6).astype("i4"), Tag.SCALE: 1e-6}),
        (VALUES, 3, 50 * (TIMES + 2)),
        (VALUES, 1, stamps(6 * 3600 + 2 + TIMES)),
    ],
)
def test_listed_times(load, method, units, times):
    (recording,) = load(
        source(definition("Va", time_method=method, time_units=units)),
        (Tag.SETTINGS, {Tag.NOMINAL_FREQUENCY: 50.0}),
        observation(channel(0, times, wave())),
    )
    assert recording.fs == pytest.approx(FS, rel=1e-5)
    assert recording.start_time == START + timedelta(seconds=2)
    assert np.array_equal(recording.samples[0], wave())


def test_several_rates_in_one_series(load):
    times = np.concatenate([TIMES, 0.2 + TIMES / 2, 0.3 + TIMES])
    (recording,) = load(ONE, observation(channel(0, steps((640, FS), (640, 2 * FS), (640, FS)), wave(times))))
    assert recording.fs == 2 * FS
    assert recording.samples[0] == pytest.approx(wave(np.arange(3199) / 6400), abs=0.01)


def test_channels_of_other_rates_starts_and_lengths(load):
    (recording,) = load(
        source(definition("Va"), definition("Vb"), definition("Ia", units=7)),
        observation(
            channel(0, CLOCK, wave()),
            channel(1, {Tag.VALUES: steps((100, FS)), Tag.OFFSET: 0.01}, wave()[32:132]),
            channel(2, steps((320, FS / 2)), wave()[::2]),
        ),
    )
    rows = dict(zip(recording.channels, recording.samples, strict=True))
    assert recording.fs == FS
    assert np.array_equal(rows["Va"], wave())
    assert np.array_equal(
        rows["Vb"], np.pad(wave()[32:132], (32, 508), constant_values=np.nan), equal_nan=True
    )
    assert rows["Ia"][:-1] == pytest.approx(wave()[:-1], abs=0.01)


def test_captures_apart_in_time_are_separate_recordings(load):
    later = channel(0, {Tag.VALUES: CLOCK, Tag.OFFSET: 60.0}, -wave())
    first, second = load(ONE, observation(later, channel(0, CLOCK, wave())))
    assert second.start_time - first.start_time == timedelta(minutes=1)
    assert np.array_equal(second.samples, -first.samples)


def test_fewer_values_than_times_is_a_gap(load):
    (recording,) = load(ONE, observation(channel(0, CLOCK, wave()[:600])))
    assert np.flatnonzero(np.isnan(recording.samples[0])).tolist() == list(range(600, 640))


@pytest.mark.parametrize(
    ("declared", "rms"), [(230, 230), (230 * 2**0.5, 230), (400, 400), (400 * 2**0.5, 400)]
)
def test_the_nominal_is_rms_even_in_a_record_that_sags_throughout(load, declared, rms):
    sagged = observation(channel(0, CLOCK, wave() / 2**0.5))
    recordings = load(source(definition("Va", nominal=float(declared))), SOUND, sagged, SOUND)
    assert [each.details[0].nominal for each in recordings] == pytest.approx([rms] * 3)


def test_each_observation_has_its_own_source_and_settings(load):
    def settings(hours, ratio):
        sides = {Tag.DEFINITION_INDEX: 0, Tag.SYSTEM_SIDE: ratio, Tag.MONITOR_SIDE: 1.0}
        effective = START + timedelta(hours=hours)
        return Tag.SETTINGS, {
            Tag.EFFECTIVE: effective,
            Tag.USE_TRANSDUCER: 1,
            Tag.CHANNEL_SETTINGS: [sides],
        }

    later = observation(channel(0, CLOCK, wave()), start=START + timedelta(hours=2))
    other = source(definition("U1"), name="Other")
    recordings = load(ONE, settings(-1, 10.0), settings(1, 20.0), SOUND, later, other, SOUND)
    assert [each.samples.max() / wave().max() for each in recordings] == pytest.approx([10, 20, 1])
    assert [each.channels for each in recordings] == [("Va",), ("Va",), ("U1",)]


def test_settings_before_their_source(load):
    sides = {Tag.DEFINITION_INDEX: 0, Tag.SYSTEM_SIDE: 100.0, Tag.MONITOR_SIDE: 1.0}
    ratio = Tag.SETTINGS, {Tag.USE_TRANSDUCER: 1, Tag.CHANNEL_SETTINGS: [sides]}
    recordings = load(ratio, ONE, SOUND, ONE, SOUND, ratio, ONE, SOUND, ONE, ratio, ONE, SOUND)
    assert [each.samples.max() / wave().max() for each in recordings] == pytest.approx([100, 1, 100, 1])


def test_the_old_value_type(load):
    old = definition("Va")
    old[Tag.SERIES_DEFINITIONS][1][Tag.VALUE_TYPE] = Tag.INSTANT_SERIES
    assert load(source(old), SOUND)[0].samples.tolist() == [wave().tolist()]


@pytest.mark.parametrize(
    "odd",
    [channel(7, CLOCK, wave()), channel(0, CLOCK, wave().astype("c8")), channel(0, steps((9, FS)), wave())],
)
def test_an_odd_series_leaves_the_others(load, odd):
    (recording,) = load(ONE, observation(odd, channel(0, CLOCK, wave())))
    assert recording.samples.tolist() == [wave().tolist()]
    assert recording.notes[0].startswith("some channels are left out")


def test_names_in_another_encoding(load):
    (recording,) = load(source(definition(bytearray("A相电压".encode("gbk")))), SOUND, encoding="gbk")
    assert recording.channels == ("A相电压",)


def test_trends_only(load):
    with pytest.raises(PQDError, match="only trends"):
        load(source(definition("RMS", kind=bytes(16))), SOUND)


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (observation(channel(7, CLOCK, wave())), "channel definition 7"),
        (observation(channel(0, shared(0), wave())), "loop"),
        (observation(channel(0, steps((4e9, FS)), wave())), "4,000,000,000 times"),
        ((Tag.OBSERVATION, struct.pack("<I", 2**31)), "past the end"),
        ((Tag.OBSERVATION, struct.pack("<I16s4BII", 1, Tag.CHANNELS, 1, 0, 0, 0, 0, 32)), "loop"),
    ],
)
def test_a_damaged_observation_is_named_and_the_others_kept(load, damaged, cause):
    recordings = load(ONE, SOUND, damaged, SOUND)
    assert len(recordings) == 2
    assert all("observation 2" in each.notes[-1] and cause in each.notes[-1] for each in recordings)
    with pytest.raises(PQDError, match=cause):
        load(ONE, damaged)


@pytest.mark.parametrize("options", [{}, {"checksum": zlib.crc32}, {"packed": True}])
@pytest.mark.parametrize("edit", [lambda data: data[:-50], lambda data: data[:-50] + b"?" + data[-49:]])
def test_a_changed_or_cut_record_is_not_read(load, options, edit):
    (recording,) = load(ONE, SOUND, SOUND, edit=edit, **options)
    assert "part of the file is lost" in recording.notes[-1]


@pytest.mark.parametrize("checksum", [lambda _: 0, len])
def test_unset_or_unknown_checksums_pass(load, checksum):
    assert load(ONE, SOUND, checksum=checksum)[0].notes == ()


def test_a_loop_of_records(load):
    def loop(data):
        last = data.rindex(Tag.SIGNATURE)
        return data[: last + 40] + struct.pack("<I", last) + data[last + 44 :]

    with pytest.raises(PQDError, match="loop"):
        load(ONE, SOUND, edit=loop)


def test_a_bomb_is_refused_before_it_is_unpacked(load):
    packer = zlib.compressobj()
    head, more = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    tracemalloc.start()
    try:
        with pytest.raises(PQDError, match="unpacks to more"):
            load(ONE, (Tag.OBSERVATION, head + 300 * more), packed=True)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_public_files(public_data):
    recordings = open_recordings(public_data / "pqdif/waveforms.pqd")
    assert [each.details[0].nominal for each in recordings] == [34_000] * 20
    sags = [
        event.magnitude
        for each in recordings
        for event in pqdcore.analyze(each).events
        if event.kind == "sag"
    ]
    assert sum(abs(magnitude - 0.87) < 0.01 for magnitude in sags) == 6
    for name, cause in ("trends-only", "only trends"), ("bad-channel-index", "channel definition 106"):
        with pytest.raises(PQDError, match=cause):
            open_recordings(public_data / f"pqdif/{name}.pqd")
