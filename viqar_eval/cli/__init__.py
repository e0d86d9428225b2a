"""The command line. Each module of `commands` holds one command, which parses, calls the API and prints."""

import gc
import io
import os
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

import viqar_eval
from viqar_eval import progress
from viqar_eval.cli import commands, output
from viqar_eval.cli.progress_bars import display
from viqar_eval.errors import InputError, MissingError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown_on(display):
                return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on exit.
            ctx.exit(_PIPE_CLOSED)
        except KeyboardInterrupt:  # click would exit with 1, which here means a failed gate.
            ctx.exit(_INTERRUPTED)
        except MemoryError:
            output.say("error", "out of memory")
            ctx.exit(output.BAD_INPUT)
        except (InputError, MissingError, OSError) as error:
            output.say("error", str(error))
            ctx.exit(output.MISSING if isinstance(error, MissingError) else output.BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(viqar_eval.__version__, prog_name="viqar-eval")
def cli() -> None:
    """Evaluate models that answer a question about an image and say why.

    \b
    Examples:
      viqar-eval score replies.jsonl refs.jsonl -o new.run
      viqar-eval table old.run new.run --format latex
      viqar-eval vcr-classify preds.jsonl val.jsonl
      viqar-eval compare old.jsonl new.jsonl --refs refs.jsonl

    Exit codes: 0 done, 1 a gate failed, 2 bad input or usage, 3 a model file or extra is missing.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes to a file or a program is UTF-8 in any locale. A terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    # Imports and records are long-lived: searching them for cycles, now and again at exit, finds nothing.
    gc.set_threshold(500_000)
    try:
        cli(prog_name="viqar-eval")
    finally:
        gc.freeze()
