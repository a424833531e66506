from typing import Annotated

import typer


def criteria(
    file: Annotated[
        str, typer.Argument(help="A Markdown file, or general, terminal_bench, swe_bench or medagentbench.")
    ],
) -> None:
    """Show criteria as the verifier will read them.

    Example: truehit criteria terminal_bench
    """
    from truehit.verifier.criteria import load_criteria

    rubric = load_criteria(file)
    print(f"Ground truth note:\n{rubric.note or '(none)'}")
    for number, criterion in enumerate(rubric.criteria, 1):
        print(f"\n{number}. {criterion.name} [{criterion.id}]\n{criterion.description}")
