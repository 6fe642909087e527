import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.collector.store.support import files, flipped, write_files
from toolreel.store.checksums import CheckedFile


@pytest.fixture
def data(store):
    write_files(store, "a", attributes=random.Random(0).randbytes(40_000).hex())
    return files(store)[0].read_bytes()


def opened(data):
    return CheckedFile("spans/date=2027-01-02/a.parquet", len(data), lambda start, end: data[start:end])


def test_any_range_is_read_as_it_is(data):
    chance, file = random.Random(0), opened(data)
    for _ in range(500):
        start, size = chance.randrange(len(data) + 10), chance.randrange(40_000)
        file.seek(start)
        assert file.read(size) == data[start : start + size]


def test_every_byte_is_covered(data):
    assert opened(data).is_intact()
    positions = [*range(0, len(data), 101), *range(len(data) - 8000, len(data))]
    assert [position for position in positions if opened(flipped(data, position)).is_intact()] == []


def test_only_what_is_read_is_checked(data):
    file = opened(flipped(data, 20_000))
    assert file.read(100) == data[:100]
    with pytest.raises(OSError, match="checksum"):
        file.read(20_000)


def test_a_seek_does_not_move_another_threads_position(data):
    file = opened(data)
    file.seek(4)
    with ThreadPoolExecutor(1) as other:
        other.submit(file.seek, 1000).result()
    assert file.read(10) == data[4:14]
