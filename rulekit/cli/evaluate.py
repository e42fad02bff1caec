from rulekit.cli import terminal


@terminal.command
def evaluate() -> None:
    pass
