"""One module per command. Each has a Typer `app`, and does its heavy imports when it runs."""
