from stream_ee.clinical.time import MINUTE, iso
from stream_ee.formats.mapping import FileMapping
from stream_ee.sources.contents import ContentsReader
from tests.formats.files import HUMAN, at

NOW = at("2026-03-01T10:00:00Z")


def row(minutes_ago, hr):
    return f"a,{iso(NOW - minutes_ago * MINUTE)},{hr}\n".encode()


def test_the_last_rows_alone_cannot_tell_a_repeat_from_a_correction(tmp_path):
    reader = ContentsReader(tmp_path / "ward.csv", HUMAN, FileMapping())
    end = row(2, 70) + row(1, 70) + row(9, 170)
    content = b"subject,time,hr\n" + row(9, 80) + end
    reader.whole(content, NOW, NOW)
    assert reader.added(end, row(0, 75), 5, NOW) is not None
    assert reader.added(end, row(9, 80), 5, NOW) is None
    (values,) = reader.whole(content + row(9, 80), NOW, NOW).values
    assert values.sort("time")["value"][0] == 170
