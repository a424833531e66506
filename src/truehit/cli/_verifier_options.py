"""Options that the verifier's commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Runs = Annotated[list[Path], Argument(help="Files or folders. A .json file holds ATIF, chat messages or steps.")]
Problem = Annotated[str | None, Option(help="The task, unless the files hold it.")]
ProblemFile = Annotated[Path | None, Option(help="A file that holds the task.")]
Images = Annotated[list[str] | None, Option("--image", help="A path or URL of an image of the task. Repeatable.")]
Evaluations = Annotated[int, Option(min=1, help="Repeats: more cost more and are less noisy.")]
Pivots = Annotated[int | None, Option(min=1, help="Run the pivot tournament with this many pivots.")]
Seed = Annotated[int, Option(help="Decides the first pairings.")]
Model = Annotated[str | None, Option("--model", "-m", help="Default: the backend's own, or the server's only one.")]
BackendName = Annotated[
    str | None,
    Option(
        help="deepseek, gemini, openai, fireworks, vllm, sglang, llama.cpp or compatible. "
        "Default: from the environment."
    ),
]
Workers = Annotated[int | None, Option(min=1, help="The most requests in flight.")]
Cache = Annotated[Path | None, Option(help="A file that keeps scores, so that a run can resume.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
