from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from truehit.errors import InputError
from truehit.verifier.criteria import BUILT_IN, load_criteria

FILE = """# Title
<!--
### Not this
-->
## Ground Truth Note
Trust the output.

## Criteria
### Root cause {#cause}
Was it fixed? <!-- ask Sam -->

```sh
### not a heading <!-- kept -->
```
### Checked, really
Was it run?
#### Detail
Twice.
## Appendix
### Nor this
"""


def load(text, encoding="utf-8"):
    Path("criteria.md").write_bytes(text.encode(encoding))
    return load_criteria("criteria.md")


def test_a_markdown_file():
    assert load(FILE) == (
        "Trust the output.",
        [
            ("cause", "Root cause", "Was it fixed? \n\n```sh\n### not a heading <!-- kept -->\n```"),
            ("checked_really", "Checked, really", "Was it run?\n#### Detail\nTwice."),
        ],
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("## Criteria", "##  CRITERIA:").replace("Ground Truth Note", "Ground-truth note"),
        FILE.replace("### Root", "###Root").replace("## Criteria", "##\u00a0Criteria"),
    ],
)
def test_a_file_as_people_save_it(saved):
    assert load(saved) == load(FILE)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (FILE, "utf-16", "not UTF-8"),
        ("### Name\nText", "utf-8", "has no criteria"),
        ("## Criteria\n### Name\n", "utf-8", "'Name' needs a description"),
        ("## Criteria\n### A {#x}\nOne\n### B {#x}\nTwo", "utf-8", "used twice"),
    ],
)
def test_a_bad_file_is_explained(text, encoding, message):
    with pytest.raises(InputError, match=message):
        load(text, encoding)


def test_lists_and_dicts():
    assert load_criteria({"Root cause": "Fixed?"}).criteria == [("root_cause", "Root cause", "Fixed?")]
    listed = load_criteria(["Is it ok?", "Is it OK", {"id": "x", "description": "Text"}]).criteria
    assert [criterion.id for criterion in listed] == ["is_it_ok", "is_it_ok_2", "x"]


def test_the_built_in_criteria_load_and_their_note_can_be_replaced():
    assert set(BUILT_IN) == {"general", "terminal_bench", "swe_bench", "medagentbench"}
    assert [len(load_criteria(name).criteria) for name in BUILT_IN] == [2, 3, 3, 3]
    assert load_criteria("swe_bench", note="").note == ""


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*FILE.split("\n"), "###", "> ### Quoted", "---", "\f"])))
def test_any_file_gives_distinct_ids_or_a_message(lines):
    with suppress(InputError):
        ids = [criterion.id for criterion in load("\n".join(lines)).criteria]
        assert len(ids) == len(set(ids)) > 0
