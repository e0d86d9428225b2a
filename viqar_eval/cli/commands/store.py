import click

from viqar_eval.cli import options, output


@click.group()
def command() -> None:
    """Show or clear the store of finished work.

    Slow metrics, sentence vectors and models' replies are kept there, so that running again costs only what is new.
    The environment variable VIQAR_EVAL_STORE=off turns it off.

    \b
    Examples:
      viqar-eval store show
      viqar-eval store clear sentence-vectors
    """


@command.command()
@options.output_format
def show(format_name: str) -> None:
    """Show where the store is, and how much it holds of each kind of work."""
    from viqar_eval.report.grid import Grid
    from viqar_eval.store import store_contents

    contents = store_contents()
    rows = [[kind, f"{entries:,}", f"{size / 1e6:,.1f}"] for kind, entries, size in contents.kinds]
    title = f"{contents.path}: at most {contents.limit / 1e9:g} GB" if contents.path else "The store is off"
    output.show(contents, format_name, lambda: [Grid(["kind", "entries", "MB"], rows, title)])


@command.command()
@click.argument("kind", required=False)
def clear(kind: str | None) -> None:
    """Forget one KIND of work, as `store show` names it, or all of it."""
    from viqar_eval.store import clear_store

    clear_store(kind)
