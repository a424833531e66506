import copy
import json

from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.provider import request_for
from truehit.cache.keys import keys_of
from truehit.cache.request import Request, read_caller
from truehit.wire import PROTOCOLS

scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=5)
names = st.sampled_from(["role", "user", "content", "type", "text", "source", "id", "output", "cache_control", "x"])
values = st.recursive(scalars | names, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner))
protocols = st.sampled_from(list(PROTOCOLS))


def keys(protocol, body, headers=(), secret=b"secret"):
    wire = PROTOCOLS[protocol]
    return keys_of(Request(wire, body, read_caller(headers)), wire.read(body), secret, "user")


@given(protocols, st.text(), st.text())
def test_only_the_question_is_outside_the_partition(protocol, one, other):
    first, second = (keys(protocol, request_for(protocol, question)) for question in (one, other))
    assert first.partition == second.partition
    assert (first.exact == second.exact) == (one == other)
    first, second = (keys(protocol, request_for(protocol, "Q", system="S" + text)) for text in (one, other))
    assert (first.partition == second.partition) == (one == other)


@given(protocols, values, values)
def test_unknown_fields_and_tool_arguments_count_in_full(protocol, one, other):
    assume(json.dumps(one, sort_keys=True) != json.dumps(other, sort_keys=True))
    assert keys(protocol, request_for(protocol, "Q", new=one)) != keys(protocol, request_for(protocol, "Q", new=other))
    calls = [[{"role": "assistant", "content": [{"type": "tool_use", "input": value}]}] for value in (one, other)]
    assert len({keys(protocol, request_for(protocol, "Q", history=history)).exact for history in calls}) == 2


@given(protocols, st.dictionaries(st.sampled_from(["messages", "input", "system", "tools", "metadata"]), values))
def test_any_object_has_a_key_that_ignores_field_order_and_leaves_it_unchanged(protocol, body):
    original = copy.deepcopy(body)
    reordered = json.loads(json.dumps(body), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert keys(protocol, body) == keys(protocol, reordered)
    assert body == original


@given(st.text(), st.text())
def test_each_credential_is_its_own_tenant_in_whichever_header(one, other):
    bearer = keys("chat", {}, [("Authorization", f"Bearer {one}")])
    assume(not other.lower().startswith("bearer "))
    assert (bearer.tenant == keys("chat", {}, [("X-Api-Key", other)]).tenant) == (one == other)
    assert bearer.tenant != keys("chat", {}, [("Authorization", f"Bearer {one}")], b"another store").tenant
