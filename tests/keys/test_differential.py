import collections

import pytest

from support.differential import run_tree


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_give_what_uncached_dxc_gives(tmp_path, seed):
    tally = collections.Counter()
    assert list(run_tree(tmp_path, seed, 30, tally)) == []
    assert 0 < tally["jobs that DXC rejects"] < tally["jobs"]
    assert tally["compiles"] < tally["jobs"]
