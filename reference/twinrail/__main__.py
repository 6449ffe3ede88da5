from twinrail.cli.main import run

run()
