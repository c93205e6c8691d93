"""One module per subject. Each has `async def run(resources) -> list[Finding]`."""
