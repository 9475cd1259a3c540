import collections

import pytest

from support.differential import run_tree


@pytest.mark.parametrize(("seed", "level"), [(0, 3), (1, 3), (2, 4), (3, 4)])
def test_random_edits_give_what_uncached_dxc_gives(tmp_path, seed, level):
    tally = collections.Counter()
    assert list(run_tree(tmp_path, seed, 25, tally, level)) == []
    assert 0 < tally["jobs that DXC rejects"] < tally["jobs"]
    assert tally["compiles"] < tally["jobs"]
