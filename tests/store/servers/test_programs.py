import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mednet.store.servers import programs


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path / "cache")


def test_an_interrupted_download_is_never_used_and_is_done_by_the_next_run():
    def interrupted(folder):
        (folder / "half.jar").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        programs._once("tool", interrupted)
    folder = programs._once("tool", lambda folder: (folder / "whole.jar").touch())

    assert [jar.name for jar in folder.glob("*.jar")] == ["whole.jar"]


def test_homes_that_start_together_download_once():
    downloads = []

    def slow(folder):
        downloads.append(folder)
        time.sleep(0.2)

    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(lambda _: programs._once("tool", slow), range(4)))

    assert list(folders) == downloads
