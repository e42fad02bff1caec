from rulekit.cli import terminal


@terminal.command
def check() -> None:
    pass
