from rulekit.cli import main

main(prog_name="rulekit")
