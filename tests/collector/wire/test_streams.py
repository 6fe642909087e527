import pytest

from toolreel.wire.streams import parse_events


@pytest.mark.parametrize(
    "second",
    [
        b'event: b\ndata: {"b": 2}\n\n',
        b'data:{"b": 2}\r\n\r\n',
        b'data: {"b":\ndata: 2}\n\n',
        b'data: {"b": 2}\nid: 7\n\n',
        b'data: \n\n: alive\n\ndata: {"b": 2}\n\n',
        b'data: {"b": 2}\n\ndata: {"cut',
    ],
)
def test_events_are_the_same_however_a_server_frames_them(second):
    assert parse_events(b'data: {"a": 1}\n\n' + second) == [{"a": 1}, {"b": 2}]
