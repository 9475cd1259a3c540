"""No files import each other in a circle. `lint-imports` checks the order of the packages."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("shaderlink", cache_dir=None)
    # The package's own file names the API for type checkers, and imports it only when it is used.
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules - {"shaderlink"}}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(imports) > 0
