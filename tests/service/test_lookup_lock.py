"""Threads take turns at look-ups, and none waits for another while it has the turn."""

import threading

from shaderlink import lookup_lock

from support.tree import PIXEL


def test_a_turn_is_let_go_while_paused_and_for_good_once_given_up():
    turn = threading.Lock()
    with lookup_lock.taken(turn):
        assert turn.locked()
        with lookup_lock.paused():
            assert not turn.locked()
        assert turn.locked()
        lookup_lock.release()
        with lookup_lock.paused():
            pass
        assert not turn.locked()
    with lookup_lock.taken(turn):
        assert turn.locked()
    assert not turn.locked()


def test_equal_jobs_wait_for_each_other_through_a_remote(tree, tmp_path):
    """The first holds their key while it asks the remote, and needs the turn back to go on."""
    shaders = ", ".join(f"s{index}: {{source: a.hlsl, profile: ps_6_0}}" for index in range(100))
    tree.configure(f"shaders: {{{shaders}}}", a=PIXEL % 1)
    for machine, expected in (("first", "1 compiled, 99 cached"), ("second", "0 compiled, 100 cached")):
        places = ("--out", tmp_path / machine / "out", "--cache-dir", tmp_path / machine / "cache")
        assert expected in tree.cli("build", *places, "--remote", tmp_path / "team").stdout
