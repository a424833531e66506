import os
import subprocess
import sys


def test_output_is_utf8_whatever_the_code_page(tmp_path):
    (criteria := tmp_path / "criteria.md").write_text("## Criteria\n### 正确\n对吗\n", encoding="utf-8")
    command = [sys.executable, "-m", "truehit", "criteria", criteria]
    assert "正确" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
