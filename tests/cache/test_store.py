"""The local cache under damage, limits and concurrency."""

import os
import random
import resource
import shutil
import subprocess
import time

import platformdirs
import pytest

from shaderlink.cache.entry import key_of, seal, unseal
from shaderlink.cache.folder import FolderStore
from shaderlink.cache.location import default_folder

from support.tree import COMMAND, permuted, run


def entries(cache):
    return sorted(cache.glob("v1/??/*"))


def test_an_entry_is_bound_to_its_key_and_its_type():
    entry = seal(key_of("a"), ["text"])
    assert entry.startswith(b"SLCE\x01")
    assert unseal(key_of("a"), entry, list[str]) == ["text"]
    assert unseal(key_of("b"), entry, list[str]) is None
    assert unseal(key_of("a"), entry, int) is None
    for index in range(len(entry)):
        assert unseal(key_of("a"), entry[:index], list[str]) is None
        assert unseal(key_of("a"), entry[:index] + bytes([entry[index] ^ 1]) + entry[index + 1 :], list[str]) is None


def test_any_one_damaged_entry_costs_at_most_one_compile(tree, cache):
    permuted(tree, 2).build()
    expected, costs = tree.outputs(), []
    for path in entries(cache):
        whole = path.read_bytes()
        path.write_bytes(whole[:-3])
        shutil.rmtree(tree.out)
        costs.append(tree.build().compiles)
        assert tree.outputs() == expected
        path.write_bytes(whole)
    assert sorted(costs)[-3:] == [0, 1, 1]


def filled(folder, sizes):
    store = FolderStore(str(folder))
    for index, size in enumerate(sizes):
        store.put(key_of(index), bytes(size))
    return store


def test_the_least_recently_used_go_first(tmp_path):
    store = filled(tmp_path / "empty", [1000] * 10)
    for index in range(10):
        os.utime(store._path(key_of(index)), (index + 1, index + 1))
    store.get(key_of(0))
    store.prune(6000)
    assert [index for index in range(10) if store.has(key_of(index))] == [0, 6, 7, 8, 9]


@pytest.mark.parametrize("mtime", [0, 2**32])
def test_flattened_mtimes_evict_only_what_the_limit_needs(cache, mtime):
    store = filled(cache, [1000] * 10 + [10] * 10)
    for path in entries(cache):
        os.utime(path, (mtime, mtime))
    assert store.prune(20_000) == []
    store.get(key_of(3))
    assert len(store.prune(2000)) == 9
    assert [index for index in range(20) if store.has(key_of(index))] == [3, *range(10, 20)]


def test_a_build_keeps_to_the_limit_and_the_cache_commands_work(tree, cache):
    permuted(tree, 20).cli("build", "--cache-size", "12K")
    assert 6000 < sum(path.stat().st_size for path in entries(cache)) <= 12 * 1024
    assert f"entries  {len(entries(cache))}\n" in tree.cli("cache", "stats").stdout
    tree.cli("cache", "prune", "--cache-size", "4K")
    assert 0 < sum(path.stat().st_size for path in entries(cache)) <= 4 * 1024
    (cache / "theirs.txt").write_text("not ours")
    assert "entries  0\n" in tree.cli("cache", "clear").stdout
    assert (cache / "theirs.txt").exists()


def test_a_cache_that_cannot_be_written_costs_one_warning(tree):
    permuted(tree, 3, "").write({"blocker": ""}).edit("shaderlink.yaml", "{N:", "{IDLE: [1, 2], N:")
    done = tree.cli("build", "--cache-dir", "blocker/cache")
    assert done.stderr.count("cannot write to the cache") == 1
    assert "3 compiled" in done.stdout
    tree.assert_as_fresh()


def test_a_full_disk_loses_nothing_and_poisons_nothing(tree, cache):
    permuted(tree, 2).build()
    shutil.rmtree(cache)
    tree.edit("h.hlsli", "return 2", "return 5")
    full = run(
        *COMMAND,
        "build",
        "--out",
        "out",
        "-k",
        cwd=tree.root,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
    )
    assert "cannot write" in full.stderr
    assert not [*cache.rglob("*.tmp"), *tree.out.rglob("*.tmp")]
    tree.build()
    tree.assert_as_fresh()


def test_eight_builds_on_one_cache_with_random_kills(tree, tmp_path):
    chance = random.Random(4)
    copies = [permuted(tree, 24).copy_to(tmp_path / f"copy{index}") for index in range(8)]
    for copy in copies[::2]:
        copy.edit("h.hlsli", "return 2", "return 5")
    builds = [
        subprocess.Popen(
            [*COMMAND, "build", "--out", "out", "-j2", "--cache-size", "60K"], cwd=copy.root, stdout=subprocess.PIPE
        )
        for copy in copies
    ]
    for build in builds[:6]:
        for _ in range(chance.randrange(1, 12)):
            build.stdout.readline()
        time.sleep(chance.random() / 100)
        build.kill()
    for build in builds:
        build.communicate()
    assert [build.returncode for build in builds[6:]] == [0, 0]
    for index, copy in enumerate(copies):
        copy.build()
        assert copy.outputs() == copies[index % 2].outputs()
    copies[0].assert_as_fresh()
    copies[1].assert_as_fresh()


@pytest.mark.parametrize("home", ["", "/elsewhere"])
def test_the_default_folder_is_where_earlier_releases_had_it(monkeypatch, home):
    monkeypatch.setenv("XDG_CACHE_HOME", home)
    assert default_folder() == platformdirs.user_cache_dir("shaderlink", appauthor=False)
