"""The snippets of the pages that need a framework run."""

import pytest
from snippets import FRAMEWORK_PAGES, program, run_page


@pytest.mark.parametrize("page", FRAMEWORK_PAGES)
def test_snippets_run(page, tmp_path):
    assert program(page)
    run_page(page, tmp_path, RAY_USAGE_STATS_ENABLED="0", AWS_EC2_METADATA_DISABLED="true")
