"""One module per command. `vicinal.cli.app` registers them."""
