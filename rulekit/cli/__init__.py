"""The `rulekit` command. Results go to stdout; progress, notes and errors to stderr."""

import click

from rulekit.cli import audit, check, compare, evaluate, new_plugin, plan, plugins, predict, run
from rulekit.defaults import DISTRIBUTION


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name=DISTRIBUTION, prog_name="rulekit")
@click.option("--debug", is_flag=True, help="Show tracebacks.")
def main(debug: bool) -> None:
    """Turn a table, or a pile of IF-THEN rules, into the few rules that matter.

    Start with: rulekit run data.csv --target y --out model.json
    """


for command in (
    run.run,
    predict.predict,
    predict.match,
    plan.plan,
    evaluate.evaluate,
    audit.audit,
    compare.compare,
    plugins.plugins,
    check.check,
    new_plugin.new_plugin,
):
    main.add_command(command)
