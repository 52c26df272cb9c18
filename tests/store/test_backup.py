import resource
import stat
from contextlib import contextmanager

import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.store import backup, database
from stream_ee.store.archive import Archive
from stream_ee.store.backup import back_up
from tests.store.folders import filled, readings, writing


@contextmanager
def no_file_over(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def journal(folder):
    with Archive(folder, verify=True) as archive:
        return list(archive.journal()), archive.pipeline().name


def test_a_backup_of_a_folder_in_use_is_whole_and_private(tmp_path):
    folder, out = tmp_path / "data", tmp_path / "copy"
    with writing(folder) as writer:
        writer.save(readings("ann", 10))
        (folder / "webhook-secret").write_text("one")
        (folder / "webhook-secrets").mkdir()
        (folder / "webhook-secrets" / "pager").write_text("two")
        back_up(folder, out)
    assert journal(out) == journal(folder)
    assert (out / "webhook-secret").read_text() == "one"
    assert (out / "webhook-secrets" / "pager").read_text() == "two"
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (out, *out.rglob("*")))


@pytest.mark.parametrize("too_large", ["store", "model"])
def test_a_backup_that_runs_out_of_room_says_so_and_leaves_nothing(tmp_path, too_large):
    folder, out = filled(tmp_path / "data"), tmp_path / "copy"
    (next(folder.glob("models/*")) / "report.html").write_bytes(bytes(1_000_000))
    room = {"store": 50_000, "model": 900_000}[too_large]
    with no_file_over(room), pytest.raises(InputError, match="not enough room"):
        back_up(folder, out)
    assert not out.exists()
    back_up(folder, out)
    assert journal(out) == journal(folder)


def test_what_a_killed_backup_left_does_not_open_or_block_the_next(tmp_path):
    folder, out = filled(tmp_path / "data", 3), tmp_path / "copy"
    (out / ".partial").mkdir(parents=True)
    (out / ".partial" / database.FILE).write_bytes(b"half of a store")
    with pytest.raises(InputError, match="is not a data folder"):
        Archive(out)
    back_up(folder, out)
    assert journal(out) == journal(folder)


@pytest.mark.parametrize("spoiled", [database.FILE, "models/*/model.json"])
def test_a_copy_that_was_written_wrongly_is_not_kept(tmp_path, monkeypatch, spoiled):
    def copy_badly(folder, partial, copy=backup._copy):
        copy(folder, partial)
        file = next(partial.glob(spoiled))
        file.write_bytes(file.read_bytes()[:-4096] + bytes(4096))

    monkeypatch.setattr(backup, "_copy", copy_badly)
    with pytest.raises(InputError, match=r"The backup to .* failed"):
        back_up(filled(tmp_path / "data", 3), tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_a_backup_goes_to_an_empty_folder_outside_the_data_folder(tmp_path):
    folder = filled(tmp_path / "data", 3)
    with pytest.raises(InputError, match="is not empty"):
        back_up(folder, tmp_path)
    with pytest.raises(InputError, match="is within the data folder"):
        back_up(folder, folder / "copy")
