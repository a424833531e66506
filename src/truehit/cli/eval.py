from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from truehit.cli._judge_options import JudgeDir, ModelsDir


def eval(
    model: Annotated[str | None, Option("--model", "-m", help="An OpenAI-compatible model to score.")] = None,
    base_url: Annotated[
        str | None, Option("--base-url", "-b", metavar="URL", help="Default: OPENAI_BASE_URL, or the model's provider.")
    ] = None,
    api_key_var: Annotated[
        str | None, Option("--api-key-var", "-k", metavar="NAME", help="The environment variable that holds its key.")
    ] = None,
    num_records: Annotated[int | None, Option("--num-records", "-n", min=1, help="Default: all.")] = None,
    rollouts: Annotated[int, Option("--rollouts", "-r", min=1, max=1024, help="Calls for each record.")] = 1,
    offset: Annotated[int, Option(min=0, help="Records to skip.")] = 0,
    cases: Annotated[str | None, Option(metavar="A,B", help="Only these cases.")] = None,
    seed_path: Annotated[Path | None, Option(help="A file of records, in place of the seed.")] = None,
    split: Annotated[Literal["seed", "train"], Option(help="The bundled records to use.")] = "seed",
    reward: Annotated[Literal["boundary", "cost_weighted"], Option(help="The reward to score by.")] = "boundary",
    baselines: Annotated[
        str, Option(metavar="A,B", help="The judges to score beside the model.")
    ] = "cosine,refuse,serve,perfect,local",
    concurrency: Annotated[int, Option("--concurrency", "-c", min=1, max=1024, help="The most calls in flight.")] = 16,
    temperature: Annotated[float, Option(min=0, help="The proxy's LLM judge samples at the default.")] = 1.0,
    max_tokens: Annotated[int | None, Option(min=1, help="The longest reply.")] = None,
    price: Annotated[
        tuple[float, float] | None,
        Option(metavar="IN OUT", help="Dollars per million input and output tokens. Default: the list price."),
    ] = None,
    save: Annotated[Path | None, Option(help="Write each rollout to this JSONL file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    judge_dir: JudgeDir = None,
    models_dir: ModelsDir = None,
) -> None:
    """Score judges on the semantic-cache environment.

    The baselines are the rule "serve at cosine 0.95 or more", always refuse, always serve, the perfect judge and
    truehit's local judge.

    \b
    Examples:
      truehit eval
      truehit eval -m my-judge -b http://localhost:8000/v1 -n 100 -r 4
    """
    options = {name: value for name, value in locals().items() if name != "as_json"}

    from truehit.workflows.eval.display import print_report
    from truehit.workflows.eval.run import EvalOptions, evaluate

    print_report(evaluate(EvalOptions(**options)), as_json=as_json)
