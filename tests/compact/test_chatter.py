import pytest

from truehit.compact import compact_text

KNOWN = [
    ("pip install flask", "package install", "  Downloading flask-3.{}.0-py3-none-any.whl (103 kB)"),
    ("apt-get install jq", "package install", "Setting up libjq{}:amd64 (1.7.1-3build1) ...\r"),
    ("git clone URL", "download progress", "Receiving objects:   1% (1/90)\rReceiving objects:  {}0% (9/90)"),
    ("wget URL", "download progress", "  {}50K .......... .......... .......... .......... ..........  3% 1.2M 4s"),
    (
        "curl -O URL",
        "download progress",
        " 1{} 10.1M   12 1280k    0     0  1279k      0  0:00:08  0:00:01  0:00:07 1280k",
    ),
    ("pytest -v", "passing test", "tests/test_app.py::test_route_{} PASSED                  [ 12%]"),
    ("cargo test", "passing test", "test parser::reads_header_{} ... ok"),
    ("go test -v ./...", "passing test", "--- PASS: TestReadsHeader{} (0.00s)"),
    ("cmake --build .", "build step", "[ 1{}%] Building CXX object src/CMakeFiles/app.dir/main.cpp.o"),
    ("cargo build", "build step", "   Compiling serde_json v1.0.{}"),
]
PASSES = "".join(f"tests/test_app.py::test_route_{n} PASSED [ 12%]\n" for n in range(6))


@pytest.mark.parametrize(("command", "name", "line"), KNOWN)
def test_known_chatter_is_counted_and_its_last_line_stays(command, name, line):
    text = "\n".join(line.format(n) for n in range(6))
    assert compact_text(text, "noise", command) == f"[omitted 5 {name} lines]\n{line.format(5)}"
    assert compact_text(text, "lossless", command) == text


@pytest.mark.parametrize(
    "line",
    [
        "tests/test_app.py::test_route_9 FAILED [ 50%]",
        "tests/test_app.py::test_route_9 SKIPPED (no network) [ 50%]",
        "tests/test_app.py ..F. [ 50%]",
        "tests/test_app.py::test_route_9 Warning: slow PASSED",
        "tests/test_app.py::test_route_9 app.py:3: DeprecationWarning: use route() PASSED",
        "tests/test_app.py::test_route_9 balance is now -40 PASSED",
        "ci.log:12:tests/test_app.py::test_route_9 PASSED [ 12%]",
        "+tests/test_app.py::test_route_9 PASSED [ 12%]",
        "Receiving objects:  10% (9/90)\rfatal: early EOF",
        "Requirement already satisfied: numpy in /usr/lib/python3 (2.1.0)",
        "Successfully installed flask-3.1.0",
        "checking for zlib.h... no",
        "exit code 2",
    ],
)
def test_a_line_that_matters_survives_among_chatter(line):
    assert f"\n{line}\n" in compact_text(f"{PASSES}{line}\n{PASSES.replace('app', 'api')}", "noise")


@pytest.mark.parametrize(
    "command",
    [
        '{"command": "cat pytest.log"}',
        '{"command": "pytest -v > log\\ntail -n 50 log"}',
        '{"command": "pytest -v | grep route"}',
        '{"command": "git show HEAD:tests/expected.txt"}',
        '{"file_path": "/repo/tests/expected.txt"}',
        '{"command": ["cat", "test"]}',
        '{"command": ["grep", "-rh", "PASSED", "tests"]}',
        '{"command": "pytest -v > out; sudo /bin/cat out"}',
        '{"command": "docker exec test tail -n 50 out"}',
        '{"command": "for f in tests/*; do zcat $f; done", "description": "List the tests"}',
        '{"command": "pytest -v > out || cat < out"}',
        '{"command": "find tests -type f | xargs cat"}',
        '{"command": "python -c \\"print(open(\'pytest-run.log\').read())\\""}',
        '{"target_file": "out", "explanation": "See which tests ran"}',
        '{"query": "pytest PASSED"}',
        '{"command": "./unknown-program"}',
        "",
    ],
)
def test_files_searches_and_unknown_programs_are_left_alone(command):
    assert compact_text(PASSES, "noise", command) == PASSES


@pytest.mark.parametrize(
    "command", ["pytest -v tests/ 2>&1 | tail -n 50", "cat > a.py <<EOF\\npass\\nEOF\\nsed -i s/a/b/ a.py && pytest -v"]
)
def test_a_reader_that_shows_no_file_does_not_stop_the_folding(command):
    assert compact_text(PASSES, "noise", command).startswith("[omitted 5 passing test lines]")


def test_a_diff_is_left_alone():
    diff = "@@ -1,6 +1,6 @@\n" + "".join(f" Collecting package-number-{n}\n" for n in range(6))
    assert compact_text(diff, "noise") == diff
