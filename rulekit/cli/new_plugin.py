from rulekit.cli import terminal


@terminal.command
def new_plugin() -> None:
    pass
